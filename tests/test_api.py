"""The public names, as the docs show them."""

import numpy as np
import pytest
import xarray
from scenes import mixed_scene, peaks, planted

import cubespot
from cubespot.core import images
from cubespot.io.masks import read_image


@pytest.mark.parametrize("name", cubespot.__all__)
def test_every_public_name_resolves(name):
    assert getattr(cubespot, name).__name__ == name


def test_an_xarray_comes_back_with_its_coordinates():
    cube, target = mixed_scene()
    cube, _ = planted(cube, target, [(5, 7)])
    coords = {"y": 100.0 - np.arange(40), "x": 200.0 + np.arange(50)}
    source = xarray.DataArray(cube.transpose(2, 0, 1), coords, dims=("band", "y", "x"))
    scores = cubespot.detect(source, target).to_xarray()
    assert scores.sel(y=95, x=207) == scores.max()
    assert cubespot.detect(cube, [target, target[::-1]]).to_xarray().dims == ("y", "x", "target")


@pytest.mark.parametrize("target", [object(), [], np.ones((2, 2, 24)), np.ones((24, 3))])
def test_something_that_is_no_target_gets_our_own_error(target):
    with pytest.raises(cubespot.CubespotError, match=r"\(targets, "):
        cubespot.detect(mixed_scene()[0], target)


def test_scores_too_large_for_memory_give_the_same_result(monkeypatch, tmp_path):
    cube, target = mixed_scene()
    cube, targets = planted(cube, target, [(5, 7)])[0], [target, target[::-1]]
    in_memory = cubespot.detect(cube, targets)
    monkeypatch.setattr(images, "_BYTES_IN_MEMORY", 0)
    on_disk = cubespot.detect(cube, targets)
    assert isinstance(on_disk.layers, np.memmap)
    assert peaks(on_disk) == [(5, 7)]
    np.testing.assert_array_equal(read_image(on_disk.save(tmp_path) / "scores.tif"), in_memory)
