"""Tell from its values which axis of a plain array holds the bands."""

import numpy as np

from cubespot.core.source import Source
from cubespot.io.units import without_markers

_FEW = 4
_SAMPLED = 32


def unexplained_by_axis(source: Source) -> list[float] | None:
    """For each axis, the share of energy that a few slices along it leave. None if too small.

    A few spectra explain nearly all of a cube, but a few rows or columns do not.
    """
    if min(source.shape) <= 2 * _FEW:
        return None
    rows, cols, bands = (slice(0, size, -(-size // _SAMPLED)) for size in source.shape)
    lines = [
        source.read(slice(row, row + 1), slice(0, cols.stop))[0, cols, bands]
        for row in range(rows.stop)[rows]
    ]
    sample = np.nan_to_num(without_markers(np.array(lines)))
    return [_unexplained(np.moveaxis(sample, axis, 0)) for axis in range(3)]


def is_plainly_less(first: float, second: float) -> bool:
    """Whether one of those shares is so far below another as to mark the bands."""
    return second > 5 * first + 1e-6


def has_bands_first(source: Source) -> bool:
    """Whether what is being read as (rows, cols, bands) is plainly (bands, rows, cols)."""
    shares = unexplained_by_axis(source)
    # Noise leaves something unexplained. Without it, the rows may just be copies of a few.
    return shares is not None and shares[0] > 1e-12 and is_plainly_less(shares[0], min(shares[1:]))


def _unexplained(slices: np.ndarray) -> float:
    flat = slices.reshape(len(slices), -1)
    energies = np.linalg.eigvalsh(flat @ flat.T)
    return float(energies[:-_FEW].mean() / max(energies.mean(), 1e-30))
