"""Spectra in text: tables, ENVI plot files, ECOSTRESS, and field spectrometers' files."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.spectra.cells import parse_cells
from cubespot.io.spectra.layout import Series, find_series
from cubespot.io.units import divisor_named, quantity_named, to_bands, without_markers

_FIELD = re.compile(r'^[ \t#;"]*([A-Za-z][\w .()/]{0,40}?)[ \t]*[:=][ \t]*(.*)$', re.MULTILINE)
# A column title that says what is measured, and not of what.
_GENERIC = re.compile(
    r"\b(y|values?|data|spectrum|signal|mean|r|refl[a-z]*|radiance|percent|factor)\b|\([^()]*\)|\W"
)
_NOT_REFLECTANCE = re.compile(r"absorb|transmi|emissi|irradiance|log ?\(1/r")
_HEAD_LETTERS = 20_000


def read_table(path: Path, text: str) -> list[Spectrum]:
    """Every spectrum in a text file. Lines above the table may give names and units."""
    head = text[:_HEAD_LETTERS]
    fields = {key.lower(): value.strip(' \t,;"') for key, value in _FIELD.findall(head)}
    plotted = head.lstrip('\n\t ,;"').startswith("ENVI ASCII Plot")
    titles = _plot_titles(text) if plotted else None
    series = find_series(parse_cells(text, path.name), titles)
    if plotted:
        series = _with_quoted_names(series)
    if path.suffix.lower() in (".sig", ".sed") or "Spectra Vista" in head or "foreoptic" in fields:
        series = [_field_reflectance(series, path, svc="foreoptic" not in fields)]
    elif len(series) == 1 and not (series[0].name or _GENERIC.sub("", series[0].title.lower())):
        name = fields.get("name") or fields.get("sample name") or path.name.rsplit(".", 1)[0]
        series = [replace(series[0], name=name)]

    stated = fields.get("number of x values", "")
    if stated.isdigit() and len(series[0].values) < 0.9 * int(stated[:12]):
        raise ReadError(
            f"{path.name} is cut short: it should have {stated} values but has "
            f"{len(series[0].values)}. Copy it again."
        )
    return [_spectrum(one, i, fields, path) for i, one in enumerate(series, 1)]


def _spectrum(series: Series, number: int, fields: dict[str, str], path: Path) -> Spectrum:
    units = fields.get("y units") or series.title
    if "y units" in fields and (other := _NOT_REFLECTANCE.search(units.lower())):
        raise ReadError(f"{path.name} holds no reflectance: its values are '{other.string}'.")
    bands, notes = to_bands(series.axis, units=fields.get("x units") or series.axis_title)
    if series.axis is not None and bands.wavelengths is None:
        raise ReadError(f"The wavelengths in {path.name} are neither nm nor micrometres.")
    if bands.wavelengths is not None and (np.diff(np.log10(np.sort(bands.wavelengths))) > 2).any():
        raise ReadError(
            f"The wavelengths in {path.name} mix two units, or have thousands separators that "
            "look like decimal marks. Write them all in nm, without separators."
        )
    values = without_markers(series.values)
    if bands.good is not None:
        values[~bands.good] = np.nan
    divisor = divisor_named(units)
    # A title outlives a conversion: nothing reflects under 1% of light at every wavelength.
    if divisor != 1 and (values > 1).any():
        values /= divisor
        notes.append(f"The values are divided by {divisor:g}, as '{units}' declares.")
    name = " ".join((series.name or series.title).split()) or f"{path.stem} {number}"
    quantity = quantity_named(units) or ("reflectance" if divisor != 1 else None)
    return Spectrum(values, bands.wavelengths, name, quantity, notes=(*series.notes, *notes))


def _plot_titles(text: str) -> list[str]:
    """From lines such as 'Column 2: name~~colour', in the places that their numbers give."""
    found = re.findall(r"Column\s(\d{1,5}):([^\n~]*)", text)
    titles = {int(number): title.strip(' \t",;') for number, title in found}
    return [titles.get(number, "") for number in range(1, max(titles, default=0) + 1)]


def _with_quoted_names(series: list[Series]) -> list[Series]:
    """Where each title is a sentence with the material in quotes, that is the name."""
    quoted = [re.findall(r"(?<!\w)'([^']+)'(?!\w)", one.title) for one in series]
    if any(len(names) != 1 for names in quoted) or len({*map(tuple, quoted)}) < len(series):
        return series
    return [replace(one, name=names[0]) for one, names in zip(series, quoted, strict=True)]


def _field_reflectance(series: list[Series], path: Path, *, svc: bool) -> Series:
    """The reflectance column, which follows the readings of the reference and the target."""
    titled = [one for one in series if re.search(r"reflect|tgt\./ref", one.title.lower())]
    if titled:
        return replace(titled[-1], name=path.stem)
    if svc and len(series) == 3:
        return replace(series[-1], name=path.stem, title="Reflectance (%)")
    if svc and len(series) == 1:
        return replace(series[0], name=path.stem)
    columns = ", ".join(one.title for one in series if one.title) or "raw readings"
    raise ReadError(
        f"{path.name} has no reflectance column, only: {columns}. "
        "Export it as reflectance from the instrument's software."
    )
