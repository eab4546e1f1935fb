"""Place shapes into a background, and keep their boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubespot.core.simulation.textures import Shape, fractal, stamp

_TRIES = 40
_TEXTURE = 0.06


@dataclass(frozen=True, eq=False)
class Item:
    """One thing to place."""

    label: int | None
    """None for a decoy, which gets no box."""
    spectrum: np.ndarray
    """(bands,) in the background's units. NaN bands keep the background's values."""
    shape: Shape
    length: float
    width: float


@dataclass(frozen=True, eq=False)
class ObjectScene:
    """A simulated image and its boxes."""

    values: np.ndarray
    """(rows, cols, bands) float32."""
    xyxy: np.ndarray
    labels: np.ndarray


def place(background: np.ndarray, items: Sequence[Item], rng: np.random.Generator) -> ObjectScene:
    """Mix each item into a copy of the background, at a random angle and a free place.

    Items stay whole, apart and off pixels with no data. One that finds no room is left out.
    """
    values = background.astype(np.float32)
    taken = np.isnan(values).all(axis=-1)
    boxes, labels = [], []
    for item in items:
        cover, bounds = stamp(item.shape, item.length, item.width, rng.uniform(0, 2 * np.pi), rng)
        height, width = cover.shape
        if (corner := _free_corner(taken, height, width, rng)) is None:
            continue
        top, left = corner
        taken[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1] = True
        under = values[top : top + height, left : left + width]
        texture = 1 + _TEXTURE * fractal((height, width), rng, size=item.length / 2)
        change = texture[..., None] * item.spectrum - under
        under += cover[..., None] * np.nan_to_num(change)
        if item.label is not None:
            boxes.append(bounds + np.array([left, top, left, top]))
            labels.append(item.label)
    xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    return ObjectScene(values, xyxy, np.array(labels, np.int64))


def _free_corner(
    taken: np.ndarray, height: int, width: int, rng: np.random.Generator
) -> tuple[int, int] | None:
    room = (taken.shape[0] - height + 1, taken.shape[1] - width + 1)
    for top, left in rng.integers(0, room, (_TRIES, 2)).tolist() if min(room) > 0 else ():
        if not taken[top : top + height, left : left + width].any():
            return top, left
    return None
