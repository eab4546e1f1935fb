"""Which values and bands are valid: one rule for every caller."""

import json

import numpy as np
import pytest
from scenes import measured, mixed_scene, peaks, planted

import cubespot
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.source import ArraySource

PLACES = [(5, 7), (20, 31), (33, 12)]


def cube_of(array, **fields):
    return Cube(ArraySource(array), **fields)


def test_gain_offset_and_nodata_are_applied_once(rng):
    stored = rng.integers(100, 900, (8, 9, 4)).astype(np.int16)
    stored[2, 3, 1] = -5
    gain, offset = np.array([1, 2, 3, 4.0]), np.array([10, 0, -10, 5.0])
    cube = cube_of(stored, gain=gain, offset=offset, nodata=-5)
    expected = np.where(stored == -5, np.nan, stored * gain + offset)
    np.testing.assert_allclose(np.asarray(cube), expected, rtol=1e-6)
    np.testing.assert_allclose(cube[::-2, 3, 1:], expected[::-2, 3, 1:], rtol=1e-6)
    pixels = expected[np.isfinite(expected).all(axis=2)]
    np.testing.assert_allclose(measured(cube)[1].mean, pixels.mean(axis=0), rtol=1e-6)


def test_a_declared_zero_in_one_band_is_a_measurement(rng):
    stored = rng.integers(1, 900, (8, 9, 4))
    stored[0, 0, 1] = stored[5, 5] = 0
    assert measured(cube_of(stored, nodata=0))[0].masked_pixels == 1


def test_a_patchy_band_is_dropped_and_a_rare_gap_costs_one_pixel():
    values, _ = mixed_scene()
    values[:15, :, 3] = values[30, 30, 7] = np.nan
    scene, _ = measured(cube_of(values))
    assert scene.dropped["no data"].tolist() == [3]
    assert scene.masked_pixels == 1


def test_data_in_a_few_rows_of_a_long_scene_is_found():
    values = np.full((3000, 300, 4), -9999, np.float32)
    values[1003:1005] = mixed_scene(2, 300, 4)[0]
    scene, _ = measured(cube_of(values))
    assert scene.count == len(scene.sample.rows) == 600
    assert scene.cube.validity.undeclared == (-9999,)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "no valid pixel"), (0.5, "are the same")])
def test_a_scene_with_nothing_in_it_is_refused(value, cause):
    with pytest.raises(MismatchError, match=cause):
        measured(cube_of(np.full((5, 5, 4), value)))


def blended(cube):
    """A column as bilinear warping leaves it beside a border of -9999."""
    share = np.linspace(0.05, 0.95, len(cube))[:, None]
    return share * -9999 + (1 - share) * cube[:, 0]


@pytest.mark.parametrize("unit", [1, 10_000])
@pytest.mark.parametrize(
    ("place", "value"),
    [
        (np.s_[:, :2], -99999),
        (np.s_[:, :2], -3.4e38),
        (np.s_[:, 35:], 1e20),
        (np.s_[0, 5], 3e11),
        (np.s_[0, 5], -1e10),
        (np.s_[0, 5, 3], 1e9),
        (np.s_[:, 0], blended),
    ],
)
def test_undeclared_fill_and_extreme_values_act_as_no_data(place, value, unit, cli, tmp_path):
    cube, target = mixed_scene()
    cube, target = (unit * planted(cube, target, PLACES)[0]).astype(np.float32), unit * target
    spoilt, blank = cube.copy(), cube.copy()
    spoilt[place], blank[place] = value(cube) if callable(value) else value, np.nan
    masked = np.isnan(blank).any(axis=2)
    if callable(value):  # the faintest blends are within what light could be
        masked = np.isnan(cubespot.open_cube(spoilt)[:, :, 0])
        assert masked[len(cube) // 2 :, 0].all() and not masked[:, 1:].any()
        blank = np.where(masked[..., None], np.nan, spoilt)
    result = cubespot.detect(spoilt, target, "ace")
    np.testing.assert_allclose(result, cubespot.detect(blank, target, "ace"), atol=1e-4)
    np.testing.assert_array_equal(np.isnan(cubespot.open_cube(spoilt)), np.isnan(blank))
    assert set(PLACES) <= set(peaks(result))
    assert f"Masked {masked.sum():,} of" in result.notes[0]
    assert ("--valid-range" in result.notes[-1]) == (value != -3.4e38)
    np.save(tmp_path / "a.npy", spoilt)
    assert json.loads(cli("info", tmp_path / "a.npy", "--json")[1])["masked_pixels"] == masked.sum()


def test_fill_over_most_of_the_scene_is_still_fill():
    cube, target = mixed_scene(200, 200)
    cube = planted(cube, target, PLACES)[0]
    cube[45:] = -99999
    result = cubespot.detect(cube, target)
    assert peaks(result) == PLACES
    assert np.isnan(result.scores[45:]).all()


def test_a_band_with_many_extreme_values_is_dropped_and_its_pixels_stay(rng):
    cube, _ = mixed_scene()
    cube[rng.random(cube.shape[:2]) < 0.05, 7] = 1e5
    scene, _ = measured(cube)
    assert (scene.dropped["extreme values"].tolist(), scene.masked_pixels) == ([7], 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda cube: np.where(np.arange(50)[:, None] == 9, cube, cube / 100),  # ships at sea
        lambda cube: (cube - cube.mean(axis=(0, 1))) / cube.std(axis=(0, 1)),
        lambda cube: 10 * np.log10(cube),
        lambda cube: np.repeat(cube[..., :1], 3, axis=2),  # a grey picture
    ],
)
def test_unusual_measurements_stay(change):
    values = change(mixed_scene()[0])
    np.testing.assert_allclose(cubespot.open_cube(values), values, rtol=1e-6)


def test_a_valid_range_replaces_the_judged_limits():
    cube, _ = mixed_scene()
    cube[3, 3], cube[4, 4, 0] = 1e4 * cube[3, 3], -0.5
    assert np.isnan(cubespot.open_cube(cube)[3, 3]).all()
    values = np.asarray(cubespot.open_cube(cube, valid_range="0:"))
    assert np.argwhere(np.isnan(values)).tolist() == [[4, 4, 0]]
    with pytest.raises(OptionError, match="0:10000"):
        cubespot.open_cube(cube, valid_range=(5, 1))


def test_bad_bands_and_flat_fill_read_as_no_data():
    cube, _ = mixed_scene()
    cube[2, 3], cube[..., 0] = 0, 77
    missing = np.isnan(cubespot.open_cube(cube, drop_bands=1))
    assert missing[..., 0].all() and missing[2, 3].all() and missing.sum() == 2000 + 23


@pytest.mark.parametrize("kind", ["tif", "envi"])
def test_a_saved_score_map_keeps_its_zeros_and_its_peaks(tmp_path, kind):
    cube, target = mixed_scene()
    result = cubespot.detect(planted(cube, target, PLACES)[0], [target, *cube[0, :2]], "hcem")
    name = "scores.tif" if kind == "tif" else "scores.hdr"
    saved = cubespot.open_cube(result.save(tmp_path, report=False, format=kind) / name)
    np.testing.assert_array_equal(saved, result)
