"""Masks and score maps, from an array or any format that holds a cube."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, ReadError
from cubespot.core.georef import Georef
from cubespot.io.containers import open_container
from cubespot.io.cubes.dispatch import open_source
from cubespot.io.cubes.masked import MaskedSource
from cubespot.io.cubes.pictures import palette_indices
from cubespot.io.reading import check_size, describe_shape, existing_file, split_selector
from cubespot.io.variables import describe_variables

_COLOURS = 3
_PLACED_AT_ONCE = 2**20


def read_image(source: Any) -> np.ndarray:
    """A score map as (rows, cols, layers) float32, NaN where there is no data."""
    return _values(_open(source, None))


def read_mask(source: Any, shape: tuple[int, ...], georef: Georef | None = None) -> np.ndarray:
    """A (rows, cols) bool image: True where a pixel is neither zero, transparent nor no-data.

    Several layers, such as one for each material, count together. Given the `georef` of the image,
    a mask on another grid is placed by its own, and is False where it does not reach.
    """
    shape = tuple(shape[:2])
    cube = _open(source, shape)
    name = f"The mask {cube.name}" if cube.files else "The mask"
    if georef and cube.georef and _needs_placing(cube, cube.georef, shape, georef):
        return _placed(_marked(cube, name), cube.georef, shape, georef, name)
    if cube.shape[:2] != shape:
        turned = " Its rows and columns may be swapped." if cube.shape[1::-1] == shape else ""
        raise MismatchError(
            f"{name} is {describe_shape(cube.shape[:2])} pixels, but the image is "
            f"{describe_shape(shape)}.{turned} Give a mask of the same size."
        )
    return _marked(cube, name)


def _marked(cube: Cube, name: str) -> np.ndarray:
    values = _values(cube)
    if cube.format == "JPEG":  # compression leaves faint noise around every edge
        values = np.where(values > values.max() / 2, values, 0)
    layers = (values != 0) & ~np.isnan(values)
    if cube.shape[2] > _COLOURS and layers.mean() > 0.9:
        raise MismatchError(f"{name} looks like a cube: it has {cube.shape[2]} full bands.")
    marked = layers.any(axis=2)
    if isinstance(cube.source, MaskedSource) and cube.source.alpha and not marked.any():
        return _drawn_in_alpha(cube.source)
    if cube.files and cube.shape[2] > 1 and marked.all() and (values != values[0, 0]).any():
        indices = palette_indices(cube.files[0]) if cube.format == "PNG" else None
        if indices is None:
            raise MismatchError(
                f"{name} has several colours, but no pixel is black or transparent. Save it as "
                "one band that is zero in the background."
            )
        return indices != 0
    return marked


def _drawn_in_alpha(source: MaskedSource) -> np.ndarray:
    """Black paint on a clear ground, or four layers of which the last was labelled alpha."""
    layers = _values(Cube(source.image))
    varying = (layers != layers[0, 0]).any(axis=(0, 1))
    opaque = layers[..., source.alpha] != 0
    if len(np.unique(layers[~opaque], axis=0)) <= 1:
        return opaque & ~opaque.all()
    return (layers[..., varying] != 0).any(axis=2)


def _needs_placing(mask: Cube, own: Georef, shape: tuple[int, ...], georef: Georef) -> bool:
    """A swath has no grid to compare, so a mask of its size is taken pixel for pixel."""
    same_size = mask.shape[:2] == shape
    if type(own) is not Georef or (same_size and type(georef) is not Georef):
        return False
    return not same_size or (own.transform, own.crs) != (georef.transform, georef.crs)


def _placed(
    marked: np.ndarray, own: Georef, shape: tuple[int, ...], georef: Georef, name: str
) -> np.ndarray:
    """What a mask holds under the centre of each pixel of an image."""
    from rasterio.warp import transform

    grid = np.reshape(own.transform, (2, 3))
    placed, reached = np.zeros(shape, bool), False
    for start in range(0, placed.size, _PLACED_AT_ONCE):
        pixels = np.arange(start, min(start + _PLACED_AT_ONCE, placed.size))
        x, y = georef.to_map(pixels // shape[1] + 0.5, pixels % shape[1] + 0.5)
        if own.crs and georef.crs and own.crs != georef.crs:
            x, y = np.array(transform(georef.crs, own.crs, x, y))
        cols, rows = np.linalg.solve(grid[:, :2], np.array([x, y]) - grid[:, 2:])
        inside = (rows >= 0) & (rows < marked.shape[0]) & (cols >= 0) & (cols < marked.shape[1])
        placed.flat[pixels[inside]] = marked[rows[inside].astype(int), cols[inside].astype(int)]
        reached |= inside.any()
    if not reached:
        raise MismatchError(
            f"{name} lies elsewhere on the map than the image. Check its coordinate system, or "
            "save it without a grid to use it pixel for pixel."
        )
    return placed


def _values(cube: Cube) -> np.ndarray:
    check_size(cube.name, 4 * cube.shape[0] * cube.shape[1] * cube.shape[2])
    return replace(cube, quantity="score", rule=None).read()


def _open(source: Any, shape: tuple[int, ...] | None) -> Cube:
    """Among several variables, an image is the one with two axes, and of `shape` if given."""
    if not isinstance(source, str | os.PathLike):
        return open_source(source)
    path, name = split_selector(source)
    container = None if name or path.is_dir() else open_container(existing_file(path))
    if container is None or len(container.variables) == 1:
        return open_source(source)
    every = list(container.variables.values())
    flat = [variable for variable in every if len(variable.shape) == 2 and variable.rank == 2]
    found = [variable for variable in flat if variable.shape == shape] or flat
    if len(found) > 1:
        raise ReadError(
            f"{path.name} holds several images: {describe_variables(found)}. "
            f"Name one, as in {path.name}:{found[0].name}."
        )
    return open_source(path, variable=found[0].name if found else None)
