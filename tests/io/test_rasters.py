"""What is written is read back with GDAL, as QGIS would."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.crs import CRS

from cubespot.core.georef import Georef, SwathGeoref
from cubespot.io.opening import open_cube
from cubespot.io.rasters import write_raster

ALBERS = CRS.from_proj4("+proj=aea +lat_1=20 +lat_2=50 +lon_0=-100 +datum=WGS84").to_wkt()
GEOREFS = [
    Georef((2, 0, 5e5, 0, -3, 4e6), "EPSG:32633"),
    Georef((1.6, 1.2, 5e5, 1.2, -1.6, 4e6), "EPSG:32719"),
    Georef((0.001, 0, 13, 0, -0.001, 52), "EPSG:4326"),
    Georef((2, 0, 4e6, 0, -2, 3e6), "EPSG:3035"),
    Georef((2, 0, 1e3, 0, 2, 2e3), ALBERS),
]


@pytest.mark.parametrize("suffix", [".tif", ".img"])
@pytest.mark.parametrize("georef", GEOREFS)
def test_grid_names_and_no_data_survive(tmp_path, rng, suffix, georef):
    layers = rng.random((2, 7, 11), dtype=np.float32)
    layers[:, 1, 2] = np.nan
    names, path = ["<b>Grün & blau</b>", "=1+1"], tmp_path / f"scores{suffix}"
    write_raster(path, layers, georef=georef, names=names)
    with rasterio.open(path) as file:
        assert_array_equal(file.read(), layers)
        assert np.isnan(file.nodata)
        assert list(file.descriptions) == names
        assert_allclose(file.transform[:6], georef.transform, atol=1e-9)
        by_gdal = Georef(file.transform[:6], file.crs.to_wkt())
    point = np.r_[3.0], np.r_[4.0]
    for read in (by_gdal, open_cube(path).georef):
        assert_allclose(read.to_lonlat(*point), georef.to_lonlat(*point), atol=1e-8)


@pytest.mark.parametrize("suffix", [".tif", ".img"])
def test_a_cube_keeps_its_wavelengths(tmp_path, values, suffix):
    nm = np.linspace(400.25, 900, 5)
    write_raster(tmp_path / f"a{suffix}", values.transpose(2, 0, 1), georef=None, wavelengths=nm)
    cube = open_cube(tmp_path / f"a{suffix}")
    assert_array_equal(cube.read(), values)
    assert_allclose(cube.wavelengths, nm)
    assert cube.georef is None


def test_a_mask_of_a_swath_is_placed(tmp_path):
    georef = SwathGeoref((2, 0, 0, 0, -2, 0), lookup=np.array([[2, -1], [1, 0]]), swath=(1, 3))
    write_raster(tmp_path / "a.tif", np.array([[[5, 6, 7]]], np.uint8), georef=georef)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.read(1).tolist(), file.dtypes, file.nodata) == (
            [[7, 0], [6, 5]],
            ("uint8",),
            None,
        )


@pytest.mark.parametrize("suffix", [".tif", ".img"])
def test_a_failed_write_raises(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, before[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_raster(tmp_path / f"a{suffix}", np.ones((2, 900, 900), "f4"), georef=None)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
