"""Refuse tables of numbers that are no spectra: boxes, positions, logs and numbers in prose."""

import re

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.io.spectra.cells import METADATA_LINE, Cells
from cubespot.io.spectra.titles import column_titles

_TITLES = {
    "boxes": r"[xy] ?(min|max|cent(er|re))|(min|max|cent(er|re)) ?[xy]|bbox.*|width|height",
    "positions": r"lat(itude)?|lon(g|gitude)?|easting|northing|rows?|cols?|(map|file) [xy]",
    "records in time": r"time( ?stamp)?|date( ?time)?|year|month|day|hour|elapsed|frame",
    "other measurements": r"depth|angle|distance|altitude|temperature|pressure|voltage|price|age",
    "training or test figures": r"epochs?|steps?|iter(ation)?s?|(\w+ )*(loss|accuracy|score)|lr",
}
_UNIT = re.compile(r"nm|[uµμ]m|cm-1|%|[-=:>|]+")
_STAMP = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d|^\W?(INFO|DEBUG|WARN)")
_IMAGE = re.compile(r"\.(tiff?|png|jpe?g|npy|hdr)$", re.I)
_SAMPLED = 50


def check_is_table(cells: Cells, body: np.ndarray, *, has_axis: bool, by_row: bool) -> None:
    """For a table with no title of wavelengths, though it may have numbers that could be them."""
    columns = cells.number_columns(body)
    table = cells.numbers[body][:, columns]
    spectra = table if by_row else table.T
    fault = (
        _by_titles(cells, body, columns, has_axis)
        or _by_words(cells, body, columns, has_axis)
        or _by_share(cells, body, spectra.shape[1], has_axis)
        or _as_labels(cells, body, table)
        or (not has_axis and _by_roughness(spectra))
    )
    if fault:
        raise ReadError(
            f"{cells.name} is no table of spectra: {fault}. A spectrum is a column titled "
            "'wavelength' beside a column of values."
        )


def _by_titles(cells: Cells, body: np.ndarray, columns: list[int], has_axis: bool) -> str | None:
    headings = column_titles(cells, body, columns)
    titles = [title for c, title in enumerate(headings) if c in columns or not has_axis]
    words = [" ".join(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", t.lower()))) for t in titles]
    for kind, pattern in _TITLES.items():
        if found := [t for t, w in zip(titles, words, strict=True) if re.fullmatch(pattern, w)]:
            return f"its columns ({', '.join(found[:6])}) are those of {kind}"
    # Where x could be wavelengths, x and y are the axes of a plot.
    places = ["left top", "x y w h", "x y z", *([] if has_axis else ["x y", "x1 y1"])]
    if any({*names.split()} <= {*words} for names in places):
        return f"its columns ({', '.join(titles[:6])}) are those of positions or boxes"
    return None


def _by_words(cells: Cells, body: np.ndarray, columns: list[int], has_axis: bool) -> str | None:
    """A name may stand beside the numbers; words between them make a sentence."""
    sample = body[:_SAMPLED]
    words = [c for c in cells.text_columns(body) if not _UNIT.fullmatch(cells.rows[body[0]][c])]
    if len(columns) > 4 * len(words) + 8:
        return None
    labels = [cells.rows[row][column] for row in sample for column in words]
    if len(columns) >= 4 and any(map(_IMAGE.search, labels)):
        return "it lists images with a few numbers each, as box labels do"
    between = any(columns[0] < column < columns[-1] for column in words)
    stamped = any(map(_STAMP.search, labels)) and not (has_axis and words[0] > columns[-1])
    assigns = not has_axis and any(
        re.search(r"[={}]|\w: |^\s*[(\[]|[)\]][,;]?$", cells.lines[row]) for row in sample
    )
    if between or stamped or assigns or len(words) > (2 if has_axis else 1):
        line = cells.lines[body[0]].strip()[:50]
        return f"line {cells.line_numbers[body[0]]} reads like a log, code or prose ('{line}')"
    return None


def _by_share(cells: Cells, body: np.ndarray, length: int, has_axis: bool) -> str | None:
    """The table must be in one piece, and most of the text. A spectrum has `length` values."""
    others = [
        line
        for line in np.setdiff1d(np.arange(len(cells.lines)), body)
        if not cells.lines[line].lstrip(' \t"').startswith(("#", "//", ";", "%"))
    ]
    inside = sum(body[0] < line < body[-1] for line in others)
    prose = sum(not METADATA_LINE.match(cells.lines[line]) for line in others)
    if has_axis:
        scattered = inside > body.size // 3 or len(others) > 5 * length
    else:
        scattered = inside > 0 or prose > 4 or len(others) > max(2, length)
    if scattered:
        return f"only {body.size} of its {len(cells.lines)} lines are numbers in columns"
    return None


def _as_labels(cells: Cells, body: np.ndarray, table: np.ndarray) -> str | None:
    """YOLO labels are a class number, then fractions of the image."""
    if table.shape[1] < 5 or not all(re.fullmatch(r"\d\d?", cells.rows[row][0]) for row in body):
        return None
    fractions = np.nan_to_num(table[:, 1:])
    numbered = body.size > 3 and (np.diff(table[:, 0]) == 1).all()
    like_boxes = table.shape[1] <= 6 or (body.size > 1 and table[:, 0].max() > 1)
    if like_boxes and not numbered and ((fractions >= 0) & (fractions <= 1)).all():
        return "each line is a whole number and then fractions, as in YOLO box labels"
    return None


def _by_roughness(spectra: np.ndarray) -> str | None:
    """Neighbouring bands are alike. In a list of records, neighbours differ as any two do."""
    spectra = spectra[(np.abs(spectra) < 1e30).all(axis=1)]
    if len(spectra) < 2 or spectra.shape[1] < 20:
        return None
    near = np.abs(np.diff(spectra)).mean(axis=1)
    far = np.abs(spectra - np.roll(spectra, spectra.shape[1] // 3, axis=1)).mean(axis=1)
    if (near > 0.7 * far).all():
        return "it has no wavelengths, and its numbers jump about as no spectrum does"
    return None
