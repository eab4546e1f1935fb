"""Cubes in memory, the options for reading, and masks."""

import json

import numpy as np
import pytest
import tifffile
import xarray
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import savemat

import cubespot
from cubespot.core.errors import CubespotError, ReadError
from cubespot.io.cube_options import CubeOptions
from cubespot.io.masks import read_image, read_mask
from cubespot.io.opening import open_cube

NM = np.array([450.0, 550, 650, 750, 850])
GRID = (30.0, 0.0, 500000.0, 0.0, -30.0, 4000000.0)


def test_arrays_of_every_sort(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    for array in (
        values.tolist(),
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        values.astype(">f8"),
    ):
        assert_array_equal(open_cube(array).read(), values)
    assert np.shares_memory(open_cube(values).stored(), values)
    masked = open_cube(np.ma.masked_greater(values, 200))
    assert_array_equal(masked.read(), np.where(values > 200, np.nan, values))
    for wrong in (values[0, 0], values * 1j, [[1, 2], [3]], None, values[:0]):
        with pytest.raises(ReadError):
            open_cube(wrong)


def test_xarray_in_and_out(values):
    array = xarray.DataArray(
        values.transpose(2, 0, 1),
        dims=("band", "y", "x"),
        coords={
            "wavelength": ("band", NM / 1000, {"units": "um"}),
            "y": 3999985 - 30 * np.arange(7),
            "x": 500015 + 30 * np.arange(11),
            "spatial_ref": ((), 0, {"crs_wkt": "EPSG:32633"}),
        },
    )
    cube = open_cube(array.chunk({"y": 3}))
    assert_array_equal(cube.read(), values)
    assert_array_equal(cube.wavelengths, NM)
    assert (cube.georef.crs, cube.georef.transform) == ("EPSG:32633", GRID)
    found = cubespot.detect(array, values[0, :2], "sam", window="0:5,1:")
    result = found.to_xarray()
    assert result.sel(x=500045, y=3999985, target="target 2") == pytest.approx(1)
    assert "spatial_ref" in result.coords


def test_options_survive_json(tmp_path, values):
    np.save(tmp_path / "a.npy", values.transpose(2, 0, 1))
    np.save(tmp_path / "mask.npy", values[..., 0] > 50)
    options = CubeOptions(
        band_axis=0,
        wavelengths=NM / 1000,
        scale=0.5,
        nodata=values[1, 2, 0],
        drop_bands=[1],
        drop_wavelengths=[(700, 900)],
        mask=tmp_path / "mask.npy",
        window=np.s_[1:5, 2:],
    )
    cube = open_cube(tmp_path / "a.npy", **json.loads(json.dumps(options.model_dump(mode="json"))))
    lost = (values == values[1, 2, 0]) | (values[..., :1] <= 50) | ~cube.bands.good
    assert_array_equal(cube.read(), np.where(lost, np.nan, values / 2)[1:5, 2:])
    assert cube.bands.good.tolist() == [False, True, True, False, False]
    assert (cube.origin, len(cube.files)) == ((1, 2), 2)


@pytest.mark.parametrize(
    "text",
    [
        "450\n550\n650\n750\n850",
        "0,45;0,55;0,65;0,75;0,85",
        "band,nm\n1,450\n2,550\n3,650\n4,750\n5,850",
    ],
)
def test_wavelengths_from_a_file(tmp_path, values, text):
    (tmp_path / "nm.txt").write_text(text)
    assert_array_equal(open_cube(values, wavelengths=tmp_path / "nm.txt").wavelengths, NM)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "3"}, "0:100,50:200"),
        ({"window": "50:60,:"}, "no pixel"),
        ({"drop_bands": "0"}, "from 1 to 5"),
        ({"drop_bands": "1-5"}, "No band"),
        ({"drop_wavelengths": "400-500"}, "no wavelengths"),
        ({"wavelengths": "400,500"}, "2 values.*5 bands"),
        ({"mask": np.ones((11, 7))}, "swapped"),
        ({"mosaic": 4}, "one band"),
    ],
)
def test_wrong_options(values, options, message):
    with pytest.raises(CubespotError, match=message):
        open_cube(values, **options)


def test_masks_and_score_maps(tmp_path, values):
    truth = values[..., 0] > 100
    savemat(tmp_path / "a.mat", {"data": values, "map": truth, "other": np.ones((3, 4))})
    Image.fromarray(truth).save(tmp_path / "a.png")
    no_data = [(42113, "s", 0, "255", True)]
    tifffile.imwrite(tmp_path / "a.tif", np.where(truth, 1, 255).astype("u1"), extratags=no_data)
    for name in ("a.mat", "a.mat:map", "a.png", "a.tif"):
        assert_array_equal(read_mask(f"{tmp_path}/{name}", (7, 11)), truth)
    assert_array_equal(read_image(tmp_path / "a.tif")[..., 0], np.where(truth, 1, np.nan))
    with pytest.raises(CubespotError, match="looks like a cube"):
        read_mask(f"{tmp_path}/a.mat:data", (7, 11))


def test_an_image_that_spy_has_opened(envi, values):
    import spectral
    from spectral.io.spyfile import SubImage

    extra = "wavelength = {450,550,650,750,850}\nreflectance scale factor = 100"
    image = spectral.open_image(envi(values, extra))
    for opened in (image, image.load()):
        np.testing.assert_allclose(open_cube(opened), values / 100, rtol=1e-6)
        assert_array_equal(open_cube(opened).wavelengths, NM)
    assert open_cube(SubImage(image, (1, 4), (2, 9))).shape == (3, 7, 5)
