"""What every detector in the registry must do."""

import pickle

import numpy as np
import pytest
from scenes import measured, mixed_scene, peaks, planted

import cubespot
from cubespot.core.extras import has_extra
from cubespot.materials.detectors.registry import DETECTORS

PLACES = [(5, 7), (20, 31), (33, 12)]
QUICK = {"diffusion-paper": {"epochs": 3}}


@pytest.fixture(params=DETECTORS)
def method(request):
    if DETECTORS[request.param].suppresses and not has_extra("deep"):
        pytest.skip("needs the deep extra")
    return request.param


@pytest.fixture
def search(method):
    return lambda cube, target: cubespot.detect(cube, target, method, **QUICK.get(method, {}))


@pytest.fixture
def scene():
    cube, target = mixed_scene()
    return *planted(cube, target, PLACES), target


def test_finds_and_lists_whole_pixels(search, scene):
    cube, truth, target = scene
    before = cube.copy()
    result = search(cube, target)
    scores = np.asarray(result)
    assert (scores.shape, scores.dtype) == (truth.shape, np.float32)
    assert scores[truth].min() > scores[~truth].max()
    assert peaks(result) == PLACES
    np.testing.assert_array_equal(cube, before)


def test_survives_constant_duplicate_and_empty_bands_and_missing_pixels(search, scene):
    cube, truth, target = scene
    extra = [np.full(truth.shape, 0.3), cube[..., 4], np.full(truth.shape, np.nan)]
    cube = np.dstack([cube, *extra])
    cube[10, 10, 3], cube[:2] = np.inf, np.nan
    scores = np.asarray(search(cube, np.append(target, [0.7, target[4] + 0.01, 0.2])))
    assert np.isnan(scores).sum() == 2 * 50 + 1
    assert scores[truth].min() > np.nanmax(scores[~truth])


def test_works_with_fewer_pixels_than_bands(search):
    cube, target = mixed_scene(6, 7, 90)
    scores = np.asarray(search(planted(cube, target, [(2, 3)])[0], target))
    assert np.isfinite(scores).all()
    assert scores.argmax() == 2 * 7 + 3


@pytest.mark.parametrize("shape", [(1, 300, 8), (300, 1, 8), (20, 20, 3), (2, 2, 5), (20, 20, 1)])
def test_works_on_odd_shapes(search, method, shape):
    cube, target = mixed_scene(*shape)
    if (method, shape[2]) == ("sff", 1):
        with pytest.raises(cubespot.CubespotError, match="no absorption feature"):
            search(cube, target)
        return
    result = search(cube, target)
    assert np.isfinite(result).all()
    assert result.scores.shape == shape[:2]
    assert np.count_nonzero(result.mask) == sum(d.area for d in result.detections())
    if shape[2] > 5:  # enough to tell a target by
        place = (shape[0] // 2, shape[1] // 2)
        assert place in peaks(search(planted(cube, 2 * target - 0.2, [place])[0], 2 * target - 0.2))


@pytest.mark.parametrize("unit", [1e-6, 1e4])
def test_units_do_not_matter(search, scene, unit):
    cube, _, target = scene
    plain = np.asarray(search(cube, target))
    scaled = np.asarray(search(cube * unit, target * unit))
    np.testing.assert_allclose(scaled, plain, atol=0.01 * np.ptp(plain))


def test_each_of_several_targets_gets_its_layer(search, method, scene):
    cube, truth, target = scene
    if method in ("rx", "diffusion-paper"):
        pytest.skip("its score does not use the target")
    cube, other_truth = planted(cube, target[::-1], [(28, 44)])
    result = search(cube, np.stack([target, target[::-1]]))
    scores = np.asarray(result)
    assert scores.shape == (*truth.shape, 2)
    assert truth.flat[scores[..., 0].argmax()]
    assert other_truth.flat[scores[..., 1].argmax()]
    labels = {(d.peak_row, d.peak_col): d.material for d in result.detections()}
    assert labels == dict.fromkeys(PLACES, "target 1") | {(28, 44): "target 2"}


def test_the_scorer_pickles_and_block_size_does_not_matter(search, scene):
    cube, _, target = scene
    result = search(cube, target)
    small, background = measured(cube, block_pixels=37)
    scorer = pickle.loads(pickle.dumps(result.detector.fit(small, background, result.query)))
    np.testing.assert_allclose(
        scorer.score(small, result.query)[0].planes,
        result.maps.planes,
        atol=5e-3 * np.ptp(result.maps.planes),
    )


def test_a_scorer_leaves_its_pixels_as_they_are(search, scene):
    cube, _, target = scene
    result = search(cube, target)
    pixels = (cube[:4].reshape(-1, 24) - result.scene.centre).astype(np.float32)
    pixels.flags.writeable = False
    scorer = result.scorer.evidence.measure if result.method == "auto" else result.scorer
    np.testing.assert_array_equal(scorer(pixels), scorer(pixels))


def test_a_background_of_the_scene_itself_changes_nothing_and_another_does(method, scene):
    cube, truth, target = scene
    options = {"method": method, **QUICK.get(method, {})}
    plain = cubespot.detect(cube, target, **options)
    own = cubespot.detect(cube, target, background=cubespot.Background.of(cube), **options)
    np.testing.assert_allclose(own, plain, atol=1e-3 * np.ptp(plain))
    assert own.notes == plain.notes
    clean = cubespot.Background.of(mixed_scene(60, 60)[0])
    other = cubespot.detect(cube, target, background=clean, **options)
    assert other.scores[truth].min() > other.scores[~truth].max()
    assert np.allclose(other, plain, atol=1e-5) == (method in ("sam", "sff"))


def test_changing_the_array_afterwards_changes_nothing(search, scene):
    cube, _, target = scene
    expected, result = search(cube, target).detections(), search(cube, target)
    cube[:] = cube[::-1]
    assert result.detections() == expected
