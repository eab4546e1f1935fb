"""A cube with a target mixed into chosen pixels, without copying the rest of it."""

from dataclasses import dataclass, replace

import numpy as np

from cubespot.core.source import Source
from cubespot.engine.scene import Scene


@dataclass
class _Implanted(Source):
    parent: Source
    rows: np.ndarray
    cols: np.ndarray
    bands: np.ndarray
    stored: np.ndarray
    """(n, bands): what those pixels now hold."""

    def __post_init__(self) -> None:
        self.shape, self.chunk = self.parent.shape, self.parent.chunk
        self.dtype = np.result_type(self.parent.dtype, np.float32)

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        window = self.parent.read(rows, cols)
        r, c = self.rows - rows.start, self.cols - cols.start
        inside = (r >= 0) & (r < window.shape[0]) & (c >= 0) & (c < window.shape[1])
        if inside.any():
            window = window.astype(self.dtype)
            window[r[inside, None], c[inside, None], self.bands] = self.stored[inside]
        return window


def implanted(
    scene: Scene, rows: np.ndarray, cols: np.ndarray, target: np.ndarray, fills: np.ndarray
) -> Scene:
    """The scene with each pixel x replaced by (1 - fill) x + fill target. Its moments stay."""
    cube, bands = scene.cube, scene.bands
    pixels = scene.pixels(rows, cols)
    mixed = pixels + fills[:, None] * (target - pixels)
    if cube.offset is not None:
        mixed -= cube.offset[bands]
    if cube.gain is not None:
        mixed /= cube.gain[bands]
    source = _Implanted(cube.source, rows, cols, bands, mixed)
    return replace(scene, cube=replace(cube, source=source))
