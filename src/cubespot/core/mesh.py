"""Images that follow no grid: their positions are interpolated, and they get a grid to lie on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from cubespot.core.georef import LONLAT, Georef, look_up

ToMap = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_SAMPLED_NODES = 129
_TILE = 64
# Limits on the grid, which a long diagonal flight line or a stray position would blow up.
_CELLS_A_PIXEL, _MANY_CELLS, _MOST_SAMPLES = 64, 2**27, 24


@dataclass(frozen=True, eq=False)
class Mesh:
    """Map positions at evenly spaced places in an image."""

    nodes: np.ndarray
    """(2, m, n): x and y, with m and n at least 2."""
    start: tuple[float, float] = (0.5, 0.5)
    """Row and column of the first node."""
    step: tuple[float, float] = (1.0, 1.0)

    @classmethod
    def sampled(cls, to_map: ToMap, shape: tuple[int, int]) -> "Mesh":
        """The mesh of a smooth function, from corner to corner of the image."""
        rows, cols = _lattice(shape)
        nodes = np.reshape(to_map(rows.ravel(), cols.ravel()), (2, *rows.shape))
        return cls(nodes, (0.0, 0.0), (rows[1, 0], cols[0, 1]))

    def at(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """(2, ...) x and y: bilinear between the nodes, and straight on past the last."""
        (row, down), (col, across) = self._between(rows, 0), self._between(cols, 1)
        upper = self.nodes[:, row, col] * (1 - across) + self.nodes[:, row, col + 1] * across
        lower = (
            self.nodes[:, row + 1, col] * (1 - across) + self.nodes[:, row + 1, col + 1] * across
        )
        return np.asarray(upper * (1 - down) + lower * down)

    def _between(self, places: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The node before each place, and the share of the way to the next."""
        steps = (places - self.start[axis]) / self.step[axis]
        before = np.clip(steps, 0, self.nodes.shape[axis + 1] - 2).astype(int)
        return before, steps - before


