"""From score maps and thresholds to a ranked list of objects."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from cubespot.background.whitening import unit_rows
from cubespot.core.images import each_layer
from cubespot.engine.scene import Scene
from cubespot.engine.windows import stored_at
from cubespot.materials.matching import Matcher

_RIM = 0.25


@dataclass(frozen=True)
class Detection:
    """Touching pixels above the threshold that hold the material.

    Positions are zero-based, in the score map.

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (40, 50, 8))
    >>> cube[5:7, 10:13] = paint = np.linspace(0.1, 0.6, 8)
    >>> (found,) = cubespot.detect(cube, paint).detections()
    >>> found.box, found.area
    ((5, 10, 7, 13), 6)
    """

    rank: int
    material: str
    row: float
    """Of the centroid, weighted by fill; the centre of the first pixel is 0."""
    col: float
    peak_row: int
    peak_col: int
    fullest_row: int
    """Of the pixel that holds the most of the material; the peak's without a target."""
    fullest_col: int
    box: tuple[int, int, int, int]
    """(top, left, bottom, right), ready for `scores[top:bottom, left:right]`."""
    area: int
    """In pixels."""
    score: float
    """At the peak."""
    fill: float | None
    """The estimated share of its fullest pixel that the material covers; None without a target."""
    angle: float | None
    """Degrees between that pixel's spectrum and the target: 0 is a perfect match."""
    coherence: float | None
    """The cosine between them once the background is removed: 1 is a perfect match."""
    confirmed: bool
    """Whether some pixel of it is explained as the target mixed with background."""


@dataclass(frozen=True, eq=False)
class Objects:
    """A list of detections, and the pixels that they cover."""

    detections: list[Detection]
    rows: np.ndarray
    cols: np.ndarray
    layers: np.ndarray
    """For each pixel, the index of its detection's material."""
    unconfirmed: int
    """How many more objects passed the threshold but were left out."""


@dataclass(frozen=True, eq=False)
class _Pixels:
    """Columns with one entry for each pixel of each object."""

    objects: np.ndarray
    layers: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    scores: np.ndarray
    fill: np.ndarray
    angle: np.ndarray
    coherence: np.ndarray
    confirmed: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "_Pixels":
        return _Pixels(*(getattr(self, column.name)[which] for column in fields(self)))

    def best(self, column: np.ndarray) -> np.ndarray:
        """For each object in turn, the index of its pixel that is highest in a column."""
        order = np.lexsort((-column, self.objects))
        return order[np.diff(self.objects[order], prepend=-1) != 0]


def find_objects(
    layers: np.ndarray,
    thresholds: Sequence[float],
    names: Sequence[str],
    scene: Scene,
    matcher: Matcher | None,
    *,
    confirm: bool = True,
) -> Objects:
    """Group (k, rows, cols) scores above their thresholds into objects, best first.

    An object that several materials claim is listed once, under the one that matches it best.
    With `confirm`, objects whose spectra do not bear out the target are counted but not listed.
    """
    pixels = _without_rims(_measure(layers, thresholds, scene, matcher))
    confirmed = np.isin(pixels.objects, pixels.objects[pixels.confirmed])
    if len(layers) > 1:
        kept = _best_claims(pixels, confirmed, layers.shape[2])
        pixels, confirmed = pixels[kept], confirmed[kept]
    unconfirmed = 0
    if confirm:
        unconfirmed = len(np.unique(pixels.objects[~confirmed]))
        pixels = pixels[confirmed]
    detections = _describe(pixels, names, matched=matcher is not None)
    return Objects(detections, pixels.rows, pixels.cols, pixels.layers, unconfirmed)


