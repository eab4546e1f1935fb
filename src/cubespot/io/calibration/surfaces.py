"""The empirical line: for each band, a straight line through surfaces of known reflectance."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.resampling import on_bands
from cubespot.io.calibration.patches import named_pixels, patch_mean
from cubespot.io.masks import read_mask
from cubespot.io.reading import split_selector
from cubespot.io.spectra import read_spectrum

# Where the surfaces differ by less reflectance than this, noise would decide the line.
_LEAST_CONTRAST = 0.01
_HIGHEST = 1.5


def by_empirical_line(cube: Cube, surfaces: Sequence[str]) -> Cube:
    """The cube in reflectance, from 'PIXELS=REFLECTANCE' for each surface."""
    if len(surfaces) < 2:
        raise OptionError(
            "The empirical line needs --surface twice or more, for a dark and a bright surface. "
            "For one white panel, use --white."
        )
    seen, known, files = zip(*(_surface(cube, text) for text in surfaces), strict=True)
    values, truth = np.array(seen), np.array(known)
    spread, deviations = truth - truth.mean(axis=0), values - values.mean(axis=0)
    slopes = np.sum(spread * deviations, axis=0) / np.sum(spread**2, axis=0).clip(1e-12)
    good = (slopes > 0) & (np.ptp(truth, axis=0) > _LEAST_CONTRAST)
    if good.sum() < cube.usable.sum() / 4:
        raise MismatchError(
            f"The surfaces give a line in only {good.sum()} bands of {cube.name}. They must differ "
            "in reflectance, and the brighter must be the brighter in the scene: check --surface."
        )
    gain = 1 / np.where(good, slopes, 1)
    cube = cube.corrected(gain, truth.mean(axis=0) - gain * values.mean(axis=0), good)
    note = f"{cube.name}: calibrated to reflectance by a line through {len(seen)} surfaces."
    return replace(cube, notes=(*cube.notes, note)).also_from(*(f for own in files for f in own))


def spectrum_on(cube: Cube, given: Any) -> tuple[np.ndarray, list[Path]]:
    """A vector, or the spectrum of a file, as (bands,) values; and that file."""
    spectrum = read_spectrum(given) if isinstance(given, str | PathLike) else given
    values, axis = np.asarray(spectrum, float), getattr(spectrum, "wavelengths", None)
    if axis is not None and cube.wavelengths is not None:
        values = on_bands(values[None], axis, cube.bands)[0][0]
    if values.shape != cube.shape[2:]:
        raise MismatchError(
            f"A reference spectrum has {values.size} values, but {cube.name} has {cube.shape[2]} "
            "bands. Give one for each band, or give both their wavelengths."
        )
    return values, [path] if (path := getattr(spectrum, "path", None)) else []


def _surface(cube: Cube, text: str) -> tuple[np.ndarray, np.ndarray, list[Path]]:
    """Its values in the scene, its reflectance, and the files that they came from."""
    place, _, what = (part.strip() for part in text.partition("="))
    if not what:
        raise OptionError(f"Give --surface as PIXELS=REFLECTANCE, as in {place}=0.5 or a file.")
    mask, files = named_pixels(cube, place), []
    if mask is None:
        mask, files = read_mask(place, cube.shape[:2]), [split_selector(place)[0]]
    known = None
    with suppress(ValueError):
        known = np.full(cube.shape[2], float(what.rstrip("%")) / (100 if "%" in what else 1))
    if known is None:
        known, more = spectrum_on(cube, what)
        files += more
    if not (known <= _HIGHEST).sum() > np.isfinite(known).sum() / 2:
        raise OptionError(f"The reflectance in --surface {text} must be a fraction, from 0 to 1.")
    return patch_mean(cube, mask, f"--surface {place}"), known, files
