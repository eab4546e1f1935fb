"""Find the spectra in a table: one a column, one a row, or one after another."""

import re
from dataclasses import dataclass

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.io.spectra.axis import is_axis, is_evenly_spaced_axis
from cubespot.io.spectra.cells import Cells, to_number
from cubespot.io.units import counts_bands, to_bands

_AXIS_TITLE = re.compile(
    r"wave ?_?(len|num)|wellenl|longueur|longitud de|lambda|λ|^\W*(x|wvl?s?|wls?|wav|wave)(?![a-z])"
    r"|^\W*(nm|[uµμ]m|microns?|nanomet\w+|micromet\w+)\W*$"
)
_BESIDE_TITLE = re.compile(
    r"^\W*(fwhm|band ?_?width|bbl|std\w*|sd|sigma|err(or)?|uncert\w*|standard dev\w*)(?![a-z])"
    r"|^\W*(band|channel|chan|index|id|no)\W*(number|no|#)?\W*$"
)
_NAME_TITLE = re.compile(r"name|material|label|^(spectrum|spectra|sample|class|id)\b|species")
_LABELLED_BAND = re.compile(r"[a-z_ .]{0,16}?(\d[\d.,]{0,20}?)[ _]?\(?(nm|[uµμ]m)?\)?")
_HEADER_LINES = 60


@dataclass(frozen=True, eq=False)
class Series:
    """One spectrum as the table has it."""

    values: np.ndarray
    axis: np.ndarray | None = None
    title: str = ""
    """The column's heading, which may hold a name, a unit or both."""
    axis_title: str = ""
    name: str = ""
    notes: tuple[str, ...] = ()


def find_series(cells: Cells, file: str, titles: list[str] | None) -> list[Series]:
    """`titles` name the columns, where the format lists them apart from the table."""
    body = _body(cells)
    if body.size == 0:
        raise ReadError(
            f"{file} holds no table of numbers. A spectrum is a column of wavelengths beside a "
            "column of values."
        )
    header = _wavelength_header(cells)
    down = max((_axis_length(cells.numbers[body, c]) for c in _columns(cells, body)[:2]), default=0)
    if header is not None and header[1].size > down:
        return _by_row(cells, *header)
    if body.size == 1:
        values = cells.numbers[body[0], ~cells.is_text[body[0]]]
        if values.size < 2:
            raise ReadError(f"{file} holds a single number. A spectrum has one for each band.")
        return [Series(values, name=_row_name(cells, body[0], _text_columns(cells, body)[:1]))]
    return _by_column(cells, body, file, titles)


def _body(cells: Cells) -> np.ndarray:
    """The lines of data: those with their text and numbers in the table's usual places."""
    has_number = ~np.isnan(cells.numbers)
    commented = np.array([line.lstrip().startswith(("#", "//", ";;")) for line in cells.lines])
    numeric = np.flatnonzero(has_number.any(axis=1) & ~commented)
    if numeric.size == 0:
        return numeric
    # Lines with more numbers have more say, so that a long preamble cannot outvote the table.
    first = has_number[numeric].argmax(axis=1)
    weights = has_number[numeric].sum(axis=1) ** 2.0 / (1 + cells.is_text[numeric].sum(axis=1))
    lead = int(np.bincount(first, weights).argmax())
    body = numeric[has_number[numeric, lead]]
    usual = np.median(cells.is_text[body].sum(axis=1))
    fitting = np.flatnonzero(cells.is_text[body].sum(axis=1) <= usual)
    body = body[fitting[0] : fitting[-1] + 1]
    # A lone number above the table, such as a count of its lines, is not part of it.
    while body.size > 2 and has_number[body[0]].sum() == 1 < has_number[body[1]].sum():
        if body[1] == body[0] + 1 and is_axis(cells.numbers[body[:3], lead]):
            break
        body = body[1:] if body.size < 2000 else body[has_number[body].sum(axis=1).argmax() > 0 :]
        break
    return body


