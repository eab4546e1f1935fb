"""What is known about the spectral axis of a cube."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Bands:
    """Per-band facts, in stored order. Each is None where the file does not say."""

    wavelengths: np.ndarray | None = None
    """Band centres in nm."""
    fwhm: np.ndarray | None = None
    """Band widths (full width at half maximum) in nm."""
    good: np.ndarray | None = None
    """False for bands that the file marks as bad or the user leaves out."""


def describe_bands(indices: np.ndarray | list[int]) -> str:
    """Zero-based band indices as users count them: [0, 1, 2, 7] gives '1-3, 8'."""
    return ", ".join(
        f"{run.start + 1}" if run.stop - run.start == 1 else f"{run.start + 1}-{run.stop}"
        for run in band_runs(np.asarray(indices))
    )


def band_runs(indices: np.ndarray) -> list[slice]:
    """Split ascending band indices into slices of neighbours."""
    runs = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return [slice(int(run[0]), int(run[-1]) + 1) for run in runs if run.size]
