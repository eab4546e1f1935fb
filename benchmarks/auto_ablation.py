"""The ablation of `auto` in docs/methods.md: each part switched off in turn.

python benchmarks/auto_ablation.py DATA
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from cubespot.targets import auto, matching
from cubespot.workflows.benchmark import benchmark
from cubespot.workflows.public_scenes import PublicScenes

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
    "Oddest pixels left in the background": patch.object(auto, "_ANOMALIES", 0),
    "Likely targets left in the background": patch.object(matching, "_apart", np.isnan),
    "Sharp match always trusted": patch.object(auto, "_NOISE_LENGTHS", 0),
}

if __name__ == "__main__":
    print(f"| ROC AUC / AP | {' | '.join(PROTOCOLS)} |\n|---|---|---|---|")
    for name, variant in VARIANTS.items():
        with variant:
            found = benchmark(["auto"], PROTOCOLS, PublicScenes(Path(sys.argv[1]))).summary()
        cells = (f"{f['auc']:.3f} / {f['ap']:.3f}" for f in found["auto"].values())
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