def _columns(cells: Cells, body: np.ndarray) -> list[int]:
    numbers, texts = (~np.isnan(cells.numbers[body])).sum(axis=0), cells.is_text[body].sum(axis=0)
    return np.flatnonzero(numbers > texts).tolist()


def _text_columns(cells: Cells, body: np.ndarray) -> list[int]:
    return np.flatnonzero(cells.is_text[body].mean(axis=0) >= 0.5).tolist()


def _axis_length(values: np.ndarray) -> int:
    return values.size if is_axis(values) else 0


def _wavelength_header(cells: Cells) -> tuple[int, np.ndarray, np.ndarray] | None:
    """The line that lists wavelengths across the table: its index, their columns and values."""
    for index, row in enumerate(cells.rows[: min(_HEADER_LINES, len(cells.rows) - 1)]):
        values = cells.numbers[index].copy()
        for column in np.flatnonzero(cells.is_text[index]):  # such as X350 or 350 nm
            if found := _LABELLED_BAND.fullmatch(row[column].lower()):
                values[column] = to_number(found[1], cells.decimal) or np.nan
        columns = np.flatnonzero(np.isfinite(values))
        runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
        columns = max(runs, key=len)
        below = np.isfinite(cells.numbers[index + 1 : index + 4, columns]).any(axis=0)
        if columns.size < 3 or below.mean() < 0.5:
            continue
        axis, labelled = values[columns], cells.is_text[index].any()
        if is_axis(axis) and (labelled or axis.min() > 150 or is_evenly_spaced_axis(axis)):
            return index, columns, axis
        if counts_bands(axis) and columns.size > len(cells.rows):
            return index, columns, axis
        if not labelled and index + 1 < len(cells.rows) and not cells.is_text[index + 1].any():
            return None
    return None


def _by_row(cells: Cells, header: int, columns: np.ndarray, axis: np.ndarray) -> list[Series]:
    rows = np.arange(header + 1, len(cells.rows))
    rows = rows[np.isfinite(cells.numbers[np.ix_(rows, columns)]).any(axis=1)]
    rows = np.array([row for row in rows if cells.rows[row] != cells.rows[header]], dtype=int)
    titles = [title.lower() for title in cells.rows[header]]
    beside = [column for column in range(len(titles)) if not columns[0] <= column <= columns[-1]]
    named = [c for c in beside if _NAME_TITLE.search(titles[c]) and cells.rows[rows[0]][c]]
    choices = named + [c for c in _text_columns(cells, rows) if c in beside]
    unique = [c for c in choices if len({cells.rows[row][c] for row in rows}) == len(rows)]
    naming = (named[:1] if named and named[0] in unique else unique or choices)[:1]
    units = " ".join([titles[columns[0]], *(titles[:1] if columns[0] == 1 else [])])
    series = []
    for row in rows:
        _check_numbers(cells, row, columns)
        name = _row_name(cells, row, naming)
        if not _BESIDE_TITLE.search(name.lower()):
            centres = None if counts_bands(axis) else axis
            series.append(Series(cells.numbers[row, columns], centres, name, units))
    return series


def _row_name(cells: Cells, row: int, columns: list[int]) -> str:
    return " ".join(cells.rows[row][column] for column in columns)


def _check_numbers(cells: Cells, row: int, columns: np.ndarray | list[int]) -> None:
    if (wrong := cells.is_text[row, columns]).any():
        cell = cells.rows[row][columns[int(wrong.argmax())]]
        raise ValueError(f"line {cells.line_numbers[row]} has '{cell[:40]}' where a number belongs")


