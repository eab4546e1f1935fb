"""Refuse tables of numbers that are no spectra: boxes, positions, logs and numbers in prose."""

import re

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.io.spectra.cells import Cells
from cubespot.io.spectra.titles import column_titles

_REMEDY = "A spectrum is a column of wavelengths, titled so, beside a column of values."
_TITLES = {
    "boxes": r"[xy] ?(min|max|cent(er|re))|(min|max|cent(er|re)) ?[xy]|bbox.*|width|height",
    "positions": r"lat(itude)?|lon(g|gitude)?|easting|northing|rows?|col(umn)?s?|(map|file) [xy]",
    "records in time": r"time( ?stamp)?|date( ?time)?|year|month|day|hour|elapsed|frame",
    "training or test figures": r"epochs?|steps?|iter(ation)?s?|(\w+ )*(loss|accuracy|score)|lr",
}
_UNIT = re.compile(r"nm|[uµμ]m|cm-1|%|[-=:>|]+")


def check_is_table(cells: Cells, body: np.ndarray, axis: int | None) -> None:
    """For a table with no title of wavelengths. `axis` is a column that could hold them."""
    has_axis = axis is not None
    if fault := (
        _by_titles(cells, body, axis)
        or _by_words(cells, body, has_axis)
        or _by_share(cells, body, has_axis)
        or _by_numbers(cells, body)
    ):
        raise ReadError(f"{cells.name} is no table of spectra: {fault}. {_REMEDY}")


def _by_titles(cells: Cells, body: np.ndarray, axis: int | None) -> str | None:
    columns = cells.number_columns(body)
    headings = column_titles(cells, body, columns)
    titles = [headings[column] for column in columns if column < len(headings)]
    words = [" ".join(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", t.lower()))) for t in titles]
    # Beside wavelengths, x and y are the axes of a plot.
    pairs = [{"left", "top"}, *([{"x", "y"}, {"x1", "y1"}] if axis is None else [{"x", "y", "z"}])]
    if any(pair <= {*words} for pair in pairs):
        return f"its columns {', '.join(titles[:6])} are positions or boxes"
    for kind, pattern in _TITLES.items():
        if found := [t for t, w in zip(titles, words, strict=True) if re.fullmatch(pattern, w)]:
            return f"its columns ({', '.join(found[:6])}) are those of {kind}"
    return None


def _by_words(cells: Cells, body: np.ndarray, has_axis: bool) -> str | None:
    """A name may stand beside the numbers; words between them make a sentence."""
    first, numbers = cells.rows[body[0]], cells.number_columns(body)
    words = [c for c in cells.text_columns(body) if not _UNIT.fullmatch(first[c])]
    between = any(numbers[0] < column < numbers[-1] for column in words)
    labels = [cells.rows[row][column] for row in body[:50] for column in words]
    if any(re.search(r"\.(tiff?|png|jpe?g|npy|hdr)$", label.lower()) for label in labels):
        if not has_axis and len(numbers) in (4, 5, 6):
            return "it lists images with a few numbers each, as box labels do"
    elif len(numbers) > 4 * len(words) + 4:
        return None
    stamped = any(re.search(r"\d:\d\d|\d{4}-\d\d-\d\d|^(INFO|DEBUG|WARN)", s) for s in labels)
    settings = not has_axis and any(re.search(r"[=:({\[]$", cells.rows[r][0]) for r in body[:50])
    assigns = not has_axis and any("=" in cells.lines[row] for row in body[:50])
    if stamped or settings or assigns or between or len(words) > (2 if has_axis else 1):
        line = cells.lines[body[0]].strip()[:50]
        return f"line {cells.line_numbers[body[0]]} reads like a log, code or prose ('{line}')"
    return None


def _by_share(cells: Cells, body: np.ndarray, has_axis: bool) -> str | None:
    """The table must be most of the text, and in one piece."""
    length = max(body.size, len(cells.number_columns(body)))
    inside = [i for i in np.setdiff1d(np.arange(body[0], body[-1]), body) if _is_prose(cells, i)]
    outside = len(cells.rows) - body.size
    if len(inside) > (body.size // 3 if has_axis else 0) or outside > (
        10 * length if has_axis else max(3, length)
    ):
        return f"only {body.size} of its {len(cells.rows)} lines are numbers in columns"
    return None


def _is_prose(cells: Cells, line: int) -> bool:
    return not cells.lines[line].lstrip().startswith("#")


def _by_numbers(cells: Cells, body: np.ndarray) -> str | None:
    """YOLO labels: a class number, then fractions of the image."""
    table = cells.numbers[body]
    classes = [cells.rows[row][0] for row in body]
    if table.shape[1] < 5 or not all(re.fullmatch(r"\d{1,2}", cell) for cell in classes):
        return None
    fractions = np.nan_to_num(table[:, 1:])
    numbered = body.size > 3 and (np.diff(table[:, 0]) == 1).all()
    like_boxes = table.shape[1] <= 6 or (body.size > 1 and table[:, 0].max() > 1)
    if like_boxes and not numbered and ((fractions >= 0) & (fractions <= 1)).all():
        return "each line is a whole number and then fractions, as in YOLO box labels"
    return None
