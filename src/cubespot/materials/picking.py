"""Targets picked from the cube itself."""

import numpy as np

from cubespot.core.cube import Cube
from cubespot.engine.windows import stored_at


def mean_spectrum(cube: Cube, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, int]:
    """The (bands,) mean of the valid pixels among some positions, and how many there were.

    Bands that are not usable are NaN. The cube's own mask does not apply, so a target may be
    picked where the search does not go.
    """
    usable = cube.usable
    total, count = np.zeros(usable.sum()), 0
    for _, stored in stored_at(cube, rows, cols):
        stored = stored[:, usable]
        missing = cube.validity.gaps(stored).incomplete()
        values = cube.scale(stored if missing is None else stored[~missing], np.flatnonzero(usable))
        total += values.sum(axis=0, dtype=np.float64)
        count += len(values)
    spectrum = np.full(len(usable), np.nan)
    spectrum[usable] = total / max(count, 1)
    return spectrum, count