def _titles(cells: Cells, body: np.ndarray, columns: list[int]) -> list[str]:
    """The heading of each column, with the line of units that may follow it."""
    width = len(cells.rows[0])
    found = []
    for index in range(body[0] - 1, max(body[0] - 3, -1), -1):
        line, row = cells.lines[index].lstrip("#/; "), cells.rows[index]
        if row[0] in ("#", "//"):
            row = [*row[1:], ""]
        # Titles that hold spaces are parted more widely, or otherwise, than the numbers.
        for parts in (
            row,
            re.split(r"\t|\s{2,}|;|,", line),
            re.split(r"(?<![(\[])\s+(?![(\[%])", line),
        ):
            used = max((i + 1 for i, part in enumerate(parts) if part.strip()), default=0)
            if columns[-1] + 1 <= used <= _filled(cells, body) or (
                parts is row and used > columns[-1] and " " not in cells.lines[body[0]].strip()
            ):
                if not re.search(r"[:=]", parts[0]):
                    found.insert(0, [part.strip("#\"' ") for part in parts] + [""] * width)
                break
        only_units = found and all(re.fullmatch(r"[(\[].*|nm|[uµμ]m|%|-|", p) for p in found[0])
        if not only_units:
            break
    return [" ".join(parts[column] for parts in found).strip() for column in range(width)]


def _filled(cells: Cells, body: np.ndarray) -> int:
    used = (cells.is_text[body] | ~np.isnan(cells.numbers[body])).any(axis=0)
    return int(np.flatnonzero(used)[-1]) + 1


def _by_column(cells: Cells, body: np.ndarray, file: str, titles: list[str] | None) -> list[Series]:
    columns = _columns(cells, body)
    if not columns:
        raise ReadError(f"{file} has no column of numbers.")
    # Columns titled with sample numbers look like a line of data that has no wavelength.
    titles = [*(titles or _titles(cells, body, columns)), *[""] * len(cells.rows[0])]
    for row in body[cells.is_text[np.ix_(body, columns)].any(axis=1)]:
        _check_numbers(cells, row, columns)
    table = cells.numbers[body]
    notes = []
    beside = [
        c for c in columns if _BESIDE_TITLE.search(titles[c].lower()) and not is_axis(table[:, c])
    ]
    if len(columns) > 1 and counts_bands(table[:, columns[0]]):
        beside.append(columns[0])
    if unused := [titles[c] for c in beside if titles[c] and c != columns[0]]:
        notes.append(f"The column '{unused[0]}' is not taken for a spectrum.")
    columns = [column for column in columns if column not in beside]
    groups = _groups(cells, body)
    axes = [c for c in columns if _AXIS_TITLE.search(titles[c].lower())]
    if not axes and len(columns) > 1 and _could_be_axis(table[groups[0][1], columns[0]]):
        axes = [c for c in columns if np.array_equal(table[:, c], table[:, columns[0]])]
    if axes and len(axes) == len(columns):
        raise ReadError(f"{file} lists wavelengths but no values. Add a column of values.")

    series = []
    for column in (c for c in columns if c not in axes):
        axis = max((c for c in axes if c < column), default=axes[0] if axes else None)
        for name, rows in groups:
            rows = rows if axis is None else rows[~np.isnan(table[rows, axis])]
            centres, unit = (None, "") if axis is None else (table[rows, axis], titles[axis])
            if name and len(columns) - len(axes) > 1:
                name = f"{name} {titles[column]}"
            series.append(
                Series(table[rows, column], centres, titles[column], unit, name, (*notes,))
            )
    return series


def _could_be_axis(values: np.ndarray) -> bool:
    """In order; or, for rows that were sorted by something else, distinct and of the right size."""
    if is_axis(values):
        return True
    distinct = np.unique(values)
    if distinct.size < 0.98 * values.size or to_bands(distinct)[0].wavelengths is None:
        return False
    return is_evenly_spaced_axis(distinct)


def _groups(cells: Cells, body: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """In a long table, a column of names says which lines belong to which spectrum."""
    for column in _text_columns(cells, body):
        names, which = np.unique([cells.rows[row][column] for row in body], return_inverse=True)
        if 1 < names.size <= body.size // 2:
            order = np.argsort(which, kind="stable")
            parts = np.split(order, np.flatnonzero(np.diff(which[order])) + 1)
            return sorted(zip(names.tolist(), parts, strict=True), key=lambda group: group[1][0])
    return [("", np.arange(body.size))]
