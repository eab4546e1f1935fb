"""Score maps and the objects in them. Nothing here knows of output files."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from cubespot.background.background import Background
from cubespot.core.errors import MismatchError
from cubespot.engine.scene import Scene
from cubespot.engine.spatial import dilate
from cubespot.engine.windows import fingerprint
from cubespot.materials.detections import Candidate, Detection, Objects
from cubespot.materials.detectors.auto.detector import Auto, AutoScorer
from cubespot.materials.detectors.detector import Detector, Query, Scorer
from cubespot.materials.maps import ScoreMaps
from cubespot.materials.matching import Matcher
from cubespot.materials.regions import Regions
from cubespot.materials.selection import ListOptions
from cubespot.materials.thresholds import (
    BORNE_OUT,
    POSSIBLE,
    PROBABLE,
    SURE,
    counted_threshold,
    default_false_alarm_rate,
    fit_threshold,
    surviving_threshold,
)


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Score maps, with all that is needed to threshold and explain them."""

    maps: ScoreMaps
    """Higher is more target-like."""
    names: tuple[str, ...]
    """One for each material."""
    spectrum_names: tuple[str, ...]
    """One for each target spectrum; a family has several."""
    method: str
    detector: Detector
    scorer: Scorer
    scene: Scene
    background: Background
    """What the scores are relative to."""
    query: Query
    listing: ListOptions
    false_alarm_rate: float | None
    """As it was asked for."""
    confirm: bool
    notes: tuple[str, ...]
    """One line for each decision made on the input."""
    inputs: tuple[Path, ...] = ()
    """Every file that was read."""
    seconds: float = 0.0
    fingerprint: int | None = None
    """Of the caller's array, if that was too large to copy."""
    judge: Auto = field(default_factory=Auto)
    """What confirms the objects of another method."""

    @cached_property
    def scores(self) -> np.ndarray:
        """(rows, cols) for one material, (rows, cols, materials) for several."""
        return self.maps[0] if len(self.maps) == 1 else np.moveaxis(self.maps.stacked(), 0, -1)

    @property
    def mask(self) -> np.ndarray:
        """(rows, cols) integers: 0, or the number (from 1) of the material listed there."""
        return self.objects.mask

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.scores, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        rows, cols = self.maps.shape
        what = self.names[0] if len(self.names) == 1 else f"{len(self.names)} materials"
        return f"<Result: {self.method} for {what} on {rows} x {cols} pixels>"

    def detections(
        self,
        *,
        threshold: float | None = None,
        confirm: bool | None = None,
        min_area: int | None = None,
        top: int | None = None,
    ) -> list[Detection]:
        """List the objects found.

        Parameters
        ----------
        threshold
            The score to pass. For `auto` it is a probability, and needs no confirmation.
        confirm
            False also lists the objects that are not probable enough.
        min_area
            Leave out objects of fewer pixels.
        top
            List only this many.

        Returns
        -------
        list of Detection
            Best first.
        """
        asked = {"threshold": threshold, "min_area": min_area, "top": top}
        changes = {name: value for name, value in asked.items() if value is not None}
        if not changes and confirm is None:
            return list(self.objects.detections)
        listing = ListOptions.pick(dict(self.listing) | changes)
        listing.check(probability=self.detector.gives_probability)
        if threshold is None:
            regions = self.regions
        else:
            regions = self.regions_above((threshold,) * len(self.names))
        return self.select(regions, listing, confirm).detections

    @cached_property
    def objects(self) -> Objects:
        """The list, with its pixels."""
        return self.select(self.regions, self.listing)

    @cached_property
    def regions(self) -> Regions:
        """All that passes the thresholds."""
        return self.regions_above(self.thresholds)

    def regions_above(self, thresholds: tuple[float, ...]) -> Regions:
        """All that passes other thresholds, one for each material, judged by its probability."""
        self.check_unchanged()
        return self.judged(Regions.above(self.maps, thresholds), self.maps, self.scene)

    def judged(self, regions: Regions, maps: ScoreMaps, scene: Scene) -> Regions:
        """The regions of this search's maps of some scene, with their probabilities."""
        if self.detector.gives_probability:
            return regions.judged_by(maps.at, PROBABLE)
        if not self.detector.needs_target:
            return regions.judged_by(lambda *_: regions.probabilities, -np.inf)
        by_fit = self.listing.threshold is None and self.false_alarm_rate is None
        lowered = by_fit and any(used < fitted for fitted, used in self._fitted_thresholds)
        enough = PROBABLE if lowered else BORNE_OUT
        return regions.judged_by(partial(self._judge[1].score_at, scene), enough, trim=True)

    def select(
        self, regions: Regions, listing: ListOptions, confirm: bool | None = None
    ) -> Objects:
        """A list of some regions."""
        self.check_unchanged()
        confirm = self.confirms(listing) if confirm is None else confirm
        matcher = Matcher(self.scene, self.background, self.query)
        measure = matcher if self.detector.needs_target else None
        return listing.select(regions, self.names, self.maps.shape, measure, confirm=confirm)

    def confirms(self, listing: ListOptions) -> bool:
        """Whether a list leaves out improbable objects. A threshold on probability stands alone."""
        return self.confirm and not (self.detector.gives_probability and listing.threshold)

    @cached_property
    def thresholds(self) -> tuple[float, ...]:
        """For each material, the score that a listed pixel exceeds."""
        count, rate = len(self.names), self.false_alarm_rate
        if self.listing.threshold is not None:
            return (self.listing.threshold,) * count
        if self.detector.gives_probability:
            if rate is None:
                return (POSSIBLE,) * count
            best = self.maps.best()
            return (counted_threshold(best[self._ground(self.maps, SURE)], rate),) * count
        self.check_unchanged()
        if rate is None or not self.detector.needs_target:
            return tuple(used for _, used in self._fitted_thresholds)
        ground = self._ground(self._judge[1].score(self.scene, self.query)[0], PROBABLE)
        return tuple(counted_threshold(layer[ground], rate / count) for layer in self.maps)

    @cached_property
    def best_candidate(self) -> Candidate:
        """The pixel with the highest score, whether it is listed or not."""
        score, material, row, col = self.maps.peak()
        chance = float(score) if self.detector.gives_probability else None
        if chance is None and self.detector.needs_target:
            self.check_unchanged()
            chance = (
                self._judge[1].score_at(self.scene, *np.array([[material], [row], [col]])).item()
            )
        top, left = self.scene.cube.origin
        return Candidate(self.names[material], top + row, left + col, score, chance)

    def check_unchanged(self) -> None:
        """Refuse to read the cube again if it is an array that has changed since the search."""
        if self.fingerprint is not None and self.fingerprint != fingerprint(self.scene.cube):
            raise MismatchError(
                "The array has changed since it was searched, and was too large to copy. List and "
                "save the result before you change it, or search a copy."
            )

    @cached_property
    def _judge(self) -> tuple[ScoreMaps, AutoScorer]:
        """`auto`, which confirms the other methods' objects, and its maps of the scene's sample."""
        return self.judge.fit(self.scene, self.background, self.query).score_sample(self.scene)

    @cached_property
    def _fitted_thresholds(self) -> list[tuple[float, float]]:
        """For each material: that of the background's tail, and that which a common one needs."""
        rate = self.false_alarm_rate or default_false_alarm_rate(self.scene.count)
        sample, found = self.scene.sample, []
        likely = np.zeros(len(sample.rows), bool)
        for index, layer in enumerate(self.maps):
            if self.detector.needs_target:
                likely = self._judge[0].at(index, *sample.grid) > BORNE_OUT
            scores = sample.of(layer)
            ground = scores[sample.clear_of(likely)]
            fitted = fit_threshold(ground, rate / len(self.names), self.detector.tail)
            # Only confirmation can keep out what a lower threshold lets in.
            share = likely.mean() if self.confirm else 0
            found.append((fitted, surviving_threshold(fitted, scores[likely], share)))
        return found

    def _ground(self, probabilities: ScoreMaps, enough: float) -> np.ndarray:
        """(rows, cols) bool: the valid pixels that neither hold a material nor touch it."""
        regions = Regions.above(probabilities, (POSSIBLE,) * len(self.names))
        regions = regions.judged_by(probabilities.at, enough)
        held = np.zeros(self.maps.shape, np.float32)
        held[regions.rows[regions.confirmed], regions.cols[regions.confirmed]] = 1
        valid = self.maps.valid
        return next(ground for ground in (valid & (dilate(held) == 0), valid) if ground.any())
