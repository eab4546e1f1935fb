"""The labelled cubes as training sees them, and what is fitted to them before it starts."""

import math
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from cubespot.background.moments import Moments
from cubespot.core.errors import MismatchError
from cubespot.core.progress import log, progress
from cubespot.io.labels import Dataset, Sample
from cubespot.io.reading import list_some
from cubespot.objects.description import Description
from cubespot.objects.training.options import PRESETS, TrainOptions
from cubespot.spectral.bands import Matched, Sensor
from cubespot.spectral.units import brightness

_TYPICAL_OBJECT = 27.0
"""The size, in network pixels, that the median box is scaled to."""
_WINDOWS = (128, 192, 256)
_MAX_UPSCALE = 16.0
_PATCHES = 200
_PATCH_PIXELS = 256


@dataclass(frozen=True, eq=False)
class LabelledCube:
    """A sample whose cube is on the training set's bands and in its units. It holds no pixels."""

    sample: Sample
    matched: Matched

    @property
    def shape(self) -> tuple[int, int]:
        return self.matched.cube.shape[:2]

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        """A window, blank where objects went uncounted, so that none is learnt as background."""
        values, _ = self.matched.read(rows, cols)
        if len(self.sample.crowd_xyxy):
            blank, corner = np.zeros(values.shape[:2], bool), [cols.start or 0, rows.start or 0] * 2
            for boxes, hidden in ((self.sample.crowd_xyxy, True), (self.sample.xyxy, False)):
                for left, top, right, bottom in (boxes - corner).clip(0).round().astype(int):
                    blank[top:bottom, left:right] = hidden
            values[blank] = np.nan
        return values


def check_cubes(
    training: Dataset, validation: Dataset | None
) -> tuple[list[LabelledCube], list[LabelledCube], dict[str, Any]]:
    """Open every cube now, so that a bad one stops the run before it has cost anything.

    Returns the training and the validation cubes, and the `Description` fields that they fix.
    """
    for dataset in (training, validation):
        if dataset is not None and not any(len(sample.xyxy) for sample in dataset.samples):
            raise MismatchError(f"{dataset.path} has no boxes. Label some objects first.")
    first = training.samples[0].open()
    spread = training.samples[:: math.ceil(len(training.samples) / 9)]
    samples = (sample.open().screened(allow_empty=True)[1] for sample in spread)
    levels = sorted(filter(None, map(brightness, samples))) or [1.0]
    sensor = Sensor.of(first, levels[len(levels) // 2])

    cubes, notes = [], list[str]()
    labelled = [*training.samples, *(validation.samples if validation is not None else [])]
    with progress("Checking the cubes", len(labelled)) as advance:
        for sample in labelled:
            cubes.append(LabelledCube(sample, sensor.match(sample.open(), "the training set")))
            notes += cubes[-1].matched.notes
            advance(1)
    if notes:
        log.info("%s", list_some(notes))
    known = None if sensor.wavelengths is None else tuple(sensor.wavelengths.tolist())
    facts = {
        "classes": training.classes,
        "bands": sensor.bands,
        "wavelengths": known,
        "level": sensor.level,
    }
    return cubes[: len(training.samples)], cubes[len(training.samples) :], facts


def describe(
    scenes: list[LabelledCube], facts: dict[str, Any], options: TrainOptions
) -> Description:
    """The model for these scenes, with the crop and the scale chosen from their boxes."""
    preset, architecture = PRESETS[options.preset], options.architecture()
    xyxy = np.concatenate([scene.sample.xyxy for scene in scenes])
    sizes = xyxy[:, 2:] - xyxy[:, :2]
    whole = max(max(scene.shape) for scene in scenes)
    room = min(1.25 * float(np.quantile(sizes.max(axis=1), 0.98)), whole)
    scale = min(_TYPICAL_OBJECT / float(np.median(np.sqrt(sizes.prod(axis=1)))), _MAX_UPSCALE)
    # Resampling by a little costs time and sharpness, and gains nothing.
    scale = options.upscale or (1.0 if 2 / 3 < scale < 1.6 else scale)

    fitting = next((side for side in _WINDOWS if side >= room * scale), _WINDOWS[-1])
    window = options.crop or preset.window or fitting
    span = window / scale
    if options.upscale is None:
        # A crop that holds most of a scene may as well hold all of it.
        span = whole if max(span, room) > 0.8 * whole else max(span, room)
    if (cells := window // architecture.strides[-1]) % architecture.scl_grid:
        architecture = architecture.model_copy(update={"scl_grid": math.gcd(cells, 40)})
    return Description(
        architecture=architecture, window=window, span=round(span), nms_iou=preset.nms_iou, **facts
    )


def pixel_moments(scenes: list[LabelledCube], span: int) -> tuple[Moments, np.ndarray]:
    """Moments of a sample of pixels, and the indices of the bands that carry data.

    Half come from inside boxes, so that the objects' spectra shape the principal components
    however little of the scenes they cover.
    """
    rng = np.random.default_rng(0)
    objects = [(scene, box) for scene in scenes for box in scene.sample.xyxy]
    regions: dict[LabelledCube, list[tuple[slice, slice]]] = {}
    for _ in range(_PATCHES):
        scene, (left, top, right, bottom) = objects[rng.integers(len(objects))]
        inside = slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))
        regions.setdefault(scene, []).append(inside)
        top, left = (rng.integers(max(side - span, 0) + 1) for side in scene.shape)
        regions[scene].append((slice(top, top + span), slice(left, left + span)))
    patches = []
    for scene, windows in regions.items():
        for rows, cols in windows:
            values, _ = scene.matched.read(rows, cols)
            pixels = values.reshape(-1, values.shape[-1])
            patches.append(pixels[rng.integers(len(pixels), size=_PATCH_PIXELS)])

    valid = sum(np.isfinite(patch).sum(axis=0) for patch in patches)
    mean = sum(np.nansum(patch, axis=0, dtype=np.float64) for patch in patches) / np.maximum(
        valid, 1
    )
    filled = (np.where(np.isnan(p), mean, p)[np.isfinite(p).any(axis=1)] for p in patches)
    moments = reduce(add, map(Moments.of, filled))
    varies = np.sqrt(np.diag(moments.covariance)) > 1e-6 * np.abs(moments.mean)
    usable = np.flatnonzero(varies & (valid >= np.max(valid) / 2))
    if not usable.size:
        raise MismatchError(
            f"The training cubes, such as {scenes[0].sample.path}, hold only no-data or one "
            "constant value. Check that they are the right files."
        )
    return moments, usable
