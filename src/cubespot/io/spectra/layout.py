"""Find the spectra in a table: one a column, one a row, or one after another."""

import re

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.io.spectra.axis import is_axis, is_evenly_spaced_axis, separate_sweeps
from cubespot.io.spectra.body import find_body
from cubespot.io.spectra.cells import Cells, to_number
from cubespot.io.spectra.grouping import check_marks, check_split_numbers
from cubespot.io.spectra.series import Series
from cubespot.io.spectra.strangers import check_is_table
from cubespot.io.spectra.titles import (
    BESIDE_TITLE,
    NAME_TITLE,
    column_titles,
    is_axis_title,
    names_above,
)
from cubespot.io.units import counts_bands

_LABELLED_BAND = re.compile(r"[a-z_ .]{0,16}?(\d[\d.,]{0,20}?)[ _]?\(?(nm|[uµμ]m)?\)?")
_BAND_NAME = re.compile(r"b(and)?[ _]?\d+", re.I)
_BANDS_TITLE = re.compile(r"band|channel", re.I)
_CENTRES_TITLE = re.compile(r"^x?$|cent(er|re|ral)|(?<![a-z])(nm|[uµμ]m|cwl)(?![a-z])", re.I)
_HEADER_LINES = 60


def find_series(cells: Cells, titles: list[str] | None) -> list[Series]:
    """`titles` name the columns, where the format lists them apart from the table."""
    check_split_numbers(cells)
    body = find_body(cells)
    columns = cells.number_columns(body)
    if not columns or body.size * len(columns) < 2:
        raise ReadError(
            f"{cells.name} holds no table of numbers. A spectrum is a column of wavelengths "
            "beside a column of values."
        )
    if header := _wavelength_header(cells):
        index, across, axis = header
        down = any(is_axis(cells.numbers[body, column]) for column in columns[:2])
        numbered = axis.size > 8 and NAME_TITLE.search(cells.rows[index][0].lower())
        apart = (
            index in body
            and across[0] == columns[0]
            and axis[0] > 100 * abs(cells.numbers[index + 1, across[0]]) > 0
        )
        if not down or axis.size > body.size or numbered or apart:
            if not cells.is_text[index].any() and (axis.size < 10 or counts_bands(axis)):
                check_is_table(cells, body, has_axis=not counts_bands(axis), by_row=True)
            return _by_row(cells, np.arange(index + 1, len(cells.rows)), across, index, axis)
    if body.size == 1 or (len(columns) > 2 * body.size and not is_axis(cells.numbers[body, 0])):
        across = np.flatnonzero(cells.is_value[body].any(axis=0))
        check_is_table(cells, body, has_axis=False, by_row=True)
        return _by_row(cells, body, np.arange(across[0], across[-1] + 1), None, None)
    return _by_column(cells, body, columns, titles or column_titles(cells, body, columns))


def _wavelength_header(cells: Cells) -> tuple[int, np.ndarray, np.ndarray] | None:
    """The line that lists wavelengths across the table: its index, their columns and values."""
    for index, row in enumerate(cells.rows[: min(_HEADER_LINES, len(cells.rows) - 1)]):
        values = cells.numbers[index].copy()
        for column in np.flatnonzero(cells.is_text[index]):  # such as X350 or 350 nm
            if found := _LABELLED_BAND.fullmatch(row[column].lower()):
                values[column] = to_number(found[1], cells.decimal) or np.nan
        columns = np.flatnonzero(np.isfinite(values))
        columns = max(np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1), key=len)
        below = cells.is_value[index + 1 : index + 4, columns].any(axis=0)
        if columns.size < 3 or below.mean() < 0.5:
            continue
        axis = values[columns]
        if axis.min() < 100 and all(_BAND_NAME.fullmatch(row[column]) for column in columns):
            if is_axis_title(row[0]) or _BANDS_TITLE.match(row[0]):
                break  # samples that happen to be called B1, B2
            return index, columns[np.argsort(axis)], np.arange(axis.size, dtype=float)
        labelled = cells.is_text[index, columns[0]] or is_axis_title(row[0])
        labelled = labelled or NAME_TITLE.fullmatch(row[0].lower()) or not row[0]
        if is_axis(axis) and (labelled or axis.min() > 150 or is_evenly_spaced_axis(axis)):
            return index, columns, axis
        if counts_bands(axis) and columns.size > len(cells.rows) and not is_axis_title(row[0]):
            return index, columns, axis
        if 2 * columns.size > cells.is_value[index + 1].sum():
            break  # only the first line of the table itself can be its header
    return None


def _by_row(
    cells: Cells, rows: np.ndarray, columns: np.ndarray, header: int | None, axis: np.ndarray | None
) -> list[Series]:
    titles = cells.rows[header] if header is not None else [""] * len(cells.rows[0])
    rows = rows[cells.is_value[np.ix_(rows, columns)].any(axis=1)]
    rows = np.array([row for row in rows if cells.rows[row] != titles], dtype=int)
    cells.check_numbers(rows, columns)
    check_marks(cells, rows if header is None else np.r_[header, rows], columns, by_row=True)
    naming = _name_column(cells, rows, columns, titles)
    units = " ".join([titles[columns[0]], *(titles[:1] if columns[0] == 1 else [])])
    axis = None if axis is None or counts_bands(axis) else axis
    named = ((row, "" if naming is None else cells.rows[row][naming]) for row in rows)
    return [
        Series(cells.numbers[row, columns], axis, name, units)
        for row, name in named
        if not {name.lower(), cells.rows[row][0].lower()} & {"fwhm", "bbl", "total"}
    ]


