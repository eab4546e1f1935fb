import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from spectral.io.envi import SpectralLibrary

from cubespot.core.errors import ReadError
from cubespot.io.spectra import read_library, read_spectrum, read_targets

NM = np.arange(400.5, 2500, 150)
VALUES = np.round(0.3 + 0.2 * np.sin(NM / 300 + np.arange(3)[:, None]), 4)
NAMES = ["Grün filz", "red felt", "=1+1"]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="paint.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def columns(separator=",", nm=NM, values=VALUES[:1]):
    return "".join(
        separator.join(f"{x:g}" for x in row) + "\n" for row in zip(nm, *values, strict=True)
    )


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    layout=st.sampled_from(["columns", "rows", "long", "pairs"]),
    marks=st.sampled_from(
        [(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (", ", ".")]
    ),
    title=st.sampled_from(
        ["", "Field day 3\n\n", "# made 2021-05-03\n", "Site: plot 7\nGain: 2\n"]
    ),
    ending=st.sampled_from(["\n", "\r\n", "\n\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    quote=st.sampled_from(["", '"']),
    unit=st.sampled_from([1, 1000]),
    step=st.sampled_from([1, -1]),
)
def test_a_library_however_it_was_saved(
    saved, layout, marks, title, ending, encoding, quote, unit, step
):
    def text(numbers):
        return [f"{x:g}".replace(".", marks[1]) for x in numbers[::step]]

    axis, spectra = text(NM / unit), [text(row) for row in VALUES]
    named = list(zip(NAMES, spectra, strict=True))
    table = {
        "columns": [["Wavelength", *NAMES], *zip(axis, *spectra, strict=True)],
        "rows": [["name", "plot", *axis], *([name, "north", *row] for name, row in named)],
        "long": [["material", "wavelength", "value"]]
        + [[name, *pair] for name, row in named for pair in zip(axis, row, strict=True)],
        "pairs": [
            [cell for name in NAMES for cell in ("wl", name)],
            *zip(*(column for row in spectra for column in (axis, row)), strict=True),
        ],
    }[layout]
    body = "".join(marks[0].join(quote + cell + quote for cell in row) + "\n" for row in table)
    library = read_library(saved((title + body).replace("\n", ending), encoding=encoding))
    assert [spectrum.name for spectrum in library] == NAMES
    for spectrum, expected in zip(library, VALUES, strict=True):
        assert_allclose(spectrum.wavelengths, NM[::step])
        assert_allclose(spectrum.values, expected[::step])


@pytest.mark.parametrize(
    "text",
    [
        columns(),
        columns("  ").replace(".", ","),
        "# wavelength reflectance\n" + columns(" ", NM / 1000),
        "Wavelength (nm) Reflectance (%)\n" + columns(" ", values=VALUES[:1] * 100),
        "wavelength;reflectance\nnm;percent\n" + columns(";", values=VALUES[:1] * 100),
        columns(";", values=VALUES[:1] * 100).replace("\n", "%\n"),
        columns(" nm;").replace("\n", " # checked\n"),
        "date,2021,5,3\nname,"
        + ",".join(map(str, NM))
        + "\npaint,"
        + ",".join(map(str, VALUES[0])),
        "14\n" + columns("\t"),
        "File comment,\nLatitude,52.5\nGain,500\n" + columns(),
        "Header\0\0\0\nChannel 1 wavelength = 350 step = 1\nWavelength\tpaint\n" + columns("\t"),
        "Blue paint\n>>>>>Begin Spectral Data<<<<<\n" + columns("\t") + ">>>>>End<<<<<\n",
        ",wavelength,reflectance\n" + columns(",", range(14), [NM, VALUES[0]]),
        "wavelength,mean,std\n" + columns(values=VALUES[:2]),
        "reflectance,wavelength\n" + columns(",", VALUES[0], [NM]),
        "".join(f'"{nm:,}",{value}\n' for nm, value in zip(NM, VALUES[0], strict=True)),
        ",".join(map(str, NM)) + "\n" + ",".join(map(str, VALUES[0])),
        ",".join(f"X{nm}" for nm in NM) + "\n" + ",".join(map(str, VALUES[0])),
    ],
    ids=range(18),
)
def test_one_spectrum_however_it_was_saved(saved, text):
    spectrum = read_spectrum(saved(text))
    assert spectrum.name in ("paint", "paint 1")
    assert_allclose(spectrum.wavelengths, NM)
    assert_allclose(spectrum.values, VALUES[0])


@pytest.mark.parametrize(
    "text", ["NaN\n0.2\n-1.23e34\n0.3", "NaN,0.2,NA,0.3", "r\nnan\n0,2\nnan\n0,3"]
)
def test_a_bare_vector_keeps_the_places_of_missing_values(saved, text):
    spectrum = read_spectrum(saved(text))
    assert spectrum.wavelengths is None
    assert_array_equal(spectrum.values, [np.nan, 0.2, np.nan, 0.3])


def test_numbers_as_headings_are_names_or_wavelengths(saved):
    named = read_library(saved("wvl,1001,1002,1003\n" + columns(values=VALUES)))
    assert [spectrum.name for spectrum in named] == ["1001", "1002", "1003"]
    rows = [NM, *(VALUES[0] + np.arange(30)[:, None] / 1000)]
    listed = read_library(saved("\n".join(",".join(map(str, row)) for row in rows)))
    assert_allclose([listed[0].wavelengths, *(spectrum.values for spectrum in listed)], rows)


def test_spectra_one_under_another_are_not_mixed(saved):
    library = read_library(saved(columns() + columns(values=VALUES[1:2])))
    assert_allclose([spectrum.values for spectrum in library], VALUES[:2])


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (columns(), "utf-16", "UTF-8"),
        (columns(values=VALUES[:1] / 10).replace(".", ","), "utf-8", "commas both"),
        (columns().replace("1000.5,", "1000.5,about "), "utf-8", "Line 5 .*'about"),
        ("wavelength,value\n", "utf-8", "no table"),
        ("wavelength\n400\n500\n", "utf-8", "no values"),
        ("nm;r\n998;0.11\n999;0.12\n1.000;0.13\n", "utf-8", "thousands"),
        ("Y Units: Transmittance (percent)\n" + columns(), "utf-8", "no reflectance"),
        ("Number of X Values: 99\n" + columns(), "utf-8", "cut short"),
        ("Foreoptic: PROBE\nData:\nWvl\tDN (Ref.)\n" + columns("\t"), "utf-8", "no reflectance"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_names_the_cause(saved, text, encoding, message):
    with pytest.raises(ReadError, match=message):
        read_spectrum(saved(text, encoding=encoding))


def test_picking_by_name(saved):
    path = saved("nm,felt,Red felt: 2,red tile\n" + columns(values=VALUES), "a:b.csv")
    for name, row in (("felt", 0), ("FELT", 0), ("red felt: 2", 1), ("TILE", 2)):
        (spectrum,) = read_targets(f"{path}:{name}")
        assert_array_equal(spectrum.values, VALUES[row])
    assert len(read_targets(str(path))) == 3
    for name, message in (
        ("red", "Red felt: 2; red tile"),
        ("tole", "no spectrum"),
        (None, "3 sp"),
    ):
        with pytest.raises(ReadError, match=message):
            read_spectrum(path, name=name)


def test_an_envi_library_written_by_spy(tmp_path):
    header = {"wavelength": list(NM / 1000), "spectra names": ["a", "b", "a"]}
    SpectralLibrary(VALUES * 100, header | {"reflectance scale factor": 100}).save(
        str(tmp_path / "l")
    )
    for name in ("l.sli", "l.hdr", ""):
        library = read_library(tmp_path / name)
        assert [spectrum.name for spectrum in library] == ["a #1", "b", "a #2"]
        assert_allclose([spectrum.values for spectrum in library], VALUES, rtol=1e-6)
        assert_allclose(library[0].wavelengths, NM)


def test_a_usgs_folder(tmp_path):
    def record(title, values):
        return f" splib07a Record=7: {title}\n" + "".join(f" {x:.7e}\n" for x in values)

    (tmp_path / "ChapterM").mkdir()
    path = tmp_path / "ChapterM" / "splib07a_Talc_BECKa_AREF.txt"
    path.write_text(record("Talc  GDS23 BECKa AREF", [-1.23e34, *VALUES[0, 1:]]))
    with pytest.raises(ReadError, match="Wavelengths file with 14"):
        read_spectrum(path)
    (tmp_path / "splib07a_Wavelengths_BECK.txt").write_text(record("Wavelengths", NM / 1000))
    (spectrum,) = read_library(tmp_path)
    assert spectrum.name == "Talc GDS23 BECKa AREF"
    assert_allclose([spectrum.wavelengths, spectrum.values], [NM, [np.nan, *VALUES[0, 1:]]])


def test_an_asd_file_is_divided_by_its_white_reference(tmp_path):
    header = bytearray(b"as7".ljust(484, b"\0"))
    struct.pack_into("<ffB4xH", header, 191, 400.5, 150, 2, NM.size)
    reference = b"\xff\xff" + bytes(16) + b"\2\0hi" + NM.tobytes()
    (tmp_path / "a.asd").write_bytes(header + (VALUES[0] * NM).tobytes() + reference)
    spectrum = read_spectrum(tmp_path / "a.asd")
    assert_allclose([spectrum.wavelengths, spectrum.values], [NM, VALUES[0]])


def test_vectors_in_numpy_and_matlab_files(tmp_path):
    np.save(tmp_path / "bare.npy", VALUES[0])
    np.save(tmp_path / "pairs.npy", np.c_[NM, VALUES[0]])
    scene = {"data": np.ones((4, 6, 14)), "map": np.ones((4, 6)), "wavelengths": NM}
    savemat(tmp_path / "scene.mat", scene | {"d": VALUES[:1].T})
    savemat(tmp_path / "many.mat", {"M": VALUES.T, "wl": NM})
    assert read_spectrum(tmp_path / "bare.npy").wavelengths is None
    for name in ("pairs.npy", "scene.mat", "scene.mat:d", "many.mat:M 1"):
        spectrum = read_spectrum(f"{tmp_path}/{name}")
        assert_allclose([spectrum.wavelengths, spectrum.values], [NM, VALUES[0]])
    assert len(read_targets(f"{tmp_path}/many.mat:M")) == 3
