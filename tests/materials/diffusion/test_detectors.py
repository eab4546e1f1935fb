"""Both diffusion detectors, end to end. The scenes are simulated unless a test takes `data`."""

import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from scenes import measured
from scipy.spatial.distance import cdist

import cubespot
from cubespot.benchmark.public_scenes import PublicScenes
from cubespot.benchmark.run import PROTOCOLS
from cubespot.core import extras
from cubespot.core.cube import Cube
from cubespot.core.errors import MissingExtraError, OptionError
from cubespot.core.source import ArraySource
from cubespot.engine.executors import Threads
from cubespot.materials.detectors.detector import Query
from cubespot.materials.detectors.diffusion.gaussians import fit_gaussian
from cubespot.materials.detectors.diffusion.patches import bounded_sample, whole_scene
from cubespot.materials.detectors.diffusion.practical import _Match
from cubespot.materials.detectors.diffusion.superpixels import Superpixels, segment
from cubespot.materials.detectors.registry import make_detector
from cubespot.materials.metrics import evaluate
from cubespot.materials.saving import SaveOptions

torch = pytest.importorskip("torch")

QUICK = {"diffusion": {"epochs": 1}, "diffusion-paper": {"epochs": 3, "superpixels": 150}}
both = pytest.mark.parametrize("method", QUICK)


@dataclass
class Painted:
    cube: np.ndarray
    paints: np.ndarray
    masks: np.ndarray


def painted(rows=36, cols=40, bands=20):
    """Three mixed ground covers, with a 2 x 2 panel of each of two paints."""
    rng = np.random.default_rng(1)
    covers, paints = rng.uniform(0.1, 0.6, (3, bands)), rng.uniform(0.1, 0.6, (2, bands))
    cube = rng.dirichlet(np.ones(3), (rows, cols)) @ covers
    masks = np.zeros((2, rows, cols), bool)
    masks[0, 8:10, 9:11] = masks[1, -8:-6, -9:-7] = True
    for paint, mask in zip(paints, masks, strict=True):
        cube[mask] = paint
    return Painted((cube + rng.normal(0, 0.004, cube.shape)).astype(np.float32), paints, masks)


@pytest.fixture(scope="module")
def scene():
    return painted()


def query_for(targets):
    return Query(targets, targets[:0], np.arange(len(targets)), (None,) * len(targets))


def search(cube, targets, method, *, executor=None, block_pixels=2048, **options):
    surveyed, background = measured(cube, executor=executor, block_pixels=block_pixels)
    targets = np.atleast_2d(targets)[:, surveyed.bands].astype(float)
    detector = make_detector(method, **QUICK[method] | options)
    query = query_for(targets)
    scorer = detector.fit(surveyed, background, query)
    return scorer.score(surveyed, query)[0].planes, scorer, surveyed


def assert_alike(first, second, share=1e-3):
    np.testing.assert_allclose(first, second, rtol=share, atol=share * np.nanmax(np.abs(second)))


@pytest.mark.parametrize("options", [{}, {"gaussians": 3}, {"epochs": 0}])
def test_diffusion_finds_the_material_asked_for(scene, options):
    layers, _, _ = search(scene.cube, scene.paints, "diffusion", **options)
    for layer, own, other in zip(layers, scene.masks, scene.masks[::-1], strict=True):
        assert layer[own].min() > layer[~own].max()
        assert layer[own].min() > 2 * layer[other].max()


@pytest.mark.parametrize(
    "options", [{}, {"diffusion_mode": "alpha"}, {"segmentation": False}, {"suppression": False}]
)
def test_the_paper_method_finds_anything_unusual(scene, options):
    layers, _, _ = search(scene.cube, scene.paints[0], "diffusion-paper", **options)
    assert evaluate(layers[0], scene.masks.any(axis=0))["ap"] > 0.95


