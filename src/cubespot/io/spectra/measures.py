"""What a title says that values measure, and the way from there to reflectance."""

import re
from dataclasses import replace

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum

ABSORBANCE = re.compile(
    r"absorban(ce|z|cia)|extinktion|optical density"
    r"|(log|lg|ln)(10)?[ _(]{0,2}1[/_]r(efl[a-z]*)?(?![a-z])"
    r"|- ?(log|lg|ln)(10)?[ (]{1,2}r(efl[a-z]*)?(?![a-z])|(?-i:^Abs\.?( ?[(\[].*)?$)",
    re.I,
)
"""'Abs' is how spectrophotometers write it; ABS in capitals is also a plastic."""
KUBELKA_MUNK = re.compile(r"kubelka(.munk)?|^f\(r\)$|^k/s$", re.I)
# Whole titles where a word could also be part of a name, as in 'transmission oil'.
NO_REFLECTANCE = re.compile(
    r"transmittance|absorptance|emissivity|emittance|irradiance|absorptivity|cross.section"
    r"|absorption.coef|mol\)-1|^(% ?t|t ?[(\[]?%[)\]]?)$"
    r"|^(% ?)?(transmission|absorption|emission|fluorescence)\W*(percent|[(\[].*)?$",
    re.I,
)
_MEASURE = re.compile(rf"[ _(]{{0,3}}({ABSORBANCE.pattern}|{KUBELKA_MUNK.pattern})[ _)]*", re.I)
_MOST_ABSORBANCE = 10.0


def as_reflectance(spectrum: Spectrum, units: str, file: str) -> Spectrum:
    """Convert a spectrum whose `units` are a function of reflectance; leave any other as it is."""
    if KUBELKA_MUNK.search(units):
        ratio = spectrum.values.clip(0)
        values, formula = 1 + ratio - np.sqrt(ratio**2 + 2 * ratio), "1 + F - sqrt(F^2 + 2F)"
    elif ABSORBANCE.search(units):
        absorbance = spectrum.values / (1000 if re.search(r"\bmau\b", units, re.I) else 1)
        outside = np.abs(absorbance) > _MOST_ABSORBANCE
        if "%" in units or 2 * outside.sum() > outside.size:
            raise ReadError(
                f"The values in {file} are titled '{units}', but are not on the scale of "
                "log(1/R). Export the spectrum as reflectance."
            )
        base, formula = (np.e, "e^-A") if re.search(r"\bln\b", units, re.I) else (10.0, "10^-A")
        values = base ** -np.where(outside, np.nan, absorbance)
    else:
        return spectrum
    note = f"The values are '{units}'; converted to reflectance as {formula}."
    # A name that said absorbance would have the values converted again once they are saved.
    name = _MEASURE.sub(" ", spectrum.name).strip(" _-") or "reflectance"
    notes = (*spectrum.notes, note)
    return replace(spectrum, values=values, name=name, quantity="reflectance", notes=notes)
