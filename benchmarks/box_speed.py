"""Frames a second of the box detector: python benchmarks/box_speed.py

Each figure is for `model.predict` on a 512 x 256 x 16 frame in memory, so it includes
preprocessing and suppression. Speed does not depend on what the weights have learnt, so the
models are untrained and nothing is downloaded.
"""

import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch

import cubespot
from cubespot.engine.executors import usable_cores
from cubespot.objects.description import Description
from cubespot.objects.export import export
from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.model.stored import write_model
from cubespot.objects.nms import iou
from cubespot.objects.predictor import Model
from cubespot.objects.training.options import PRESETS

FRAME = (256, 512, 16)
# The crop and its size in source pixels that training picks for objects of 17 to 40 pixels.
GEOMETRY = {"default": (128, 128), "paper": (640, 512)}


def make_frame(shape: tuple[int, int, int] = FRAME) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32)


def make_model(preset: str, frame: np.ndarray, path: Path, *, boxes: int = 50) -> Path:
    """Save an untrained model whose confidence passes 0.05 in about `boxes` cells of the frame."""
    window, span = GEOMETRY[preset]
    description = Description(
        architecture=PRESETS[preset].architecture,
        classes=("people", "bike", "car"),
        bands=frame.shape[2],
        window=window,
        span=span,
        min_score=0.05,
    )
    torch.manual_seed(0)
    model = Sdcm(description)
    model.filter.projection.normal_()
    padded = np.pad(frame, [*((0, -side % span) for side in frame.shape[:2]), (0, 0)])
    with torch.no_grad():
        cubes = torch.from_numpy(padded)[None]
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        model(cubes)
        cut = model.eval()(cubes)[1].amax(dim=-1).topk(boxes).values.min()
        for output in model.network.head.outputs:
            output.bias[4] += (0.055 / cut).log()
    write_model(path, description, model.state_dict())
    return path


def seconds_per_frame(model: Model, frame: np.ndarray, *, repeats: int) -> float:
    """The median time, after one call to warm up."""
    model.predict(frame)
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        model.predict(frame)
        times.append(time.perf_counter() - started)
    return median(times)


def measure(folder: Path) -> dict[str, float]:
    """Time the default model in ONNX Runtime and torch, and the paper's in torch."""
    frame = make_frame()
    default, paper = (make_model(name, frame, folder / f"{name}.safetensors") for name in GEOMETRY)
    onnx = cubespot.load_model(export(default, out=folder / "default.onnx"))
    eager = cubespot.load_model(default)
    ours, theirs = onnx.predict(frame), eager.predict(frame)
    figures = {
        "default_onnx_fps": 1 / seconds_per_frame(onnx, frame, repeats=60),
        "default_torch_fps": 1 / seconds_per_frame(eager, frame, repeats=15),
        "paper_torch_fps": 1 / seconds_per_frame(cubespot.load_model(paper), frame, repeats=3),
    }
    return figures | {
        "onnx_over_paper": figures["default_onnx_fps"] / figures["paper_torch_fps"],
        "boxes_onnx": len(ours),
        "boxes_torch": len(theirs),
        "worst_iou_onnx_to_torch": float(iou(theirs.xyxy, ours.xyxy).max(axis=1).min()),
        "cores": usable_cores(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in measure(Path(scratch)).items():
            print(f"{name:26}{value:10.5g}")
