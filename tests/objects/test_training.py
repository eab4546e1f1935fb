import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from squares import CLASSES, SAVED, write_set

import cubespot
from cubespot.core.errors import CubespotError, MismatchError, OptionError, OutputError, ReadError
from cubespot.io.labels import read_dataset
from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.training import clock, crops, learner, loss, scenes
from cubespot.objects.training.checkpoints import State, read_last
from cubespot.objects.training.options import TrainOptions
from cubespot.objects.training.pretrained import load_pretrained
from cubespot.objects.training.processes import Processes


def prepared(path, **options):
    found, _, facts = scenes.check_cubes(read_dataset(path), None)
    model = Sdcm(scenes.describe(found, facts, TrainOptions(**options)))
    model.filter.fit(*scenes.pixel_moments(found, model.description.span), None)
    return found, model


def on_loss(monkeypatch, change):
    """Pass each step's loss through `change(step, loss)`."""
    steps, real = count(), learner.detection_loss
    monkeypatch.setattr(
        learner, "detection_loss", lambda *a, **k: change(next(steps), real(*a, **k))
    )


def test_training_learns_classes_that_differ_only_in_spectrum(labelled, tiny, tmp_path, cli):
    words = ["--no-pretrained", "--crop", 64, "--batch-size", 4, "--learning-rate", 0.01]
    code, out, _ = cli("train", labelled, "--out", tmp_path, "--epochs", 70, *words)
    record = json.loads((tmp_path / "training.json").read_text())
    assert code == 0
    assert record["best"]["map50"] > 0.8
    assert f"mAP50 {record['best']['map50']:.3f}" in out
    figures = json.loads(cli("validate", tmp_path, labelled / "val.json", "--json")[1])
    assert figures["map50"] == pytest.approx(record["best"]["map50"], abs=0.01)
    assert cubespot.load_model(tmp_path).classes == CLASSES


def test_an_interrupted_run_resumes_to_the_same_weights(labelled, tiny, tmp_path, monkeypatch):
    # So early in a run, no box is confident enough to count as a false alarm.
    monkeypatch.setattr(loss, "_FALSE_ALARM_SCORE", 0)
    data, options = labelled, {"epochs": 6, "seed": 5, **tiny}
    whole = cubespot.train(data, out=tmp_path / "whole", **options)

    def interrupt(step, value):
        if step == 2:  # between the forward pass and the update
            signal.raise_signal(signal.SIGINT)
        return value

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_loss(patch, interrupt)
        cubespot.train(data, out=tmp_path / "cut", **options)
    state = read_last(tmp_path / "cut")[1]
    assert (state.steps, len(state.hard_negatives)) == (3, 12)
    with pytest.raises(OutputError, match="--resume"):
        cubespot.train(data, out=tmp_path / "cut", **options)
    with pytest.raises(MismatchError, match="other data"):
        cubespot.train(labelled / "val.json", out=tmp_path / "cut", resume=True)
    with pytest.raises(OptionError, match="another epochs"):
        cubespot.train(data, out=tmp_path / "cut", resume=True, epochs=9)
    resumed = cubespot.train(data, out=tmp_path / "cut", resume=True)
    for ours, theirs in (resumed.best, whole.best), (resumed.last, whole.last):
        torch.testing.assert_close(load_file(ours), load_file(theirs), atol=0, rtol=0)
    assert read_last(tmp_path / "cut")[1].history == read_last(tmp_path / "whole")[1].history

    before = whole.best.read_bytes()
    with pytest.raises(OutputError, match="--overwrite"):
        cubespot.train(data, out=tmp_path / "whole", **options)
    assert whole.best.read_bytes() == before


def start(labelled, out, epochs, **environment):
    words = ["--no-pretrained", "--encoder", "lcnet_035", "--crop", "64", "--batch-size", "2"]
    command = ["-m", "cubespot", "train", labelled, "--out", out, "--epochs", str(epochs), *words]
    return subprocess.Popen([sys.executable, *command], env=os.environ | environment)


