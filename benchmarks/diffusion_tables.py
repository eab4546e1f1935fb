"""The tables of docs/diffusion.md, as Markdown.

python benchmarks/diffusion_tables.py paper ablation practical speed [--data DIR]
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import cubespot
from cubespot.benchmark.protocols import PAPER_SCENES, Locate
from cubespot.benchmark.public_scenes import PublicScenes
from cubespot.benchmark.run import PROTOCOLS
from cubespot.materials.metrics import evaluate

METRICS = {
    "auc": ".4f",
    "auc_tau_pd": ".4f",
    "auc_tau_pf": ".4f",
    "auc_oa": ".4f",
    "auc_snpr": ".0f",
    "ap": ".3f",
}
FIGURES = [*METRICS, "seconds"]
AUC, TAU_PF, AP, SECONDS = map(FIGURES.index, ("auc", "auc_tau_pf", "ap", "seconds"))


@cache
def measure(locate: Locate, protocol: str, method: str, seeds: int, **options: Any) -> np.ndarray:
    """(seeds, scenes, figures), each the mean of a scene's trials."""
    runs: dict[str, list] = defaultdict(list)
    for trial in PROTOCOLS[protocol][0](locate):
        runs[trial.scene].append([])
        for seed in range(seeds):
            started = time.process_time()
            result = cubespot.detect(trial.cube, trial.target, method, seed=seed, **options)
            scores, seconds = result.scores, time.process_time() - started
            if trial.unscored is not None:
                scores = np.where(trial.unscored, np.nan, scores)
            figures = evaluate(scores, trial.truth) | {"seconds": seconds}
            runs[trial.scene][-1].append([figures[name] for name in FIGURES])
    return np.stack([np.mean(trials, axis=0) for trials in runs.values()], axis=1)


def show(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    show(*cells)
    show(*["---"] * len(cells))


def pairs(rows: Iterable[np.ndarray], second: int, style: str) -> list[str]:
    return [f"{row[AUC]:.4f} / {row[second]:{style}}" for row in rows]


def paper(locate: Locate, seeds: int) -> None:
    """The paper's Tables 1-4, and the untrained control."""
    heading("Scene", "Network", *METRICS, "AUC's deviation over seeds")
    for name, options in ("trained", {}), ("untrained", {"epochs": 0}):
        found = measure(locate, "paper", "diffusion-paper", seeds, **options)
        columns = [*found.transpose(1, 0, 2), found.mean(axis=1)]
        for scene, runs in zip([*PAPER_SCENES, "mean"], columns, strict=True):
            cells = map(format, runs.mean(axis=0), METRICS.values())
            show(scene, name, *cells, f"{runs[:, AUC].std():.4f}")


def ablation(locate: Locate, seeds: int) -> None:
    """The paper's Table 5. Without superpixels, one seed is trained."""
    heading("Superpixels", "Suppression", *PAPER_SCENES, "mean")
    for label, options, count in (
        (("no", "no"), {"segmentation": False, "suppression": False}, 1),
        (("no", "untrained"), {"segmentation": False, "epochs": 0}, 1),
        (("no", "yes"), {"segmentation": False}, 1),
        (("yes", "no"), {"suppression": False}, 1),
        (("yes", "untrained"), {"epochs": 0}, seeds),
        (("yes", "yes"), {}, seeds),
    ):
        found = measure(locate, "paper", "diffusion-paper", count, **options).mean(axis=0)
        show(*label, *pairs([*found, found.mean(axis=0)], TAU_PF, ".4f"))


def practical(locate: Locate, seeds: int) -> None:
    """`diffusion` beside its untrained control and a mixture; then scene by scene."""
    protocols = ("central", "field", "click", "implant")
    heading("Variant", *protocols)
    variants = {"default": {}, "untrained": {"epochs": 0}, "mixture": {"gaussians": 4}}
    for name, options in variants.items():
        found = [measure(locate, p, "diffusion", seeds, **options) for p in protocols]
        show(name, *pairs([runs.mean(axis=(0, 1)) for runs in found], AP, ".3f"))
    heading("central", *PAPER_SCENES)
    show("default", *pairs(measure(locate, "central", "diffusion", seeds).mean(axis=0), AP, ".3f"))


def speed(locate: Locate, seeds: int) -> None:
    """Processor seconds for one search, once torch is imported."""
    heading("Method", *PAPER_SCENES)
    for method in "diffusion-paper", "diffusion":
        seconds = np.median(measure(locate, "paper", method, seeds)[..., SECONDS], axis=0)
        show(method, *(f"{value:.2f} s" for value in seconds))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (paper, ablation, practical, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--data", type=Path, help="the scenes' folder; downloads them if left out")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for table in arguments.tables:
        tables[table](PublicScenes(arguments.data), arguments.seeds)
