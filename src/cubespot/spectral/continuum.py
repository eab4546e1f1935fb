"""Continuum removal: a spectrum over its upper convex hull shows its absorption features alone."""

from dataclasses import replace
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from cubespot.core.errors import MismatchError
from cubespot.core.spectrum import Spectrum

# Where the hull nears zero the ratio would be noise, so it stays above this share of the peak.
_LOWEST = 0.02
_SPECTRA_AT_ONCE = 512


@overload
def remove_continuum(spectra: Spectrum) -> Spectrum: ...
@overload
def remove_continuum(spectra: ArrayLike, wavelengths: ArrayLike | None = None) -> np.ndarray: ...
def remove_continuum(
    spectra: Spectrum | ArrayLike, wavelengths: ArrayLike | None = None
) -> Spectrum | np.ndarray:
    """Divide spectra by their upper convex hulls: 1 on the hull, and less in an absorption.

    Parameters
    ----------
    spectra
        A `Spectrum`, or an array with the bands last, such as a cube. NaN stays NaN.
    wavelengths
        For an array: of its bands, in any order. Without them the bands are evenly spaced.

    Returns
    -------
    Spectrum or numpy.ndarray
        Like `spectra`.

    Examples
    --------
    >>> cubespot.remove_continuum([0.2, 0.15, 0.4, 0.5]).round(2).tolist()
    [1.0, 0.5, 1.0, 1.0]
    """
    if isinstance(spectra, Spectrum):
        return replace(spectra, values=remove_continuum(spectra.values, spectra.wavelengths))
    values = np.asarray(spectra)
    bands = values.shape[-1]
    places = np.arange(bands) if wavelengths is None else np.asarray(wavelengths, float)
    if places.shape != (bands,):
        raise MismatchError(
            f"Give one wavelength for each of the {bands} bands, not {places.size}."
        )
    return values / continuum(values.reshape(-1, bands), places).reshape(values.shape)


def continuum(spectra: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The upper convex hull of each of (n, bands) spectra. It is positive, and passes over NaN."""
    order = np.argsort(places, kind="stable")
    # Bands of two spectrometers may share a wavelength.
    axis = places[order] - places.min() + np.arange(len(order)) * 1e-6 * (np.ptp(places) or 1)
    hulls = np.empty(spectra.shape, np.result_type(spectra, np.float32))
    for start in range(0, len(spectra), _SPECTRA_AT_ONCE):
        some = slice(start, start + _SPECTRA_AT_ONCE)
        hulls[some, order] = _wrapped(spectra[some, order].astype(hulls.dtype), axis)
    peaks = np.fmax.reduce(np.abs(spectra), axis=1, keepdims=True)
    return np.maximum(hulls, np.maximum(_LOWEST * peaks, np.finfo(np.float32).tiny))


def _wrapped(spectra: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Gift wrapping: from each corner of the hull, the steepest line leads to the next."""
    known, bands = np.isfinite(spectra), np.arange(len(axis))
    heights = np.where(known, spectra, -np.inf)
    ahead = bands > bands[:, None]
    per_run = (ahead / np.where(ahead, axis - axis[:, None], 1)).astype(spectra.dtype)
    per_run[~ahead] = np.nan
    at, last = known.argmax(axis=1), bands[-1] - known[:, ::-1].argmax(axis=1)
    corners, slopes = np.zeros(spectra.shape, int), np.zeros_like(spectra)
    corners[np.arange(len(at)), last] = last
    going = np.flatnonzero((at < last) & known.any(axis=1))
    while going.size:
        here = at[going]
        first = here.min() + 1
        rises = heights[going, first:] - heights[going, here, None]
        rises *= per_run[here, first:]
        np.fmax(rises, -np.inf, out=rises)
        steepest = rises.argmax(axis=1)
        corners[going, here], slopes[going, here] = here, rises[np.arange(len(here)), steepest]
        at[going] = np.maximum(first + steepest, here + 1)
        going = going[at[going] < last[going]]
    corners = np.maximum.accumulate(corners, axis=1)
    start, slope = (np.take_along_axis(part, corners, axis=1) for part in (spectra, slopes))
    return start + slope * (axis - axis[corners])
