"""What `detect` returns."""

from dataclasses import dataclass, field
from functools import cached_property, reduce
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.images import each_layer
from cubespot.engine.scene import Scene
from cubespot.io.cubes.memory import like_input
from cubespot.materials.detectors.detector import Detector, Query, Scorer
from cubespot.materials.matching import Matcher
from cubespot.materials.regions import Detection, Objects, find_objects
from cubespot.materials.thresholds import fit_threshold


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Score maps, with all that is needed to threshold, explain and save them."""

    layers: np.ndarray
    """(materials, rows, cols) float32; higher is more target-like; NaN where there is no data."""
    names: tuple[str, ...]
    """One for each layer."""
    method: str
    detector: Detector
    scorer: Scorer
    scene: Scene
    query: Query
    false_alarm_rate: float
    confirm: bool
    notes: tuple[str, ...]
    """One line for each decision made on the input."""
    inputs: tuple[Path, ...] = ()
    """Every file that was read."""
    request: dict[str, Any] = field(default_factory=dict)
    """How the cube and the target were asked for, as JSON."""
    seconds: float = 0.0
    template: Any = None
    """The xarray.DataArray that was searched, if it was one."""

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
        return Matcher.of(self.scene, self.query.targets) if len(self.query.targets) else None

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

    def objects_above(
        self, thresholds: tuple[float, ...], *, confirm: bool | None = None
    ) -> Objects:
        """The detections at other thresholds, one for each layer."""
        confirm = self.confirm if confirm is None else confirm
        return find_objects(
            self.layers, thresholds, self.names, self.scene, self.matcher, confirm=confirm
        )

    def detections(
        self, *, threshold: float | None = None, confirm: bool | None = None
    ) -> list[Detection]:
        """The objects above the fitted threshold, or above a given score, best first.

        `confirm=False` also lists those whose spectra do not bear out the target.
        """
        if threshold is None and confirm is None:
            return list(self.objects.detections)
        thresholds = self.thresholds if threshold is None else (threshold,) * len(self.layers)
        return self.objects_above(thresholds, confirm=confirm).detections

    def to_xarray(self) -> Any:
        """The scores as a DataArray, with the coordinates of the input if it was one."""
        import xarray

        source = self.template
        if source is None:
            source = xarray.DataArray(self.layers[0][..., None], dims=("y", "x", "band"))
        return like_input(self.scores, source, list(self.names))

    def save(self, out: str | PathLike[str], **options: Any) -> Path:
        """Write the result into a folder. `options` are those of `SaveOptions`."""
        from cubespot.materials.saving import SaveOptions, save_result

        return save_result(self, Path(out), SaveOptions(**options))

    def _repr_html_(self) -> str:
        from cubespot.materials.saving import notebook_html

        return notebook_html(self)
