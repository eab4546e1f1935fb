"""Spectra in text: tables, ENVI plot files, ECOSTRESS, and spectrometers' files."""

import re
from dataclasses import replace
from pathlib import Path

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.spectra.cells import parse_cells
from cubespot.io.spectra.layout import find_series
from cubespot.io.spectra.measures import ABSORBANCE, KUBELKA_MUNK, NO_REFLECTANCE
from cubespot.io.spectra.readings import field_reflectance, without_readings
from cubespot.io.spectra.series import Series, to_spectrum
from cubespot.io.units import quantity_named, unit_named

_FIELD = re.compile(r'^[ \t#;,"]*([A-Za-z][\w .()/]{0,40}?)[ \t]*[:=][ \t]*(.*)$', re.MULTILINE)
_AXIS_UNITS = re.compile(
    r'^[ \t#;,"]{0,20}([xy])(?:[ _-]?axis)?[ _-]?units?[ \t:=,;"]+(.*)$', re.MULTILINE | re.I
)
_MODE = re.compile(r"((measurement|measuring|processing|data|photometric|y) )?(mode|type)|ordinate")
# A column title that says what is measured, and not of what.
_GENERIC = re.compile(
    r"log(10)? ?\(?1/r\)?|\d+ ?(to|-) ?\d+ ?nm( by [\d.]+ ?nm)?|\([^()]*\)|\[[^\[\]]*\]|\W"
    r"|\b(y|values?|data|spectrum|signal|mean|average|r|refl[a-z]*|radiance|percent|factor"
    r"|pct|absorbance|abs)\b"
)
_HEAD_LETTERS = 20_000


def read_table(path: Path, text: str, sheet: str = "") -> list[Spectrum]:
    """Every spectrum in a text file, or in one `sheet` of several saved as text.

    Lines above the table may give names and units.
    """
    file = f"{path.name} (sheet {sheet})" if sheet else path.name
    stem = sheet or path.stem
    head = text[:_HEAD_LETTERS]
    fields = {key.lower(): value.strip(' \t,;"') for key, value in _FIELD.findall(head)}
    plotted = re.search(r'^[\t ,;"]*ENVI ASCII Plot', head, re.MULTILINE | re.I)
    series = find_series(parse_cells(text, file), _plot_titles(text) if plotted else None)
    if plotted:
        series = _with_quoted_names(series)
    if path.suffix.lower() in (".sig", ".sed") or "Spectra Vista" in head or "foreoptic" in fields:
        chosen = field_reflectance(series, file, svc="foreoptic" not in fields)
        series = [replace(chosen, name=stem)]
    else:
        series = _with_units(without_readings(series, file), head, fields, file)
    subject = _GENERIC.sub("", series[0].title.lower().replace("_", " "))
    if len(series) == 1 and not (series[0].name or subject):
        series = [replace(series[0], name=fields.get("name") or fields.get("sample name") or stem)]

    stated = fields.get("number of x values", "")
    if stated.isdecimal() and len(series[0].values) < 0.9 * int(stated[:12]):
        raise ReadError(
            f"{file} is cut short: it should have {stated} values but has "
            f"{len(series[0].values)}. Copy it again."
        )
    named = (replace(s, name=s.name or s.title or f"{stem} {i}") for i, s in enumerate(series, 1))
    return [to_spectrum(one, file) for one in named]


def _with_units(series: list[Series], head: str, fields: dict[str, str], file: str) -> list[Series]:
    """Add what the lines above the table, or else the file's name, say of the two axes."""
    declared = {axis.lower(): units.strip(' \t,;"') for axis, units in _AXIS_UNITS.findall(head)}
    units = declared.get("y", "")
    if not units and not any(_says_what(one.title) for one in series):
        modes = (value for key, value in fields.items() if _MODE.fullmatch(key))
        units = next(filter(_says_what, modes), "") or _units_by_hints(series, head, file)
    return [
        replace(one, units=one.units or units, axis_title=declared.get("x") or one.axis_title)
        for one in series
    ]


def _says_what(title: str) -> bool:
    others = (ABSORBANCE, KUBELKA_MUNK, NO_REFLECTANCE)
    return bool(quantity_named(title)) or "%" in title or any(p.search(title) for p in others)


def _units_by_hints(series: list[Series], head: str, file: str) -> str:
    """Where nothing is declared, a passing mention of absorbance is too little to convert by."""
    titles = {one.title.lower() for one in series}
    if titles == {"a"} and unit_named(series[0].axis_title) == "wavenumbers":
        return "Absorbance"
    hint = ABSORBANCE.search(f"{file}\n{head}")
    if (hint and "reflect" not in head.lower()) or titles == {"abs"}:
        raise ReadError(
            f"{file} mentions '{hint[0] if hint else series[0].title}', but does not say whether "
            "its values are absorbance. Add the line 'Y units: absorbance' or "
            "'Y units: reflectance' above the table."
        )
    is_radiance = re.search(r"(?<![a-z])radiance", file.lower()) and "refl" not in file.lower()
    return "radiance" if is_radiance else ""


def _plot_titles(text: str) -> list[str]:
    """From lines such as 'Column 2: name~~colour', in the places that their numbers give."""
    found = re.findall(r"Column\s(\d{1,5}):([^\n~]*)", text, re.I)
    titles = {int(number): title.strip(' \t",;') for number, title in found}
    return [titles.get(number, "") for number in range(1, max(titles, default=0) + 1)]


def _with_quoted_names(series: list[Series]) -> list[Series]:
    """Where each title is a sentence with the material in quotes, that is the name."""
    quoted = [re.findall(r"(?<!\w)'([^']+)'(?!\w)", one.title) for one in series]
    if any(len(names) != 1 for names in quoted) or len({*map(tuple, quoted)}) < len(series):
        return series
    return [replace(one, name=names[0]) for one, names in zip(series, quoted, strict=True)]
