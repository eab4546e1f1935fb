"""From worlds to weighted rows of features."""

import logging
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from grounds import read_grounds, read_library
from scipy import ndimage
from threadpoolctl import threadpool_limits
from worlds import draw_world

import cubespot
from cubespot.background.estimate import estimate_moments
from cubespot.engine.executors import Threads, usable_cores
from cubespot.materials.detectors.auto.evidence import Evidence
from cubespot.materials.detectors.detector import Query
from cubespot.materials.picking import find_pixels

# Background is sampled by how target-like it looks: (up to this rank, so many pixels).
_STRATA = ((25, 25), (200, 45), (1500, 55), (None, 45))
_TARGET_PIXELS = 90
_LIKENESS = ("ace", "ace_fine", "ace_coarse", "angle", "absorption", "shape", "mnf_wide")


@dataclass(frozen=True)
class Rows:
    """Some pixels of one task."""

    kind: str
    scene: str
    names: list
    features: np.ndarray
    answers: np.ndarray
    stands_for: np.ndarray
    """How many pixels of the task each row stands for."""
    ranks: np.ndarray
    """Among the task's pixels, by a rough likeness that knows no label."""
    targets: int
    """How many pixels of the task hold the material."""


def draw_rows(locate, seeds):
    """The rows of every task in the worlds of those seeds."""
    with ProcessPoolExecutor(usable_cores()) as pool:
        worlds = pool.map(partial(_world_rows, locate), seeds, chunksize=20)
        return [rows for world in worlds for rows in world]


@threadpool_limits.wrap(1)
def _world_rows(locate, seed):
    logging.disable(logging.WARNING)
    world = draw_world(read_grounds(locate), read_library(locate), seed)
    tasks = [task for task in world.tasks if np.isfinite(task.target).all()]
    if not tasks:
        return []
    rng = np.random.default_rng(seed)
    try:
        scene, sampled, background = _scenes(world, rng)
    except cubespot.CubespotError:
        return []
    targets = np.array([task.target for task in tasks], float)[:, scene.bands]
    query = Query(targets, targets[:0], np.arange(len(tasks)), tuple(find_pixels(scene, targets)))
    evidence = Evidence.of(scene, background, query, sampled)
    image = scene.apply(evidence.measure, evidence.layers, np.s_[:, :])
    valid, found = ~np.isnan(image[0]), []
    for task, (index, planes) in zip(tasks, evidence.features(image), strict=True):
        context = {name: np.full(valid.shape, own[index]) for name, own in evidence.context.items()}
        features = {name: plane[valid] for name, plane in (planes | context).items()}
        found.append(_sampled(task, world.scene, features, task.answer[valid], rng))
    return [rows for rows in found if not rows.answers.all()]


def _scenes(world, rng):
    """The scene, the part of it that gives the statistics, and those.

    In a large scene a few small targets leave no mark on the statistics. Some worlds mimic that.
    """
    cube, sample = cubespot.open_cube(world.cube).screened()
    counted, held = cube, np.any([task.answer == 1 for task in world.tasks], axis=0)
    if 0 < held.mean() < 0.05 and rng.random() < 0.2:
        counted = replace(cube, mask=~ndimage.binary_dilation(held, iterations=2))
    sampled, moments, _ = estimate_moments(counted, sample, executor=Threads(1))
    return replace(sampled, cube=cube), sampled, cubespot.Background(moments, sampled.bands)


def _sampled(task, scene, features, answer, rng):
    places = np.min([np.argsort(np.argsort(-features[name])) for name in _LIKENESS], axis=0)
    order = np.argsort(np.log1p(places) - features["spot"], kind="stable")
    ranks, ground = np.argsort(order), order[answer[order] == 0]
    ends, counts = zip(*_STRATA, strict=True)
    strata = [np.flatnonzero(answer == 1), *np.split(ground, ends[:-1])]
    counts = np.minimum([_TARGET_PIXELS, *counts], [len(stratum) for stratum in strata])
    chosen = np.concatenate([rng.choice(s, n, False) for s, n in zip(strata, counts, strict=True)])
    stands_for = np.repeat([len(stratum) for stratum in strata] / counts.clip(1), counts)
    table = np.column_stack([column[chosen] for column in features.values()]).astype(np.float16)
    answers = answer[chosen] == 1
    return Rows(
        task.kind, scene, list(features), table, answers, stands_for, ranks[chosen], len(strata[0])
    )