@pytest.mark.parametrize("suppression", [True, False])
def test_the_paper_score_is_equation_16_on_the_suppressed_cube(scene, suppression):
    target, low = scene.paints[0], scene.cube.min()
    layers, scorer, surveyed = search(
        scene.cube, target, "diffusion-paper", suppression=suppression
    )
    labels = segment(whole_scene(surveyed), 150)
    regions = Superpixels.of(scene.cube.reshape(-1, 20) - low, labels)
    weights = regions.weights * regions.background(target - low)[labels]
    suppressed = scorer.suppressed(surveyed).reshape(20, -1).T.astype(float)
    assert np.allclose(suppressed, scene.cube.reshape(-1, 20), atol=1e-5) != suppression
    inverse = np.linalg.inv(np.cov(suppressed.T, aweights=weights, bias=True))
    mean = np.average(suppressed, axis=0, weights=weights)
    distance = cdist(suppressed, [mean], "mahalanobis", VI=inverse)
    np.testing.assert_allclose(layers.ravel(), distance.ravel() ** 2, rtol=1e-3)


def test_the_match_is_the_matched_filter_times_the_whitened_cosine(rng):
    pixels, target = rng.normal(size=(300, 5)) @ rng.normal(size=(5, 5)), rng.normal(size=5)
    covariance = np.cov(pixels.T, bias=True)
    inverse = np.linalg.inv(covariance + 3e-6 * np.linalg.eigvalsh(covariance)[-1] * np.eye(5))
    x, d = pixels - pixels.mean(axis=0), target - pixels.mean(axis=0)
    z = x @ inverse @ d / np.sqrt(d @ inverse @ d)
    cosine = z / np.sqrt(np.sum(x @ inverse * x, axis=1))
    found = _Match.of(fit_gaussian(pixels, None, np.zeros((5, 5))), target)(x.astype(np.float32))
    np.testing.assert_allclose(found, np.where(z > 0, z * cosine, 0), atol=1e-3)


def test_training_is_what_suppresses_the_background(scene):
    ground, left = ~scene.masks.any(axis=0), {}
    for epochs in 0, 4:
        _, scorer, surveyed = search(scene.cube, scene.paints[0], "diffusion", epochs=epochs)
        left[epochs] = scorer.suppressed(surveyed)
    spread = scene.cube[ground].std(axis=0).mean()
    assert left[4][:, ground].std() < 0.3 * spread < left[0][:, ground].std()
    assert left[4][:, scene.masks[0]].std() > 5 * left[4][:, ground].std()


@both
def test_several_targets_equal_separate_searches(scene, method):
    together, _, _ = search(scene.cube, scene.paints, method)
    np.testing.assert_array_equal(together[1], search(scene.cube, scene.paints[1], method)[0][0])
    with pytest.raises(OptionError, match="one target"):
        SaveOptions(save_suppressed=True).check(None, make_detector(method), materials=2)


@both
def test_units_blocks_threads_and_pickling_change_nothing(scene, method):
    plain, _, _ = search(scene.cube, scene.paints[0], method)
    for unit in 1e4, 1e-6:
        assert_alike(search(scene.cube * unit, scene.paints[0] * unit, method)[0], plain)
    threaded, scorer, surveyed = search(
        scene.cube, scene.paints[0], method, executor=Threads(3), block_pixels=25
    )
    assert_alike(threaded, plain)
    maps, _ = pickle.loads(pickle.dumps(scorer)).score(surveyed, query_for(scene.paints[:1]))
    np.testing.assert_array_equal(maps.planes, threaded)