def label_pixels(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Number, from 0, the 8-connected groups of (n,) pixels that are given in raster order."""
    if len(rows) < 2:
        return np.zeros(len(rows), int)
    from scipy import ndimage

    # Empty rows and columns shrink to one, so the cost follows the pixels and not the image.
    places = tuple(map(_closed_up, (rows, cols)))
    image = np.zeros([place.max() + 1 for place in places], bool)
    image[places] = True
    return ndimage.label(image, np.ones((3, 3)))[0][places] - 1


def _closed_up(indices: np.ndarray) -> np.ndarray:
    used, inverse = np.unique(indices, return_inverse=True)
    return np.minimum(np.diff(used, prepend=used[0]), 2).cumsum()[inverse]


def _measure(
    layers: np.ndarray, thresholds: Sequence[float], scene: Scene, matcher: Matcher | None
) -> _Pixels:
    parts, count = [], 0
    for index, (layer, threshold) in enumerate(zip(each_layer(layers), thresholds, strict=True)):
        rows, cols = np.divmod(np.flatnonzero(layer > threshold), layer.shape[1])
        objects = count + label_pixels(rows, cols)
        parts.append((objects, np.full(len(rows), index), rows, cols, layer[rows, cols]))
        count = objects.max(initial=count - 1) + 1
    objects, materials, rows, cols, scores = map(np.concatenate, zip(*parts, strict=True))
    fill, angle, coherence = np.ones((3, len(rows)))
    confirmed = np.ones(len(rows), bool)
    if matcher is not None:
        directions = unit_rows(matcher.spectra)
        for group, stored in stored_at(scene.cube, rows, cols):
            centred = scene.cube.scale(stored[:, scene.bands], scene.bands, scene.centre)
            match = matcher.match(centred, materials[group])
            cosine = np.vecdot(unit_rows(centred + scene.centre), directions[materials[group]])
            angle[group] = np.degrees(np.arccos(np.clip(cosine, -1, 1)))
            fill[group], coherence[group] = match.fill, match.coherence
            confirmed[group] = match.confirmed
    return _Pixels(objects, materials, rows, cols, scores, fill, angle, coherence, confirmed)


def _without_rims(pixels: _Pixels) -> _Pixels:
    """Drop the pixels that passed on their neighbours' strength and hold none of the material."""
    most = np.minimum(pixels.fill[pixels.best(pixels.fill)], 1)[pixels.objects]
    kept = pixels.confirmed | (pixels.fill >= _RIM * most)
    kept[pixels.best(pixels.scores)] = True
    return pixels[kept]


def _best_claims(pixels: _Pixels, confirmed: np.ndarray, width: int) -> np.ndarray:
    """Which pixels belong to an object that no other material beats at its best pixel."""
    merit = pixels.coherence + 2 * confirmed
    places = pixels.rows * width + pixels.cols
    order = np.lexsort((-merit, places))
    winners = order[np.diff(places[order], prepend=-1) != 0]
    unbeaten = np.intersect1d(pixels.best(merit), winners)
    return np.isin(pixels.objects, pixels.objects[unbeaten])


def _describe(pixels: _Pixels, names: Sequence[str], matched: bool) -> list[Detection]:
    pixels = pixels[np.argsort(pixels.objects, kind="stable")]
    starts = np.flatnonzero(np.diff(pixels.objects, prepend=-1))
    peaks = pixels[pixels.best(pixels.scores)]
    # Among pixels that are about as full, the closer match is the better witness.
    fullness = np.minimum(pixels.fill, 1) + pixels.coherence / 4
    fullest = pixels[pixels.best(fullness)] if matched else peaks
    weights = np.clip(pixels.fill, 1e-6, 1)
    places = np.column_stack([pixels.rows, pixels.cols])
    centroids = np.add.reduceat(places * weights[:, None], starts)
    centroids /= np.add.reduceat(weights, starts)[:, None]
    corners = [np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts) + 1]
    boxes, areas = np.hstack(corners), np.diff(starts, append=len(places))
    confirmed = np.logical_or.reduceat(pixels.confirmed, starts)
    return [
        Detection(
            rank=rank,
            material=names[peaks.layers[at]],
            row=round(float(centroids[at, 0]), 6),
            col=round(float(centroids[at, 1]), 6),
            peak_row=int(peaks.rows[at]),
            peak_col=int(peaks.cols[at]),
            fullest_row=int(fullest.rows[at]),
            fullest_col=int(fullest.cols[at]),
            box=tuple(boxes[at].tolist()),
            area=int(areas[at]),
            score=float(peaks.scores[at]),
            fill=float(np.clip(fullest.fill[at], 0, 1)) if matched else None,
            angle=float(fullest.angle[at]) if matched else None,
            coherence=float(fullest.coherence[at]) if matched else None,
            confirmed=bool(confirmed[at]),
        )
        for rank, at in enumerate(np.argsort(-peaks.scores, kind="stable"), 1)
    ]
