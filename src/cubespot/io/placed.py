"""Bring a raster that was placed on a map grid back to the pixels of its cube."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.georef import Georef, SwathGeoref
from cubespot.core.mesh import Mesh, MeshGeoref
from cubespot.core.source import Source
from cubespot.io.reading import reading

POSITIONS = "positions.npz"
"""Beside the rasters of a result, if their cells are not the cube's pixels."""


def save_positions(folder: Path, georef: Georef | None) -> None:
    """Keep what placed the rasters, unless that is a plain grid."""
    arrays: dict[str, Any]
    if isinstance(georef, SwathGeoref):
        arrays = {"lookup": georef.lookup, "swath": georef.swath, "origin": georef.origin}
    elif isinstance(georef, MeshGeoref):
        arrays = vars(georef.mesh) | {"cells": georef.cells}
        arrays |= {} if georef.known is None else {"known": georef.known}
    else:
        return
    np.savez(folder / POSITIONS, transform=georef.transform, crs=georef.crs or "", **arrays)


def unplaced(raster: Cube, folder: Path, shape: tuple[int, int]) -> Cube:
    """A result's raster in the (rows, cols) of the cube, with the cube's own positions."""
    if not (folder / POSITIONS).exists():
        return raster
    with reading(folder / POSITIONS, "positions"), np.load(folder / POSITIONS) as file:
        georef = _georef(dict(file), shape)
        shown = georef.place(np.arange(1, shape[0] * shape[1] + 1).reshape(shape))
    if shown.shape != raster.shape[:2]:
        raise ReadError(f"{raster.name} does not lie on the grid of {POSITIONS}. Search again.")
    cells = np.full(shape[0] * shape[1] + 1, -1)
    cells[shown.ravel()] = np.arange(shown.size)
    source = _Gathered(raster.source, cells[1:].reshape(shape))
    return replace(raster, source=source, georef=georef, mask=None)


def _georef(arrays: dict[str, np.ndarray], shape: tuple[int, int]) -> Georef:
    small = {name: tuple(values.tolist()) for name, values in arrays.items() if values.ndim == 1}
    grid = (small["transform"], str(arrays["crs"]) or None)
    if "lookup" in arrays:
        lookup = arrays["lookup"]
        return SwathGeoref(*grid, lookup=lookup, swath=small["swath"], origin=small["origin"])
    mesh = Mesh(arrays["nodes"], small["start"], small["step"])
    known = arrays.get("known")
    return MeshGeoref(*grid, mesh=mesh, shape=shape, cells=small["cells"], known=known)


@dataclass
class _Gathered(Source):
    parent: Source
    cells: np.ndarray
    """For each pixel, row * width + column of a cell that shows it; -1 for none."""

    def __post_init__(self) -> None:
        self.shape = (self.cells.shape[0], self.cells.shape[1], self.parent.shape[2])
        self.dtype = np.dtype(np.float32)

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        cells = self.cells[rows, cols]
        values = np.full((*cells.shape, self.shape[2]), np.nan, self.dtype)
        down, across = np.divmod(cells[cells >= 0], self.parent.shape[1])
        if down.size:
            top, left = int(down.min()), int(across.min())
            box = self.parent.read(slice(top, down.max() + 1), slice(left, across.max() + 1))
            values[cells >= 0] = box[down - top, across - left]
        return values
