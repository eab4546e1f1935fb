"""Split text into cells and read their numbers, whatever the separator and decimal mark."""

import csv
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from cubespot.core.errors import ReadError

MAX_CELLS = 50_000_000
METADATA_LINE = re.compile(r"[^\t;,]{0,60}[\w)] ?(:(\s|$)|=)")
_SEPARATORS = ("\t", ";", ",", "|", " ")
_PLAIN_SIGNS = str.maketrans("\u2212\xa0\u202f\uff08\uff09\uff05", "-  ()%", "\ufeff")
_SAMPLED_LINES, _SAMPLED_LETTERS = 40, 2000
_MISSING = frozenset(["", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "?", "."])
_FAILED = re.compile(r"#[A-Z/0]{2,12}[!?]|#NV|\*{3,}")
"""What spreadsheets and Fortran write for a number that they could not give."""
_BROKEN_CELL = re.compile(
    r'((?:^|[,;\t])"[^"\n]{0,500})((?:\n[^"\n]{0,500}){1,9}"(?=[,;\t]))', re.M
)
_REMARK = re.compile(r"(?<=\d)[ \t]# [^\n,;\t]{0,200}$", re.M)
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*(?<![.,])|\d+\.|[.,]\d+)([eEdD][-+]?\d+)?%?")
_SURE_COMMA = re.compile(r"[-+]?(0,\d+|\d{4,},\d+|[\d.]*,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?%?")
_SURE_POINT = re.compile(r"[-+]?(0\.\d+|\d{4,}\.\d+|[\d,]*\.(\d{1,2}|\d{4,}))([eE][-+]?\d+)?%?")
_SPACING = re.compile(
    r"(?<![\d.,]\d\d\d)(?<![.,]\d\d)(?<![.,]\d)(?<=\d)[ '](?=\d{3}(?!\d))| (?=%$)| ?(nm|[uμ]m)$"
)
_SPACED = re.compile(r"\d\d\d \d")
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


