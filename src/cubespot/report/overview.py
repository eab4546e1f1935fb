"""overview.png: the scene with its detections, beside the score map if there is one."""

import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cubespot.report.overlay import FITTED, Overlay
from cubespot.report.packing import flattened
from cubespot.report.page import Page
from cubespot.report.palette import MARKS, OTHER_MARKS, heat

_PANEL_PIXELS = 420_000
_LONGEST_SIDE = 2000
_LEAST_WIDTH = 720
_MARGIN, _HEADER, _CAPTION, _FOOTER = 24, 84, 26, 68
_SMALLEST_MARK = 14
_NUMBERED = 30
_INK, _MUTED = "#1b2129", "#5c6672"


def overview(page: Page) -> Image.Image:
    """Draw the saved detections of a page. A single pixel shows at any size of scene."""
    rows, cols, _ = page.table.cube.shape
    zoom = min(math.sqrt(_PANEL_PIXELS / (rows * cols)), _LONGEST_SIDE / max(rows, cols))
    zoom = round(zoom) if zoom >= 1 else 1 / math.ceil(1 / zoom)
    size = (math.ceil(cols * zoom), math.ceil(rows * zoom))
    panels = {page.picture.colours.description: _scene(page, size, zoom)}
    if page.overlay is not None:
        panels["Score"] = _scores(page.overlay, size, zoom)
    cell = (max(size[0], 260) + _MARGIN, size[1] + _CAPTION + _MARGIN // 2)
    across, down = (1, len(panels)) if cols > 1.8 * rows else (len(panels), 1)
    width, bottom = max(_MARGIN + across * cell[0], _LEAST_WIDTH), _HEADER + down * cell[1]
    image = Image.new("RGB", (width, bottom + _FOOTER), "white")
    draw = ImageDraw.Draw(image)
    room = width - 2 * _MARGIN
    _write(draw, (_MARGIN, 18), f"{page.headline} in the search for {page.subject}", 22, _INK, room)
    about = f"{page.table.cube.name}, {rows} x {cols} pixels."
    if page.unconfirmed:
        about += f" {page.unconfirmed:,} more were not probable enough to list."
    _write(draw, (_MARGIN, 50), about, 14, _MUTED, room)
    for number, (caption, panel) in enumerate(panels.items()):
        x, y = _MARGIN + number % across * cell[0], _HEADER + number // across * cell[1]
        _write(draw, (x, y + 2), caption, 14, _INK, cell[0] - _MARGIN)
        image.paste(panel, (x, y + _CAPTION))
    if page.overlay is not None:
        room -= 300
        _colour_bar(image, page.overlay, (width - _MARGIN - 260, bottom + 4))
    _legend(draw, page, bottom + 2, room)
    return image


def _scene(page: Page, size: tuple[int, int], zoom: float) -> Image.Image:
    rows, cols, _ = page.table.cube.shape
    step = page.picture.step
    method = Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX
    image = flattened(page.picture.rgba).resize(size, method, (0, 0, cols / step, rows / step))
    draw = ImageDraw.Draw(image)
    marks = []
    for box, label in zip(page.table.xyxy[: page.total] * zoom, page.table.labels, strict=False):
        grow = np.maximum((_SMALLEST_MARK - (box[2:] - box[:2])) / 2, 3)
        left, top, right, bottom = np.concatenate([box[:2] - grow, box[2:] + grow]).round().tolist()
        draw.rectangle((left - 1, top - 1, right, bottom), outline="black", width=4)
        draw.rectangle((left, top, right - 1, bottom - 1), outline=page.colours[label], width=2)
        marks.append((left, top, page.colours[label]))
    taken: list[tuple[float, float]] = []
    for rank, (left, top, colour) in enumerate(marks[:_NUMBERED], 1):
        x, y = min(max(left, 2), size[0] - 20), max(top - 17, 1)
        if all(abs(x - other_x) > 20 or abs(y - other_y) > 14 for other_x, other_y in taken):
            taken.append((x, y))
            draw.text((x, y), str(rank), colour, _font(13), stroke_width=2, stroke_fill="black")
    return image


def _scores(overlay: Overlay, size: tuple[int, int], zoom: float) -> Image.Image:
    levels = overlay.pooled(max(round(1 / zoom), 1)).levels
    return Image.fromarray(overlay.colours[levels]).resize(size, Image.Resampling.NEAREST)


def _colour_bar(image: Image.Image, overlay: Overlay, corner: tuple[int, int]) -> None:
    (x, y), length = corner, 260
    image.paste(Image.fromarray(heat(np.tile(np.linspace(0, 1, length), (12, 1)))), corner)
    draw = ImageDraw.Draw(image)
    at = x + round(length * overlay.brightness[FITTED])
    draw.line((at, y - 3, at, y + 30), _INK, 1)
    value = f" {overlay.thresholds[0]:.4g}" if len(overlay.thresholds) == 1 else ""
    draw.text((min(at, x + length - 52), y + 32), f"threshold{value}", _INK, _font(12), "ma")
    draw.text((x, y + 15), "background", _MUTED, _font(12))
    draw.text((x + length, y + 15), "high", _MUTED, _font(12), "ra")


def _legend(draw: ImageDraw.ImageDraw, page: Page, top: int, room: int) -> None:
    """The classes that were found, best first, as far as three lines go."""
    found = list(dict.fromkeys(page.table.labels[: page.total]))
    entries = [(label, page.colours[label]) for label in found[: len(MARKS) + 1]]
    if len(found) > len(entries):
        entries[-1] = ("others", OTHER_MARKS)
    x, line = 0, 0
    for label, colour in entries:
        width = min(round(draw.textlength(_one_line(label), _font(13))), 220) + 40
        if x + width > room:
            x, line = 0, line + 1
        if line > 2:
            return
        left, y = _MARGIN + x, top + 20 * line
        draw.rectangle((left, y + 1, left + 13, y + 14), colour, _INK)
        _write(draw, (left + 20, y), label, 13, _INK, 221)
        x += width


def _write(
    draw: ImageDraw.ImageDraw, at: tuple[int, int], text: str, size: int, ink: str, room: int
) -> None:
    text = _one_line(text)
    while len(text) > 2 and draw.textlength(text, _font(size)) > room:
        text = text[:-2] + "…"
    draw.text(at, text, ink, _font(size))


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:200])


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """The font that matplotlib ships, which has accents. Importing matplotlib would be slow."""
    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    # Where a distribution keeps the fonts elsewhere, Pillow finds this name among the system's.
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
