"""From score maps and thresholds to a ranked list of objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubespot.engine.scene import Scene
from cubespot.targets.classical import unit_rows
from cubespot.targets.whitening import background_whitener, unit_gain_filters


@dataclass(frozen=True)
class Detection:
    """Touching pixels above the threshold. Positions are zero-based, in the score map."""

    rank: int
    material: str
    row: float
    """Of the centroid; the centre of the first pixel is 0."""
    col: float
    peak_row: int
    peak_col: int
    box: tuple[int, int, int, int]
    """(top, left, bottom, right), ready for `scores[top:bottom, left:right]`."""
    area: int
    """In pixels."""
    score: float
    """At the peak."""
    fill: float | None
    """The estimated share of the peak pixel that the material covers; None without a target."""
    angle: float | None
    """Degrees between the peak pixel's spectrum and the target: 0 is a perfect match."""
    coherence: float | None
    """The cosine between them once the background is removed: 1 is a perfect match, at any fill."""


@dataclass(frozen=True, eq=False)
class Objects:
    """The labelled pixels behind a list of detections."""

    detections: list[Detection]
    rows: np.ndarray
    cols: np.ndarray
    layers: np.ndarray
    """For each pixel, the index of its detection's material."""


def find_objects(
    layers: np.ndarray,
    thresholds: Sequence[float],
    names: Sequence[str],
    scene: Scene,
    targets: np.ndarray,
) -> Objects:
    """Group (k, rows, cols) scores above their thresholds into objects, best first."""
    from scipy import ndimage

    above = np.zeros(layers.shape[1:], bool)
    best = np.zeros(layers.shape[1:], np.int32)
    top = np.full(layers.shape[1:], -np.inf, np.float32)
    for index, (layer, threshold) in enumerate(zip(layers, thresholds, strict=True)):
        wins = (layer > threshold) & (layer > top)
        above |= wins
        best[wins], top[wins] = index, layer[wins]
    labels, _ = ndimage.label(above, np.ones((3, 3)))
    rows, cols = np.nonzero(above)
    order = np.lexsort((-top[rows, cols], labels[rows, cols]))
    rows, cols = rows[order], cols[order]
    starts = np.flatnonzero(np.diff(labels[rows, cols], prepend=0))
    areas = np.diff(starts, append=len(rows))
    peak_rows, peak_cols = rows[starts], cols[starts]
    materials = best[peak_rows, peak_cols]
    matches = _matches(scene, scene.pixels(peak_rows, peak_cols), targets, materials)
    detections = []
    for rank, at in enumerate(np.argsort(-top[peak_rows, peak_cols], kind="stable"), 1):
        r, c = (axis[starts[at] : starts[at] + areas[at]] for axis in (rows, cols))
        box = (int(r.min()), int(c.min()), int(r.max()) + 1, int(c.max()) + 1)
        fill, angle, coherence = matches[at]
        detections.append(
            Detection(
                rank, names[materials[at]], float(r.mean()), float(c.mean()), int(r[0]), int(c[0]),
                box, len(r), float(top[r[0], c[0]]), fill, angle, coherence,
            )
        )
    return Objects(detections, rows, cols, np.repeat(materials, areas))


def _matches(scene: Scene, pixels: np.ndarray, targets: np.ndarray, materials: np.ndarray) -> list:
    if not len(targets):
        return [(None, None, None)] * len(pixels)
    mean, whiten = scene.moments.mean, background_whitener(scene.moments)
    fill = np.vecdot(pixels - mean, unit_gain_filters(whiten, targets - mean)[materials])
    cosine = np.vecdot(unit_rows(pixels.astype(float)), unit_rows(targets)[materials])
    coherence = np.vecdot(
        unit_rows((pixels - mean) @ whiten), unit_rows((targets - mean) @ whiten)[materials]
    )
    angle = np.degrees(np.arccos(np.clip(cosine, -1, 1)))
    return np.column_stack([np.clip(fill, 0, 1), angle, coherence]).tolist()
