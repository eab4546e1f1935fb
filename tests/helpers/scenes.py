"""Small simulated scenes whose answer is known."""

import numpy as np

import cubespot
from cubespot.background.estimate import estimate_moments


def mixed_scene(rows=40, cols=50, bands=24, seed=0, noise=0.004):
    """A float64 background of five smooth materials, and a sixth to look for."""
    rng = np.random.default_rng(seed)
    axis = np.linspace(0, 1, bands)
    bumps = np.exp(-(((axis - rng.uniform(size=(6, 4, 1))) / 0.12) ** 2))
    materials = 0.1 + 0.2 * (rng.uniform(0.3, 1, (6, 4, 1)) * bumps).sum(axis=1)
    cube = rng.dirichlet(np.ones(5), (rows, cols)) @ materials[:5]
    return cube + noise * rng.standard_normal(cube.shape), materials[5]


def planted(cube, target, places, fill=1.0):
    """A copy of the cube with the target mixed in at (row, col) indices, and the truth mask."""
    truth = np.zeros(cube.shape[:2], bool)
    for place in places:
        truth[place] = True
    cube = cube.copy()
    cube[truth] += fill * (target - cube[truth])
    return cube, truth


def peaks(result, **options):
    return sorted((d.peak_row, d.peak_col) for d in result.detections(**options))


def measured(cube, **options):
    """The scene and the background that a detector is given."""
    scene, moments, _ = estimate_moments(*cubespot.open_cube(cube).screened(), **options)
    return scene, cubespot.Background(moments)
