"""A ranked list of objects, and what is known of each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cubespot.materials.matching import Match
from cubespot.materials.regions import Regions

Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], Match]
"""From the (n,) materials, rows and columns of some pixels to how they match."""
_MEASURED_PIXELS = 64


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
    """Of the centroid, weighted by fill in a small object; the centre of the first pixel is 0."""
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
    confirmed: bool | None
    """Whether its `probability` bears out the target; None if that was not worked out."""
    probability: float | None = None
    """That its best pixel holds the material, by `auto` whatever the method, if it is known."""


@dataclass(frozen=True)
class Candidate:
    """The best pixel of a search. Its position counts from the corner of the cube's file."""

    material: str
    row: int
    col: int
    score: float
    probability: float | None

    def __str__(self) -> str:
        worth = f"a score of {self.score:.3g}" * (self.score != self.probability)
        if self.probability is not None:
            worth += " and " * bool(worth) + f"a probability of {self.probability:.2g}"
        place = f"row {self.row}, column {self.col}"
        return f"The best candidate is {self.material} at {place}, with {worth}."


@dataclass(frozen=True, eq=False)
class Objects:
    """The listed regions of a scene."""

    regions: Regions
    names: Sequence[str]
    shape: tuple[int, int]
    measure: Measure | None = None
    unconfirmed: int = 0
    """How many more passed the threshold, but were not confirmed."""
    trimmed: int = 0
    """How many more were too small, or ranked too low."""

    @property
    def rows(self) -> np.ndarray:
        return self.regions.rows

    @property
    def cols(self) -> np.ndarray:
        return self.regions.cols

    @cached_property
    def mask(self) -> np.ndarray:
        """(rows, cols): 0, or the number (from 1) of the material listed there."""
        mask = np.zeros(self.shape, np.min_scalar_type(len(self.names)))
        mask[self.rows, self.cols] = self.regions.materials + 1
        return mask

    @cached_property
    def detections(self) -> list[Detection]:
        """Best first."""
        regions = self.regions
        starts, areas = regions.starts, regions.areas
        places = np.column_stack([regions.rows, regions.cols])
        unknown = [None] * len(starts)
        weights, fullest, matches = np.ones(len(places)), starts, [unknown] * 3
        if self.measure is not None and len(starts):
            weights, fullest, matches = self._measured(self.measure)
        centroids = np.add.reduceat(places * weights[:, None], starts)
        centroids /= np.add.reduceat(weights, starts)[:, None]
        corners = [np.minimum.reduceat(places, starts), np.maximum.reduceat(places, starts) + 1]
        chances = np.maximum.reduceat(regions.probabilities, starts).tolist()
        columns: list[Iterable[Any]] = [
            range(1, len(starts) + 1),
            [self.names[material] for material in regions.materials[starts]],
            *centroids.round(6).T.tolist(),
            *np.hstack([places[starts], places[fullest]]).T.tolist(),
            map(tuple, np.hstack(corners).tolist()),
            areas.tolist(),
            regions.scores[starts].tolist(),
            *matches,
            regions.confirmed[starts].tolist() if regions.judged else unknown,
            [None if np.isnan(chance) else chance for chance in chances],
        ]
        return [Detection(*values) for values in zip(*columns, strict=True)]

    def _measured(self, measure: Measure) -> tuple[np.ndarray, np.ndarray, list]:
        """Each pixel's weight; each object's fullest pixel, and its fill, angle and coherence."""
        regions = self.regions
        objects = regions.objects
        best = np.flatnonzero(np.arange(len(objects)) - regions.starts[objects] < _MEASURED_PIXELS)
        match = measure(regions.materials[best], regions.rows[best], regions.cols[best])
        fill = match.fill.clip(0, 1)
        weights = np.ones(len(objects))
        weights[best] = np.where(regions.areas[objects[best]] > _MEASURED_PIXELS, 1, fill + 1e-6)
        # Among pixels that are about as full, the closer match is the better witness.
        order = np.lexsort((-(fill + match.coherence / 4), objects[best]))
        chosen = order[np.diff(objects[best][order], prepend=-1) != 0]
        matches = np.array([fill, match.angle, match.coherence])[:, chosen]
        return weights, best[chosen], matches.tolist()
