"""Tell a wavelength axis from a spectrum by its numbers alone."""

from itertools import pairwise

import numpy as np

from cubespot.io.units import to_bands

# Instruments step back where one detector overlaps the next.
_REVERSALS = 4


def is_axis(values: np.ndarray) -> bool:
    """Whether the values could be wavelengths: plausible in size, and running one way."""
    if np.isfinite(values).sum() > 0.8 * values.size:
        values = values[np.isfinite(values)]
    if values.size < 2 or not ((values > 0) & (values < 1e30)).all():
        return False
    steps = np.diff(values)
    against = steps.size - max((steps > 0).sum(), (steps < 0).sum())
    allowed = min(_REVERSALS, steps.size // 8) + steps.size // 100
    return bool(against <= allowed) and to_bands(values)[0].wavelengths is not None


def is_evenly_spaced_axis(values: np.ndarray) -> bool:
    """The stricter test, for where a spectrum that only rises could stand in the same place."""
    if values.size < 4 or not is_axis(values):
        return False
    steps = np.abs(np.diff(values[np.isfinite(values)]))
    return bool(np.median(np.abs(np.diff(steps))) <= 0.02 * np.median(steps))


def separate_sweeps(values: np.ndarray) -> list[slice]:
    """Where one spectrum follows another in the same columns, the lines of each."""
    whole = [slice(0, values.size)]
    if values.size < 6 or not (np.abs(values) < 1e30).all():
        return whole
    steps = np.diff(values)
    restarts = np.flatnonzero(steps * np.sign(np.median(steps)) < -np.ptp(values) / 2) + 1
    ends = [0, *restarts.tolist(), values.size]
    sweeps = [slice(start, stop) for start, stop in pairwise(ends)]
    full = (np.ptp(values[s]) > 0.6 * np.ptp(values) and is_axis(values[s]) for s in sweeps)
    return sweeps if all(full) else whole
