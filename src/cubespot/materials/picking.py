"""Targets picked from the cube itself."""

from functools import partial

import numpy as np

from cubespot.core.cube import Cube
from cubespot.engine.scene import Scene
from cubespot.engine.windows import stored_at

_SAME = 1e-5
_SOME_BANDS = 8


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


def find_pixels(scene: Scene, spectra: np.ndarray) -> list[tuple[int, int] | None]:
    """For each of (k, bands) spectra, the first pixel that has it: it was picked there."""
    found: list[tuple[int, int] | None] = [None] * len(spectra)
    work = partial(_equal_pixels, scene.bands, spectra)
    for (rows, cols), hits in scene.each(work, "Looking for the target's own pixel"):
        for index, (row, col) in hits.items():
            place = rows.start + row, cols.start + col
            found[index] = min(found[index] or place, place)
    return found


def _equal_pixels(
    bands: np.ndarray, spectra: np.ndarray, window: Cube
) -> dict[int, tuple[int, int]]:
    stored, hits = window.stored(), {}
    middle = len(bands) // 2
    plane = window.scale(stored[..., bands[middle], None], bands[middle, None])[..., 0]
    if window.mask is not None:
        plane[~window.mask] = np.nan
    for index, spectrum in enumerate(spectra):
        allowed = np.float32(_SAME * np.abs(spectrum).max())
        rows, cols = np.nonzero(np.abs(plane - np.float32(spectrum[middle])) <= allowed)
        for some in (slice(None, None, len(bands) // _SOME_BANDS + 1), slice(None)):
            values = window.scale(stored[rows[:, None], cols[:, None], bands[some]], bands[some])
            same = (np.abs(values - spectrum[some]) <= allowed).all(axis=1)
            rows, cols = rows[same], cols[same]
        if len(rows):
            hits[index] = int(rows[0]), int(cols[0])
    return hits
