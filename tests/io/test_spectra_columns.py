"""Tables whose columns are not all reflectance against wavelength, and texts that are no table."""

import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from spectral.io.envi import SpectralLibrary

from cubespot.core.errors import ReadError
from cubespot.io.spectra import read_library, read_spectrum

NM = np.arange(400.0, 1001, 25)
R = np.round(0.3 + 0.2 * np.sin(NM / 90), 4)
A = -np.log10(R)
DARK, WHITE = 800 + NM / 100, 9000 + 5 * NM
SAMPLE = DARK + R * (WHITE - DARK)


def table(*columns, separator=","):
    rows = zip(*columns, strict=True)
    return "".join(separator.join(f"{x:.9g}" for x in row) + "\n" for row in rows)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="paint.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Wavelength (nm),Absorbance log(1/R)\n" + table(NM, A), "10^-A"),
        ("Wavelength log(1/R)\n" + table(NM, A, separator=" "), "10^-A"),
        ("nm,log10(1/Reflectance)\n" + table(NM, A), "10^-A"),
        ('"Wavelength nm.","Abs."\n' + table(NM, A), "10^-A"),
        ("nm,Absorbance (mAU)\n" + table(NM, A * 1000), "10^-A"),
        ("XUNITS\tNANOMETERS\nYUNITS\tABSORBANCE\n" + table(NM, A, separator="\t"), "10^-A"),
        ("Processing mode: Absorbance\n" + table(NM, A), "10^-A"),
        ("cm-1,A\n" + table(1e7 / NM, A), "10^-A"),
        ("nm,ln(1/R)\n" + table(NM, -np.log(R)), "e^-A"),
        ("nm,F(R)\n" + table(NM, (1 - R) ** 2 / (2 * R)), "sqrt"),
        ("nm,Absorbance,Reference Signal,Sample Signal\n" + table(NM, A, WHITE, SAMPLE), "aside"),
        (
            "Integration time [ms]: 10\nWave ;Sample ;Dark ;Reference;Reflectance\n"
            "[nm];[counts];[counts];[counts];[%]\n\n"
            + table(NM, SAMPLE, DARK, WHITE, R * 100, separator=";"),
            "Dark [counts]",
        ),
        ("wl,dark_dn,white_dn,reflectance_pct\n" + table(NM, DARK, WHITE, R * 100), "aside"),
        ("wl,Target,White Ref,Lamp,Reflectance\n" + table(NM, SAMPLE, WHITE, DARK, R), "Lamp"),
        ("wl,Reflectance,Transmittance\n" + table(NM, R, R / 2), "Transmittance"),
        ("wl,Dark,Reference,Sample\n" + table(NM, DARK, WHITE, SAMPLE), "(sample - dark)"),
        ("wl,Reference,Target\n" + table(NM, WHITE, R * WHITE), "sample / reference"),
        ("wl,Min,Mean,Max\n" + table(NM, R / 2, R, R * 2), "Min; Max"),
        ("wl,paint,paint_sd\n" + table(NM, R, R / 9), "paint_sd"),
        (
            "#Wavelength in nm, Average Reflectance, Standard Deviation: N = 8, Hours: ,17.5\n"
            + table(NM, R, R / 9, separator=" "),
            "Standard Deviation",
        ),
    ],
    ids=range(20),
)
def test_the_reflectance_is_found_or_derived(saved, text, note):
    spectrum = read_spectrum(saved(text))
    assert_allclose([spectrum.wavelengths, spectrum.values], [NM, R], rtol=1e-6)
    assert note in " ".join(spectrum.notes)


def test_the_reflectance_column_can_still_be_named(saved):
    path = saved("wl,Sample,Dark,Reflectance\n" + table(NM, SAMPLE, DARK, R))
    assert_allclose(read_spectrum(path, "reflectance").values, R)


@pytest.mark.parametrize(
    "names",
    ["PET,ABS", "white,black", "target,background", "sample,reference", "Transmission oil,tar"],
)
def test_materials_are_not_taken_for_readings(saved, names):
    library = read_library(saved(f"wavelength,{names}\n" + table(NM, R / 2, R)))
    assert [spectrum.name for spectrum in library] == names.split(",")
    assert_allclose([spectrum.values for spectrum in library], [R / 2, R])


def test_a_line_of_units_under_the_names(saved):
    text = "nm,paint,remark\n-,-,checked\n" + table(NM, R).replace("\n", ",checked\n")
    assert read_spectrum(saved(text, "a.csv")).name == "paint"


@pytest.mark.parametrize(
    ("titles", "label", "count"),
    [("band,soil,paint", "", 2), ("Basic Stats,Min,Mean", "Band ", 1), ("band,centre,r", "", 1)],
)
def test_a_rising_spectrum_after_band_numbers_is_no_axis(saved, titles, label, count):
    lines = table(np.arange(1, 26), NM / 2000, R).splitlines()
    library = read_library(saved("\n".join([titles, *(label + line for line in lines)])))
    assert (len(library), library[0].wavelengths is None) == (count, "centre" not in titles)
    assert_allclose(library[-1].values, R)