@dataclass(frozen=True, eq=False)
class Cells:
    """The lines that are not blank, as text and as numbers."""

    name: str
    """The file's."""
    rows: list[list[str]]
    """Each padded to the same length."""
    numbers: np.ndarray
    """(rows, columns), NaN for what is not a number."""
    is_value: np.ndarray
    """(rows, columns), True for a number or a mark for a missing one, such as NA."""
    is_text: np.ndarray
    """(rows, columns), True for any other cell that is not empty."""
    lines: list[str]
    line_numbers: list[int]
    """Counted from 1, as an editor shows them."""
    separator: str
    decimal: str

    def number_columns(self, rows: np.ndarray) -> list[int]:
        """The columns that hold mostly numbers in these rows."""
        numbers = (~np.isnan(self.numbers[rows])).sum(axis=0)
        return np.flatnonzero(numbers > self.is_text[rows].sum(axis=0)).tolist()

    def text_columns(self, rows: np.ndarray) -> list[int]:
        """The columns that hold mostly text in these rows."""
        return np.flatnonzero(2 * self.is_text[rows].sum(axis=0) >= max(rows.size, 1)).tolist()

    def check_numbers(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Refuse text where the table needs a number."""
        for row, column in np.argwhere(self.is_text[np.ix_(rows, columns)])[:1]:
            raise ReadError(
                f"Line {self.line_numbers[rows[row]]} of {self.name} has "
                f"'{self.rows[rows[row]][columns[column]][:40]}' where a number belongs. "
                "Correct it, or write NaN if the value is missing."
            )


def parse_cells(text: str, name: str) -> Cells:
    """The separator is the one that turns most of the text into numbers."""
    text = text.translate(_PLAIN_SIGNS)
    text = _BROKEN_CELL.sub(lambda found: found[0].replace("\n", " "), text)
    text = _REMARK.sub("", text)
    numbered = [(n, s) for n, s in enumerate(text.split("\n"), 1) if s.strip(' \t,;"')]
    if not numbered:
        raise ReadError(f"{name} holds no numbers.")
    line_numbers, lines = [n for n, _ in numbered], [line for _, line in numbered]
    # A whole line in quotes is what a spreadsheet saves when it did not split the columns.
    lines = [s[1:-1] if s.count('"') == 2 and s[0] == s[-1] == '"' else s for s in lines]
    sample = [s[-_SAMPLED_LETTERS:] for s in lines[:: -max(1, len(lines) // _SAMPLED_LINES)]]
    sample = [line for line in sample if not METADATA_LINE.match(line)] or sample
    digits = {separator: _digits_in_numbers(sample, separator) for separator in _SEPARATORS}
    # Spaces also part the words of a title, so they must win clearly.
    separator = next((s for s in _SEPARATORS if digits[s] >= 0.8 * max(digits.values())), " ")
    if separator == "," and _is_one_column_with_commas(lines[len(lines) // 2 :]):
        separator = ";"

    rows = [_split(line, separator) for line in lines]
    width = max(map(len, rows))
    if width * len(rows) > min(MAX_CELLS, 100 * len(text) + 10_000):
        raise ReadError(
            f"{name} has {len(rows):,} lines of up to {width:,} cells, which is no table of "
            f"spectra or is past the limit of {MAX_CELLS:,} cells."
        )
    seen = [cell for line in sample for cell in _split(line, separator)]
    commas, points = (sum(bool(p.fullmatch(c)) for c in seen) for p in (_SURE_COMMA, _SURE_POINT))
    has_commas = any("," in cell and to_number(cell, ",") is not None for cell in seen)
    decimal = "." if points >= max(commas, 1) or not has_commas else ","
    if separator == "," and sum(bool(re.fullmatch(r"0\d+", cell)) for cell in seen) > 1 > points:
        raise ReadError(
            f"{name} uses commas both between columns and as decimal marks. "
            "Save it with semicolons or tabs, or with decimal points."
        )

    numbers = np.full((len(rows), width), np.nan)
    is_text, filled = np.zeros(numbers.shape, bool), np.zeros(numbers.shape, bool)
    for index, row in enumerate(rows):
        values = [to_number(cell, decimal) for cell in row]
        if None in values:
            is_text[index, : len(row)] = [value is None for value in values]
        numbers[index, : len(row)] = values
        filled[index, : len(row)] = all(row) or [bool(cell) for cell in row]
        row += [""] * (width - len(row))
    is_value = filled & ~is_text
    return Cells(name, rows, numbers, is_value, is_text, lines, line_numbers, separator, decimal)


def to_number(cell: str, decimal: str) -> float | None:
    """A cell's value; NaN if it marks a missing one, and None if it is text."""
    if decimal == "." and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    if cell.lower() in _MISSING or _FAILED.fullmatch(cell):
        return np.nan
    cell = _SPACING.sub("", cell if cell.isascii() else unicodedata.normalize("NFKC", cell))
    if not _NUMBER.fullmatch(cell):
        return np.inf if cell.lower().lstrip("+-") in ("inf", "infinity") else None
    if _GROUPED[group := "," if decimal == "." else "."].fullmatch(cell):
        cell = cell.replace(group, "")
    try:
        value = float(cell.rstrip("%").replace(",", ".").lower().replace("d", "e"))
    except ValueError:
        return None
    return value / 100 if cell.endswith("%") else value


def shows_decimal_mark(cell: str) -> bool:
    """Whether a number has a point or comma that cannot be a thousands separator."""
    return any(mark.fullmatch(cell) for mark in (_SURE_POINT, _SURE_COMMA))


def _split(line: str, separator: str) -> list[str]:
    if '"' in line and len(line) < 2**24:
        line = " ".join(line.split()) if separator == " " else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = [line]
    else:
        cells = line.split(None if separator == " " else separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _digits_in_numbers(lines: list[str], separator: str) -> int:
    """How many digits the separator leaves in cells that are numbers; -1 if it parts nothing."""
    if not any(separator in line.strip() for line in lines):
        return -1
    # '400 100' may be one number beside a tab or semicolon; not alone, nor in '400 100,5'.
    cells = [
        cell
        for line in lines
        for cell in _split(line, separator)
        if len(cell) < 40 and ((separator in line and separator != ",") or not _SPACED.search(cell))
    ]
    numbers = (c for c in cells if to_number(c, ".") is not None or to_number(c, ",") is not None)
    return sum(sum(map(str.isdigit, cell)) for cell in numbers)


def _is_one_column_with_commas(lines: list[str]) -> bool:
    """Tell '0,31' (a decimal comma) from '400,31' (a wavelength and a value)."""
    lines = [line for line in lines if "," in line]
    found = [re.fullmatch(r"\s*(-?\d+),\d+([eE][-+]?\d+)?\s*", line) for line in lines]
    starts = [int(match[1][:20]) for match in found if match]
    if len(starts) < 0.9 * len(lines):
        return False
    steps = np.diff(starts)
    return bool(min((steps <= 0).mean(), (steps >= 0).mean()) > 0.1) if steps.size else False
