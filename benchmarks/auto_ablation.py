"""The ablation of `auto` in docs/methods.md: each part switched off in turn.

python benchmarks/auto_ablation.py DATA
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from cubespot.benchmark.protocols import CLICK_SCENES
from cubespot.benchmark.public_scenes import PublicScenes
from cubespot.benchmark.run import benchmark
from cubespot.materials import matching
from cubespot.materials.detectors import auto

PROTOCOLS = ["click", "field", "implant"]


def unchanged(image, *_):
    return image


def without(position):
    """Combine the evidence with one of sharp, fine, coarse and unusual set to nothing."""
    combine = auto._combine

    def rest(scales, *arguments):
        scales = [np.zeros_like if at == position else s for at, s in enumerate(scales)]
        return combine(scales, *arguments)

    return patch.object(auto, "_combine", rest)


VARIANTS = {
    "`auto`": patch.object(auto, "_FINE", auto._FINE),
    "No sharp match": without(0),
    "No fine match": without(1),
    "No coarse match": without(2),
    "No evidence for standing out": without(3),
    "No neighbours": patch.multiple(auto, blur=unchanged, dilate=unchanged),
    "Standing out from the scene, not the surroundings": patch.object(auto, "top_hat", unchanged),
    "Likely targets left in the background": patch.object(matching, "_apart", np.isnan),
    "Sharp match always trusted": patch.object(auto, "_NOISE_LENGTHS", 0),
}

CONSTANTS = {
    "_FINE": (0.001, 0.1),
    "_COARSE": (0.3, 30),
    "_OBJECT_RADIUS": (1, 3),
    "_UNUSUAL_WEIGHT": (1, 3),
    "_TRACE_HANDICAP": (2, 8),
}


def ablate(scenes):
    print(f"| ROC AUC / AP | {' | '.join(PROTOCOLS)} |\n|---|---|---|---|")
    for name, variant in VARIANTS.items():
        with variant:
            found = benchmark(["auto"], PROTOCOLS, scenes).summary()
        cells = (f"{f['auc']:.3f} / {f['ap']:.3f}" for f in found["auto"].values())
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def leave_scenes_out(scenes):
    """Score each click scene with the setting that is best on the other eight."""
    settings = [("_FINE", auto._FINE), *((k, v) for k, pair in CONSTANTS.items() for v in pair)]
    table = []
    for name, value in settings:
        with patch.object(auto, name, value):
            runs = benchmark(["auto"], ["click"], scenes).runs
        by_scene = [[r["figures"]["ap"] for r in runs if r["scene"] == s] for s in CLICK_SCENES]
        table.append([np.mean(values) for values in by_scene])
    table = np.array(table)
    chosen = (table.sum(axis=1, keepdims=True) - table).argmax(axis=0)
    means, held_out = table.mean(axis=1), table[chosen, np.arange(len(chosen))].mean()
    print(f"\nClick AP over {len(settings)} settings: {means.min():.3f} to {means.max():.3f}")
    print(f"With the setting chosen on the other scenes: {held_out:.3f}")


if __name__ == "__main__":
    ablate(PublicScenes(Path(sys.argv[1])))
    leave_scenes_out(PublicScenes(Path(sys.argv[1])))