def test_a_killed_run_leaves_models_that_open_and_resumes(labelled, tmp_path):
    process = start(labelled, tmp_path, 3)
    while process.poll() is None and not (tmp_path / "best.safetensors").exists():
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert not (tmp_path / "training.json").exists()
    assert cubespot.load_model(tmp_path).description.training["finished"] is False
    assert cubespot.train(labelled, out=tmp_path, resume=True).steps == 12
    assert cubespot.load_model(tmp_path).description.training["finished"] is True


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_share_an_epoch(labelled, tmp_path):
    store = torch.distributed.TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(store.port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": "lo",
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
    }
    processes = [start(labelled, tmp_path, 2, RANK=n, LOCAL_RANK=n, **shared) for n in "01"]
    try:
        assert [process.wait(timeout=600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    # Two passes over 8 cubes, at 2 crops in each of 2 processes.
    assert json.loads((tmp_path / "training.json").read_text())["steps"] == 4
    assert cubespot.load_model(tmp_path).classes == CLASSES


def test_one_nan_loss_is_survived(labelled, tiny, tmp_path, monkeypatch):
    on_loss(monkeypatch, lambda step, loss: loss * np.nan if step == 1 else loss)
    run = cubespot.train(labelled / "train.json", out=tmp_path, epochs=2, **tiny)
    assert (run.steps, read_last(tmp_path)[1].setbacks) == (4, 1)


def test_a_lasting_nan_stops_the_run_and_keeps_its_checkpoints(
    labelled, tiny, tmp_path, monkeypatch
):
    on_loss(monkeypatch, lambda step, loss: loss * np.nan if step >= 2 else loss)
    with pytest.raises(CubespotError, match=r"NaN.*last\.safetensors"):
        cubespot.train(labelled, out=tmp_path, epochs=5, **tiny)
    for name in ("best", "last"):
        assert all(t.isfinite().all() for t in load_file(tmp_path / f"{name}.safetensors").values())
    assert not (tmp_path / "training.json").exists()


def test_the_schedule_ends_within_the_time_budget(monkeypatch):
    now = count(5.0, 0.25)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: next(now)))
    state = State(options=TrainOptions(), data=0)
    timer, shares = clock.Clock(state, 60, 10**6, validation_steps=8, last_tick=0.0), []
    while state.done < 1:
        state.steps += 1
        state.done = timer.done_after_step()
        shares.append(state.done)
    assert state.seconds == pytest.approx(60 - 8 * 0.25, abs=0.5)
    np.testing.assert_allclose(shares, np.linspace(0, 1, len(shares)), atol=0.1)


def test_stray_boxes_empty_images_and_no_data_are_trained_through(tiny, tmp_path):
    def spoil(document):
        notes = [note for note in document["annotations"] if note["image_id"] != 0]
        notes[0]["bbox"], notes[1]["bbox"] = [50, 50, 30, 30], [200, 200, 9, 9]
        document["annotations"] = notes

    data = write_set(tmp_path, "train", count=8, seed=0, change=spoil)
    for number in range(8):
        cube = np.load(tmp_path / f"train{number}.npy")
        cube[:9], cube[..., 1], cube[..., 4] = np.nan, np.nan, 0.5
        np.save(tmp_path / f"train{number}.npy", cube)
    run = cubespot.train(data, out=tmp_path / "run", epochs=1, **tiny)
    model, state, _ = read_last(run.last.parent)
    assert state.setbacks == 0
    assert model.filter.projection.any(dim=1).tolist() == [True, False, True, True, False, True]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "train2.npy").unlink(), r"train2\.npy"),
        (
            lambda folder: np.save(folder / "train3.npy", np.ones((64, 64, 4))),
            r"train3\.npy.* 4 bands",
        ),
        (lambda folder: np.save(folder / "val1.npy", np.ones((64, 64, 4))), r"val1\.npy.* 4 bands"),
        (
            lambda folder: write_set(
                folder,
                "val",
                count=3,
                seed=1,
                change=lambda d: d["categories"][0].update(name="cow"),
            ),
            r"val\.json.*'cow'",
        ),
        (
            lambda folder: write_set(
                folder, "train", count=2, seed=1, change=lambda d: d["annotations"].clear()
            ),
            r"train\.json.*no boxes",
        ),
    ],
)
def test_a_bad_set_is_named_before_anything_is_written(labelled, tiny, tmp_path, spoil, message):
    folder = shutil.copytree(labelled, tmp_path / "set")
    spoil(folder)
    with pytest.raises(CubespotError, match=message):
        cubespot.train(
            folder / "train.json", val=folder / "val.json", out=tmp_path / "run", epochs=1, **tiny
        )
    assert not (tmp_path / "run").exists()