def test_names_above_repeated_headings(saved):
    heading = "paint,,soil,\nWavelength (nm),Abs,Wavelength (nm),Abs\n"
    library = read_library(saved(heading + table(NM, A, NM, 2 * A)))
    assert [spectrum.name for spectrum in library] == ["paint", "soil"]
    assert_allclose(library[1].values, R**2, rtol=1e-6)


def test_converted_spectra_are_no_longer_called_absorbance(saved):
    library = read_library(saved("nm,paint absorbance,soil log(1/R)\n" + table(NM, A, A)))
    assert [spectrum.name for spectrum in library] == ["paint", "soil"]
    assert read_spectrum(saved("nm,Abs\n" + table(NM, A), "tile_absorbance.csv")).name == "tile"


def test_absorbance_in_binary_libraries(tmp_path):
    np.savez(tmp_path / "a.npz", wavelength=NM, absorbance=A)
    header = {"wavelength": list(NM), "z plot titles": ["Wavelength", "Absorbance"]}
    SpectralLibrary(A[None], header).save(str(tmp_path / "a"))
    for name in ("a.npz", "a.sli"):
        assert_allclose(read_spectrum(tmp_path / name).values, R, rtol=1e-6)


def test_a_file_called_radiance_is_radiance(saved):
    assert read_spectrum(saved(table(NM, R), "lawn-radiance.txt")).quantity == "radiance"
    assert read_spectrum(saved(table(NM, R), "lawn.txt")).quantity is None


