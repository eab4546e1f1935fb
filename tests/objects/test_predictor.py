import json
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from scipy import ndimage
from squares import BANDS, CLASSES, SAVED, TINY, scene
from torchvision.ops import nms

import cubespot
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError, OutputError, ReadError
from cubespot.objects.boxes import Boxes
from cubespot.objects.description import Description
from cubespot.objects.export import export
from cubespot.objects.loading import describe_model
from cubespot.objects.nms import fuse, iou, suppress
from cubespot.objects.predictor import Model
from cubespot.objects.tiles import plan_tiles

WAVELENGTHS = (450.0, 550.0, 650.0, 750.0, 850.0, 950.0)


@pytest.fixture(scope="module")
def model():
    return cubespot.load_model(SAVED)


def assert_same(first, second, atol=1e-2):
    assert len(first) == len(second) > 0
    order = iou(first.xyxy, second.xyxy).argmax(axis=1)
    np.testing.assert_allclose(first.xyxy, second.xyxy[order], atol=atol)
    np.testing.assert_allclose(first.scores, second.scores[order], atol=atol / 10)
    np.testing.assert_array_equal(first.labels, second.labels[order])


def test_a_model_saved_by_the_first_release_still_finds_its_objects(model, rng):
    cube, xyxy, labels = scene(rng, 100, 170)
    found = model.predict(cube, min_score=0.5)
    overlaps = iou(xyxy, found.xyxy)
    assert model.classes == CLASSES
    assert len(found) == len(xyxy)
    assert overlaps.max(axis=1).min() > 0.7
    assert found.labels[overlaps.argmax(axis=1)].tolist() == labels.tolist()
    assert json.loads(json.dumps(describe_model(SAVED)))["bands"] == BANDS


@given(st.integers(0, 10**6), st.floats(0.1, 0.9))
def test_suppression_equals_torchvisions(seed, threshold):
    rng = np.random.default_rng(seed)
    xyxy = rng.uniform(1, 30, (40, 2, 2)).cumsum(axis=1).reshape(40, 4).astype(np.float32)
    boxes = Boxes(xyxy, rng.random(40, np.float32), np.arange(40))
    expected = nms(torch.from_numpy(xyxy), torch.from_numpy(boxes.scores), threshold)
    assert suppress(boxes, threshold).labels.tolist() == expected.tolist()


def test_views_vote_on_the_box_and_share_the_score():
    def view(left, score):
        return Boxes(np.float32([[left, 0, 20, 20]]), np.float32([score]), np.array([1]))

    fused = fuse([view(0, 0.8), view(5, 0.4), Boxes.joined([])], 0.5)
    assert fused.xyxy.tolist() == [pytest.approx([1, 0, 20, 20])]
    assert fused.scores.tolist() == pytest.approx([0.4])


def find_blobs(tile):
    """A perfect detector, but for the objects that its tile cuts."""
    spans = ndimage.find_objects(ndimage.label(tile[..., 0] > 1.5)[0])
    xyxy = np.float32([[x.start, y.start, x.stop, y.stop] for y, x in spans]).reshape(-1, 4)
    return xyxy, np.full((len(xyxy), 1), 0.9, np.float32)


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 4, 8]))
def test_each_object_is_found_once_and_whole_across_seams(seed, views):
    rng = np.random.default_rng(seed)
    cube, placed = np.ones((*rng.integers(20, 150, 2), 1), np.float32), []
    for _ in range(40):
        width, height = rng.integers(2, 13, 2)
        x, y = rng.integers(cube.shape[1] - width + 1), rng.integers(cube.shape[0] - height + 1)
        if cube[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1].max() == 1:
            cube[y : y + height, x : x + width] = 2
            placed.append([x, y, x + width, y + height])
    description = Description(architecture=TINY, classes=("blob",), bands=1, window=256, span=16)
    found = Model(description, find_blobs).predict(cube, views=views)
    assert sorted(found.xyxy.round(3).tolist()) == sorted(placed)


@pytest.mark.parametrize("shape", [(20_000, 1000, 189), (9000, 9000, 4)])
def test_tiles_stay_small_however_large_the_scene(shape):
    tiles = plan_tiles(shape, span=128, window=128)
    sides = np.array([[t.rows.stop - t.rows.start, t.cols.stop - t.cols.start] for t in tiles])
    assert sides.prod(axis=1).max() * shape[2] * 4 <= 2**26
    assert (tiles[-1].rows.stop, tiles[-1].cols.stop) == shape[:2]


def test_a_large_cube_is_never_read_whole(model, monkeypatch):
    sizes, read = [], Cube.read_and_count

    def measured(*arguments):
        values = read(*arguments)
        sizes.append(len(values[0]))
        return values

    monkeypatch.setattr(Cube, "read_and_count", measured)
    assert len(model.predict(np.broadcast_to(np.float32(0.2), (3000, 20, BANDS)))) == 0
    assert max(sizes) <= 768


def test_no_data_gives_no_boxes(model, rng):
    cube, xyxy, _ = scene(rng, 64, 128)
    cube[:, 64:] = np.nan
    found = model.predict(cube, min_score=0.5)
    assert len(found) == (xyxy[:, 0] < 64).sum()
    assert len(model.predict(cube[:, 64:], min_score=0)) == 0


