"""The headings of a table of spectra, and what they mean."""

import re

import numpy as np

from cubespot.io.spectra.cells import METADATA_LINE, Cells

_AXIS_TITLE = re.compile(
    r"\W{0,3}((band|cent[a-z]{1,3})[ _]?){0,2}(wave[ _]?(len|num)|wellen[lz]|longueur|longitud de)"
    r"|\W{0,3}(lambda|λ|wvl?s?|wls?|wav|wave|band[ _]?cent[a-z]{2})(?![a-z])"
    r"|\W{0,3}(nm|[uµμ]m|microns?|nanomet\w+|micromet\w+|cm\W{0,3}1|1/cm|cm⁻¹)\W{0,3}$"
)
BESIDE_TITLE = re.compile(
    r"^(fwhm|band[ _]?width|bbl|std|st ?dev|std[ _]?dev|sd|sigma|err|error|uncertainty"
    r"|standard deviation|band|channel|chan|index|id)([ _]?(number|no|nm|um)|[ #.]|\(.{0,12}\))*$"
    r"|^(standard[ _]deviation|std?[ _.]{0,2}dev)(?![a-z])"
)
"""Columns that go with a spectrum but are none."""
NAME_TITLE = re.compile(r"name|material|label|species|^(spectrum|spectra|sample|class|id)\b")
_NAMES_LINE = re.compile(r"((file|spectrum|spectra|sample)[ _]?)?(names?|id)")
_UNITS_ONLY = re.compile(r"[(\[].*|nm|[uµμ]m|%|percent|-|")
# Titles that hold spaces are parted more widely, or otherwise, than the numbers under them.
_PARTINGS = (r"\t|;|,", r"\s{2,}", r"(?<![(\[])\s(?![(\[%])")


def is_axis_title(title: str) -> bool:
    """Whether a heading announces wavelengths."""
    return bool(_AXIS_TITLE.match(title.lower()))


def column_titles(cells: Cells, body: np.ndarray, columns: list[int]) -> list[str]:
    """The heading of each column, joined with the line of units that may follow it."""
    found: list[list[str]] = []
    for index in range(body[0] - 1, max(body[0] - 3, -1), -1):
        if (parts := _headings(cells, index, body, columns)) is None:
            break
        found.insert(0, parts)
        if not all(_UNITS_ONLY.fullmatch(part) for part in parts[: columns[-1] + 1]):
            break
    titles = [" ".join(parts).strip().removesuffix(" -") for parts in zip(*found, strict=False)]
    if cells.separator == " " or any(map(is_axis_title, titles)):
        return titles
    # Where metadata runs down to the data, one of its lines holds the names.
    named = (row for row in cells.rows[: body[0]] if _NAMES_LINE.fullmatch(row[0].lower()))
    return next((["", *row[1:]] for row in named if all(row[c] for c in columns)), titles)


def names_above(cells: Cells, body: np.ndarray, titles: list[str], columns: list[int]) -> list[str]:
    """Where all `columns` have one heading, such as '%R', the line above it may name them.

    A name may stand over the wavelengths that go with its column.
    """
    if body[0] < 2 or len(columns) < 2 or len({titles[column] for column in columns}) > 1:
        return [""] * len(columns)
    row = cells.rows[body[0] - 2]
    names = [row[column] or row[column - 1] for column in columns]
    return names if all(names) and len({*names}) > 1 else [""] * len(columns)


def _headings(cells: Cells, index: int, body: np.ndarray, columns: list[int]) -> list[str] | None:
    line = cells.lines[index].lstrip("#/ ").rstrip()
    if METADATA_LINE.match(line) and not is_axis_title(line):
        return None
    row = [cell.strip("#/'\" ") for cell in cells.rows[index]]
    if cells.separator != " " and any(row[columns[-1] :]):
        # 'Gain,500' is the last line of a preamble; 'Wavelength,500' names a sample.
        numbered = cells.is_value[index, columns[1:]].all() and cells.is_text[index, 0]
        return None if numbered and not is_axis_title(row[0]) else row
    width = int(np.flatnonzero((cells.is_value | cells.is_text)[body].any(axis=0))[-1]) + 1
    options = [[cell for cell in row if cell], *(re.split(p, line) for p in _PARTINGS)]
    for parts in ([part.strip("'\" ") for part in option] for option in options):
        # Metadata may follow the headings: 'nm, mean, deviation: N = 8, time: 17.5'.
        if len(parts) > width and is_axis_title(parts[0]) and re.search("[:=]", parts[width]):
            parts = parts[:width]
        if len(parts) == width and (width != 2 or _heads_a_spectrum(parts)):
            return parts
    return None


def _heads_a_spectrum(parts: list[str]) -> bool:
    """Tell two headings from a title of two words."""
    return is_axis_title(parts[0]) or bool(re.search(r"[(\[%]|^x$|^band", " ".join(parts).lower()))
