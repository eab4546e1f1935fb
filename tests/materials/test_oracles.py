"""The classical detectors and the metrics against SPy, scikit-learn and the plain equations."""

import numpy as np
import pytest
import spectral
from hypothesis import given
from hypothesis import strategies as st
from scenes import mixed_scene, planted
from scipy import ndimage
from scipy.io import loadmat
from sklearn.metrics import average_precision_score, roc_auc_score

import cubespot
from cubespot.core.errors import MismatchError
from cubespot.materials.regions import label_pixels

SPY = {
    "ace": spectral.ace,
    "mf": spectral.matched_filter,
    "rx": lambda cube, _: spectral.rx(cube),
    "sam": lambda cube, target: np.cos(spectral.spectral_angles(cube, target[None])[..., 0]),
}


def assert_like_spy(cube, target, method):
    ours, theirs = np.asarray(cubespot.detect(cube, target, method)), SPY[method](cube, target)
    ours = np.abs(ours) if method == "ace" else ours
    np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.ptp(theirs))


@pytest.mark.parametrize("method", SPY)
@pytest.mark.parametrize("bands", [5, 64, 150])
def test_agrees_with_spy(method, bands):
    assert_like_spy(*mixed_scene(bands=bands), method)


@pytest.mark.parametrize("method", ["ace", "mf", "rx"])
@pytest.mark.parametrize("name", ["sandiego-1", "abu-urban-2"])
def test_agrees_with_spy_on_ill_conditioned_real_scenes(data, name, method):
    scene = loadmat(data / "scenes" / f"{name}.mat")
    cube = scene["data"].astype(float)
    assert_like_spy(cube, cube[scene["map"] > 0].mean(axis=0), method)


def test_ace_keeps_its_sign():
    cube, target = mixed_scene()
    cube[3, 3], cube[9, 9] = target, 2 * cube.mean(axis=(0, 1)) - target
    scores = np.asarray(cubespot.detect(cube, target, "ace"))
    assert (scores[3, 3], scores[9, 9]) == pytest.approx((1, -1), abs=1e-3)


def test_cem_and_tcimf_follow_their_equations():
    cube, target = mixed_scene()
    pixels = cube.reshape(-1, cube.shape[2])
    inverse = np.linalg.inv(pixels.T @ pixels / len(pixels))
    cem = cube @ inverse @ target / (target @ inverse @ target)
    np.testing.assert_allclose(cubespot.detect(cube, target, "cem"), cem, atol=1e-5)
    wanted = np.column_stack([target, cube[0, 0], cube[1, 1]])
    weights = inverse @ wanted @ np.linalg.solve(wanted.T @ inverse @ wanted, [1, 0, 0])
    ours = cubespot.detect(cube, target, "tcimf", reject=[cube[0, 0], cube[1, 1]])
    np.testing.assert_allclose(ours, cube @ weights, atol=1e-5)
    with pytest.raises(MismatchError, match="Reject fewer"):
        cubespot.detect(cube, target, "tcimf", reject=target)


def test_hcem_follows_its_loop():
    cube, target = mixed_scene(noise=0.02)
    cube, _ = planted(cube, target, [(4, 4), (20, 20)], 0.5)
    pixels = (cube.reshape(-1, 24) - cube.min()) / np.ptp(cube)
    prior, previous = (target - cube.min()) / np.ptp(cube), np.inf
    for _ in range(100):
        inverse = np.linalg.inv(pixels.T @ pixels / len(pixels) + 1e-4 * np.eye(24))
        scores = pixels @ inverse @ prior / (prior @ inverse @ prior)
        if abs(np.mean(scores**2) - previous) < 1e-6:
            break
        previous = np.mean(scores**2)
        pixels = pixels * np.maximum(0, 1 - np.exp(-200 * scores))[:, None]
    np.testing.assert_allclose(np.ravel(cubespot.detect(cube, target, "hcem")), scores, atol=1e-3)


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 1000]))
def test_metrics_are_exact_with_ties(seed, levels):
    rng = np.random.default_rng(seed)
    truth = rng.random((9, 11)) < 0.2
    truth[0, :2] = True, False
    scores = (rng.integers(0, levels, truth.shape) + truth * (levels // 2)).astype(float)
    scores[4, 4] = np.nan
    ours, valid = cubespot.evaluate(scores, truth), np.isfinite(scores)
    truth, scores = truth[valid], scores[valid]
    scaled = (scores - scores.min()) / np.ptp(scores)
    auc, pd, pf = roc_auc_score(truth, scores), scaled[truth].mean(), scaled[~truth].mean()
    expected = {"auc": auc, "auc_tau_pd": pd, "auc_tau_pf": pf, "auc_oa": auc + pd - pf}
    expected |= {"auc_snpr": pd / pf, "ap": average_precision_score(truth, scores)}
    assert ours == pytest.approx(expected)


def test_metrics_need_both_classes():
    with pytest.raises(MismatchError, match="both target"):
        cubespot.evaluate(np.eye(3), np.ones((3, 3), bool))


@given(st.integers(0, 2**32), st.floats(0, 0.6))
def test_labels_equal_scipy(seed, density):
    image = np.random.default_rng(seed).random((25, 19)) < density**2 * 2
    expected = ndimage.label(image, np.ones((3, 3)))[0][image] - 1
    np.testing.assert_array_equal(label_pixels(*np.nonzero(image)), expected)
