"""Blocks: the cache-sized parts of a window on which all arithmetic is done."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cubespot.core.bands import band_runs
from cubespot.core.cube import Cube
from cubespot.engine.windows import Window, tiles

BLOCK_PIXELS = 2048


@dataclass(frozen=True, eq=False)
class Block:
    """The valid pixels of a small rectangle."""

    values: np.ndarray
    """(n, bands) float32, less the reader's centre, in raster order."""
    place: Window
    """Its rectangle within the window."""
    valid: np.ndarray | None
    """Which pixels of the rectangle are in `values`; None for all."""
    extreme: int = 0
    """How many were left out for their extreme values."""

    def put(self, image: np.ndarray, results: np.ndarray) -> None:
        """Write (k, n) results into the window's (k, rows, cols) image."""
        area = image[:, *self.place]
        if self.valid is None:
            area[...] = results.reshape(area.shape)
        else:
            area[:, self.valid] = results


@dataclass(frozen=True, eq=False)
class BlockReader:
    """Cuts windows into centred blocks of the chosen bands."""

    bands: np.ndarray
    """Ascending indices of the bands in use."""
    centre: np.ndarray
    """(bands,), near the scene's mean, so that float32 products keep their digits."""
    block_pixels: int = BLOCK_PIXELS
    complete: bool = False
    """True once a pass has found every pixel valid: later passes then skip the checks."""

    def blocks(self, window: Cube) -> Iterator[Block]:
        """Read a window once and yield its blocks, but for those of plain no-data."""
        stored = window.stored()
        runs = band_runs(self.bands)
        width = min(stored.shape[1], self.block_pixels)
        for place in tiles(stored.shape[:2], (self.block_pixels // width, width)):
            part = _pick(stored[place], runs)
            valid, extreme = None, 0
            if not self.complete:
                gaps = window.validity.gaps(part)
                incomplete, extreme = gaps.incomplete(), gaps.extreme
                valid = None if incomplete is None else ~incomplete
                if window.mask is not None:
                    valid = window.mask[place] if valid is None else valid & window.mask[place]
            if valid is not None:
                part = part[valid]
            if part.size or extreme:
                values = window.scale(part, self.bands, self.centre)
                yield Block(values.reshape(-1, len(self.bands)), place, valid, extreme)


def _pick(stored: np.ndarray, runs: list[slice]) -> np.ndarray:
    """The chosen bands, as pixel-major or band-major memory, whichever needs no transpose."""
    if abs(stored.strides[2]) <= abs(stored.strides[1]):
        parts = [stored[..., run] for run in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
    planes = [stored[..., run].transpose(2, 0, 1) for run in runs]
    joined = np.empty((sum(map(len, planes)), *stored.shape[:2]), stored.dtype.newbyteorder("="))
    return np.concatenate(planes, out=joined).transpose(1, 2, 0)