def test_encoders_start_from_a_local_file(labelled, tiny, tmp_path):
    weights = timm.create_model("lcnet_035").state_dict()
    save_file(weights, tmp_path / "lcnet.safetensors")
    model = prepared(labelled / "train.json")[1]
    load_pretrained(
        model, TrainOptions(encoder="lcnet_035", encoder_weights=tmp_path / "lcnet.safetensors")
    )
    for encoder in model.network.encoders:
        assert torch.equal(next(encoder.parameters()), weights["conv_stem.weight"])
    with pytest.raises(ReadError, match=r"lcnet\.safetensors does not hold weights"):
        load_pretrained(model, TrainOptions(encoder_weights=tmp_path / "lcnet.safetensors"))


def test_without_a_network_the_error_names_the_way_out(labelled, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(ReadError, match="--no-pretrained"):
        cubespot.train(labelled, out=tmp_path / "run", epochs=1)


@pytest.mark.parametrize(
    ("box", "side", "scale"), [(4, 20, 6.4), (9, 2000, 3), (30, 512, 1), (240, 1000, 0.1)]
)
def test_the_scale_follows_the_box_sizes(box, side, scale):
    cube = SimpleNamespace(
        sample=SimpleNamespace(xyxy=np.array([[0, 0, box, box]])), shape=(side, side)
    )
    facts = {"classes": ("a",), "bands": 3}
    described = scenes.describe([cube], facts, TrainOptions())
    assert described.window / described.span == pytest.approx(
        max(scale, described.window / side), rel=0.01
    )


@pytest.mark.parametrize("cache", [0, 2**30])
def test_augmented_boxes_stay_on_their_objects(labelled, tiny, rng, monkeypatch, cache):
    monkeypatch.setattr(crops, "_CACHE_BYTES", cache)
    batch = crops.Crops(*prepared(labelled / "train.json", upscale=2)).batch(24, rng)
    slope = batch.channels[:, 3] - batch.channels[:, 2]  # the last band less the first
    agreement = [
        (slope[crop, y0:y1, x0:x1] * (1 - 2 * batch.labels[crop, box]) > 1).float().mean()
        for crop, box in (batch.labels >= 0).nonzero()
        for x0, y0, x1, y1 in [batch.xyxy[crop, box].round().int()]
    ]
    assert len(agreement) > 24
    assert np.mean(agreement) > 0.85


def test_regions_of_uncounted_objects_are_blanked(tmp_path):
    crowd = {"id": 99, "image_id": 0, "category_id": 0, "bbox": [0, 0, 64, 32], "iscrowd": 1}
    data = write_set(
        tmp_path, "train", count=1, seed=0, change=lambda d: d["annotations"].append(crowd)
    )
    (first,), _, _ = scenes.check_cubes(read_dataset(data), None)
    blank = np.isnan(first.read(slice(1, 64), slice(0, 64))[..., 0])
    left, top, right, bottom = first.sample.xyxy[0].astype(int)
    assert blank[0].all()
    assert not blank[31:].any()
    assert not blank[top - 1 : bottom - 1, left:right].any()


def test_the_ablation_switches_reach_the_stored_model(labelled, tiny, tmp_path, cli):
    words = ["--streams", 1, "--no-sda", "--top-k", 0.25, "--no-pretrained", "--crop", 64]
    assert cli("train", labelled / "train.json", "--out", tmp_path, "--epochs", 1, *words)[0] == 0
    design = cubespot.load_model(tmp_path).description.architecture
    assert (design.streams, design.sda, design.sgg, design.top_k) == (1, False, True, 0.25)


def test_overwrite_keeps_the_old_model_until_the_new_one_has_finished(
    labelled, tiny, tmp_path, monkeypatch
):
    def files():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    def interrupt(step, value):
        signal.raise_signal(signal.SIGINT)
        return value

    cubespot.train(labelled, out=tmp_path, epochs=1, **tiny)
    before = files()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_loss(patch, interrupt)
        cubespot.train(labelled, out=tmp_path, epochs=2, overwrite=True, **tiny)
    assert files() == before
    run = cubespot.train(labelled, out=tmp_path, resume=True)
    assert run.steps == cubespot.load_model(run.best).description.training["steps"] == 4
    assert {path.name for path in tmp_path.iterdir()} == set(before)


def test_a_strangers_weights_are_never_replaced(labelled, tiny, tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "best.safetensors")
    with pytest.raises(OutputError, match="no record"):
        cubespot.train(labelled, out=tmp_path, epochs=1, overwrite=True, **tiny)


def test_an_unfinished_run_of_the_first_release_resumes(labelled, tmp_path):
    shutil.copy(SAVED.with_name("last-1.safetensors"), tmp_path / "last.safetensors")
    model, state, tensors = read_last(tmp_path)
    restored = learner.Learner(model, Processes(torch.device("cpu")), paper=False)
    restored.restore(tensors)
    momentum = restored.optimisers[0].state_dict()["state"][0]["momentum"]
    assert state.steps == 3 and momentum.any() and torch.equal(momentum, tensors["0.0.momentum"])
    assert cubespot.train(labelled / "train.json", out=tmp_path, resume=True).steps == 6


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of mapped files")
def test_a_checkpoint_is_not_mapped_once_read_so_windows_can_replace_it(tmp_path):
    shutil.copy(SAVED.with_name("last-1.safetensors"), tmp_path / "last.safetensors")
    _, _, tensors = read_last(tmp_path)
    assert tensors and str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_each_run_of_a_process_gets_the_device_that_it_asks_for(
    labelled, tiny, tmp_path, monkeypatch
):
    cubespot.train(labelled / "train.json", out=tmp_path / "first", epochs=1, **tiny)
    devices = []

    def stop(model, device):
        devices.append(device)
        raise CubespotError

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(learner, "place", stop)
    for device in ("cuda", "cpu"):
        with pytest.raises(CubespotError):
            cubespot.train(labelled, out=tmp_path / device, device=device, **tiny)
    assert [device.type for device in devices] == ["cuda", "cpu"]


def test_an_encoder_with_weights_that_get_no_gradient(labelled, tiny, tmp_path):
    options = tiny | {"encoder": "hrnet_w18_small", "epochs": 1}
    assert cubespot.train(labelled / "train.json", out=tmp_path, **options).steps == 2


def test_beside_trainval_alone_the_test_split_chooses_the_weights(labelled, tiny, tmp_path):
    folder = shutil.copytree(labelled, tmp_path / "set")
    (folder / "train.json").rename(folder / "trainval.json")
    (folder / "val.json").rename(folder / "test.json")
    assert cubespot.train(folder, out=tmp_path / "run", epochs=1, **tiny).map50 is not None


def test_fill_and_extreme_values_do_not_reach_the_spectral_filter(labelled, tiny, tmp_path):
    filters = []
    for fill in (np.nan, -99999):
        folder = shutil.copytree(labelled, tmp_path / str(fill))
        for path in folder.glob("train*.npy"):
            cube = np.load(path)
            cube[:, :2], cube[30, 30, 2] = fill, -1e6 * fill
            np.save(path, cube)
        filters.append(prepared(folder / "train.json")[1].filter.state_dict())
    torch.testing.assert_close(*filters)
