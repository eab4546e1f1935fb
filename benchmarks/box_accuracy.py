"""The box detector's accuracy figures: python benchmarks/box_accuracy.py TABLE --out DIR

TABLE is camouflage or overfit; or, with --data FOLDER (which holds boxes/), ships, trees or
trees-ablation.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import interpolate
from torch.nn.utils.rnn import pad_sequence

import cubespot
from cubespot.io.labels import read_dataset
from cubespot.objects.metrics import evaluate_boxes
from cubespot.objects.model.runner import TorchRunner
from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.predictor import Model
from cubespot.objects.training.crops import Batch
from cubespot.objects.training.learner import Learner
from cubespot.objects.training.optimiser import rate_share
from cubespot.objects.training.options import PRESETS, TrainOptions
from cubespot.objects.training.processes import Processes
from cubespot.objects.training.scenes import check_cubes, describe, pixel_moments

NO_MODULES = {"scl": False, "sgg": False, "sda": False}
ABLATION = {
    "all three": {},
    "no modules": NO_MODULES,
    **{f"{module} only": NO_MODULES | {module: True} for module in NO_MODULES},
    "one stream": NO_MODULES | {"streams": 1},
}


def run(name: str, folder: Path, out: Path, **options: object) -> float:
    done = cubespot.train(folder / "train.json", val=folder / "val.json", out=out / name, **options)
    print(f"{name:20} mAP50 {done.map50:.3f}  mAP50:95 {done.map50_95:.3f}  {done.steps} steps")
    return done.map50


def ablation(folder: Path, out: Path, *, epochs: int) -> None:
    for name, options in ABLATION.items():
        run(name, folder, out, epochs=epochs, **options)


def real(folder: Path, out: Path) -> None:
    """Three seeds and one run from scratch, with 10 minutes each."""
    scores = [run(f"seed {seed}", folder, out, max_minutes=10, seed=seed) for seed in range(3)]
    print(f"mean {np.mean(scores):.3f}, standard deviation {np.std(scores, ddof=1):.3f}")
    run("from scratch", folder, out, max_minutes=10, pretrained=False)


def camouflage(out: Path) -> None:
    """The ablation and the RGB control, on the simulated set."""
    cubespot.simulate(camouflage=True, out=out / "cubes")
    cubespot.simulate(camouflage=True, rgb=True, out=out / "pictures")
    ablation(out / "cubes", out, epochs=10)
    run("rgb", out / "pictures", out, epochs=10)


def overfit(out: Path, steps: int = 200) -> None:
    """The paper preset from scratch on one fixed batch of two simulated cubes, scored on those."""
    cubespot.simulate(camouflage=True, out=out / "cubes")
    whole = read_dataset(out / "cubes" / "train.json")
    samples = whole.samples[:2]
    scenes, _, facts = check_cubes(replace(whole, samples=samples), None)
    torch.manual_seed(0)
    model = Sdcm(describe(scenes, facts, TrainOptions(preset="paper", crop=128)))
    window, span = model.description.window, model.description.span
    model.filter.fit(*pixel_moments(scenes, span), samples[0].open().wavelengths)
    cubes = torch.from_numpy(np.stack([sample.open().read() for sample in samples]))
    batch = Batch(
        interpolate(model.filter(cubes), window, mode="bilinear"),
        pad_sequence([torch.tensor(s.xyxy) * window / span for s in samples], batch_first=True),
        pad_sequence([torch.tensor(s.labels) for s in samples], batch_first=True, padding_value=-1),
        pieces=[],
    )
    learner = Learner(model, Processes(torch.device("cpu")), paper=True)
    for step in range(steps):
        rate = PRESETS["paper"].learning_rate * rate_share(step / steps, step, paper=True)
        learner.step(batch, rate, step)
    trained = Model(model.description, TorchRunner(model))
    found = [trained.predict(sample.open(), min_score=0.01) for sample in samples]
    score = evaluate_boxes(found, samples, whole.classes).map50
    size = sum(weight.numel() for weight in model.parameters()) / 1e6
    print(f"paper preset, {size:.1f}M parameters: mAP50 {score:.3f} after {steps} steps")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "table", choices=["ships", "trees", "trees-ablation", "camouflage", "overfit"]
    )
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    if given.table in ("ships", "trees"):
        real(given.data / "boxes" / given.table, given.out)
    elif given.table == "trees-ablation":
        ablation(given.data / "boxes" / "trees", given.out, epochs=60)
    else:
        {"camouflage": camouflage, "overfit": overfit}[given.table](given.out)
