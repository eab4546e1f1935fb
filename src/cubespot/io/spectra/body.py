"""Tell the lines of a table's data from the titles, metadata and remarks around them."""

import re

import numpy as np

from cubespot.io.spectra.axis import is_axis
from cubespot.io.spectra.cells import Cells
from cubespot.io.spectra.titles import is_axis_title
from cubespot.io.units import counts_bands

_NO_DATA = re.compile(r'\s*(#|//|"?(grand )?total"?[\t;,])', re.I)


def find_body(cells: Cells) -> np.ndarray:
    """The indices of the lines that have their numbers and text in the table's usual places."""
    remarks = np.array([bool(_NO_DATA.match(line)) for line in cells.lines])
    lines = np.flatnonzero(cells.is_value.any(axis=1) & (cells.is_value[:, 0] | ~remarks))
    if (
        lines.size
        and cells.rows[lines[0]].count("-") > 1
        and np.isnan(cells.numbers[lines[0]]).all()
    ):
        lines = lines[1:]  # a line of units, for columns that have none
    if lines.size == 0:
        return lines
    values, texts = cells.is_value.sum(axis=1), cells.is_text.sum(axis=1)
    # Lines with more numbers have more say, so that a long preamble cannot outvote the table.
    weights = (values[lines] / (1 + texts[lines])) ** 2
    lead = int(np.bincount(cells.is_value[lines].argmax(axis=1), weights).argmax())
    body = lines[cells.is_value[lines, lead]]

    fits = texts[body] <= np.median(texts[body])
    if body.size > 3 and np.median(values[body]) > 1:
        # A date or a count of the lines is no data; a mistyped line that carries on the axis is.
        carries_on = _carries_on(cells.numbers[body, lead])
        leads = cells.numbers[body, lead]
        mistyped = ~fits & carries_on & (is_axis(leads) or counts_bands(leads))
        emptied = np.array([cells.lines[line].endswith(cells.separator) for line in body])
        has_value = (values[body] > 1) | emptied
        fits &= (carries_on & has_value) | (values[body] == np.median(values[body]))
        fits |= mistyped
    if (ends := np.flatnonzero(fits)).size:
        body = body[ends[0] : ends[-1] + 1]
    near = lines[(lines >= body[0] - 1) & (lines < body[-1]) & ~cells.is_value[lines, lead]]
    damaged = [line for line in near if _lost_its_wavelength(cells, line, lead, body)]
    return np.union1d(body, damaged).astype(int)


def _carries_on(values: np.ndarray) -> np.ndarray:
    """Whether each value is about one usual step from its neighbour towards the middle."""
    steps = np.nan_to_num(np.abs(np.diff(values.clip(-1e30, 1e30))))
    middle = steps.size // 2
    return np.concatenate([steps[: middle + 1], steps[middle:]]) <= 3 * np.median(steps)


def _lost_its_wavelength(cells: Cells, line: int, lead: int, body: np.ndarray) -> bool:
    """Whether a line is data although its first cell is empty, or a number with text around it."""
    cell, rest = cells.rows[line][lead], cells.numbers[line, lead + 1 :]
    if is_axis_title(cell) or (cell and not re.search(r"(?<!\S)\d", cell)):
        return False
    rest = rest[np.abs(rest) < 1e30]
    # Above the table, whole numbers may name samples and a lone one may be metadata.
    under_titles = line > 0 and is_axis_title(cells.rows[line - 1][lead]) and rest.size > 0
    return line > body[0] or under_titles or (rest.size > 1 and bool((rest % 1).any()))
