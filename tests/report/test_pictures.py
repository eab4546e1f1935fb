from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.source import ArraySource
from cubespot.materials.figures import _corners, _on_log_axis, plot_rocs
from cubespot.materials.metrics import evaluate, roc
from cubespot.report.overlay import FITTED, FLOOR, make_overlay
from cubespot.report.preview import preview


def cube_of(values, wavelengths=None, **facts):
    return Cube(ArraySource(values), Bands(wavelengths), **facts)


@pytest.mark.parametrize("order", [1, -1])
def test_true_colour_shows_a_blue_paint_as_blue(values, paints, order):
    picture = preview(cube_of(values[..., ::order], paints[0].wavelengths[::order]))
    red, _, blue, _ = picture.rgba[11, 21]
    assert picture.colours.description.startswith("True colour")
    assert red < 30 and blue == 255


def test_infrared_is_false_colour_from_bands_that_hold_data(rng):
    values = rng.random((20, 20, 40), np.float32)
    values[..., 15:30] = np.nan
    picture = preview(cube_of(values, np.linspace(1000, 2500, 40)))
    assert picture.colours.description.startswith("False colour")
    assert (picture.rgba[..., 3] == 255).all()


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 16, 425])
@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.float64])
def test_any_cube_uses_the_whole_range(rng, bands, kind):
    rgba = preview(cube_of(rng.uniform(1, 200, (20, 30, bands)).astype(kind))).rgba
    assert rgba.shape == (20, 30, 4)
    assert rgba[..., :3].min() == 0 and rgba[..., :3].max() == 255
    assert 90 < np.median(rgba[..., :3]) < 160


def test_a_glint_does_not_darken_the_scene(rng):
    values = rng.random((40, 40, 5), np.float32)
    before = preview(cube_of(values)).rgba.astype(int)
    values[3, 3] = 1e6
    assert np.median(np.abs(preview(cube_of(values)).rgba - before)) <= 1


def test_only_no_data_is_transparent(rng):
    values = rng.integers(1, 999, (20, 20, 50)).astype(np.int16)
    mask = np.ones((20, 20), bool)
    values[0], values[1], mask[2] = -9999, 0, False
    values[5, 5, :45] = 0
    alpha = preview(cube_of(values, mask=mask)).rgba[..., 3]
    assert not alpha[:3].any() and alpha[3:].all()


@pytest.mark.parametrize(("fill", "alpha"), [(np.nan, 0), (7.0, 255)])
def test_an_empty_or_flat_frame_still_has_a_picture(fill, alpha):
    assert (preview(cube_of(np.full((4, 5, 6), fill))).rgba[..., 3] == alpha).all()


@pytest.mark.parametrize("chunk", [(1, 1), (64, 32)])
def test_a_reduced_picture_is_a_sample_of_the_full_one(rng, chunk):
    cube = cube_of(rng.random((301, 203, 6), np.float32))
    cube.source.chunk = chunk
    cube = replace(cube, mask=rng.random((301, 203)) > 0.1)
    full = preview(cube).rgba
    small = preview(cube, max_pixels=8000, around=rng.uniform(0, (300, 202), (50, 2)))
    assert small.step == 3
    np.testing.assert_array_equal(small.rgba, full[::3, ::3])
    expected = [full[top : top + 24, left : left + 24] for top, left in small.corners]
    np.testing.assert_array_equal(small.chips, np.reshape(expected, (50, 24, 24, 4)))


@given(st.integers(0, 999), st.integers(1, 4), st.sampled_from([1e-6, 1, 1e6]))
def test_levels_agree_with_thresholding_the_scores(seed, count, unit):
    rng = np.random.default_rng(seed)
    layers = (unit * rng.normal(5, 1, (count, 30, 40))).astype(np.float32)
    layers[:, 0, :5] = np.nan
    thresholds = (unit * rng.uniform(6.5, 8, count)).tolist()
    overlay = make_overlay(layers, thresholds)
    assert ((overlay.levels == 0) == np.isnan(layers[0])).all()
    above = [layer > threshold for layer, threshold in zip(layers, thresholds, strict=True)]
    assert ((overlay.levels > FITTED) == np.any(above, axis=0)).all()
    for stop in (FLOOR + 1, FITTED + 30, 254):
        above = layers > overlay.scores_at(stop)[:, None, None]
        assert ((overlay.levels > stop) == above.any(axis=0)).all()


@given(st.integers(0, 46), st.integers(0, 30), st.integers(1, 9))
def test_pooling_keeps_a_single_pixel_and_its_material(row, col, factor):
    layers = np.random.default_rng(0).random((3, 47, 31), np.float32)
    layers[1, row, col] = 2.001
    small = make_overlay(layers, [2, 2, 2]).pooled(factor)
    assert np.argwhere(small.levels > FITTED).tolist() == [[row // factor, col // factor]]
    assert small.materials[row // factor, col // factor] == 1


@pytest.mark.parametrize("threshold", [np.inf, 0.0, -1.0])
def test_flat_scores_and_odd_thresholds_give_an_overlay(threshold):
    overlay = make_overlay(np.zeros((1, 3, 3), np.float32), [threshold])
    assert ((overlay.levels > FITTED) == (threshold < 0)).all()
    assert (np.diff(overlay.stops) > 0).all()


def test_a_thinned_curve_keeps_its_area(rng):
    truth = rng.random(200_000) < 0.01
    scores = rng.normal(size=truth.shape) + 2 * truth
    curve = roc(scores, truth)
    keep = _corners(curve)
    assert len(keep) < 3300
    area = np.trapezoid(curve.pd[keep], curve.pf[keep])
    assert area == pytest.approx(evaluate(scores, truth)["auc"], abs=1e-4)


def test_tied_scores_are_not_flattered_by_the_logarithmic_axis():
    curve = roc(np.zeros(1000), np.arange(1000) < 10)
    pf, pd = _on_log_axis(curve.pf, curve.pd, 990)
    assert pf[0] < 1e-3
    np.testing.assert_allclose(pd, pf)


def test_several_methods_and_scenes_go_into_one_picture(tmp_path, rng):
    truth = rng.random(500) < 0.1
    good, poor = (roc(rng.normal(size=500) + gap * truth, truth) for gap in (3, 1))
    plot_rocs({r"$\bad$": {"ace": good, "$x^$": poor}, "b": {"ace": poor}}, tmp_path / "roc.png")
    with Image.open(tmp_path / "roc.png") as image:
        top, bottom = np.array_split(np.asarray(image.convert("RGB")), 2)
    drawn = [
        [bool((half == ink).all(axis=2).any()) for ink in ((0, 114, 178), (213, 94, 0))]
        for half in (top, bottom)
    ]
    assert drawn == [[True, True], [True, False]]