@both
def test_the_seed_alone_decides_and_global_state_is_untouched(scene, method):
    before = torch.get_rng_state(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, again, other = (
        search(scene.cube, scene.paints[0], method, seed=s)[0] for s in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert pickle.dumps(np.random.get_state()) == before[1]  # noqa: NPY002


@both
def test_no_data_and_dead_bands(scene, method):
    cube = scene.cube.copy()
    cube[..., 3], cube[..., 5], cube[..., 7] = 0.2, cube[..., 4], np.nan
    cube[14:24], cube[7, 9] = np.nan, np.nan
    layers, scorer, surveyed = search(cube, cube[8, 9], method)
    missing = np.isnan(cube[..., 0])
    np.testing.assert_array_equal(np.isfinite(layers[0]), ~missing)
    assert evaluate(layers[0], scene.masks[0])["auc"] > 0.99
    suppressed = scorer.suppressed(surveyed)
    assert suppressed.shape == (18, 36, 40)
    np.testing.assert_array_equal(np.isfinite(suppressed).all(axis=0), ~missing)


@both
@pytest.mark.parametrize("shape", [(1, 2, 5), (4, 4, 60), (1, 400, 8), (400, 1, 8), (20, 20, 1)])
def test_tiny_and_thin_scenes(rng, method, shape):
    cube = rng.uniform(0.2, 0.3, shape).astype(np.float32)
    cube[0, 0] = rng.uniform(0.6, 0.9, shape[2])
    layers, _, _ = search(cube, cube[0, 0], method)
    assert np.isfinite(layers).all()
    # With one band, the paper's update can fold any value onto the background's.
    assert layers.argmax() == 0 or (method, shape[2]) == ("diffusion-paper", 1)


@pytest.mark.parametrize(
    ("method", "options"),
    [("diffusion", {}), ("diffusion", {"gaussians": 4}), ("diffusion-paper", {})],
)
def test_a_background_without_noise(scene, method, options):
    cube = np.tile(scene.paints[1], (24, 24, 1)).astype(np.float32)
    cube[5, 6] = scene.paints[0]
    layers, _, _ = search(cube, scene.paints[0], method, **options)
    assert np.isfinite(layers).all()
    assert layers.argmax() == 5 * 24 + 6


@pytest.mark.parametrize("shape", [(250, 130), (3, 9000), (9000, 3)])
def test_the_sample_is_bounded_spread_and_keeps_neighbours_together(rng, shape):
    rows, cols = np.indices(shape, np.float32) + 1
    cube = np.stack([rows, cols], axis=-1)
    cube[: shape[0] // 3] = np.nan
    surveyed, _ = measured(cube)
    sample = bounded_sample(surveyed, 6000, rng)
    assert 6000 <= len(sample.pixels) == sample.valid.sum() < 6600
    places = np.full((*sample.valid.shape, 2), np.nan)
    places[sample.valid] = np.rint(sample.pixels + surveyed.centre)
    assert len(np.unique(places[sample.valid], axis=0)) == len(sample.pixels)
    assert np.nanmax(np.abs(np.diff(places, axis=1) - [0, 1])) == 0
    assert np.ptp(places[sample.valid], axis=0).max() > max(shape) / 2


def test_diffusion_finds_targets_outside_its_sample():
    large = painted(400, 330, 8)
    layers, _, _ = search(large.cube, large.paints[0], "diffusion")
    assert evaluate(layers[0], large.masks[0])["ap"] == 1


def test_the_paper_method_refuses_a_large_cube():
    large = np.broadcast_to(np.arange(200, dtype=np.int16), (1000, 1000, 200))
    with pytest.raises(OptionError, match="Use the method diffusion"):
        make_detector("diffusion-paper").check(Cube(ArraySource(large)))


@both
def test_a_missing_gpu_or_extra_is_reported_before_any_work(scene, method, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(OptionError, match="no GPU"):
        cubespot.detect("not-read.tif", scene.paints[0], method, device="cuda")
    with pytest.raises(OptionError, match="cpu, cuda or cuda:N"):
        cubespot.detect("not-read.tif", scene.paints[0], method, device="gpu")
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="deep"):
        cubespot.detect("not-read.tif", scene.paints[0], method)


def test_the_registry_loads_no_heavy_library():
    code = "import sys, cubespot.materials.detectors.registry;"
    code += "print({'torch', 'skimage'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("protocol", "auc", "ap"), [("central", 0.9943, 0.785), ("field", 0.95, 0.7)]
)
def test_diffusion_on_real_scenes(data, protocol, auc, ap):
    figures = [
        evaluate(cubespot.detect(trial.cube, trial.target, "diffusion").scores, trial.truth)
        for trial in PROTOCOLS[protocol][0](PublicScenes(data))
    ]
    assert np.mean([figure["auc"] for figure in figures]) >= auc
    assert np.mean([figure["ap"] for figure in figures]) >= ap