def _lattice(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    sides = (np.linspace(0, side, min(side + 1, _SAMPLED_NODES)) for side in shape)
    rows, cols = np.meshgrid(*sides, indexing="ij")
    return rows, cols


@dataclass(frozen=True, eq=False, kw_only=True)
class MeshGeoref(Georef):
    """Positions from a mesh. `transform` describes a grid, with north up, that shows each pixel."""

    mesh: Mesh
    shape: tuple[int, int]
    """Rows and columns of the cube."""
    cells: tuple[int, int]
    """Rows and columns of the grid."""
    known: np.ndarray | None = None
    """(rows, cols), False where the file gives no position and the mesh holds a guess."""

    @classmethod
    def of(
        cls,
        mesh: Mesh,
        crs: str | None,
        shape: tuple[int, int],
        known: np.ndarray | None = None,
        note: str = "",
    ) -> "MeshGeoref":
        """Choose the grid for a mesh."""
        rows, cols = _lattice(shape)
        points = mesh.at(rows, cols)
        rim = [mesh.at(*edge) for edge in _edges(shape)]
        x, y = np.hstack([points.reshape(2, -1), *rim])
        # Cells are square on the ground, where a degree of longitude is the shorter one.
        wide = 1 / max(math.cos(math.radians(np.mean(y))), 0.05) if crs == LONLAT else 1.0
        to_neighbours = (
            mesh.at(rows + down, cols + across) - points
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
        )
        spacing = np.min([np.hypot(dx / wide, dy) for dx, dy in to_neighbours], axis=0)
        # No two centres share a cell whose diagonal is shorter than their distance.
        side = np.quantile(spacing, 0.01) / 1.45
        pixels = shape[0] * shape[1]
        most = min(_CELLS_A_PIXEL * pixels, max(_MANY_CELLS, 4 * pixels))
        width, height = np.ptp(x) / wide, np.ptp(y)
        side = float(max(side, math.sqrt(width * height / most), max(width, height) / most, 1e-12))
        transform = (side * wide, 0.0, float(x.min()), 0.0, -side, float(y.max()))
        cells = (int(height / side) + 1, int(width / side) + 1)
        return cls(transform, crs, mesh=mesh, shape=shape, cells=cells, known=known, note=note)

    def to_map(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NaN in the pixels that have no position."""
        rows, cols = np.broadcast_arrays(rows, cols)
        x, y = self.mesh.at(rows, cols)
        if self.known is None:
            return x, y
        row, col = np.clip(rows, 0, self.shape[0] - 1), np.clip(cols, 0, self.shape[1] - 1)
        known = self.known[row.astype(int), col.astype(int)]
        return np.where(known, x, np.nan), np.where(known, y, np.nan)

    def place(self, image: np.ndarray) -> np.ndarray:
        """Cells that the cube does not cover are NaN, or 0 in an integer image."""
        return look_up(image, self._lookup, self.shape)

    def on_ground(self, image: np.ndarray) -> tuple[np.ndarray, Georef]:
        return image, replace(self, known=None)

    def window(self, rows: slice, cols: slice) -> "MeshGeoref":
        top, left = self.mesh.start
        mesh = replace(self.mesh, start=(top - rows.start, left - cols.start))
        shape = (max(rows.stop - rows.start, 1), max(cols.stop - cols.start, 1))
        known = None if self.known is None else self.known[rows, cols]
        return self.of(mesh, self.crs, shape, known, self.note)

    @cached_property
    def _lookup(self) -> np.ndarray:
        """For each cell, row * width + column of the pixel that it shows; -1 for none."""
        height, width = self.shape
        lookup = np.full(self.cells, -1, np.int32 if height * width < 2**31 else np.int64)
        tiles = [
            (np.arange(top, min(top + _TILE, height)), np.arange(left, min(left + _TILE, width)))
            for top, left in product(range(0, height, _TILE), range(0, width, _TILE))
        ]
        for rows, cols in tiles:
            self._mark(lookup, *self._covered(rows, cols))
        # Last, so that a pixel that its neighbours overlap still shows.
        for rows, cols in tiles:
            pixels = np.array(np.meshgrid(rows, cols, indexing="ij")) + 0.5
            self._mark(lookup, self._to_cells(rows + 0.5, cols + 0.5), pixels)
        return lookup

    def _to_cells(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """(2, rows, cols): row and column on the grid of each pair of a row and a column."""
        a, _, c, _, e, f = self.transform
        x, y = self.mesh.at(rows[:, None], cols[None, :])
        return np.array([(y - f) / e, (x - c) / a])

    def _covered(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells under a tile of pixels, and the place in the cube of each one's centre."""
        corners = self._to_cells(np.r_[rows, rows[-1] + 1], np.r_[cols, cols[-1] + 1])
        sides = [np.diff(corners, axis=axis) for axis in (1, 2)]
        places = []
        for pixels, side in zip((rows, cols), sides, strict=True):
            # Samples this close together miss no cell.
            count = int(np.clip(np.hypot(*side).max() * 1.45 + 1, 1, _MOST_SAMPLES))
            places.append(pixels[0] + (np.arange(len(pixels) * count) + 0.5) / count)
        cells = self._to_cells(*places)
        to_pixels = np.linalg.pinv(np.transpose([side.mean(axis=(1, 2)) for side in sides]))
        nudge = np.tensordot(to_pixels, np.floor(cells) + 0.5 - cells, 1).clip(-1, 1)
        return cells, np.array(np.meshgrid(*places, indexing="ij")) + nudge

    def _mark(self, lookup: np.ndarray, cells: np.ndarray, pixels: np.ndarray) -> None:
        down, across, row, col = places = np.floor([*cells, *pixels]).astype(int)
        ends = np.reshape([*self.cells, *self.shape], (4, 1, 1))
        inside = np.asarray(((places >= 0) & (places < ends)).all(axis=0))
        if self.known is not None:
            inside[inside] = self.known[row[inside], col[inside]]
        lookup[down[inside], across[inside]] = row[inside] * self.shape[1] + col[inside]


def _edges(shape: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Rows and columns of the pixel corners along each side of an image."""
    rows, cols = (np.arange(side + 1.0) for side in shape)
    upright = [(rows, np.full_like(rows, col)) for col in (0, shape[1])]
    return upright + [(np.full_like(cols, row), cols) for row in (0, shape[0])]
