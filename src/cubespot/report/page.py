"""report.html: one offline page, the same for materials and for boxes."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cubespot import __version__
from cubespot.io.tables import Table
from cubespot.report import packing
from cubespot.report.overlay import Overlay
from cubespot.report.palette import MARKS
from cubespot.report.preview import Preview

if TYPE_CHECKING:
    from jinja2 import Template

MAX_DETECTIONS = 1000
MAX_CANDIDATES = 200
_MAX_NOTES = 200
_MAX_PLOTTED_BANDS = 450
_PATCH_SIDE, _MAX_PATCHES, _PATCHES_ACROSS = 24, 400, 20


@dataclass(frozen=True, eq=False)
class Slider:
    """At position `i`, a row is listed if its level is greater than `i`."""

    stops: np.ndarray
    """At each position, a class's threshold is its `offset + stop * span`."""
    offsets: np.ndarray
    spans: np.ndarray
    lowest: int
    start: int
    """The position that gives the saved detections."""
    levels: np.ndarray
    """One for each row of the table."""


@dataclass(frozen=True, eq=False)
class Spectra:
    """What the plot beside a chip compares, all on the same bands."""

    bands: np.ndarray
    """Their indices in the cube."""
    found: np.ndarray
    """(rows of the table, bands)."""
    targets: np.ndarray
    """(classes, bands), or empty."""
    mean: np.ndarray
    deviation: np.ndarray


@dataclass(frozen=True, eq=False)
class Accuracy:
    """How the scores compare with a truth mask."""

    truth: np.ndarray
    """(rows, cols) bool."""
    metrics: Sequence[tuple[str, str, str]]
    """The name, value and meaning of each."""
    svg: bytes
    caption: str


@dataclass(frozen=True, eq=False)
class Page:
    """Everything that a report shows."""

    subject: str
    """What was looked for."""
    table: Table
    """The detections, at most `MAX_DETECTIONS` of them, then candidates below the threshold."""
    total: int
    """How many detections there are in all."""
    classes: Sequence[str]
    picture: Preview
    slider: Slider
    facts: Mapping[str, str]
    notes: Sequence[str]
    if_empty: str
    """What an empty list means and what to do next. Text between backticks is a command."""
    overlay: Overlay | None = None
    spectra: Spectra | None = None
    accuracy: Accuracy | None = None

    @property
    def headline(self) -> str:
        return f"{self.total or 'No':{',' * bool(self.total)}} detection{'s' * (self.total != 1)}"


def render(page: Page) -> str:
    """The page as HTML. Every name in it is escaped."""
    notes = list(page.notes)
    if len(notes) > _MAX_NOTES:
        half = _MAX_NOTES // 2
        notes[half:-half] = [f"({len(notes) - _MAX_NOTES:,} more are in run.json.)"]
    text = _template().render(
        page=page,
        notes=notes,
        data=_data(page),
        plots=page.accuracy and packing.data_url("svg+xml", page.accuracy.svg),
        max_listed=MAX_DETECTIONS,
        version=__version__,
    )
    # A file name need not be valid Unicode, but a page must be.
    return text.encode(errors="replace").decode()


def framed(page_html: str) -> str:
    """A page for a notebook cell. The frame keeps its scripts and styles from all else there."""
    return (
        f'<iframe title="cubespot report" sandbox="allow-scripts" srcdoc="{html.escape(page_html)}"'
        ' style="width:100%;height:820px;border:1px solid #d5d9de;border-radius:8px"></iframe>'
    )


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("cubespot.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")


def _data(page: Page) -> dict[str, Any]:
    table, slider, step = page.table, page.slider, page.picture.step
    index = {name: number for number, name in reversed(list(enumerate(page.classes)))}
    kinds = [index[label] for label in table.labels]
    return {
        "shape": table.cube.shape[:2],
        "origin": table.cube.origin,
        "picture": {"url": packing.pack_picture(page.picture.rgba), "step": step},
        "patches": _patches(table, page.picture) if step > 1 and len(table) else None,
        "overlay": page.overlay and packing.pack_overlay(page.overlay.pooled(step)),
        "truth": page.accuracy and _truth(page.accuracy.truth, step),
        "spectra": page.spectra and _spectra(page.spectra, table, kinds),
        "classes": list(page.classes),
        "marks": MARKS,
        "heading": table.heading,
        "columns": table.columns,
        "boxes": table.xyxy.astype(float).round(2).tolist(),
        "kinds": kinds,
        "unlisted": max(page.total - MAX_DETECTIONS, 0),
        "slider": {
            "stops": np.nan_to_num(slider.stops).tolist(),
            "offsets": slider.offsets.tolist(),
            "spans": slider.spans.tolist(),
            "levels": slider.levels.tolist(),
            "start": slider.start,
        },
    }


def _patches(table: Table, picture: Preview) -> dict[str, Any]:
    """The surroundings of the best detections at full size, where the picture is reduced."""
    shape = np.array(table.cube.shape[:2])
    size = np.minimum(shape, _PATCH_SIDE)
    corners = (table.centres[:_MAX_PATCHES].round().astype(int) - size // 2).clip(0, shape - size)
    down = math.ceil(len(corners) / _PATCHES_ACROSS)
    sheet = np.zeros((down, size[0], _PATCHES_ACROSS, size[1], 4), np.uint8)
    # In the file's own order, so that neighbours share what was decoded.
    for number in np.argsort(corners[:, 0]):
        rows, cols = (slice(int(a), int(a + n)) for a, n in zip(corners[number], size, strict=True))
        chip = picture.colours.chip(table.cube, rows, cols)
        sheet[number // _PATCHES_ACROSS, :, number % _PATCHES_ACROSS] = chip
    return {
        "url": packing.pack_picture(sheet.reshape(down * size[0], -1, 4)),
        "size": size.tolist(),
        "across": _PATCHES_ACROSS,
        "corners": corners.tolist(),
    }


def _truth(truth: np.ndarray, step: int) -> dict[str, Any]:
    for axis in (0, 1):
        truth = np.logical_or.reduceat(truth, np.arange(0, truth.shape[axis], step), axis)
    return {"shape": truth.shape, "step": step, "cells": packing.pack_array(truth)}


def _spectra(spectra: Spectra, table: Table, kinds: list[int]) -> dict[str, Any]:
    shown = slice(None, None, math.ceil(len(spectra.bands) / _MAX_PLOTTED_BANDS))
    bands, wavelengths = spectra.bands[shown], table.cube.wavelengths
    if wavelengths is not None and not np.isfinite(wavelengths[bands]).all():
        wavelengths = None
    # Of a whole library, only the materials in the list are ever plotted.
    listed = sorted(set(kinds)) if len(spectra.targets) else []
    rows = np.vstack([spectra.mean, spectra.deviation, spectra.found, spectra.targets[listed]])
    return packing.pack_spectra(rows[:, shown]) | {
        "x": (bands + 1 if wavelengths is None else wavelengths[bands].round(2)).tolist(),
        "xTitle": "Band" if wavelengths is None else "Wavelength (nm)",
        "yTitle": (table.cube.quantity or "value").capitalize(),
        "breaks": (np.flatnonzero(np.diff(bands) > shown.step) + 1).tolist(),
        "targets": {kind: 2 + len(table) + place for place, kind in enumerate(listed)},
    }
