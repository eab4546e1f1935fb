"""Turn a file's numbers, and its words about them, into a spectrum in nm."""

import re
from dataclasses import dataclass

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.spectra.axis import is_evenly_spaced_axis
from cubespot.io.spectra.measures import NO_REFLECTANCE, as_reflectance
from cubespot.io.units import divisor_named, quantity_named, to_bands, unit_named, without_markers

_OTHER_AXIS = re.compile(
    r"raman|shift|m/z|theta|2θ|frequency|(?<![a-z])([kmgt]?hz|ppm|k?ev|seconds|minutes)(?![a-z])"
)
# Scanning spectrophotometers end at 3300 nm, and thermal cameras start at about 7000.
_PAST_SCANNERS, _THERMAL = 3400, 6500


@dataclass(frozen=True, eq=False)
class Series:
    """One spectrum as the file has it."""

    values: np.ndarray
    axis: np.ndarray | None = None
    title: str = ""
    """The column's heading, which may hold a name, a unit or both."""
    axis_title: str = ""
    name: str = ""
    notes: tuple[str, ...] = ()
    units: str = ""
    """What the file says elsewhere that the values are. It outranks the title."""


def to_spectrum(series: Series, file: str) -> Spectrum:
    """`file` is the name of the file, for messages."""
    units = series.units or series.title
    if NO_REFLECTANCE.search(units):
        raise ReadError(
            f"{file} holds no reflectance: its values are '{units}'. Use a reflectance spectrum. "
            "If the cube measures the same, save the numbers under another title."
        )
    said = f"{series.title} {series.units}".strip()
    if "absorbance" in said.lower() and re.match(r"(?!.*log).*reflectance", said, re.I):
        raise ReadError(f"{file} calls its values '{said}'. Keep the one word that is right.")
    bands, notes = _bands(series, file)
    values = without_markers(series.values)
    if bands.good is not None:
        values[~bands.good] = np.nan
    divisor = divisor_named(units)
    # A title outlives a conversion: nothing reflects under 1% of light at every wavelength.
    if divisor != 1 and (values > 1).any():
        values /= divisor
        notes.append(f"The values are divided by {divisor:g}, as '{units}' declares.")
    name = " ".join(series.name.split())
    quantity = quantity_named(units) or ("reflectance" if divisor != 1 else None)
    spectrum = Spectrum(values, bands.wavelengths, name, quantity, notes=(*series.notes, *notes))
    return as_reflectance(spectrum, units, file)


def _bands(series: Series, file: str) -> tuple[Bands, list[str]]:
    axis, title = series.axis, series.axis_title
    if axis is None:
        return Bands(), []
    if _OTHER_AXIS.search(title.lower()):
        raise ReadError(
            f"The axis of {file} is '{title}'. A spectrum needs wavelengths or wavenumbers."
        )
    titled = unit_named(title) or re.search(r"wave.?len|wellenl|lambda|λ|wv?l", title.lower())
    if not titled and np.nanmax(axis, initial=0) > _PAST_SCANNERS:
        bands, notes = _past_the_shortwave(axis, file)
    else:
        bands, notes = to_bands(axis, units=title)
    if bands.wavelengths is None:
        raise ReadError(
            f"The wavelengths in {file} are neither nm nor micrometres. Convert them to nm."
        )
    if (np.diff(np.log10(np.sort(bands.wavelengths))) > 2).any():
        raise ReadError(
            f"The wavelengths in {file} mix two units, or have thousands separators that "
            "look like decimal marks. Write them all in nm, without separators."
        )
    return bands, notes


def _past_the_shortwave(axis: np.ndarray, file: str) -> tuple[Bands, list[str]]:
    """An axis with no unit, whose numbers would do for nm and for wavenumbers.

    Fourier-transform instruments write even steps of wavenumber, most of them downwards.
    """
    low, high = np.nanmin(axis), np.nanmax(axis)
    remedy = "Title the axis 'Wavenumber (cm-1)' or 'Wavelength (nm)'"
    like_ftir = low < _THERMAL and is_evenly_spaced_axis(axis)
    if file.lower().endswith(".dpt") or (like_ftir and axis[0] > axis[-1]):
        bands, _ = to_bands(axis, units="cm-1")
        return bands, [f"The axis has no unit and is taken as wavenumbers. {remedy} to be sure."]
    if like_ftir and high >= 2 * low:
        raise ReadError(
            f"The axis of {file} runs from {low:g} to {high:g} with no unit, so it may be "
            f"wavenumbers or nm. {remedy}."
        )
    bands, notes = to_bands(axis)
    return bands, [*notes, f"The axis has no unit and is taken as nm. {remedy} to be sure."]
