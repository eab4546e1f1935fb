from pathlib import Path

import numpy as np
import pytest
import spectral
from hypothesis import given
from hypothesis import strategies as st
from scenes import measured, mixed_scene

import cubespot
from cubespot.background.moments import Moments
from cubespot.core.errors import MismatchError, OutputError, ReadError

STORED = Path(__file__).parents[1] / "stored/background-1.npz"
NM = np.linspace(400, 1000, 24)


@given(st.integers(0, 2**32), st.lists(st.integers(0, 30), min_size=1, max_size=5))
def test_merged_moments_equal_numpy(seed, sizes):
    rng = np.random.default_rng(seed)
    parts = [rng.normal(1e4 * rng.normal(), 3, (size, 4)) for size in [2, *sizes]]
    merged = sum(map(Moments.of, parts[1:]), Moments.of(parts[0]))
    pixels = np.vstack(parts)
    assert merged.count == len(pixels)
    np.testing.assert_allclose(merged.mean, pixels.mean(axis=0))
    np.testing.assert_allclose(merged.covariance, np.cov(pixels.T), rtol=1e-7)
    np.testing.assert_allclose(merged.correlation, pixels.T @ pixels / len(pixels))


def test_float32_products_keep_the_smallest_eigenvalue_under_a_large_offset(rng):
    pixels = 5000 + 300 * rng.normal(size=(600 * 500, 1)) + rng.normal(size=(600 * 500, 8))
    _, background = measured(pixels.astype(np.float32).reshape(600, 500, 8))
    smallest = np.linalg.eigvalsh(background.covariance)[0]
    assert smallest == pytest.approx(np.linalg.eigvalsh(np.cov(pixels.T))[0], rel=0.02)


def test_it_is_the_mean_covariance_and_whitening_of_the_valid_pixels():
    cube, _ = mixed_scene()
    cube[:3], cube[..., 5] = np.nan, 0.2
    background = cubespot.Background.of(cube)
    pixels = np.delete(cube[3:], 5, axis=2).reshape(-1, 23)
    assert background.bands.tolist() == [band for band in range(24) if band != 5]
    np.testing.assert_allclose(background.mean, pixels.mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(background.covariance, np.cov(pixels.T), atol=1e-9)
    white = (pixels - background.mean) @ background.whitener()
    np.testing.assert_allclose(np.cov(white.T), np.eye(23), atol=1e-4)
    loaded = background.covariance + 0.1 * np.diag(pixels.var(axis=0, ddof=1))
    whiten = background.whitener(0.1)
    np.testing.assert_allclose(whiten @ whiten.T @ loaded, np.eye(23), atol=1e-4)


@pytest.mark.parametrize("method", ["ace", "mf", "rx"])
def test_another_scenes_background_gives_spys_scores(method):
    (monday, target), (tuesday, _) = mixed_scene(), mixed_scene(30, 30, noise=0.006)
    stats = spectral.calc_stats(monday)
    theirs = {
        "ace": lambda: spectral.ace(tuesday, target, stats),
        "mf": lambda: spectral.matched_filter(tuesday, target, stats),
        "rx": lambda: spectral.rx(tuesday, stats),
    }[method]()
    ours = cubespot.detect(tuesday, target, method, background=cubespot.Background.of(monday))
    scores = np.abs(ours) if method == "ace" else ours
    np.testing.assert_allclose(scores, theirs, atol=1e-3 * np.ptp(theirs))
    assert "given background of 2,000 pixels" in ours.notes[-1]


def test_cubes_are_pooled_on_the_bands_and_in_the_units_that_they_share():
    cube, _ = mixed_scene()
    first, second = cube[:15].copy(), 10_000 * cube[15:, :, ::-1]
    first[..., 2] = np.nan
    parts = [
        cubespot.open_cube(first, wavelengths=NM),
        cubespot.open_cube(second, wavelengths=NM[::-1]),
    ]
    pooled, pixels = cubespot.Background.of(parts[::-1]), np.delete(cube, 2, axis=2).reshape(-1, 23)
    assert pooled.count == 2000
    np.testing.assert_allclose(pooled.covariance, np.cov(pixels.T), atol=1e-8)
    result = cubespot.detect(parts[1], method="rx", background=pooled)
    assert "Dropped band 22: not in the background." in result.notes
    np.testing.assert_allclose(result, spectral.rx(np.delete(cube, 2, axis=2))[15:], rtol=1e-3)


@pytest.mark.parametrize(("change", "cause"), [(np.s_[..., :20], "20 bands"), (..., "same units")])
def test_a_background_of_another_sensor_is_refused(change, cause):
    cube, _ = mixed_scene()
    with pytest.raises(MismatchError, match=cause):
        cubespot.detect(1000 * cube[change], method="rx", background=cubespot.Background.of(cube))


def test_it_is_saved_and_loaded_whole_and_replaces_only_its_own_kind(tmp_path):
    background = cubespot.Background.of(cubespot.open_cube(mixed_scene()[0], wavelengths=NM))
    for loaded in map(cubespot.Background.load, [background.save(tmp_path / "a"), STORED]):
        np.testing.assert_allclose(loaded.covariance, background.covariance, atol=1e-12)
        np.testing.assert_allclose(loaded.sensor.wavelengths, NM)
    with pytest.raises(OutputError, match="--overwrite"):
        background.save(tmp_path / "a")
    background.save(tmp_path / "a", overwrite=True)
    np.savez(tmp_path / "mine.npz", values=NM)
    with pytest.raises(OutputError, match="no record"):
        background.save(tmp_path / "mine.npz", overwrite=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cubespot_background": 2}, "later cubespot"),
        ({"mean": np.array([{}], object)}, "pickled"),
        ({"mean": np.ones(3)}, "damaged"),
        ({"bands": np.arange(24) + 9}, "damaged"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, change, cause):
    np.savez(tmp_path / "a.npz", **dict(np.load(STORED)) | change)
    with pytest.raises(ReadError, match=cause):
        cubespot.Background.load(tmp_path / "a.npz")


def test_the_scenes_of_a_batch_share_one(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube, _ = mixed_scene()
    Path("in").mkdir()
    for name, part in {"whole": cube, "in/a": cube[:20], "in/b": cube[20:]}.items():
        np.save(name, part)
    words = ["--method", "rx", "--no-report"]
    assert cli("detect", "whole.npy", *words, "--out", "whole", "--save-background")[0] == 0
    for out, source in enumerate(["batch", "whole.npy", "whole/background.npz"]):
        assert cli("detect", "in", *words, "--out", out, "--background", source)[0] == 0
        scores = np.vstack([cubespot.open_cube(f"{out}/{name}/scores.tif") for name in "ab"])
        np.testing.assert_allclose(scores, cubespot.open_cube("whole/scores.tif"), rtol=1e-3)
    np.save("in/c", cube[:9])
    assert "3 done" in cli("detect", "in", *words, "--out", 0, "--background", "batch")[1]
    assert "1 done" in cli("detect", "in", *words, "--out", 1, "--background", "whole.npy")[1]
