"""From whatever a user may call a target to spectra on a cube's bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.spectrum import Spectrum
from cubespot.io.finding import named_files
from cubespot.io.masks import read_mask
from cubespot.io.spectra import read_targets
from cubespot.materials.picking import mean_spectrum
from cubespot.spectral.reconcile import reconcile

_Target: TypeAlias = Spectrum | str | PathLike[str] | ArrayLike
Targets: TypeAlias = _Target | Sequence[_Target]


@dataclass(frozen=True, eq=False)
class Wanted:
    """Spectra on all of the cube's bands, NaN where they have no value."""

    values: np.ndarray
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    families: tuple[str | None, ...] = ()
    """For each spectrum; empty if none has one."""
    place: tuple[int, int] | None = None
    """The pixel that was picked."""
    picked: bool = False
    """Whether some came with one value for each band, as a pixel would."""

    def materials(self) -> tuple[tuple[str, ...], np.ndarray]:
        """The names of the materials, and the (k,) index of each spectrum's."""
        families = self.families or (None,) * len(self.values)
        keys = [index if family is None else family for index, family in enumerate(families)]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        names = tuple(key if isinstance(key, str) else self.names[key] for key in numbers)
        return names or self.names, np.array([numbers[key] for key in keys], int)


@dataclass(frozen=True, eq=False)
class Asked:
    """What to look for, as the user gave it."""

    target: Targets | None = None
    pixel: Any = None
    mask: Any = None
    reject: Targets | None = None

    @property
    def sources(self) -> int:
        """How many ways of naming the target were used."""
        return sum(choice is not None for choice in (self.target, self.pixel, self.mask))

    def wanted(self, cube: Cube, sample: np.ndarray, scale: float | None) -> Wanted:
        if self.target is None:
            return from_cube(cube, self.pixel, self.mask)
        return from_spectra(cube, sample, self.target, scale)

    def unwanted(self, cube: Cube, sample: np.ndarray, scale: float | None) -> Wanted:
        if self.reject is None:
            return Wanted(np.empty((0, cube.shape[2])))
        return from_spectra(cube, sample, self.reject, scale)


def from_cube(cube: Cube, pixel: Any, mask: Any) -> Wanted:
    """The spectrum of a pixel, or the mean under a mask."""
    if mask is None:
        row, col = (int(index) for index in pixel)
        top, left = cube.origin
        name = f"pixel {top + row},{left + col}"
        if not (0 <= row < cube.shape[0] and 0 <= col < cube.shape[1]):
            raise OptionError(
                f"The {name} is outside {cube.name}. Give ROW,COL with a row from {top} to "
                f"{top + cube.shape[0] - 1} and a column from {left} to {left + cube.shape[1] - 1}."
            )
        rows, cols = np.array([row]), np.array([col])
    else:
        name = "target mask"
        rows, cols = np.nonzero(read_mask(mask, cube.shape[:2], cube.georef))
    values, count = mean_spectrum(cube, rows, cols)
    if not count:
        raise MismatchError(f"{cube.name} has no data at the {name}. Pick valid pixels.")
    notes = () if mask is None else (f"The target is the mean of {count:,} masked pixels.",)
    place = (int(rows[0]), int(cols[0])) if len(rows) == 1 else None
    return Wanted(values[None], (name,), notes, tuple(named_files(mask)), place=place)


def from_spectra(cube: Cube, sample: np.ndarray, given: Targets, scale: float | None) -> Wanted:
    """Spectra put on the bands and in the units of a screened cube."""
    spectra = as_spectra(given, cube.shape[2])
    matched = reconcile(spectra, cube, sample, target_scale=scale)
    files = tuple(named_files(*(spectrum.path for spectrum in spectra)))
    families = tuple(spectra[index].family for index in matched.kept)
    picked = any(len(spectrum.values) == cube.shape[2] for spectrum in spectra)
    return Wanted(matched.values, matched.names, matched.notes, files, families, picked=picked)


def as_spectra(given: Any, bands: int) -> list[Spectrum]:
    """Whatever a user may call a target, as a list of spectra."""
    if isinstance(given, Spectrum):
        return [given]
    if isinstance(given, str | PathLike):
        return read_targets(fspath(given))
    if isinstance(given, Sequence) and any(isinstance(g, Spectrum | str | PathLike) for g in given):
        return [spectrum for item in given for spectrum in as_spectra(item, bands)]
    try:
        values = np.ma.filled(np.ma.asarray(given, np.float64), np.nan).squeeze()
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim > 2 or not values.size:
        raise OptionError(
            "A target is a Spectrum, a file name, a vector with one number for each band, or a "
            "(targets, bands) array."
        )
    if values.ndim < 2:
        return [Spectrum(np.atleast_1d(values))]
    if values.shape[1] != bands:
        raise MismatchError(
            f"The targets have shape {values.shape} but the cube has {bands} bands. "
            f"Give one target a row: (targets, {bands})."
        )
    return [Spectrum(row, name=f"target {n}") for n, row in enumerate(values, 1)]
