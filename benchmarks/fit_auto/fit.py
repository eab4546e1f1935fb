"""Refit the weights of `auto`, or ablate its features. docs/auto.md describes both.

python benchmarks/fit_auto/fit.py DATA            # rewrites weights.npz and left_out.npz
python benchmarks/fit_auto/fit.py DATA --ablate   # prints a table, and writes nothing
"""

import argparse
import logging
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from examples import draw_rows
from training import Recipe, Table, fit, loss_on

import cubespot
from cubespot.benchmark.public_scenes import PublicScenes
from cubespot.benchmark.run import run_protocols
from cubespot.engine.executors import usable_cores
from cubespot.materials.detectors.auto.detector import Auto
from cubespot.materials.detectors.auto.network import Network

WORLDS = 8000
PACKAGE = Path(cubespot.__file__).parent
# The ablation leaves out a third of the scenes at a time, which takes a sixth of the fits.
THIRDS = (
    ("sandiego-1", "sandiego-2", "abu-urban-1", "indian-pines", "enmap-potsdam"),
    ("abu-airport-1", "abu-airport-2", "abu-beach-2", "jasper-ridge", "muufl-panels"),
    ("hydice-urban", "abu-urban-2", "abu-urban-3", "samson", "hysu", "cuprite-pixels"),
)
GROUPS = {
    "Sharp match": ("ace", "matched_filter"),
    "Loaded matches": ("ace_fine", "ace_coarse", "fill", "distance"),
    "Angle": ("angle", "brightness"),
    "Shape": ("shape", "shape_depth"),
    "Absorption": ("absorption", "absorption_depth"),
    "Noise fractions": ("mnf", "mnf_near", "mnf_near_distance", "mnf_wide", "mnf_wide_distance"),
    "Neighbours": ("fine_nearby", "coarse_nearby", "mnf_nearby", "coarse_wide", "fill_near"),
    "Rarity": ("rx", "rx_coarse", "rx_wide"),
    "Standing out": ("speck", "spot", "spot_nearby", "edge", "texture"),
    "Scene": "scene_",
    "Target": "target_",
    "Click": "click",
}
"""The names of each group's features, or how they start."""
COLUMNS = {"click": "ap", "field": "ap", "implant": "ap", "area": "ap", "minerals": "ap"}
_shared = {}


class Fitted(Auto):
    """`auto` with weights that are not shipped."""

    arrays: dict

    def network(self):
        return Network.of(self.arrays)


def refit(pool, scenes):
    """One network from every scene, and one without each scene in turn."""
    shipped, *others = pool.map(_fit, [(), *([scene] for scene in scenes)])
    np.savez_compressed(PACKAGE / "materials/detectors/auto/weights.npz", **shipped)
    pairs = zip(scenes, others, strict=True)
    arrays = {f"{scene}/{name}": array for scene, own in pairs for name, array in own.items()}
    np.savez_compressed(PACKAGE / "benchmark/left_out.npz", **arrays)


def ablate(pool, names):
    """Refit without each group of features, and score the scenes that each fit never saw."""
    groups = {"Nothing": ()} | {
        title: tuple(n for n in names if n.startswith(own)) if isinstance(own, str) else own
        for title, own in GROUPS.items()
    }
    assert sorted(name for own in groups.values() for name in own) == sorted(names)
    print(f"| Left out | loss | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    first = None
    for title, (loss, figures) in zip(groups, pool.map(_ablated, groups.values()), strict=True):
        first = first or loss
        cells = [title, f"{loss / first - 1:+.1%}", *(f"{figure:.3f}" for figure in figures)]
        print(f"| {' | '.join(cells)} |", flush=True)


def _fit(left_out):
    return fit(_shared["table"], Recipe(), left_out)


def _ablated(without):
    table, recipe = _shared["table"], replace(Recipe(), members=1, steps=6000, without=without)
    losses, detectors = [], {}
    for third in THIRDS:
        arrays = fit(table, recipe, third)
        losses.append(loss_on(table, recipe, arrays, third))
        detectors |= dict.fromkeys(third, Fitted(arrays=arrays))
    summary = run_protocols(["auto"], list(COLUMNS), _shared["locate"], detectors.get).summary()
    return sum(losses), [summary["auto"][protocol][key] for protocol, key in COLUMNS.items()]


def _start(table, locate):
    logging.disable(logging.WARNING)
    _shared.update(table=table, locate=locate)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of scenes and spectral libraries")
    parser.add_argument("--ablate", action="store_true")
    arguments = parser.parse_args()
    locate = PublicScenes(arguments.data)
    table = Table(draw_rows(locate, range(WORLDS)))
    with ProcessPoolExecutor(usable_cores(), initializer=_start, initargs=(table, locate)) as pool:
        if arguments.ablate:
            ablate(pool, table.names)
        else:
            refit(pool, sorted(scene for third in THIRDS for scene in third))


if __name__ == "__main__":
    main()
