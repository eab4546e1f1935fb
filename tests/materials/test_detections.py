"""Thresholds, confirmation, the measured properties of objects, and sensitivity."""

import numpy as np
import pytest
from scenes import mixed_scene, peaks, planted
from scipy import stats

import cubespot
from cubespot.materials.thresholds import fit_threshold

WITH_TARGET = ["auto", "ace", "mf", "cem", "hcem", "tcimf", "sam"]


@pytest.mark.parametrize(
    ("law", "tail"),
    [
        (stats.norm(), "plain"),
        (stats.expon(), "plain"),
        (stats.beta(0.5, 30), "cosine"),
        (stats.chi2(100), "distance"),
        (stats.f(100, 6), "distance"),
    ],
)
@pytest.mark.parametrize("rate", [1e-2, 1e-3, 1e-4])
def test_a_fitted_threshold_keeps_its_rate(law, tail, rate):
    threshold = fit_threshold(law.rvs(30_000, random_state=0), rate, tail)
    assert rate / 5 < law.sf(threshold) < 2 * rate


def test_a_few_targets_do_not_lift_the_threshold_over_themselves(rng):
    assert fit_threshold(np.append(rng.normal(size=10_000), np.full(60, 15.0)), 1e-4) < 10


@pytest.mark.parametrize("method", ["auto", "ace", "mf", "sam", "sff", "rx"])
def test_the_stated_rate_holds_on_pixels_that_the_fit_never_saw(method):
    cube, target = mixed_scene(500, 400, 12)
    result = cubespot.detect(cube, target, method, false_alarm_rate=1e-3)
    assert 0.5e-3 < np.mean(result.scores > result.thresholds[0]) < 2e-3


def test_the_rx_rate_holds_on_a_real_scene(data):
    result = cubespot.detect(data / "scenes/enmap-potsdam.tif", method="rx", false_alarm_rate=1e-3)
    assert 0.5e-3 < np.sum(result.scores > result.thresholds[0]) / result.scene.count < 2e-3


@pytest.mark.parametrize("method", WITH_TARGET)
@pytest.mark.parametrize("seed", range(3))
def test_an_absent_material_gives_an_empty_list(method, seed):
    assert cubespot.detect(*mixed_scene(80, 90, seed=seed), method).detections() == []


def test_another_material_passes_the_threshold_but_is_not_confirmed():
    cube, target = mixed_scene(80, 90)
    look_alike = target[::-1] + 0.3 * np.cos(np.arange(24) / 2)
    cube, _ = planted(planted(cube, target, [(10, 10)])[0], look_alike, [(50, 50)])
    result = cubespot.detect(cube, target, "mf", threshold=0.1)
    assert peaks(result, threshold=1e6) == []
    assert peaks(result) == [(10, 10)]
    assert result.objects.unconfirmed == 1
    assert [d.confirmed for d in result.detections(confirm=False)] == [True, False]


def test_objects_are_ranked_and_measured():
    cube, target = mixed_scene(80, 90)
    cube, _ = planted(planted(cube, target, [np.s_[20:23, 40:44]])[0], target, [(60, 9)], 0.4)
    block, speck = cubespot.detect(cube, target).detections()
    assert (block.rank, block.box, block.area) == (1, (20, 40, 23, 44), 12)
    assert (block.row, block.col, block.fill, block.angle) == pytest.approx(
        (21, 41.5, 1, 0), abs=0.02
    )
    assert (speck.rank, speck.area, speck.row, speck.col) == (2, 1, 60, 9)
    assert speck.fill == pytest.approx(0.4, abs=0.1)
    assert speck.score < block.score


@pytest.mark.parametrize("method", ["auto", "ace", "mf", "sam"])
@pytest.mark.parametrize("side", [20, 45])
def test_a_target_that_covers_much_of_the_scene_is_listed_whole(method, side, rng):
    cube, target = mixed_scene(80, 90)
    cube, truth = planted(cube, target, [np.s_[10 : 10 + side, 10 : 10 + side]])
    cube[truth] += rng.normal(0, 0.004, (side * side, 24))
    found = cubespot.detect(cube, target, method).detections()
    assert len(found) == 1
    assert found[0].area == pytest.approx(side * side, rel=0.1)


def test_auto_finds_a_trace_and_forgives_a_rough_spectrum(rng):
    cube, target = mixed_scene(80, 90, 60, noise=0.001)
    places = [(10, 10), (30, 70), (66, 40)]
    assert peaks(cubespot.detect(planted(cube, target, places, 0.04)[0], target)) == places
    rough = 1.1 * target * (1 + rng.normal(0, 0.05, 60))
    assert peaks(cubespot.detect(planted(cube, target, places)[0], rough)) == places


def test_a_faint_target_is_listed_where_the_background_has_no_clutter(rng):
    cube, target = rng.normal(0.3, 0.02, (64, 64, 40)), 0.3 + 0.2 * np.sin(np.arange(40) / 4)
    places = [(10, 10), (30, 50), (60, 40)]
    assert peaks(cubespot.detect(planted(cube, target, places, 0.17)[0], target)) == places


@pytest.mark.parametrize("method", ["auto", "ace"])
def test_blanked_bands_that_the_library_has_values_in_veto_nothing(method, rng):
    cube, target = mixed_scene(80, 80)
    cube, _ = planted(cube, target, [(9, 9), (50, 50)], 0.5)
    cube[..., 10:14] = rng.normal(0, 1e-5, (80, 80, 4))
    result = cubespot.detect(cube, target, method)
    assert peaks(result) == [(9, 9), (50, 50)]
    assert "Dropped bands 11-14: next to no signal." in result.notes


def test_sensitivity_predicts_what_a_search_finds():
    cube, target = mixed_scene(120, 120)
    (found,) = cubespot.sensitivity(cubespot.detect(cube, target), trials=20)
    assert (found.listed[0], found.listed[-1]) == (0, 1)
    places = [(10, 10), (30, 70), (66, 40), (100, 100)]
    above = planted(cube, target, places, 1.3 * found.smallest_fill)[0]
    below = planted(cube, target, places, found.smallest_fill / 4)[0]
    assert peaks(cubespot.detect(above, target)) == places
    assert peaks(cubespot.detect(below, target)) == []
