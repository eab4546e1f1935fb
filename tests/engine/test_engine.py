import pickle
import threading
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scenes import measured, mixed_scene
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

from cubespot.core.cube import Cube
from cubespot.core.source import ArraySource
from cubespot.engine import executors, spatial, windows
from cubespot.engine.executors import Threads
from cubespot.engine.sampling import SAMPLE_PIXELS


def cube_of(array, **fields):
    return Cube(ArraySource(array), **fields)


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
    scene, background = measured(cube_of(stored), block_pixels=block, executor=Threads(workers))
    valid, kept = values.any(axis=2), np.delete(values, 2, axis=2)
    assert scene.dropped["constant"].tolist() == [2]
    assert scene.masked_pixels == 18
    np.testing.assert_allclose(background.covariance, np.cov(kept[valid].T), rtol=1e-5)
    image = np.moveaxis(scene.map(np.transpose, 5, ""), 0, 2) + scene.centre
    np.testing.assert_allclose(image[valid], kept[valid], rtol=1e-6)
    assert np.isnan(image[~valid]).all()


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
    plain, source = measured(values)[0], Chunked(values)
    chunked = replace(plain, cube=replace(plain.cube, source=source)).sample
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

    assert list(Threads(3).run(lambda n: n * n, range(20))) == [n * n for n in range(20)]
    # SciPy's BLAS, which the engine does not use, may have been loaded after it looked.
    executors._controller.cache_clear()
    with threadpool_limits(2, "blas"):
        assert set(blas_threads()) == {2}
        assert all(set(found) == {1} for found in Threads(2).run(blas_threads, range(3)))
        users = [
            threading.Thread(target=lambda: list(Threads(2).run(abs, range(200)))) for _ in "abc"
        ]
        for user in users:
            user.start()
        for user in users:
            user.join()
        assert set(blas_threads()) == {2}


def test_neighbourhood_filters_equal_scipy(rng):
    image = rng.normal(size=(100, 37)).astype(np.float32)
    hat = ndimage.white_tophat(image, 5, mode="nearest")
    np.testing.assert_array_equal(spatial.top_hat(image, 2), hat)
    np.testing.assert_array_equal(spatial.dilate(image), ndimage.maximum_filter(image, 3))
    kernel = np.outer([0.15, 0.7, 0.15], [0.15, 0.7, 0.15])
    inner = np.s_[1:-1, 1:-1]
    np.testing.assert_allclose(
        spatial.blur(image)[inner], ndimage.convolve(image, kernel)[inner], atol=1e-6
    )


def test_local_means_leave_out_what_is_not_valid(rng):
    valid = rng.random((30, 41)) > 0.3
    image, smooth = (rng.normal(size=(30, 41)) * valid).astype("f4"), spatial.Smoother(valid)
    for mean, kernel in (
        (smooth.near, np.outer([1, 2, 1], [1, 2, 1])),
        (smooth.wide, np.ones((9, 9))),
    ):
        total, count = (ndimage.convolve(x * 1.0, kernel, mode="constant") for x in (image, valid))
        np.testing.assert_allclose(mean(image), valid * total / count.clip(1), atol=1e-6)


def test_no_data_neither_spreads_nor_fills():
    image = np.ones((5, 5), np.float32)
    image[2, 2] = np.nan
    for filtered in (spatial.blur(image), spatial.dilate(image), 1 + spatial.top_hat(image, 1)):
        np.testing.assert_allclose(filtered, image, rtol=1e-6)
