import pickle
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import mixed_scene
from scipy import ndimage
from threadpoolctl import threadpool_info

from cubespot.background.moments import Moments
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError
from cubespot.core.source import ArraySource
from cubespot.engine import spatial, windows
from cubespot.engine.executors import Threads
from cubespot.engine.sampling import SAMPLE_PIXELS
from cubespot.engine.scene import survey


def cube_of(array, **fields):
    return Cube(ArraySource(array), **fields)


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


@given(
    block=st.integers(1, 700),
    order=st.permutations([0, 1, 2]),
    dtype=st.sampled_from(["<f4", ">f8", ">i2", "<u2"]),
    workers=st.integers(1, 3),
)
def test_blocks_layout_and_threads_change_nothing(block, order, dtype, workers):
    values = np.round(mixed_scene(13, 17, 6)[0] * 1e4)
    values[3, 4] = values[9] = 0
    values[..., 2] = 0
    stored = np.ascontiguousarray(values.transpose(order), dtype).transpose(np.argsort(order))
    scene = survey(cube_of(stored), block_pixels=block, executor=Threads(workers))
    valid, kept = values.any(axis=2), np.delete(values, 2, axis=2)
    assert scene.dropped["constant"].tolist() == [2]
    assert scene.masked_pixels == 18
    np.testing.assert_allclose(scene.moments.covariance, np.cov(kept[valid].T), rtol=1e-5)
    image = np.moveaxis(scene.map(np.transpose, 5, ""), 0, 2) + scene.centre
    np.testing.assert_allclose(image[valid], kept[valid], rtol=1e-6)
    assert np.isnan(image[~valid]).all()


def test_float32_products_keep_the_smallest_eigenvalue_under_a_large_offset(rng):
    pixels = 5000 + 300 * rng.normal(size=(600 * 500, 1)) + rng.normal(size=(600 * 500, 8))
    scene = survey(cube_of(pixels.astype(np.float32).reshape(600, 500, 8)))
    smallest = np.linalg.eigvalsh(scene.moments.covariance)[0]
    assert smallest == pytest.approx(np.linalg.eigvalsh(np.cov(pixels.T))[0], rel=0.02)


def test_gain_offset_and_nodata_are_applied_once(rng):
    stored = rng.integers(100, 900, (8, 9, 4)).astype(np.int16)
    stored[2, 3, 1] = -5
    gain, offset = np.array([1, 2, 3, 4.0]), np.array([10, 0, -10, 5.0])
    cube = cube_of(stored, gain=gain, offset=offset, nodata=-5)
    expected = np.where(stored == -5, np.nan, stored * gain + offset)
    np.testing.assert_allclose(np.asarray(cube), expected, rtol=1e-6)
    np.testing.assert_allclose(cube[::-2, 3, 1:], expected[::-2, 3, 1:], rtol=1e-6)
    pixels = expected[np.isfinite(expected).all(axis=2)]
    np.testing.assert_allclose(survey(cube).moments.mean, pixels.mean(axis=0), rtol=1e-6)


def test_a_declared_zero_in_one_band_is_a_measurement(rng):
    stored = rng.integers(1, 900, (8, 9, 4))
    stored[0, 0, 1] = stored[5, 5] = 0
    assert survey(cube_of(stored, nodata=0)).masked_pixels == 1


def test_a_patchy_band_is_dropped_and_a_rare_gap_costs_one_pixel():
    values, _ = mixed_scene()
    values[:15, :, 3] = values[30, 30, 7] = np.nan
    scene = survey(cube_of(values))
    assert scene.dropped["no data"].tolist() == [3]
    assert scene.masked_pixels == 1


def test_data_in_a_few_rows_of_a_long_scene_is_found():
    values = np.full((3000, 300, 4), -9999, np.float32)
    values[1003:1005] = mixed_scene(2, 300, 4)[0]
    scene = survey(cube_of(values))
    assert scene.moments.count == len(scene.sample.rows) == 600
    assert scene.undeclared == (-9999,)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "no valid pixel"), (0.5, "are the same")])
def test_a_scene_with_nothing_in_it_is_refused(value, cause):
    with pytest.raises(MismatchError, match=cause):
        survey(cube_of(np.full((5, 5, 4), value)))


class Chunked(ArraySource):
    chunk = (64, 64)

    def __init__(self, array):
        super().__init__(array)
        self.reads = 0

    def read(self, rows, cols):
        self.reads += 1
        return super().read(rows, cols)


def test_the_sample_is_bounded_spread_out_and_the_same_for_any_file_layout():
    values = mixed_scene(700, 300, 4)[0]
    plain, source = survey(cube_of(values)), Chunked(values)
    chunked = replace(plain, cube=Cube(source)).sample
    assert 0.7 * SAMPLE_PIXELS < len(plain.sample.rows) < 1.4 * SAMPLE_PIXELS
    assert plain.sample.rows.min() < 5 < 695 < plain.sample.rows.max()
    np.testing.assert_allclose(plain.sample.values + plain.centre, plain.sample.of(values), 1e-5)
    np.testing.assert_array_equal(chunked.values, plain.sample.values)
    assert source.reads <= 11


def test_a_small_compressed_cube_is_decoded_once():
    source = Chunked(mixed_scene(130, 70, 4)[0])
    cube = windows.decoded_if_small(Cube(source))
    reads = source.reads
    np.testing.assert_array_equal(cube.stored(), source.array)
    assert source.reads == reads


def test_a_window_of_an_array_pickles_only_its_part():
    cube = cube_of(np.ones((200, 200, 10)))
    assert len(pickle.dumps(cube.window(slice(0, 10), slice(0, 200)))) < 200_000


def test_threads_keep_order_limit_blas_and_restore_it():
    def blas_threads(_=None):
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before = blas_threads()
    assert list(Threads(3).run(lambda n: n * n, range(20))) == [n * n for n in range(20)]
    assert all(1 in found for found in Threads(2).run(blas_threads, range(3)))
    users = [threading.Thread(target=lambda: list(Threads(2).run(abs, range(200)))) for _ in "abc"]
    for user in users:
        user.start()
    for user in users:
        user.join()
    assert blas_threads() == before


def test_neighbourhood_filters_equal_scipy_whatever_the_tiles(rng, monkeypatch):
    image = rng.normal(size=(100, 37)).astype(np.float32)
    monkeypatch.setattr(spatial, "_TILE_PIXELS", 1)
    tiled = spatial.map_tiles(lambda part: spatial.top_hat(part, 2), [image], 4, image.copy())
    np.testing.assert_array_equal(tiled, ndimage.white_tophat(image, 5, mode="nearest"))
    np.testing.assert_array_equal(spatial.dilate(image), ndimage.maximum_filter(image, 3))
    kernel = np.outer([0.15, 0.7, 0.15], [0.15, 0.7, 0.15])
    inner = np.s_[1:-1, 1:-1]
    np.testing.assert_allclose(
        spatial.blur(image)[inner], ndimage.convolve(image, kernel)[inner], atol=1e-6
    )


def test_no_data_neither_spreads_nor_fills():
    image = np.ones((5, 5), np.float32)
    image[2, 2] = np.nan
    for filtered in (spatial.blur(image), spatial.dilate(image), 1 + spatial.top_hat(image, 1)):
        np.testing.assert_allclose(filtered, image, rtol=1e-6)