def test_bands_are_matched_by_wavelength(model, rng):
    model = replace(
        model, description=model.description.model_copy(update={"wavelengths": WAVELENGTHS})
    )
    cube = scene(rng)[0]
    wider = np.dstack([cube[..., ::-1], cube[..., :1]])
    reordered = cubespot.open_cube(wider, wavelengths=[*WAVELENGTHS[::-1], 400])
    assert_same(model.predict(reordered), model.predict(cube))
    with pytest.raises(MismatchError, match="none near 450 nm"):
        model.predict(cubespot.open_cube(cube, wavelengths="1000:2000"))


def test_a_cube_with_other_bands_is_refused_by_name(model, tmp_path, rng):
    np.save(tmp_path / "other.npy", rng.random((40, 40, 9)))
    with pytest.raises(MismatchError, match=r"other\.npy has 9 bands, but the model has 6"):
        model.predict(tmp_path / "other.npy")


def test_reflectance_times_10000_is_converted_and_other_units_are_refused(model, rng):
    cube = scene(rng)[0]
    assert_same(model.predict(cube * 10_000), model.predict(cube))
    assert model.match(cube * 250).cube.gain[0] == 0.01  # as bright as the training set, in percent
    for factor in (2000, 60, 0.01):
        with pytest.raises(MismatchError, match="same units"):
            model.predict(cube * factor)
    assert model.match(cube / 15).cube.gain is None  # a dark scene
    assert model.match(cubespot.open_cube(cube / 100, scale=1)).notes == ()


def test_units_are_judged_where_there_is_data(model, rng):
    cube, wide = scene(rng)[0], np.full((640, 640, BANDS), np.nan, np.float32)
    wide[64:128, 192:256] = cube * 10_000
    assert_same(model.predict(wide), model.predict(wide / 10_000))


@pytest.mark.parametrize("place", [np.s_[:, 30:34], np.s_[:4], np.s_[50, 50, 3]])
@pytest.mark.parametrize("fill", [-999, 65535, -99999, 3e11])
def test_undeclared_fill_and_extreme_values_act_as_no_data(model, rng, caplog, place, fill):
    blank = scene(rng)[0]
    spoilt = blank.copy()
    blank[place], spoilt[place] = np.nan, fill
    assert_same(model.predict(spoilt), model.predict(blank))
    assert "for no-data" in caplog.text


def test_band_importance_is_zero_for_a_band_that_the_model_ignores(rng):
    model = cubespot.load_model(SAVED)
    model.runner.model.filter.projection[2] = 0
    importance = model.band_importance([scene(rng)[0], scene(rng)[0]])
    assert importance.max(axis=1).tolist() == [1, 1]
    assert (importance == 0).tolist() == [[band == 2 for band in range(BANDS)]] * 2


def with_description(content, **changes):
    size = struct.unpack("<Q", content[:8])[0]
    header = json.loads(content[8 : 8 + size])
    described = json.loads(header["__metadata__"]["cubespot"]) | changes
    text = json.dumps(header | {"__metadata__": {"cubespot": json.dumps(described)}}).encode()
    return struct.pack("<Q", len(text)) + text + content[8 + size :]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: content[:-999] + bytes(999), "checksum"),
        (lambda content: with_description(content, bands=7), "do not fit"),
        (lambda content: with_description(content, span=0), "description is invalid"),
        (lambda content: with_description(content, format=99), "Upgrade cubespot"),
    ],
)
def test_a_damaged_checkpoint_is_named(tmp_path, spoil, message):
    (tmp_path / "bad.safetensors").write_bytes(spoil(SAVED.read_bytes()))
    with pytest.raises(ReadError, match=rf"bad\.safetensors.*{message}"):
        cubespot.load_model(tmp_path / "bad.safetensors")


def test_files_that_are_not_models_are_named(tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign.safetensors")
    (tmp_path / "junk.onnx").write_text("junk")
    (tmp_path / "yolo.pt").write_text("junk")
    for name in ("foreign.safetensors", "junk.onnx", "yolo.pt", "absent.onnx"):
        with pytest.raises(ReadError, match=name):
            cubespot.load_model(tmp_path / name)


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(OptionError, match=device):
        cubespot.load_model(SAVED, device=device)


def test_onnx_gives_the_same_boxes_without_torch(model, cli, tmp_path, rng):
    out = tmp_path / "model.onnx"
    assert cli("export", SAVED, "--out", out)[0] == 0
    exported = cubespot.load_model(out)
    for shape in [(40, 33), (64, 200), (900, 70)]:
        cube = scene(rng, *shape)[0]
        cube[-3:, :5] = np.nan
        assert_same(exported.predict(cube, views=4), model.predict(cube, views=4))
    with pytest.raises(OutputError, match="--overwrite"):
        export(SAVED, out=out)

    np.save(tmp_path / "cube.npy", cube)
    script = (
        "import sys; sys.modules['torch'] = None; import cubespot;"
        "print(len(cubespot.load_model(sys.argv[1]).predict(sys.argv[2])))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, out, tmp_path / "cube.npy"])
    assert int(printed) == len(model.predict(cube))
