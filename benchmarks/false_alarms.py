"""How the share of pixels above the threshold compares with the stated rate, with no target there.

python benchmarks/false_alarms.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import cubespot
from cubespot.benchmark.protocols import absent
from cubespot.benchmark.public_scenes import PublicScenes

RATES = (1e-2, 1e-3, 1e-4)


def excess(result, rate):
    threshold = replace(result, false_alarm_rate=rate).thresholds[0]
    return np.sum(result.scores > threshold) / result.scene.count / rate


if __name__ == "__main__":
    trials = list(absent(PublicScenes(Path(sys.argv[1]))))
    print(f"| Measured / stated | {' | '.join(f'{rate:g}' for rate in RATES)} |\n|---|---|---|---|")
    for method in ("auto", "ace", "mf", "sam", "rx"):
        results = [cubespot.detect(trial.cube, trial.target, method) for trial in trials]
        cells = (f"{np.mean([excess(result, rate) for result in results]):.1f}" for rate in RATES)
        print(f"| `{method}` | {' | '.join(cells)} |")
