"""From score maps and thresholds to groups of touching pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cubespot.materials.maps import ScoreMaps

# Another method's pixel that is less likely than this passed on its neighbours' strength.
_RIM = 0.1
_CLEAR = 0.95
_COLUMNS = ("objects", "materials", "rows", "cols", "scores", "probabilities")


@dataclass(frozen=True, eq=False)
class Regions:
    """One entry for each pixel of each object: best object first, and its best pixel first."""

    objects: np.ndarray
    """Numbered from 0."""
    materials: np.ndarray
    rows: np.ndarray
    cols: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray
    """NaN where they are not known."""
    enough: float | None = None
    """The probability that confirms an object; None if they were not judged."""

    @classmethod
    def above(cls, maps: ScoreMaps, thresholds: Sequence[float]) -> "Regions":
        """The touching pixels of each material that pass its threshold."""
        limits, parts = np.array(thresholds, np.float32), []
        for slot, (plane, owners) in enumerate(maps.slots()):
            limit = limits[slot] if maps.owners is None else limits[owners]
            rows, cols = np.divmod(np.flatnonzero(plane > limit), plane.shape[1])
            parts.append((owners[rows, cols], rows, cols, plane[rows, cols]))
        *places, scores = map(np.concatenate, zip(*parts, strict=True))
        materials, rows, cols = (column.astype(np.int32) for column in places)
        return cls(
            materials, materials, rows, cols, scores, np.full_like(scores, np.nan)
        )._grouped()

    def judged_by(
        self, probability: Callable[..., np.ndarray], enough: float, *, trim: bool = False
    ) -> "Regions":
        """By `probability(materials, rows, cols)`. `trim` drops confirmed objects' rims."""
        probabilities = probability(self.materials, self.rows, self.cols)
        judged = replace(self, probabilities=probabilities, enough=enough)
        if not trim:
            return judged
        return judged._only(~judged.confirmed | (probabilities > _RIM))._grouped()

    @property
    def judged(self) -> bool:
        return self.enough is not None

    @cached_property
    def starts(self) -> np.ndarray:
        """For each object, the index of its first pixel."""
        return np.flatnonzero(np.diff(self.objects, prepend=-1))

    @cached_property
    def areas(self) -> np.ndarray:
        """For each object, in pixels."""
        return np.diff(self.starts, append=len(self.objects))

    @cached_property
    def confirmed(self) -> np.ndarray:
        """For each pixel, whether its object is; True if they were not judged."""
        if self.enough is None:
            return np.ones(len(self.objects), bool)
        return ~(np.maximum.reduceat(self.probabilities, self.starts) <= self.enough)[self.objects]

    def keep(self, objects: np.ndarray) -> "Regions":
        """Only the objects that are True."""
        kept = self._only(objects[self.objects])
        return replace(kept, objects=(np.cumsum(objects) - 1)[kept.objects])

    def without_rims(self) -> "Regions":
        """A clear object lends probability to the pixels round it, which would swell its area."""
        likely, clear = self.probabilities > 0.5, self.probabilities > _CLEAR
        mostly = 2 * np.bincount(self.objects, clear) > np.bincount(self.objects, likely)
        return self._only(likely | ~mostly[self.objects])

    def within(self, mask: np.ndarray) -> "Regions":
        """Only the pixels that a (rows, cols) mask holds."""
        return self._only(mask[self.rows, self.cols])._grouped()

    def without_overlaps(self) -> "Regions":
        """An object that several materials claim goes to the one with the most probability in it.

        Of objects that only share a part, the more probable has each pixel.
        """
        width = int(self.cols.max(initial=0)) + 1
        distinct, places = np.unique(
            self.rows.astype(np.int64) * width + self.cols, return_inverse=True
        )
        if len(distinct) == len(places):
            return self
        merit = np.where(np.isnan(self.probabilities), self.scores, self.probabilities).astype(
            float
        )
        weight = np.bincount(self.objects, merit)[self.objects] + len(merit) * self.confirmed
        kept = np.bincount(self.objects, _wins(places, weight)) >= self.areas / 2
        standing = np.where(kept[self.objects], merit + 2 * self.confirmed, -np.inf)
        return self._only(kept[self.objects] & _wins(places, standing))._ranked()

    def _only(self, pixels: np.ndarray) -> "Regions":
        return replace(self, **{name: getattr(self, name)[pixels] for name in _COLUMNS})

    def _grouped(self) -> "Regions":
        objects, count = np.empty(len(self.rows), np.int32), 0
        order = np.argsort(self.materials, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(self.materials[order])) + 1):
            objects[own] = count + label_pixels(self.rows[own], self.cols[own])
            count = objects[own].max(initial=-1) + 1
        return replace(self, objects=objects)._ranked()

    def _ranked(self) -> "Regions":
        by_score = np.argsort(-self.scores, kind="stable")
        first = np.full(self.objects.max(initial=0) + 1, len(by_score))
        np.minimum.at(first, self.objects[by_score], np.arange(len(by_score)))
        ranks = np.argsort(np.argsort(first)).astype(np.int32)[self.objects]
        return replace(self, objects=ranks)._only(
            by_score[np.argsort(ranks[by_score], kind="stable")]
        )


def label_pixels(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Number, from 0, the 8-connected groups of (n,) pixels."""
    if len(rows) < 2:
        return np.zeros(len(rows), int)
    from scipy import ndimage

    # Empty rows and columns shrink to one, so the cost follows the pixels and not the image.
    places = tuple(map(_closed_up, (rows, cols)))
    image = np.zeros([place.max() + 1 for place in places], bool)
    image[places] = True
    return ndimage.label(image, np.ones((3, 3)))[0][places] - 1


def _closed_up(indices: np.ndarray) -> np.ndarray:
    used = np.bincount(indices) > 0
    return np.cumsum(used | np.roll(used, 1), dtype=np.int32)[indices]


def _wins(places: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Which entries have the highest merit at their place; of equals, the first."""
    order = np.lexsort((-merit, places))
    wins = np.zeros(len(places), bool)
    wins[order[np.diff(places[order], prepend=-1) != 0]] = True
    return wins
