"""Windows: the unit of reading and scheduling. They follow the file's own chunks."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.source import ArraySource
from cubespot.engine.executors import Threads

Window = tuple[slice, slice]

_WINDOW_BYTES = 24 * 2**20
_FEWEST_WINDOW_PIXELS = 4096
_FEWEST_SQUARISH_PIXELS, _SQUARISH_PIXELS = 2**14, 2**16
_FEWEST_ROWS, _ROWS_WANTED = 24, 160
_LOADED_BYTES = 256 * 2**20
_COPIED_BYTES = 64 * 2**20
_FINGERPRINT_ROWS = 16


def tiles(shape: tuple[int, ...], size: tuple[int, int]) -> Iterator[Window]:
    """Rectangles of at most `size` that cover `shape`, in raster order."""
    for top in range(0, shape[0], size[0]):
        rows = slice(top, min(top + size[0], shape[0]))
        for left in range(0, shape[1], size[1]):
            yield rows, slice(left, min(left + size[1], shape[1]))


def windows(cube: Cube) -> list[Window]:
    """Cover a cube with windows that are small enough for memory and many enough for threads."""
    rows, cols, bands = cube.shape
    fitting = _WINDOW_BYTES // (bands * max(cube.source.dtype.itemsize, 2))
    pixels = max(min(fitting, rows * cols // 4, 2**18), _FEWEST_WINDOW_PIXELS)
    chunk_rows, chunk_cols = cube.source.chunk
    width = cols
    if chunk_rows * cols > 2 * pixels and chunk_cols < cols:
        width = max(pixels // (chunk_rows * chunk_cols), 1) * chunk_cols
    height = max(pixels // (width * chunk_rows), 1) * chunk_rows
    return list(tiles((rows, cols), (height, width)))


def squarish_windows(cube: Cube) -> list[Window]:
    """Cover a cube with windows that are tall as well as wide, so that a halo adds little."""
    rows, cols, bands = cube.shape
    fitting = 2 * _WINDOW_BYTES // (bands * max(cube.source.dtype.itemsize, 2))
    pixels = max(min(fitting, rows * cols // 2, _SQUARISH_PIXELS), _FEWEST_SQUARISH_PIXELS)
    # A chunk as wide as the image would be decoded again for each window across it.
    tallest = _FEWEST_ROWS if cube.source.chunk[1] >= cols > 1 else _ROWS_WANTED
    width = ceil(cols / ceil(cols * tallest / pixels))
    return list(tiles((rows, cols), (ceil(rows / ceil(rows * width / pixels)), width)))


def widened(window: Window, halo: int) -> tuple[Window, Window]:
    """The window with a margin round it, and the window's own place within that."""
    rows, cols = (slice(max(side.start - halo, 0), side.stop + halo) for side in window)
    inner = (
        slice(window[0].start - rows.start, window[0].stop - rows.start),
        slice(window[1].start - cols.start, window[1].stop - cols.start),
    )
    return (rows, cols), inner


def decoded_if_small(cube: Cube) -> Cube:
    """The cube in memory if it is compressed and small, so that many passes decode it once."""
    if (
        cube.source.chunk == (1, 1)
        or np.prod(cube.shape) * cube.source.dtype.itemsize > _LOADED_BYTES
    ):
        return cube
    places, whole = windows(cube), None
    for part, place in zip(Threads().run(lambda at: cube.stored(*at), places), places, strict=True):
        whole = np.empty_like(part, shape=cube.shape) if whole is None else whole
        whole[place] = part
    return cube if whole is None else replace(cube, source=ArraySource(whole))


def detached(cube: Cube) -> tuple[Cube, int | None]:
    """The cube on a copy of the caller's array or, if that is large, with its `fingerprint`."""
    if cube.files:
        return cube, None
    if np.prod(cube.shape) * cube.source.dtype.itemsize > _COPIED_BYTES:
        return cube, fingerprint(cube)
    return replace(cube, source=ArraySource(cube.stored().copy(order="K"))), None


def fingerprint(cube: Cube) -> int:
    """A checksum of a few evenly spaced rows."""
    rows = np.unique(np.linspace(0, cube.shape[0] - 1, _FINGERPRINT_ROWS).astype(int))
    return zlib.crc32(b"".join(line[::8].tobytes() for _, line in cube.source.lines(rows)))


def by_cell(rows: np.ndarray, cols: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
    """The indices of some pixels, grouped by the cell of a grid that each lies in."""
    cells = rows // size[0] * (cols.max(initial=0) + 1) + cols // size[1]
    order = np.argsort(cells, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(cells[order])) + 1) if len(order) else []


def stored_at(
    cube: Cube, rows: np.ndarray, cols: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Read scattered pixels window by window: yields indices and their (n, bands) stored values."""
    height, width = (side.stop for side in windows(cube)[0])
    for group in by_cell(rows, cols, (height, width)):
        top, left = rows[group].min(), cols[group].min()
        r, c = rows[group] - top, cols[group] - left
        stored = cube.stored(slice(top, top + r.max() + 1), slice(left, left + c.max() + 1))
        for start in range(0, len(group), _FEWEST_WINDOW_PIXELS):
            some = slice(start, start + _FEWEST_WINDOW_PIXELS)
            yield group[some], stored[r[some], c[some]]
