"""Masks and score maps, from an array or any format that holds a cube."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, ReadError
from cubespot.io.containers import open_container
from cubespot.io.cubes.dispatch import open_source
from cubespot.io.reading import check_size, describe_shape, existing_file, split_selector
from cubespot.io.variables import describe_variables

_COLOURS = 3


def read_image(source: Any) -> np.ndarray:
    """A score map as (rows, cols, layers) float32, NaN where there is no data."""
    return _values(_open(source, None))


def read_mask(source: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A (rows, cols) bool image: True where a pixel is neither zero nor no-data.

    Several layers, such as one for each material, count together.
    """
    shape = tuple(shape[:2])
    cube = _open(source, shape)
    name = f"The mask {cube.name}" if cube.files else "The mask"
    if cube.shape[:2] != shape:
        turned = " Its rows and columns may be swapped." if cube.shape[1::-1] == shape else ""
        raise MismatchError(
            f"{name} is {describe_shape(cube.shape[:2])} pixels, but the image is "
            f"{describe_shape(shape)}.{turned} Give a mask of the same size."
        )
    values = _values(cube)
    if cube.format == "JPEG":  # compression leaves faint noise around every edge
        values = np.where(values > values.max() / 2, values, 0)
    marked = (values != 0) & ~np.isnan(values)
    if cube.shape[2] > _COLOURS and marked.mean() > 0.9:
        raise MismatchError(f"{name} looks like a cube: it has {cube.shape[2]} full bands.")
    return marked.any(axis=2)


def _values(cube: Cube) -> np.ndarray:
    check_size(cube.name, 4 * cube.shape[0] * cube.shape[1] * cube.shape[2])
    return replace(cube, quantity="score", rule=None).read()


def _open(source: Any, shape: tuple[int, ...] | None) -> Cube:
    """Among several variables, an image is the one with two axes, and of `shape` if given."""
    if not isinstance(source, str | os.PathLike):
        return open_source(source)
    path, name = split_selector(source)
    container = None if name else open_container(existing_file(path))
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
