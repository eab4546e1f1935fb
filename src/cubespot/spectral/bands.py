"""The bands and units that a model or a background knows, and other cubes matched to them."""

from dataclasses import dataclass

import numpy as np

from cubespot.core.cube import ALL, Cube
from cubespot.core.errors import MismatchError
from cubespot.spectral.units import brightness, cube_factor

_SAME_BAND_NM = 5.0


@dataclass(frozen=True, eq=False)
class Matched:
    """A screened cube in a sensor's units, read in that sensor's order of bands."""

    cube: Cube
    order: np.ndarray | None
    notes: tuple[str, ...]

    def read(self, rows: slice = ALL, cols: slice = ALL) -> tuple[np.ndarray, int]:
        """As `Cube.read_and_count`."""
        values, extreme = self.cube.read_and_count(rows, cols)
        return values if self.order is None else values[..., self.order], extreme


@dataclass(frozen=True, eq=False)
class Sensor:
    """What another cube must share with those that something was fitted on."""

    bands: int
    wavelengths: np.ndarray | None
    level: float
    """Their `brightness`."""

    @classmethod
    def of(cls, cube: Cube, level: float) -> "Sensor":
        return cls(cube.shape[2], cube.wavelengths, level)

    def match(self, cube: Cube, owner: str) -> Matched:
        """Fit a cube to these bands and units, or refuse it. Messages call their source `owner`."""
        order = self.band_order(cube, owner)
        cube, sample = cube.screened(allow_empty=True)
        level = brightness(sample if order is None else sample[:, order])
        factor = cube_factor(cube, level, self.level, owner)
        notes = []
        if fills := ", ".join(f"{value:g}" for value in cube.validity.undeclared):
            notes.append(f"{cube.name}: took undeclared fill ({fills}) for no-data.")
        if factor != 1:
            notes.append(f"{cube.name}: multiplied by {factor:g} to match the units of {owner}.")
        return Matched(cube if factor == 1 else cube.rescaled(factor), order, tuple(notes))

    def band_order(self, cube: Cube, owner: str) -> np.ndarray | None:
        """Which of the cube's bands stand for the sensor's; None if all do, in their order."""
        bands, wavelengths = self.bands, self.wavelengths
        own, count = cube.wavelengths, cube.shape[2]
        if wavelengths is None or own is None:
            if count != bands:
                raise MismatchError(
                    f"{cube.name} has {count} bands, but {owner} has {bands}. "
                    "Use cubes with the same bands, or fit one for each sensor."
                )
            return None
        spacing = np.median(np.diff(np.sort(wavelengths))) if bands > 1 else 0.0
        tolerance = np.clip(spacing / 2, _SAME_BAND_NM, 0.03 * wavelengths)
        if count == bands and (np.abs(own - wavelengths) <= tolerance).all():
            return None
        distances = np.abs(wavelengths[:, None] - own)
        order, missing = distances.argmin(axis=1), distances.min(axis=1) > tolerance
        if missing.any() or count < bands:
            lack = f", and none near {wavelengths[missing][0]:.0f} nm" if missing.any() else ""
            raise MismatchError(
                f"{cube.name} has {count} bands from {own.min():.0f} to {own.max():.0f} nm{lack}, "
                f"but {owner} has {bands} from {wavelengths.min():.0f} to "
                f"{wavelengths.max():.0f} nm. Use cubes with the same bands."
            )
        return order
