"""The mean spectrum of some pixels that a user names."""

import re
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError

_PLACE = re.compile(r"(\d{1,9})(?::(\d{1,9}))?,(\d{1,9})(?::(\d{1,9}))?")


def named_pixels(cube: Cube, given: Any) -> np.ndarray | None:
    """The (rows, cols) mask of 'ROW,COL', 'TOP:BOTTOM,LEFT:RIGHT' or two slices; else None."""
    if isinstance(given, str) and (found := _PLACE.fullmatch(given.replace(" ", ""))):
        top, bottom, left, right = (end and int(end) for end in found.groups())
        given = slice(top, bottom or int(found[1]) + 1), slice(left, right or int(found[3]) + 1)
    if not isinstance(given, tuple) or len(given) != 2:
        return None
    spans = [part if isinstance(part, slice) else slice(part, part + 1) for part in given]
    mask = np.zeros(cube.shape[:2], bool)
    mask[*spans] = True
    return mask


def patch_mean(cube: Cube, mask: np.ndarray, what: str) -> np.ndarray:
    """(bands,): the mean of the valid values under a mask."""
    rows, cols = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    totals = np.zeros((2, cube.shape[2]))
    if len(rows):
        window = slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1)
        totals = column_totals(cube.window(*window), mask[window]).sum(axis=1)
    if not totals[1].any():
        raise MismatchError(
            f"{cube.name} has no data at {what}. Give rows below {cube.shape[0]} and columns "
            f"below {cube.shape[1]}, counted from 0, where the scene is valid."
        )
    return mean_of(totals)


def column_totals(cube: Cube, mask: np.ndarray | None = None) -> np.ndarray:
    """(2, cols, bands): the sum and the count of the valid values down each column."""
    totals = np.zeros((2, *cube.shape[1:]))
    for rows, values in cube.strips():
        known = ~np.isnan(values) & (mask is None or mask[rows, :, None])
        totals += values.sum(axis=0, dtype=float, where=known), known.sum(axis=0)
    return totals


def mean_of(totals: np.ndarray) -> np.ndarray:
    """NaN where nothing was counted."""
    return totals[0] / np.where(totals[1], totals[1], np.nan)
