"""One named spectrum."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

Quantity = Literal["reflectance", "radiance", "score"]
"""A score map is no measurement of light, so nothing in it is taken for fill or extreme."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A material's spectrum.

    Parameters
    ----------
    values
        One value for each wavelength, or for each band of the cube.
    wavelengths
        In nm or micrometres.
    name
        What results call the material.
    family
        Spectra of one family are searched for and mapped as one material, of that name.

    Examples
    --------
    >>> paint = cubespot.Spectrum(np.array([0.1, 0.4, 0.2]), np.array([450, 550, 650]), "paint")
    >>> np.asarray(paint)
    array([0.1, 0.4, 0.2])
    """

    values: np.ndarray
    """(samples,) float64, NaN where missing. Reflectance declared as percent is a fraction here."""
    wavelengths: np.ndarray | None = None
    """(samples,) in nm, or None if the values follow the cube's own bands."""
    name: str = "target"
    quantity: Quantity | None = None
    """What the values measure, if the file says."""
    path: Path | None = None
    notes: tuple[str, ...] = ()
    """One line for each decision made while reading it."""
    family: str | None = None

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)
