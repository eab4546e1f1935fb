import pickle
import subprocess
import sys

import numpy as np
import pytest
import rasterio.warp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cubespot.core.errors import ReadError
from cubespot.io.opening import open_cube

NM = [400.5, 500, 600, 700, 800]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    shape=st.tuples(*[st.integers(1, 9)] * 3),
    kind=st.sampled_from(["u1", "i2", "i4", "f4", "f8", "u2", "u4", "i8", "u8"]),
    order=st.sampled_from("<>"),
    interleave=st.sampled_from(["bsq", "Bil", "BIP"]),
    offset=st.sampled_from([0, 3, 5000]),
    data=st.data(),
)
def test_any_window_of_any_layout(envi, rng, shape, kind, order, interleave, offset, data):
    array = rng.integers(1, 250, shape).astype(order + kind)
    cube = open_cube(envi(array, interleave=interleave, offset=offset))
    rows, cols = (slice(*sorted(data.draw(st.tuples(*[st.integers(0, n)] * 2)))) for n in shape[:2])
    assert_array_equal(cube.stored(rows, cols), array[rows, cols])


@pytest.mark.parametrize(("interleave", "slowest"), [("bsq", 2), ("bil", 0), ("bip", 0)])
def test_windows_keep_the_order_of_the_file(envi, values, interleave, slowest):
    window = open_cube(envi(values, interleave=interleave)).stored(slice(1, 4))
    assert np.argmax(window.strides) == slowest
    assert not window.flags.owndata


def test_a_cube_pickles_as_its_path(envi):
    array = np.ones((100, 100, 20), "f4")
    sent = pickle.dumps(open_cube(envi(array)).window(slice(5, 90), slice(None)))
    assert len(sent) < 3000
    assert_array_equal(pickle.loads(sent).read(), array[5:90])


def test_opening_imports_nothing_heavy(envi, values):
    path = envi(values, "map info = {UTM, 1, 1, 5e5, 4e6, 2, 2, 11, North, WGS-84, rotation=9}")
    code = f"import sys, cubespot; cubespot.open_cube({str(path)!r}).read(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"rasterio", "scipy", "h5py", "pydantic", "tifffile", "PIL"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "header"),
    [("a", "a.hdr"), ("a.img", "a.img.hdr"), ("a.b.cube", "a.b.hdr"), ("A.RAW", "A.HDR")],
)
def test_either_file_opens_the_pair(envi, values, name, header):
    path = envi(values, name=name, header=header)
    path.with_suffix(".png").write_bytes(b"a preview")
    for named in (path, path.with_name(name)):
        cube = open_cube(named)
        assert cube.files[0] == named
        assert_array_equal(cube.stored(), values)


@pytest.mark.parametrize(
    "lines",
    [
        "Wavelength = {400.5, 500, 600, 700, 800}\nWAVELENGTH UNITS = Nanometer",
        "wavelength = {\n,400.5\n,500\n; a remark\n,600\n,700\n,800,\n}",
        "description = {gain = 2,\nlines = 9}\n;bands = 3\nwavelength={.4005,.5,.6,.7,.8}",
        "wavelength units = Unknown\nwavelength =\n{0.4005 0.5 0.6 0.7 0.8}",
        "wavelength units = Nanometers\nwavelength = {0.4005, 0.5, 0.6, 0.7, 0.8}",
        "wavelength = {400,5; 500,0; 600,0; 700,0; 800,0}",
        "wavelength = {400,5, 500,0, 600,0, 700,0, 800,0}",
        "wavelength units = Wavenumber\nwavelength = {24968.79, 2e4, 16666.67, 14285.71, 12500}",
        "band names = {400.5 Nanometers, 500 Nanometers, 600 nm, 700 nm, 800 nm}",
        "band names = {B1 (0.4005), B2 (0.5), B3 (0.6), B4 (0.7), B5 (0.8)}",
    ],
)
def test_ways_to_state_wavelengths(envi, values, lines):
    assert_allclose(open_cube(envi(values, lines)).wavelengths, NM, rtol=1e-6)


@pytest.mark.parametrize(
    "lines", ["band names = {1, 2, 3, 4, 5}", "wavelength = {1,2,3,4,5}", "wavelength = {400, 500}"]
)
def test_what_is_no_list_of_wavelengths(envi, values, lines):
    assert open_cube(envi(values, lines)).wavelengths is None


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \n\n").replace(" = ", "\t=\t").upper().encode(),
        lambda text: text.encode("cp1252"),
        lambda text: f"My scene\n{text}".encode(),
    ],
)
def test_a_resaved_header_reads_the_same(envi, values, resave):
    path = envi(values, "description = {Grünfläche}\nwavelength = {400.5,500,600,700,800}")
    path.write_bytes(resave(path.read_text(encoding="utf-8")))
    cube = open_cube(path)
    assert_array_equal(cube.wavelengths, NM)
    assert_array_equal(cube.stored(), values)


