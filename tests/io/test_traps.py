"""Inputs on which other tools go wrong without a word. Each must still find all 20 targets."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cubespot
from cubespot.core.errors import ReadError

NM = np.linspace(450, 2400, 40)
PAINT = 0.3 + 0.15 * np.sin(NM / 130)
TRUTH = np.zeros((48, 52), bool)
TRUTH[8:40:8, 6:46:8] = True


@pytest.fixture
def scene(rng):
    """Simulated reflectance x 10000, with the paint in half of each target pixel."""
    covers = 0.25 + 0.15 * np.sin(NM / rng.uniform(300, 900, (4, 1)) + rng.uniform(0, 6, (4, 1)))
    mixed = rng.dirichlet(np.ones(4), TRUTH.shape) @ covers
    mixed[TRUTH] = (mixed[TRUTH] + PAINT) / 2
    return np.round((mixed + rng.normal(0, 0.003, mixed.shape)) * 10000).astype(np.int16)


@pytest.fixture(params=["array", "file"])
def search(request, envi, tmp_path):
    """Run a detector on arrays, or on an ENVI image and a text spectrum."""

    def run(array, target=PAINT * 10000, axis=None, nm=NM, method="ace"):
        if request.param == "array":
            if axis is not None:
                array = cubespot.open_cube(array, wavelengths=nm)
                target = cubespot.Spectrum(target, axis)
            return cubespot.detect(array, target, method=method)
        np.savetxt(tmp_path / "paint.txt", np.c_[nm if axis is None else axis, target])
        header = envi(array, f"wavelength = {{{','.join(map(str, nm))}}}", interleave="Bil")
        return cubespot.detect(header, tmp_path / "paint.txt", method=method)

    return run


def found(result, truth=TRUTH):
    """How many targets score above every other pixel."""
    scores = np.asarray(result)
    return int((scores[truth] > np.nanmax(scores[~truth])).sum())


def said(result):
    return " ".join(result.notes)


def test_clean_input_and_interleave_in_mixed_case(search, scene):
    assert found(search(scene)) == 20


@pytest.mark.parametrize("value", [0, 1234])
def test_a_constant_band(search, scene, value):
    scene[..., 6] = value
    result = search(scene)
    assert found(result) == 20
    assert "band 7" in said(result)


@pytest.mark.parametrize(("unit", "factor"), [(1, "10000"), (100, "100")])
def test_a_target_on_another_scale(search, scene, unit, factor):
    scene[-1] //= 8  # shade, which shows that no offset was added
    result = search(scene, PAINT * unit)
    assert_allclose(result, search(scene), atol=1e-5)
    assert f"multiplied by {factor}," in said(result)


def test_a_dark_target_is_no_scale_error(search, scene):
    scene[TRUTH] = np.round(PAINT * 500)
    result = search(scene, PAINT * 500)
    assert found(result) == 20
    assert "multiplied" not in said(result)


@pytest.mark.parametrize("marker", [-1.23e34, np.nan])
def test_missing_values_in_the_target(search, scene, marker):
    result = search(scene, np.where(np.isin(np.arange(40), [0, 17]), marker, PAINT * 10000))
    assert found(result) == 20
    assert "1, 18" in said(result)


@pytest.mark.parametrize(
    "axis",
    [np.r_[0.35:2.5:0.002], np.r_[2500:350:-2], np.r_[350:1000:2, 951:2500:3], np.r_[600:2000:2]],
)
def test_an_axis_in_other_units_or_order_or_too_short(search, scene, axis):
    nm = axis * (1000 if axis[0] < 1 else 1)
    result = search(scene, (0.3 + 0.15 * np.sin(nm / 130)) * 10000, axis)
    assert found(result) == 20
    assert ("1-4, 32-40" in said(result)) == (axis[0] == 600)


def test_a_duplicate_band(search, scene):
    bands = np.r_[0:20, 19:40]
    assert found(search(scene[..., bands], PAINT[bands] * 10000, nm=NM[bands])) == 20


def test_fewer_pixels_than_bands(search, scene):
    assert found(search(scene[6:11, 4:9]), TRUTH[6:11, 4:9]) == 1


def test_angles_of_a_uint16_cube(search, scene):
    bright = scene.astype(np.uint16) * 4
    angles = [search(cube, PAINT * 40000, method="sam") for cube in (bright, bright.astype(float))]
    assert_allclose(*angles, atol=1e-5)
    cosines = (bright @ PAINT) / np.linalg.norm(bright.astype(float), axis=2)
    assert np.argmax(angles[0]) == np.argmax(cosines)


def test_bands_that_are_all_fill(search, scene):
    scene[..., 20:23] = -32768
    result = search(scene)
    assert found(result) == 20
    assert np.isfinite(result).all()


@pytest.mark.parametrize("fill", [-9999, 0])
def test_fill_that_is_not_declared(search, scene, fill):
    result = search(np.pad(scene, ((9, 0), (0, 0), (0, 0)), constant_values=fill))
    assert np.isnan(np.asarray(result)[:9]).all()
    assert_allclose(np.asarray(result)[9:], search(scene), atol=1e-4)
    assert "undeclared" in said(result)


def test_a_data_file_cut_short_or_a_wrong_width(envi, scene):
    header = envi(scene, "samples = 51")
    with pytest.raises(ReadError, match=r"199,680 bytes.*195,840"):
        cubespot.detect(header, PAINT, method="ace")
    data = envi(scene).with_suffix(".img")
    data.write_bytes(data.read_bytes()[:-2])
    with pytest.raises(ReadError, match=r"199,678 bytes.*199,680"):
        cubespot.detect(header, PAINT, method="ace")


def test_a_target_mirrored_about_the_mean(search, scene):
    scene[0, 0] = 2 * scene.mean(axis=(0, 1)) - PAINT * 10000
    result = search(scene)
    assert np.asarray(result)[0, 0] < -0.9
    assert found(result) == 20