@pytest.mark.parametrize(
    ("name", "title", "ends", "expected"),
    [
        ("a.dpt", "", (4000, 12500), (2500, 800)),
        ("a.csv", "", (12500, 4000), (800, 2500)),
        ("a.csv", "", (4000, 400), (2500, 25000)),
        ("a.csv", "cm-1,R\n", (4000, 12500), (2500, 800)),
        ("a.csv", "wave_number,R\n", (4000, 12500), (2500, 800)),
        ("a.csv", "wavelength,R\n", (12500, 4000), (12500, 4000)),
        ("a.csv", "", (8000, 12000), (8000, 12000)),
        ("a.csv", "", (2500, 200), (2500, 200)),
    ],
)
def test_wavenumbers(saved, name, title, ends, expected):
    spectrum = read_spectrum(saved(title + table(np.linspace(*ends, R.size), R), name))
    assert_allclose(spectrum.wavelengths[[0, -1]], expected)


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    low=st.lists(st.integers(100, 999), min_size=3, max_size=5),
    high=st.lists(st.integers(1000, 9999), min_size=1, max_size=5),
    separator=st.sampled_from("\t;, "),
    group=st.sampled_from(",. '"),
    quote=st.sampled_from(["", '"']),
    decimals=st.booleans(),
)
def test_thousands_are_read_or_refused(saved, low, high, separator, group, quote, decimals):
    fraction = decimals * (",5" if group == "." else ".5")
    if separator in fraction:
        quote = '"'
    cells = [f"{quote}{value:,}".replace(",", group) + fraction + quote for value in low + high]
    lines = [f"{400 + 10 * index}{separator}{cell}" for index, cell in enumerate(cells)]
    try:
        spectrum = read_spectrum(saved("\n".join([f"wavelength{separator}paint", *lines])))
    except ReadError as error:
        assert "thousands" in str(error) or "commas both" in str(error)
    else:
        assert_array_equal(spectrum.values, np.array(low + high) + decimals / 2)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("400,125\t12,345\n410,125\t13,345\n420,125\t1,345\n", [12.345, 13.345, 1.345]),
        ("400;12,345\n410;13,345\n420;1,345\n", [12.345, 13.345, 1.345]),
        ("Wavelength, nm\tvalue\n400\t12.345\n410\t13.345\n420\t1.345\n", [12.345, 13.345, 1.345]),
        ("400.5\t880\n410.5\t1,250\n420.5\t2,310\n", [880, 1250, 2310]),
        ("nm,paint\n400,\n410,0.2\n420,0.3\n430,0.1\n440,0.1\n", [np.nan, 0.2, 0.3, 0.1, 0.1]),
        ("band,paint\n-,-\n1,0.2\n2,0.3\n3,0.1\n", [0.2, 0.3, 0.1]),
        ("name,B2,B3,B8,B4,B11\npaint,0.2,0.3,0.8,0.4,0.1\n", [0.2, 0.3, 0.4, 0.8, 0.1]),
        ("Paint, red\n400 100\n410 300\n420 200\n", [100, 300, 200]),
        ("blue,0.2\ngreen,0.3\nred,0.1\n", [0.2, 0.3, 0.1]),
    ],
    ids=range(9),
)
def test_numbers_that_the_table_itself_explains(saved, text, values):
    assert_array_equal(read_spectrum(saved(text)).values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nm\tpaint\n400\t412\n500\t880\n600\t1,250\n", "Line 4 .*'1,250'.*thousands"),
        ("nm\tpaint\n400\t1,412\n500\t1,880\n600\t1,250\n", "thousands"),
        (table(np.linspace(4000, 10000, R.size), R), "wavenumbers or nm"),
        ("nm,%T\n" + table(NM, R * 100), "no reflectance"),
        ("nm,Transmittance\n" + table(NM, R), "no reflectance"),
        ("nm,Absorbance\n" + table(NM, A * 100), "scale of log"),
        ("nm,ABS\n" + table(NM, A), "Y units: absorbance"),
        ("# absorbance of the paint\n" + table(NM, A), "Y units: absorbance"),
        ("Y units: absorbance\nnm,reflectance\n" + table(NM, A), "one word"),
        ("nm,sample,dark\n" + table(NM, SAMPLE, DARK), "white reference"),
        ("Raman shift (cm-1),counts\n" + table(NM, SAMPLE), "needs wavelengths"),
        (table(NM), "no values"),
        ("band,a,b\n1,about 0.3,0.2\n2,0.3,0.2\n3,0.1,0.2\n4,0.1,0.3\n", "Line 2 .*'about"),
        ("PDS_VERSION_ID = PDS3\nLINES = 24\nBANDS = 30\n", "PDS"),
        ('<VRTDataset rasterXSize="3">\n400 0.1\n500 0.2\n</VRTDataset>', "VRT"),
        ('<?xml version="1.0"?>\n<a>\n400 0.1\n500 0.2\n</a>', "XML"),
        ('<?xml version="1.0"?>\n<RegionsOfInterest version="1.1">', "export the ROIs"),
        ('{"x": [\n400,\n500,\n600\n]}', "JSON"),
        ("[0.1, 0.2, 0.3, 0.4]", "JSON"),
        ("ENVI\nsamples = 3\nwavelength = {\n400,\n500,\n600}", "ENVI header"),
        ("ncols 3\nnrows 2\ncellsize 30\n1 2 3\n4 5 6\n", "ESRI"),
        ("import numpy as np\nx = [\n400, 0.1,\n500, 0.2,\n]\n", "source code"),
        ("gain = 2\noffset = 3\nlimit = 9\n", "log, code or prose"),
        ("".join(f"12:00:0{i} INFO step {i}00 loss 0.{9 - i}\n" for i in range(1, 9)), "a log"),
        ("epoch,train_loss\n1,0.9\n2,0.5\n3,0.4\n", "training"),
        ("Time (s),Signal\n" + table(NM, R), "in time"),
        ("id,lat,lon\n1,52.1,13.2\n2,52.2,13.1\n3,52.3,13.5\n", "positions"),
        ("image,xmin,ymin,xmax,ymax,label\na,12,8,24,16,tarp\na,2,2,6,6,tarp\n", "boxes"),
        ("a.jpg,12,8,24,16,tarp\nb.jpg,1,2,3,4,car\n", "box labels"),
        ("0 0.5 0.5 0.1 0.2\n1 0.3 0.4 0.1 0.1\n", "YOLO"),
        ("10 10 20 10 20 20 10 20 plane 0\n30 30 40 30 40 40 30 40 ship 1\n", "no table"),
        ("a,b\n" + table(*np.random.default_rng(0).random((2, 60))), "jump about"),
    ],
    ids=range(32),
)
def test_a_text_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(ReadError, match=message):
        read_library(saved(text))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xls", b"\xd0\xcf\x11\xe0\0\0", r"\.xls.*Save it as \.xlsx"),
        ("a.spc", b"\0K\0\1", "SPC.*JCAMP-DX or CSV"),
        ("a.0", b"\n\n\xfe\xfe\0", "OPUS"),
        ("a.dat", pickle.dumps([0.1, 0.2]), "pickle"),
        ("a.pdf", b"%PDF-1.4\n400 0.1\n500 0.2\n", "document"),
        ("a.tfw", b"30\n0\n0\n-30\n500000\n4000000\n", "world"),
    ],
)
def test_other_formats_are_named(saved, name, content, message):
    with pytest.raises(ReadError, match=message):
        read_library(saved(content, name))


@pytest.mark.parametrize(("name", "message"), [("a.ods", "OpenDocument"), ("a.zip", "Unpack")])
def test_archives_are_named(tmp_path, name, message):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("content.xml", "<a/>")
    with pytest.raises(ReadError, match=message):
        read_library(tmp_path / name)


def test_a_text_export_may_keep_a_binary_suffix(saved):
    assert_allclose(read_spectrum(saved(table(NM, R), "a.spc")).values, R)


def test_real_field_and_radiance_pairs(data):
    fields = sorted((data / "calibration/pasadena").glob("*-field.txt"))
    assert len(fields) == 3
    for field in fields:
        radiance = field.with_name(field.name.replace("field", "radiance"))
        for path, quantity in ((field, "reflectance"), (radiance, "radiance")):
            spectrum = read_spectrum(path)
            assert (spectrum.name, spectrum.quantity) == (path.stem, quantity)
            assert_allclose([spectrum.wavelengths, spectrum.values], np.loadtxt(path).T[:2])
