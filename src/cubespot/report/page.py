"""report.html: one offline page, the same for materials and for boxes."""

import html
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cubespot import __version__
from cubespot.report import packing
from cubespot.report.overlay import Overlay
from cubespot.report.palette import mark_colours
from cubespot.report.preview import Preview
from cubespot.report.table import Table

if TYPE_CHECKING:
    from jinja2 import Template

MAX_DETECTIONS = 1000
MAX_CANDIDATES = 200
_MAX_NOTES = 200
# These shares keep the page under 10 MB: base 64 adds a third, and a value takes two bytes.
_PICTURE_BYTES, _PATCH_BYTES, _OVERLAY_BYTES = 2_000_000, 1_200_000, 1_900_000
_MAX_PLOTTED_VALUES = 700_000
_MAX_PLOTTED_BANDS = 1000
_MULTISPECTRAL_BANDS = 32
_PATCHES_ACROSS = 20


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
    around: np.ndarray
    """(rows of the table, bands): what lies just outside each."""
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
    """The detections, at most `MAX_DETECTIONS` of them, then candidates that were not saved."""
    total: int
    """How many detections there are in all."""
    classes: Sequence[str]
    picture: Preview
    slider: Slider
    facts: Mapping[str, str]
    notes: Sequence[str]
    if_empty: str
    """What an empty list means and what to do next. Text between backticks is a command."""
    unconfirmed: int = 0
    """How many objects passed the threshold but were not saved."""
    doubtful: Sequence[bool] = ()
    """For each row of the table, whether it is listed only on request, as unconfirmed."""
    overlay: Overlay | None = None
    spectra: Spectra | None = None
    accuracy: Accuracy | None = None

    @cached_property
    def colours(self) -> dict[str, str]:
        """By class, as on the class map."""
        return dict(zip(self.classes, mark_colours(len(self.classes)), strict=True))

    @property
    def headline(self) -> str:
        return (
            f"{self.total:,} detection{'s' * (self.total > 1)}" if self.total else "No detections"
        )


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
        "picture": {"url": packing.pack_picture(page.picture.rgba, _PICTURE_BYTES), "step": step},
        "patches": _patches(page.picture) if len(page.picture.chips) else None,
        "overlay": page.overlay and packing.pack_overlay(page.overlay.pooled(step), _OVERLAY_BYTES),
        "truth": page.accuracy and _truth(page.accuracy.truth, step),
        "spectra": page.spectra and _spectra(page.spectra, table, kinds),
        "classes": list(page.classes),
        "colours": [page.colours[name] for name in page.classes],
        "heading": table.heading,
        "columns": table.columns,
        "boxes": table.xyxy.astype(float).round(2).tolist(),
        "kinds": kinds,
        "doubtful": list(page.doubtful),
        "saved": min(page.total, MAX_DETECTIONS),
        "unlisted": max(page.total - MAX_DETECTIONS, 0),
        "slider": {
            "stops": np.nan_to_num(slider.stops).tolist(),
            "offsets": slider.offsets.tolist(),
            "spans": slider.spans.tolist(),
            "levels": slider.levels.tolist(),
            "start": slider.start,
        },
    }


def _patches(picture: Preview) -> dict[str, Any]:
    """The full-size chips of a reduced picture, side by side on one sheet."""
    count, rows, cols, _ = picture.chips.shape
    chips = np.pad(picture.chips, [(0, -count % _PATCHES_ACROSS), (0, 0), (0, 0), (0, 0)])
    sheet = chips.reshape(-1, _PATCHES_ACROSS, rows, cols, 4).swapaxes(1, 2)
    return {
        "url": packing.pack_picture(sheet.reshape(-1, _PATCHES_ACROSS * cols, 4), _PATCH_BYTES),
        "size": (rows, cols),
        "across": _PATCHES_ACROSS,
        "corners": picture.corners.tolist(),
    }


def _truth(truth: np.ndarray, step: int) -> dict[str, Any]:
    for axis in (0, 1):
        truth = np.logical_or.reduceat(truth, np.arange(0, truth.shape[axis], step), axis)
    return {"shape": truth.shape, "step": step, "cells": packing.pack_array(truth)}


def _spectra(spectra: Spectra, table: Table, kinds: list[int]) -> dict[str, Any]:
    # Of a whole library, only the materials in the list are ever plotted.
    listed = sorted(set(kinds)) if len(spectra.targets) else []
    pairs = np.stack([spectra.found, spectra.around], axis=1).reshape(-1, len(spectra.bands))
    rows = np.vstack([spectra.mean, spectra.deviation, pairs, spectra.targets[listed]])
    excess = max(rows.shape[1] / _MAX_PLOTTED_BANDS, rows.size / _MAX_PLOTTED_VALUES)
    shown = slice(None, None, math.ceil(excess))
    bands, wavelengths = spectra.bands[shown], table.cube.wavelengths
    if wavelengths is not None and not np.isfinite(wavelengths[bands]).all():
        wavelengths = None
    gaps = np.diff(bands) > shown.step
    if wavelengths is not None and len(bands) > _MULTISPECTRAL_BANDS:
        # Sensors skip water bands, and step back where two spectrometers overlap.
        steps = np.diff(wavelengths[bands])
        gaps |= (steps * np.median(steps) < 0) | (np.abs(steps) > 5 * np.abs(np.median(steps)))
    return packing.pack_spectra(rows[:, shown]) | {
        "x": (bands + 1 if wavelengths is None else wavelengths[bands].round(2)).tolist(),
        "xTitle": "Band" if wavelengths is None else "Wavelength (nm)",
        "yTitle": (table.cube.quantity or "value").capitalize(),
        "breaks": (np.flatnonzero(gaps) + 1).tolist(),
        "targets": {kind: 2 + len(pairs) + place for place, kind in enumerate(listed)},
    }
