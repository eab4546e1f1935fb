"""Random spatial patterns and antialiased shapes."""

from collections.abc import Callable
from typing import Literal

import numpy as np

Shape = Literal["rectangle", "ellipse", "triangle", "cross", "leaf", "pen"]

WIDTHS: dict[Shape, tuple[float, float]] = {
    "rectangle": (0.55, 1.0),
    "ellipse": (0.55, 1.0),
    "triangle": (0.7, 1.0),
    "cross": (0.85, 1.0),
    "leaf": (0.45, 0.65),
    "pen": (0.16, 0.22),
}
"""The range of each shape's width, as a share of its length."""

_SUBPIXELS = 4
# Whether (u, v), each from -1 to 1 along the shape's length and width, lies inside it.
_INSIDE: dict[Shape, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "rectangle": lambda u, v: (abs(u) < 1) & (abs(v) < 1),
    "ellipse": lambda u, v: u**2 + v**2 < 1,
    "triangle": lambda u, v: (u > -1) & (abs(v) < (1 - u) / 2),
    "cross": lambda u, v: (np.maximum(abs(u), abs(v)) < 1) & (np.minimum(abs(u), abs(v)) < 0.35),
    "leaf": lambda u, v: (abs(u) < 1) & (abs(v) < (1 - u**2) * (1 - 0.35 * u)),
    "pen": lambda u, v: (u > -1) & (abs(v) < np.minimum(1, 3.5 * (1 - u))),
}


def fractal(
    shape: tuple[int, int], rng: np.random.Generator, *, size: float, roughness: float = 0.5
) -> np.ndarray:
    """(rows, cols) noise of unit variance, with blobs `size` pixels wide and finer detail.

    `roughness` runs from 0 (smooth) to 1 (grainy).
    """
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    amplitude = (1 + (2 * size * frequency) ** 2) ** (roughness - 1.5)
    noise = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(shape)) * amplitude, shape)
    return (noise - noise.mean()) / (noise.std() or 1)


def stamp(
    kind: Shape, length: float, width: float, angle: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A shape at a random offset within a pixel.

    Returns the (rows, cols) share of each pixel that it covers, and its exact xyxy bounds there.
    """
    side = int(np.hypot(length, width)) + 3
    steps = (np.arange(side * _SUBPIXELS) + 0.5) / _SUBPIXELS - side / 2
    y, x = steps[:, None] + rng.uniform(-0.5, 0.5), steps + rng.uniform(-0.5, 0.5)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    inside = _INSIDE[kind](2 * along / length, 2 * across / width)
    inside.flat[np.hypot(x, y).argmin()] = True
    rows, cols = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    bounds = np.array([cols[0], rows[0], cols[-1] + 1, rows[-1] + 1]) / _SUBPIXELS
    cover = inside.reshape(side, _SUBPIXELS, side, _SUBPIXELS).mean(axis=(1, 3), dtype=np.float32)
    (left, top), (right, bottom) = bounds[:2].astype(int), np.ceil(bounds[2:]).astype(int)
    return cover[top:bottom, left:right], bounds - (left, top, left, top)
