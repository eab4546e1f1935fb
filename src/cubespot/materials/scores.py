"""Score maps and the objects in them. Nothing here knows of output files."""

from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np

from cubespot.background.background import Background
from cubespot.core.errors import MismatchError
from cubespot.core.images import each_layer
from cubespot.engine.scene import Scene
from cubespot.engine.windows import fingerprint
from cubespot.materials.detectors.detector import Detector, Query, Scorer
from cubespot.materials.matching import Matcher
from cubespot.materials.regions import Detection, Objects, find_objects
from cubespot.materials.thresholds import fit_threshold


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Score maps, with all that is needed to threshold and explain them."""

    layers: np.ndarray
    """(materials, rows, cols) float32; higher is more target-like; NaN where there is no data."""
    names: tuple[str, ...]
    """One for each layer."""
    method: str
    detector: Detector
    scorer: Scorer
    scene: Scene
    background: Background
    """What the scores are relative to."""
    query: Query
    false_alarm_rate: float
    confirm: bool
    notes: tuple[str, ...]
    """One line for each decision made on the input."""
    inputs: tuple[Path, ...] = ()
    """Every file that was read."""
    seconds: float = 0.0
    fingerprint: int | None = None
    """Of the caller's array, if that was too large to copy."""

    @property
    def scores(self) -> np.ndarray:
        """(rows, cols) for one material, (rows, cols, materials) for several."""
        return self.layers[0] if len(self.layers) == 1 else np.moveaxis(self.layers, 0, -1)

    def best_scores(self) -> np.ndarray:
        """(rows, cols): each pixel's highest score for any material."""
        return reduce(np.fmax, each_layer(self.layers))

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.scores, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        _, rows, cols = self.layers.shape
        what = self.names[0] if len(self.names) == 1 else f"{len(self.names)} materials"
        return f"<Result: {self.method} for {what} on {rows} x {cols} pixels>"

    @cached_property
    def matcher(self) -> Matcher | None:
        """Compares pixels with the targets; None for a search without one."""
        self.check_unchanged()
        targets = self.query.targets
        return Matcher.of(self.scene, self.background, targets) if len(targets) else None

    @cached_property
    def thresholds(self) -> tuple[float, ...]:
        """For each layer, the score that background exceeds at `false_alarm_rate`."""
        sample = self.scene.sample
        likely = self.matcher.likely if self.matcher else np.zeros((1, len(sample.rows)), bool)
        return tuple(
            fit_threshold(
                sample.of(layer)[sample.clear_of(found)], self.false_alarm_rate, self.detector.tail
            )
            for layer, found in zip(each_layer(self.layers), likely, strict=True)
        )

    @cached_property
    def objects(self) -> Objects:
        """The detections at the fitted thresholds, with their pixels."""
        return self.objects_above(self.thresholds)

    @cached_property
    def mask(self) -> np.ndarray:
        """(rows, cols) integers: 0, or the number (from 1) of the material listed there.

        Where objects of two materials overlap, the higher score has the pixel.
        """
        objects = self.objects
        mask = np.zeros(self.layers.shape[1:], np.min_scalar_type(len(self.names)))
        order = np.argsort(-self.layers[objects.layers, objects.rows, objects.cols], kind="stable")
        places = np.ravel_multi_index((objects.rows[order], objects.cols[order]), mask.shape)
        places, best = np.unique(places, return_index=True)
        mask.flat[places] = objects.layers[order[best]] + 1
        return mask

    def check_unchanged(self) -> None:
        """Refuse to read the cube again if it is an array that has changed since the search."""
        if self.fingerprint is not None and self.fingerprint != fingerprint(self.scene.cube):
            raise MismatchError(
                "The array has changed since it was searched, and was too large to copy. List and "
                "save the result before you change it, or search a copy."
            )

    def objects_above(
        self, thresholds: tuple[float, ...], *, confirm: bool | None = None
    ) -> Objects:
        """The detections at other thresholds, one for each layer."""
        self.check_unchanged()
        confirm = self.confirm if confirm is None else confirm
        return find_objects(
            self.layers, thresholds, self.names, self.scene, self.matcher, confirm=confirm
        )

    def detections(
        self, *, threshold: float | None = None, confirm: bool | None = None
    ) -> list[Detection]:
        """List the objects found.

        Parameters
        ----------
        threshold
            The score to pass, in place of the fitted thresholds.
        confirm
            False also lists the objects whose spectra do not bear out the target.

        Returns
        -------
        list of Detection
            Best first.
        """
        if threshold is None and confirm is None:
            return list(self.objects.detections)
        thresholds = self.thresholds if threshold is None else (threshold,) * len(self.layers)
        return self.objects_above(thresholds, confirm=confirm).detections
