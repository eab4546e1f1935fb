"""Place shapes into a background, and keep their boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from cubespot.simulation.textures import WIDTHS, Shape, fractal, stamp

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
    blur: float = 0.0
    """The standard deviation, in pixels, by which the optics spread its edge."""
    huddles: bool = False
    """Whether it goes right beside the item before it, as parked cars and stacked goods do."""


@dataclass(frozen=True, eq=False)
class ObjectScene:
    """A simulated image and its boxes."""

    values: np.ndarray
    """(rows, cols, bands) float32."""
    xyxy: np.ndarray
    labels: np.ndarray


def library_items(
    spectra: np.ndarray,
    others: np.ndarray,
    *,
    count: int,
    shapes: Sequence[Shape],
    lengths: tuple[float, float],
    rng: np.random.Generator,
) -> list[Item]:
    """`count` objects of the (classes, bands) spectra, and half as many decoys.

    A decoy is one of the (n, bands) `others`, recoloured. It teaches a detector that a pasted
    shape alone is not an object.
    """
    items = []
    for label in [*rng.integers(len(spectra), size=count).tolist(), *[None] * (count // 2)]:
        base = others[rng.integers(len(others))] if label is None else spectra[label]
        # Real objects differ from a library's sample in brightness, and a little in colour.
        drift = _smooth_curve(len(base), rng) * (0.5 if label is None else 0.04)
        spectrum = base * np.exp(rng.uniform(-0.3, 0.2) + drift)
        length = float(np.exp(rng.uniform(*np.log(lengths))))
        shape = shapes[int(rng.integers(len(shapes)))]
        width = length * rng.uniform(*WIDTHS[shape])
        blur, huddles = rng.uniform(0.2, 0.7), rng.random() < 0.4
        items.append(Item(label, spectrum, shape, length, width, blur, huddles))
    return items


def _smooth_curve(bands: int, rng: np.random.Generator) -> np.ndarray:
    waves = np.arange(1, 7)[:, None]
    phase = np.linspace(0, np.pi, bands) * waves + rng.uniform(0, 2 * np.pi, waves.shape)
    return (rng.standard_normal(waves.shape) / np.sqrt(waves) * np.cos(phase)).sum(axis=0)


def place(
    background: np.ndarray,
    items: Sequence[Item],
    rng: np.random.Generator,
    *,
    noise: np.ndarray | float = 0.0,
) -> ObjectScene:
    """Mix each item into a copy of the background, at a random angle and a free place.

    Items stay whole and off pixels with no data, and never hide one another. One that finds no
    room is left out. `noise` is the (bands,) standard deviation that a real background already has.
    """
    values = background.astype(np.float32)
    solid = np.asarray(np.isnan(values).all(axis=-1))
    near = solid.copy()
    boxes, labels = [], []
    last = None
    for item in items:
        cover, bounds = stamp(item.shape, item.length, item.width, rng.uniform(0, 2 * np.pi), rng)
        if item.blur:
            cover = gaussian_filter(np.pad(cover, 1), item.blur, mode="constant")
            bounds = bounds + 1
        height, width = cover.shape
        core = cover >= 0.3 * cover.max()
        corner = _free_corner(solid, core, rng, around=last) if item.huddles and last else None
        if (corner := corner or _free_corner(near, np.ones_like(core), rng)) is None:
            continue
        top, left = last = corner
        near[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1] = True
        solid[top : top + height, left : left + width] |= core
        under = values[top : top + height, left : left + width]
        texture = 1 + _TEXTURE * fractal((height, width), rng, size=item.length / 2)
        surface = texture[..., None] * item.spectrum + noise * rng.standard_normal(under.shape)
        under += cover[..., None] * np.nan_to_num(surface - under)
        if item.label is not None:
            boxes.append(bounds + np.array([left, top, left, top]))
            labels.append(item.label)
    xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    return ObjectScene(values, xyxy, np.array(labels, np.int64))


def _free_corner(
    taken: np.ndarray,
    footprint: np.ndarray,
    rng: np.random.Generator,
    *,
    around: tuple[int, int] | None = None,
) -> tuple[int, int] | None:
    """A random top and left that keep the footprint clear; with `around`, the nearest to it."""
    height, width = footprint.shape
    room = np.array(taken.shape) - footprint.shape + 1
    if room.min() < 1:
        return None
    if around is None:
        corners = rng.integers(0, room, (_TRIES, 2))
    else:
        steps = rng.normal(0, max(height, width), (_TRIES, 2)).round().astype(int)
        corners = (around + steps[np.hypot(*steps.T).argsort()]).clip(0, room - 1)
    for top, left in corners.tolist():
        if not (taken[top : top + height, left : left + width] & footprint).any():
            return top, left
    return None
