"""The default method: any size and cover, probabilities, libraries and families."""

import numpy as np
import pytest
from scenes import mixed_scene, peaks, planted
from scipy import ndimage

import cubespot
from cubespot.engine import windows
from cubespot.materials.detectors.auto.evidence import MOST_SCORED_EVERYWHERE

NM = np.linspace(2000, 2480, 49)


def mineral(*centres, level=0.6):
    return level * (1 - 0.3 * np.exp(-(((NM[:, None] - centres) / 22) ** 2)).sum(axis=1))


@pytest.mark.parametrize("cover", [0.005, 0.05, 0.3, 0.75])
def test_a_material_is_mapped_whatever_share_it_covers(cover, rng):
    cube, target = mixed_scene(80, 100)
    cube, truth = planted(
        cube, target, [np.s_[: round(80 * cover**0.5), : round(100 * cover**0.5)]]
    )
    cube[truth] += rng.normal(0, 0.004, (truth.sum(), 24))
    for result in cubespot.detect(cube, 1.05 * target), cubespot.detect(cube, target_pixel=(2, 3)):
        assert np.sum((result.mask > 0) & truth) > 0.8 * np.sum((result.mask > 0) | truth)


def test_many_objects_do_not_hide_each_other_from_a_rough_spectrum(rng):
    cube, target = mixed_scene(80, 100, 60)
    places = [np.s_[r : r + 2, c : c + 2] for r in range(4, 80, 10) for c in range(4, 100, 12)]
    result = cubespot.detect(planted(cube, target, places)[0], target * rng.normal(1, 0.03, 60))
    assert len(result.detections()) == len(places)


def test_shade_elsewhere_changes_nothing_in_the_sun():
    cube, target = mixed_scene(60, 100)
    cube, _ = planted(cube, target, [(10, 10), (40, 30)])
    cube[:, 50:] *= 0.15
    assert peaks(cubespot.detect(cube, target)) == [(10, 10), (40, 30)]


@pytest.mark.parametrize("bands", [3, 6, 12, 60])
def test_noise_lists_nothing(bands, rng):
    cube = 0.3 + 0.01 * rng.standard_normal((500, 400, bands), np.float32)
    assert len(cubespot.detect(cube, rng.normal(0.3, 0.03, bands)).detections()) <= 1


def test_a_patch_too_faint_to_see_in_one_pixel_is_not_taken_for_noise(rng):
    cube, target = rng.normal(0.3, 0.01, (100, 100, 20)), rng.normal(0.3, 0.009, 20)
    cube[40:50, 40:50] += target - 0.3
    assert cubespot.detect(cube, target).mask[40:50, 40:50].mean() > 0.5


def test_scores_are_probabilities_that_still_rank_at_both_ends(rng):
    cube, target = mixed_scene()
    cube, truth = planted(cube, target, [np.s_[5:15, 5:15]])
    scores = cubespot.detect(cube + rng.normal(0, 0.003, cube.shape), target).scores
    assert 0 < scores.min() < 0.001 and 0.99 < scores.max() < 1
    assert len(np.unique(scores[truth])) > 0.95 * truth.sum()
    assert len(np.unique(scores[~truth])) > 0.99 * (~truth).sum()
    assert scores.sum() == pytest.approx(truth.sum(), rel=0.2)


@pytest.mark.parametrize("count", [1, 30])
def test_windows_leave_no_seam(count, monkeypatch, rng):
    cube, target = mixed_scene(70, 90)
    cube, _ = planted(cube, target, [np.s_[20:50, 25:70]], 0.6)
    targets = np.vstack([target, rng.uniform(0.1, 0.6, (count - 1, 24))])
    whole = cubespot.detect(cube, targets).maps[0]
    for name in ("_FEWEST_SQUARISH_PIXELS", "_SQUARISH_PIXELS"):
        monkeypatch.setattr(windows, name, 800)
    assert len(windows.squarish_windows(cubespot.open_cube(cube))) > 4
    np.testing.assert_allclose(cubespot.detect(cube, targets).maps[0], whole, atol=2e-3)


@pytest.fixture
def outcrop(rng):
    """Simulated rock: two minerals, darker and shallower than in a library, on plain ground."""
    truth = np.zeros((60, 60), int)
    truth[5:30, 5:35], truth[35:55, 25:55] = 1, 2
    rocks = 0.5 * np.array([mineral(), mineral(2170), mineral(2340)]) + 0.05
    light = np.exp(ndimage.gaussian_filter(rng.normal(0, 1, (60, 60)), 3))[..., None]
    values = rocks[truth] * light * np.linspace(1.05, 0.9, 49) + rng.normal(0, 0.003, (60, 60, 49))
    return cubespot.open_cube(values, wavelengths=NM), truth


@pytest.mark.parametrize("others", [2, 5 * MOST_SCORED_EVERYWHERE])
def test_a_librarys_materials_compete_for_each_pixel(outcrop, others, rng):
    cube, truth = outcrop
    centres = rng.choice([2040, 2080, 2250, 2420, 2450], (others, 2)) + rng.normal(
        0, 8, (others, 2)
    )
    library = [mineral(2170), mineral(2340), *(mineral(*pair) for pair in centres)]
    result = cubespot.detect(cube, [cubespot.Spectrum(values, NM) for values in library])
    assert np.mean(result.mask == truth) > 0.95
    assert result.scores.shape == (60, 60, others + 2)
    assert np.mean((result.scores > 0.5).sum(axis=2) > 1) < 0.01


@pytest.mark.parametrize("method", ["auto", "sff"])
def test_a_family_is_searched_and_mapped_as_one_class(outcrop, method, tmp_path):
    cube, truth = outcrop
    names = "nm,Clay A1,Clay B2,Subclay C3"
    columns = np.c_[NM, mineral(2170), mineral(2340), mineral(2060)]
    np.savetxt(tmp_path / "library.csv", columns, delimiter=",", header=names, comments="")
    result = cubespot.detect(cube, f"{tmp_path}/library.csv:clay", method)
    assert (result.names, result.scores.shape) == (("clay",), (60, 60))
    assert np.mean(result.mask == (truth > 0)) > 0.95
    saved = cubespot.read_library(result.save(tmp_path / "out") / "targets.csv")
    assert [spectrum.name for spectrum in saved] == ["Clay A1", "Clay B2"]


def test_continuum_removal_equals_spys(rng):
    import spectral

    spectra = ndimage.gaussian_filter1d(rng.uniform(0.1, 0.9, (50, 49)), 2)
    expected = spectral.remove_continuum(spectra, NM)
    np.testing.assert_allclose(cubespot.remove_continuum(spectra, NM), expected, atol=1e-5)


def test_feature_fitting_is_the_correlation_after_continuum_removal(outcrop):
    import spectral

    cube, _ = outcrop
    pixels = spectral.remove_continuum(np.vstack([mineral(2170), cube[10]]).astype(float), NM)
    scores = cubespot.detect(cube, cubespot.Spectrum(mineral(2170), NM), "sff").scores
    np.testing.assert_allclose(scores[10], np.corrcoef(pixels)[0, 1:], atol=1e-3)
