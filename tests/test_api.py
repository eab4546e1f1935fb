"""The public names, as the docs show them."""

import doctest
import inspect
import re
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
import xarray
from scenes import mixed_scene, peaks, planted

import cubespot
from cubespot.core import images
from cubespot.engine import windows
from cubespot.io.cube_options import CubeOptions
from cubespot.io.masks import read_image
from cubespot.materials.detect import SearchOptions
from cubespot.materials.detectors.registry import METHOD_OPTIONS
from cubespot.materials.saving import SaveOptions
from cubespot.objects.predict import PredictOptions
from cubespot.objects.training.options import TrainOptions
from cubespot.simulation.dataset import SimulateOptions

READING = CubeOptions.model_fields
DECLARED = {
    "open_cube": READING,
    "read_dataset": READING,
    "validate": READING,
    "detect": READING | SearchOptions.model_fields | dict.fromkeys(METHOD_OPTIONS),
    "predict": READING | PredictOptions.model_fields,
    "train": READING | TrainOptions.model_fields,
    "simulate": READING | SimulateOptions.model_fields,
    "Result.save": SaveOptions.model_fields,
}
FUNCTIONS = [name for name in cubespot.__all__ if name.islower()]
METHODS = ["Result.save", "Result.detections", "Model.predict", "Background.of", "Background.save"]


@pytest.mark.parametrize("name", DECLARED)
def test_every_option_is_a_keyword_with_its_declared_default(name):
    parameters = inspect.signature(attrgetter(name)(cubespot)).parameters
    for option, declared in DECLARED[name].items():
        assert parameters[option].default == (declared and declared.default), option


@pytest.mark.parametrize("name", FUNCTIONS + METHODS)
def test_every_keyword_is_spelled_out_typed_and_documented(name):
    function = attrgetter(name)(cubespot)
    text, signature = inspect.getdoc(function), inspect.signature(function)
    listed = text[text.index("Parameters\n---") : text.index("Returns\n---")]
    documented = {word for line in re.findall(r"^\w.*", listed, re.M) for word in line.split(", ")}
    assert documented - {"Parameters"} == set(signature.parameters) - {"self"}
    assert "Examples\n---" in text or name in METHODS
    assert all(p.kind != p.VAR_KEYWORD for p in signature.parameters.values())


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """A folder with the dataset `made` and the training run `run`, which the examples use."""
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("examples")
    cubespot.simulate(folder / "made", camouflage=True, images=5, size=48)
    cubespot.train(folder / "made", out=folder / "run", epochs=1, crop=64, pretrained=False)
    return folder


@pytest.mark.parametrize("name", sorted(set(cubespot.__all__) - {"CubespotError"}))
def test_the_examples_in_the_docstrings_run(name, workplace, monkeypatch):
    monkeypatch.chdir(workplace)
    names = {"cubespot": cubespot, "np": np, "Path": Path}
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(getattr(cubespot, name), name, globs=names):
        runner.run(example)
    assert runner.tries > runner.failures == 0


def test_a_type_checker_sees_the_public_names(tmp_path):
    from mypy import api

    (tmp_path / "user.py").write_text(
        "import cubespot\n"
        "result = cubespot.detect('a.tif', 'paint.csv', drop_bands='1-4', false_alarm_rate=1e-3)\n"
        "area: int = result.detections()[0].area\n"
        "cubespot.train('set', out='run', max_minuts=3)\n"
    )
    flags = ["--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]
    root = Path(cubespot.__file__).parents[1]
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {root}\ncache_dir = {tmp_path}")
    printed = api.run(
        [*flags, "--config-file", str(tmp_path / "mypy.ini"), str(tmp_path / "user.py")]
    )[0]
    assert 'Unexpected keyword argument "max_minuts"' in printed and "Found 1 error" in printed


def test_the_calls_as_the_reference_writes_them(tmp_path):
    cube, target = mixed_scene()
    np.save(tmp_path / "a.npy", planted(cube, target, [(5, 7)])[0])
    np.savetxt(
        tmp_path / "lib.csv",
        np.c_[range(400, 640, 10), target, target[::-1]],
        delimiter=",",
        header="nm,paint,other",
        comments="",
    )
    paint = cubespot.read_spectrum(tmp_path / "lib.csv", "paint")
    result = cubespot.detect(tmp_path / "a.npy", paint, drop_bands=[1, 2])
    assert (peaks(result), len(result.background.mean)) == ([(5, 7)], 22)
    assert np.argwhere(result.mask).tolist() == [[5, 7]] and result.mask[5, 7] == 1


def test_a_large_array_that_has_changed_is_not_read_again(monkeypatch, tmp_path):
    monkeypatch.setattr(windows, "_COPIED_BYTES", 0)
    cube, target = mixed_scene()
    result = cubespot.detect(cube, target, "mf")
    cube *= 2
    with pytest.raises(cubespot.CubespotError, match="has changed"):
        result.save(tmp_path)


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
    assert isinstance(on_disk.maps.planes, np.memmap)
    assert peaks(on_disk) == [(5, 7)]
    np.testing.assert_array_equal(read_image(on_disk.save(tmp_path) / "scores.tif"), in_memory)
