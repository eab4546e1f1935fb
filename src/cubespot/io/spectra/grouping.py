"""Refuse numbers whose thousands separators could be decimal marks or part two columns."""

import re

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.io.spectra.cells import Cells, shows_decimal_mark

_EITHER = re.compile(r"[-+]?([1-9]\d{0,2})([.,])\d{3}")


def check_marks(cells: Cells, rows: np.ndarray, columns: np.ndarray, *, by_row: bool) -> None:
    """'1,250' is 1250 or 1.25, unless another number of the table shows its decimal mark."""
    table = [[cells.rows[row][column] for column in columns] for row in rows]
    if any(shows_decimal_mark(cell) for line in table for cell in line):
        return
    doubtful = [found for line in table for cell in line if (found := _EITHER.fullmatch(cell))]
    if not doubtful:
        return
    # Semicolons go with decimal commas, and '400,125' is no wavelength in thousands.
    is_decimal = cells.separator == ";" or any(len(found[1]) == 3 for found in doubtful)
    decimal = "," if is_decimal and cells.decimal == "," else "."
    suspects = [found[0] for found in doubtful if not found[2] == decimal == cells.decimal]
    # A spectrum that steps from 880 to 1.250 has more likely passed a thousand.
    for spectrum in table if by_row else zip(*table, strict=True):
        if any(re.fullmatch(r"[1-9]\d\d", cell) for cell in spectrum):
            suspects += [c for c in spectrum if re.fullmatch(r"[1-9][.,]\d{3}", c)]
    for cell in suspects[:1]:
        row = next(row for row in rows if cell in cells.rows[row])
        raise ReadError(
            f"Line {cells.line_numbers[row]} of {cells.name} has '{cell}', which is "
            f"{re.sub('[.,]', '', cell)} if that is a thousands separator and "
            f"{float(cell.replace(',', '.')):g} if it is a decimal mark. "
            "Save the file with decimal points and without thousands separators."
        )


def check_split_numbers(cells: Cells) -> None:
    """In '700,1,250' under '600,880', the separator of the columns also parts the thousands."""
    widths = cells.is_value.sum(axis=1)
    rows = np.flatnonzero(widths > cells.is_text.sum(axis=1))
    if cells.separator not in ", " or np.unique(widths[rows]).size < 2:
        return
    split = re.compile(rf"(?<![\d.])[1-9]\d?{cells.separator}\d{{3}}(?!\d)")
    is_split = np.array([bool(split.search(cells.lines[row])) for row in rows])
    longer, others = rows[is_split], rows[~is_split]
    if longer.size and others.size > 1 and widths[longer].min() > np.median(widths[others]):
        raise ReadError(
            f"Line {cells.line_numbers[longer[0]]} of {cells.name} has more numbers than others, "
            "as if a thousands separator had split one in two. Save the file without them."
        )