def _name_column(
    cells: Cells, rows: np.ndarray, columns: np.ndarray, titles: list[str]
) -> int | None:
    """Of the columns beside the values, one that tells the rows apart, and is titled so if any."""
    beside = [column for column in range(len(titles)) if column not in columns]
    titled = [c for c in beside if NAME_TITLE.search(titles[c].lower())]
    texts = [c for c in cells.text_columns(rows) if c in beside]
    choices = sorted({*titled, *texts}, key=lambda c: (c not in texts, c not in titled, c))
    if not choices or titles[choices[0]].lower() == "name":
        return choices[0] if choices else None
    unique = (c for c in choices if len({cells.rows[row][c] for row in rows}) == len(rows))
    return next((c for c in unique if c in texts), choices[0])


def _by_column(
    cells: Cells, body: np.ndarray, columns: list[int], titles: list[str]
) -> list[Series]:
    titles = [*titles, *[""] * len(cells.rows[0])]
    table, groups = cells.numbers[body], _named_groups(cells, body)
    first = table[groups[0][1]]
    beside = [c for c in columns if BESIDE_TITLE.search(titles[c].lower())]
    beside = [c for c in beside if c != columns[0] or not is_axis(first[:, c])]
    notes = tuple(f"The column '{titles[c]}' is not a spectrum." for c in beside if c != columns[0])
    if len(columns) > 1 and counts_bands(first[:, columns[0]]):
        beside.append(columns[0])
    numeric, columns = np.array(columns), [column for column in columns if column not in beside]

    axes = [c for c in columns if is_axis_title(titles[c])]
    # After 'band' numbers, a column with another title is a spectrum, even one that only rises.
    by_band = _BAND_NAME.fullmatch(cells.rows[body[0]][0]) or (
        _BANDS_TITLE.match(titles[0]) and 0 in beside
    )
    is_named = by_band and columns and not _CENTRES_TITLE.search(titles[columns[0]])
    unsure = len(columns) > 1 and columns[0] not in axes and not is_named
    if unsure and _could_be_axis(first[:, columns[0]]):
        axes += [c for c in columns if np.array_equal(table[:, c], table[:, columns[0]], True)]
    if not axes and len(columns) == 2:
        axes = [c for c in columns[1:] if is_evenly_spaced_axis(first[:, c]) and first[0, c] > 200]
    if not (any(is_axis_title(titles[c]) for c in axes) or _BANDS_TITLE.match(titles[numeric[0]])):
        check_is_table(cells, body, has_axis=bool(axes), by_row=False)
    cells.check_numbers(body, numeric)
    check_marks(cells, body, numeric, by_row=False)
    emptied = cells.separator != " " and cells.lines[body[0]].endswith(cells.separator)
    alone = len(columns) == 1 and is_evenly_spaced_axis(first[:, columns[0]])
    if {*axes} == {*columns} or (alone and (emptied or (first[:, columns[0]] > 200).sum() > 8)):
        raise ReadError(f"{cells.name} lists wavelengths but no values. Add a column of values.")

    series = []
    columns = [column for column in columns if column not in axes]
    for column, above in zip(columns, names_above(cells, body, titles, columns), strict=True):
        axis = max((c for c in axes if c < column), default=axes[0] if axes else None)
        for group, rows in groups:
            name = f"{group} {titles[column]}" if group and len(columns) > 1 else group or above
            if axis is None:
                series.append(Series(table[rows, column], None, titles[column], "", name, notes))
                continue
            rows = rows[np.isfinite(table[rows, axis])]
            for sweep in separate_sweeps(table[rows, axis]):
                values, centres = table[rows[sweep], column], table[rows[sweep], axis]
                series.append(Series(values, centres, titles[column], titles[axis], name, notes))
    return series


def _could_be_axis(values: np.ndarray) -> bool:
    """In order; or evenly spaced, for lines that were sorted by something else or repeated."""
    if is_axis(values[separate_sweeps(values)[0]]):
        return True
    distinct, counts = np.unique(values, return_counts=True)
    return is_evenly_spaced_axis(distinct) and bool(counts.max() <= 2 * np.median(counts))


def _named_groups(cells: Cells, body: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """In a long table, a column of names says which lines belong to which spectrum."""
    for column in cells.text_columns(body):
        groups: dict[str, list[int]] = {}
        for index, row in enumerate(body):
            groups.setdefault(cells.rows[row][column], []).append(index)
        # Such spectra have wavelengths in common, unlike lines that are only tagged VNIR or SWIR.
        numbers = cells.numbers[body][:, cells.number_columns(body)]
        repeats = min(np.unique(values).size for values in numbers.T[:2]) < 0.9 * body.size
        if 1 < len(groups) <= body.size // 2 and repeats:
            return [(name, np.array(rows)) for name, rows in groups.items()]
        break
    return [("", np.arange(body.size))]
