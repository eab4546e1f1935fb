"""Windows are the unit of reading and scheduling; blocks are cache-sized parts of a window."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cubespot.core.bands import band_runs
from cubespot.core.cube import Cube

Window = tuple[slice, slice]

BLOCK_PIXELS = 2048
_WINDOW_BYTES = 24 * 2**20
_MOST_BLOCKS_PER_WINDOW = 64


@dataclass(frozen=True, eq=False)
class Block:
    """The valid pixels of a small rectangle."""

    values: np.ndarray
    """(n, bands) float32, less the reader's centre, in raster order. Free to overwrite."""
    place: Window
    """Its rectangle within the window."""
    valid: np.ndarray | None
    """Which pixels of the rectangle are in `values`; None for all."""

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

    def windows(self, cube: Cube) -> list[Window]:
        """Cover the cube with windows of whole blocks that follow the file's own chunks."""
        rows, cols, bands = cube.shape
        fitting = _WINDOW_BYTES // (bands * cube.source.dtype.itemsize)
        pixels = min(fitting, _MOST_BLOCKS_PER_WINDOW * self.block_pixels)
        pixels = max(min(pixels, rows * cols // 4), self.block_pixels)
        chunk_rows, chunk_cols = cube.source.chunk
        width = cols
        if chunk_rows * cols > 2 * pixels and chunk_cols < cols:
            width = max(pixels // (chunk_rows * chunk_cols), 1) * chunk_cols
        height = max(pixels // (width * chunk_rows), 1) * chunk_rows
        return list(tiles((rows, cols), (height, width)))

    def blocks(self, window: Cube) -> Iterator[Block]:
        """Read a window once and yield its non-empty blocks."""
        stored = window.stored()
        runs = band_runs(self.bands)
        width = min(stored.shape[1], self.block_pixels)
        for place in tiles(stored.shape[:2], (self.block_pixels // width, width)):
            part = _pick(stored[place], runs)
            valid = None
            if not self.complete:
                valid = valid_pixels(window, part)
                if window.mask is not None:
                    valid = window.mask[place] if valid is None else valid & window.mask[place]
            if valid is not None:
                part = part[valid]
            if part.size:
                yield Block(_flatten(window.scale(part, self.bands, self.centre)), place, valid)


def valid_pixels(cube: Cube, stored: np.ndarray) -> np.ndarray | None:
    """Which pixels of stored (..., bands) values have data in every band; None for all."""
    invalid = cube.flat_fill(stored)
    if (missing := cube.missing(stored)) is not None:
        invalid = missing.any(axis=-1) if invalid is None else invalid | missing.any(axis=-1)
    return None if invalid is None or not invalid.any() else ~invalid


def stored_at(
    cube: Cube, rows: np.ndarray, cols: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Read scattered pixels strip by strip: yields their indices and (n, bands) stored values."""
    height = max(cube.source.chunk[0], 4 * BLOCK_PIXELS // cube.shape[1], 1)
    order = np.argsort(rows, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(rows[order] // height)) + 1):
        if len(group):
            r, c = rows[group], cols[group]
            stored = cube.stored(slice(r[0], r[-1] + 1), slice(c.min(), c.max() + 1))
            yield group, stored[r - r[0], c - c.min()]


def tiles(shape: tuple[int, ...], size: tuple[int, int]) -> Iterator[Window]:
    """Rectangles of at most `size` that cover `shape`, in raster order."""
    for top in range(0, shape[0], size[0]):
        rows = slice(top, min(top + size[0], shape[0]))
        for left in range(0, shape[1], size[1]):
            yield rows, slice(left, min(left + size[1], shape[1]))


def _pick(stored: np.ndarray, runs: list[slice]) -> np.ndarray:
    """The chosen bands, as pixel-major or band-major memory, whichever needs no transpose."""
    if abs(stored.strides[2]) <= abs(stored.strides[1]):
        parts = [stored[..., run] for run in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
    planes = [np.moveaxis(stored[..., run], 2, 0) for run in runs]
    joined = np.empty((sum(map(len, planes)), *stored.shape[:2]), stored.dtype.newbyteorder("="))
    return np.moveaxis(np.concatenate(planes, out=joined), 0, 2)


def _flatten(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, values.shape[-1])
