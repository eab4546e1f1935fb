"""The pixels to learn from, with their places: a whole scene, or patches spread over it."""

from dataclasses import dataclass

import numpy as np

from cubespot.core.progress import progress
from cubespot.engine.scene import Scene
from cubespot.engine.windows import Window, tiles

_PATCH_SIDE = 24


@dataclass(frozen=True, eq=False)
class Patches:
    """A small image, stored as its valid pixels."""

    pixels: np.ndarray
    """(n, bands) float32, less `scene.centre`, in raster order."""
    valid: np.ndarray
    """(rows, cols), True at those n pixels."""


def whole_scene(scene: Scene) -> Patches:
    """Every valid pixel."""
    rows, cols, _ = scene.cube.shape
    return _read(scene, (slice(0, rows), slice(0, cols)))


def bounded_sample(scene: Scene, pixels: int, rng: np.random.Generator) -> Patches:
    """About `pixels` valid pixels at most: random patches, stacked into one tall image."""
    rows, cols, _ = scene.cube.shape
    if rows * cols <= pixels:
        return whole_scene(scene)
    width = min(cols, max(_PATCH_SIDE, _PATCH_SIDE**2 // rows))
    windows = list(tiles((rows, cols), (max(_PATCH_SIDE, _PATCH_SIDE**2 // width), width)))
    patches: list[Patches] = []
    missing = min(pixels, scene.count)
    with progress("Sampling the background", missing) as advance:
        for index in rng.permutation(len(windows)):
            patch = _read(scene, windows[index])
            if len(patch.pixels):
                patches.append(patch)
                missing -= len(patch.pixels)
                advance(len(patch.pixels))
            if missing <= 0:
                break
    valid = [np.pad(patch.valid, ((0, 0), (0, width - patch.valid.shape[1]))) for patch in patches]
    return Patches(np.concatenate([patch.pixels for patch in patches]), np.concatenate(valid))


def _read(scene: Scene, window: Window) -> Patches:
    part = scene.cube.window(*window)
    valid = np.zeros(part.shape[:2], bool)
    pixels = [np.empty((0, len(scene.bands)), np.float32)]
    for block in scene.reader.blocks(part):
        valid[block.place] = True if block.valid is None else block.valid
        pixels.append(block.values)
    return Patches(np.ascontiguousarray(np.concatenate(pixels)), valid)