@pytest.mark.parametrize(
    ("lines", "gain", "offset"),
    [
        ("reflectance scale factor = 10000", 1e-4, 0),
        ("reflectance scale factor = 10000,0", 1e-4, 0),
        ("reflectance scale factor = 100\ndata gain values = {.01,.01,.01,.01,.01}", 0.01, 0),
        ("data gain values = {2,2,2,2,2}\ndata offset values = {5,5,5,5,5}", 2, 5),
        ("z plot titles = {wavelength, reflectance [%*100]}", 1e-4, 0),
    ],
)
def test_each_scale_applies_once(envi, values, lines, gain, offset):
    assert_allclose(open_cube(envi(values, lines)).read(), values * gain + offset, rtol=1e-6)


def test_bad_bands_and_no_data(envi, values):
    values[2, 3] = -99
    cube = open_cube(envi(values, "bbl = {1.0, 0.0, 1.0, 1.0, 1.0}\ndata ignore value = -99"))
    assert cube.bands.good.tolist() == [True, False, True, True, True]
    assert np.argwhere(np.isnan(cube.read()).all(axis=2)).tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("lines", "name", "quantity"),
    [
        ("data units = W m-2 sr-1 um-1", "a.img", "radiance"),
        ("data units = uW/cm2/sr/nm", "a.img", "radiance"),
        ("description = {Calibrated radiance}", "a.img", "radiance"),
        ("", "ang2019_rdn_v2.img", "radiance"),
        ("description = {Measured radiances}", "ang2019_corr_v2.img", "reflectance"),
        ("description = {Radiance converted to reflectance}", "a.img", "reflectance"),
        ("description = {Colorado, gradient}", "a.img", None),
    ],
)
def test_quantity(envi, values, lines, name, quantity):
    assert open_cube(envi(values, lines, name=name)).quantity == quantity


@pytest.mark.parametrize(
    "text",
    [
        "UTM, 1, 1, 5e5, 4e6, 2, 2, 11, North, WGS-84, units=Meters, rotation=53.0",
        "UTM, 1.5, 2.5, 5e5, 4e6, 2, 3, 33, South, WGS-84",
        "UTM, 1, 1, 5e5, 4e6, 2, 2, 15, North, North America 1983",
        "Geographic Lat/Lon, 1, 1, 13.5, 52.5, 0.25, 0.25, WGS-84",
        "State Plane (NAD 83), 1, 1, 2e6, 6e5, 1, 1, 403, units=Meters",
    ],
)
def test_map_info_agrees_with_gdal(envi, values, text):
    cube = open_cube(envi(values, f"map info = {{{text}}}"))
    with rasterio.open(cube.files[1]) as file:
        assert_allclose(cube.georef.transform, file.transform[:6], atol=1e-9)
        expected = rasterio.warp.transform(file.crs, "EPSG:4326", *np.c_[[*file.xy(3, 4)]])
    assert_allclose(cube.georef.to_lonlat(np.r_[3.5], np.r_[4.5]), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("samples = 11", "samples = 12", "770 bytes.*840"),
        ("samples = 11", "samples = 10", "770 bytes.*700"),
        ("samples = 11", "", "'samples' is missing"),
        ("lines = 7", "lines = 4000000000000", "limits are"),
        ("lines = 7", "lines = seven", "must be a number"),
        ("data type = 2", "data type = 6", "real types"),
        ("interleave = bil", "", "interleave"),
        ("header offset = 0", "fwhm = {1, 2", "never closed"),
    ],
)
def test_a_wrong_header_is_refused(envi, values, old, new, message):
    path = envi(values)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ReadError, match=message):
        open_cube(path)


def test_padding_is_allowed_but_a_missing_offset_is_not(envi, values):
    data = envi(values).with_suffix(".img")
    stored = data.read_bytes()
    data.write_bytes(stored + bytes(16))
    assert_array_equal(open_cube(data).read(), values)
    data.write_bytes(bytes(16) + stored)
    with pytest.raises(ReadError, match="header offset"):
        open_cube(data)


def test_a_header_that_claims_a_petabyte(envi, values):
    path = envi(values, "lines = 1000000\nsamples = 1000000\nbands = 125\ndata type = 5")
    with pytest.raises(ReadError, match="the limits are"):
        open_cube(path)


def test_a_lone_header_or_data_file_names_the_other(envi, values):
    header = envi(values)
    data = header.with_suffix(".img").rename(header.with_name("other.img"))
    with pytest.raises(ReadError, match="only a header"):
        open_cube(header)
    with pytest.raises(ReadError, match=r"other\.hdr"):
        open_cube(data)
