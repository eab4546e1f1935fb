"""What the numbers in a file mean: wavelength units, and reflectance or radiance."""

import re

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.spectrum import Quantity

# Libraries mark deleted samples with -1.23e34; other software uses the end of the float range.
_HUGE = 1e30
_MARKERS = (-9999.0, -999.0, -32767.0, -32768.0)
_UNIT_WORDS = {
    "wavenumbers": r"wave[ _]?num|wellenzahl|cm\W{0,3}1|1/cm|cm⁻¹",
    "micrometres": r"micro ?met|micron|(?<![a-z])[uµμ]m(?![a-z])",
    "nanometres": r"nano ?met|(?<![a-z])nm(?![a-z])",
    "angstroms": r"angstr|ångstr",
    "millimetres": r"milli ?met|^mm$",
    "band numbers": r"^index$",
}
_NANOMETRES = {"nanometres": 1, "micrometres": 1e3, "angstroms": 0.1, "millimetres": 1e6}
_NANOMETRES["metres"] = 1e9
# From the far ultraviolet to the far infrared. Units lie 1000 apart, so only one of them fits.
_OPTICAL_NM = (100.0, 100_000.0)
SCORE_MAP = "cubespot score map"
"""The description that marks a raster as scores."""
_REFLECTANCE = r"reflect|albedo|(?<![a-z])(refl?|rfl|corr|l2[acd]?|sr(?![-^\d]))(?![a-z])"
_RADIANCE = r"(?<![a-z])(radiances?|rad|rdn)(?![a-z])"
_RADIANCE_UNITS = r"(?<![a-z])[muµμ]?w(atts?)?(?![a-z]).{0,40}(?<![a-z])(sr|ster)|microflick"


def to_bands(
    centres: np.ndarray | None, fwhm: np.ndarray | None = None, units: str = ""
) -> tuple[Bands, list[str]]:
    """Band centres and widths in nm, and notes. `units` is any text that may name the unit."""
    if centres is None:
        return Bands(), []
    centres = np.asarray(centres, dtype=np.float64).ravel()
    named = unit_named(units)
    known = centres[np.isfinite(centres) & (centres > 0)]
    if named == "band numbers" or (named is None and counts_bands(centres)):
        return Bands(), ["The wavelengths are only band numbers, so they are not used."]
    middle = float(np.median(known)) if known.size * 2 > centres.size else np.nan
    unit = named if named == "wavenumbers" and middle > 1e-3 else _fitting_unit(middle, named)
    if unit is None or (known.size > 1 and known.min() == known.max()) or known.max() > _HUGE:
        return Bands(), ["The wavelengths are not plausible in any unit, so they are not used."]

    # Some sensors give their unused bands a wavelength of zero.
    good = np.isfinite(centres) & (centres > middle * 1e-6)
    centres = np.where(good, centres, middle)
    if fwhm is not None:
        fwhm = np.asarray(fwhm, dtype=np.float64).ravel()
        if fwhm.shape != centres.shape or not ((fwhm > 0) & (fwhm < _HUGE))[good].all():
            fwhm = None
    if unit == "wavenumbers":
        nanometres = 1e7 / centres
    else:
        nanometres = np.round(centres * _NANOMETRES[unit], 6)
    if fwhm is not None:
        fwhm = np.where(good, fwhm, np.median(fwhm[good])) * nanometres / centres
        # Widths are at times in another unit than the centres.
        share = np.median(fwhm / nanometres)
        fwhm = fwhm / 1e3 if share > 1 else fwhm * 1e3 if share < 5e-5 else fwhm

    notes = []
    if named not in (None, unit):
        notes.append(f"The wavelengths are said to be in {named} but can only be {unit}.")
    elif unit != "nanometres":
        guessed = "" if named else ", judging by their size"
        notes.append(f"The wavelengths are in {unit}{guessed}; converted to nm.")
    return Bands(nanometres, fwhm, None if good.all() else good), notes


def unit_named(text: str) -> str | None:
    """The unit of wavelength that a text names, such as 'nanometres' or 'wavenumbers'."""
    return next((u for u, words in _UNIT_WORDS.items() if re.search(words, text.lower())), None)


def _fitting_unit(middle: float, named: str | None) -> str | None:
    for unit in (named, "nanometres", "micrometres", "metres"):
        if unit in _NANOMETRES and _OPTICAL_NM[0] <= middle * _NANOMETRES[unit] < _OPTICAL_NM[1]:
            return unit
    return None


def counts_bands(values: np.ndarray) -> bool:
    """Whether the values are 0, 1, 2, ... or 1, 2, 3, ..., perhaps with some left out."""
    if values.size < 2 or not (np.abs(values) < _HUGE).all():
        return False
    whole = (values == np.round(values)).all() and 0 <= values[0] < _OPTICAL_NM[0]
    return bool(whole and np.median(np.diff(values)) == 1)


def quantity_named(*texts: str) -> Quantity | None:
    """What the first text that tells says the values measure.

    Reflectance wins within one text, since it is made from radiance and not the other way.
    """
    if any(SCORE_MAP in text for text in texts):
        return "score"
    for text in map(str.lower, texts):
        if re.search(_RADIANCE_UNITS, text) and "reflect" not in text:
            return "radiance"
        if re.search(_REFLECTANCE, text):
            return "reflectance"
        if re.search(_RADIANCE, text):
            return "radiance"
    return None


def divisor_named(title: str) -> float:
    """What a title such as 'Reflectance (%)' or 'refl [%*100]' says to divide by."""
    title = title.lower()
    times = re.search(r"(?:%|refl[a-z.]*)[\s\[(]{0,3}[*x×] ?(10{2,4})(?![\d.])", title)  # noqa: RUF001
    # In 'Spectralon 99%' the sign belongs to a name.
    percent = re.search(r"(?<![\d.])(?<!\d )(%|percent(?!ile)|(?<![a-z])pct(?![a-z]))", title)
    return (float(times[1]) if times else 1.0) * (100.0 if percent else 1.0)


def without_markers(values: np.ndarray) -> np.ndarray:
    """Float64 values of spectra, with NaN for each deleted-value marker."""
    with np.errstate(invalid="ignore"):
        values = np.asarray(values, dtype=np.float64)
    return np.where((np.abs(values) < _HUGE) & ~np.isin(values, _MARKERS), values, np.nan)
