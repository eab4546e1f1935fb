"""Pick the spectrum from the readings and statistics that are saved with it."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.io.reading import list_some
from cubespot.io.spectra.measures import ABSORBANCE, KUBELKA_MUNK, NO_REFLECTANCE
from cubespot.io.spectra.series import Series
from cubespot.io.units import without_markers

_UNITS = re.compile(
    r"\[[^\]]*\]|\([^()]*\)|\b(counts?|dn|raw|norm|spectrum|signal|intensity|rad|radiance|scan)\b"
)
_ROLES = {
    "dark": r"(dark|black)( ref[a-z]*| current)?|background|dunkel",
    "white": r"(white |panel )?ref(erence|erenz)?|white|panel|spectralon|wr",
    "sample": r"sample|target|tgt|scope|measurement|probe|",
    "reflectance": r"(relative |absolute )?(refl[a-z]*( \d+)?|r|ratio)( factor| percent| pct)?",
}
_SPREAD = r"std|st ?dev|std ?dev|sd|sem?|sigma|err|error|uncertainty|var|variance|min|max"
_STATISTIC = re.compile(rf"(mean )?({_SPREAD}|minimum|maximum|median|n|count)")
_MEAN = re.compile(r"\b(mean|average|avg)\b")


def without_readings(series: list[Series], file: str) -> list[Series]:
    """Of the columns of one measurement, the reflectance; of a library, all the materials."""
    if len({one.title for one in series}) < 2:
        return series
    kept = _without_statistics(series)
    kept = [one for one in kept if not NO_REFLECTANCE.search(one.title)] or kept
    roles = [_role(one.title) for one in kept]
    result = next((role for role in ("reflectance", "absorbance") if role in roles), None)
    # A column with no role is a material, unless the others are plainly an instrument's.
    if result and (None not in roles or len({"sample", "white", "dark"} & {*roles}) > 1):
        kept = [one for one, role in zip(kept, roles, strict=True) if role == result]
    elif ratio := _ratio(dict(zip(roles, kept, strict=True)), len(kept)):
        return [ratio]
    elif None not in roles and "sample" in roles and _has_dark(kept):
        listed = list_some([*dict.fromkeys(one.title for one in kept)])
        raise ReadError(
            f"{file} has raw readings ({listed}), but not one sample with a brighter white "
            "reference. Export it as reflectance."
        )
    titles = {one.title for one in kept}
    aside = [*dict.fromkeys(one.title for one in series if one.title not in titles)]
    notes = [f"Set aside, as no material's reflectance: {list_some(aside)}."] if aside else []
    return [replace(one, notes=(*one.notes, *notes)) for one in kept]


def field_reflectance(series: list[Series], file: str, *, svc: bool) -> Series:
    """The reflectance column of SVC and Spectral Evolution, after the reference and the target."""
    titled = [one for one in series if re.search(r"reflect|tgt\./ref", one.title.lower())]
    if titled:
        return titled[-1]
    if svc and len(series) == 3:
        return replace(series[-1], title="Reflectance (%)")
    if svc and len(series) == 1:
        return series[0]
    columns = ", ".join(one.title for one in series if one.title) or "raw readings"
    raise ReadError(
        f"{file} has no reflectance column, only: {columns}. "
        "Export it as reflectance from the instrument's software."
    )


def _has_dark(series: Iterable[Series]) -> bool:
    """'Black' and 'background' are also materials; 'dark' beside a sample is not."""
    return any("dark" in one.title.lower() for one in series)


def _words(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.lower()))


def _role(title: str) -> str | None:
    if ABSORBANCE.search(title) or KUBELKA_MUNK.search(title):
        return "absorbance"
    words = _words(_UNITS.sub(" ", title.lower().replace("_", " ")))
    return next((r for r, names in _ROLES.items() if title and re.fullmatch(names, words)), None)


def _without_statistics(series: list[Series]) -> list[Series]:
    """Without 'min' beside 'mean', or 'grass_sd' beside 'grass' or 'grass_mean'."""
    subjects = {_words(_MEAN.sub("", _words(one.title))) for one in series}
    has_mean = any(_MEAN.fullmatch(_words(one.title)) for one in series)

    def is_statistic(words: str) -> bool:
        subject = _words(re.sub(rf"^({_SPREAD})\b|\b({_SPREAD})$", "", words))
        return (subject != words and subject in subjects) or bool(
            has_mean and _STATISTIC.fullmatch(words)
        )

    return [one for one in series if not is_statistic(_words(one.title))]


def _ratio(readings: dict[str | None, Series], count: int) -> Series | None:
    """Reflectance from one sample, one white reference and perhaps one dark reading."""
    if len(readings) != count or None in readings or not {"sample", "white"} <= readings.keys():
        return None
    if len({one.values.size for one in readings.values()}) > 1:
        return None
    values = {role: without_markers(one.values) for role, one in readings.items()}
    sample, white, dark = values["sample"], values["white"], values.get("dark", 0.0)
    # Two reflectances may be titled so too, but their reference is neither bright nor in counts.
    if (white >= sample).mean() < 0.8 or not (_has_dark(readings.values()) or (white > 150).any()):
        return None
    ratio = (sample - dark) / np.where(white > dark, white - dark, np.nan)
    formula = "(sample - dark) / (reference - dark)" if "dark" in values else "sample / reference"
    first = readings["sample"]
    notes = (*first.notes, f"The reflectance is computed as {formula}.")
    return replace(first, values=ratio, title="Reflectance", units="Reflectance", notes=notes)
