"""Measure a box detector on labelled cubes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.files import is_signed
from cubespot.core.progress import log, progress
from cubespot.io.cube_options import CubeOptions
from cubespot.io.labels import Dataset, Sample, read_dataset
from cubespot.io.opening import CubeLike, Image, Numbers, Ranges, Spans
from cubespot.objects import figures
from cubespot.objects.loading import load_model
from cubespot.objects.metrics import BoxMetrics, evaluate_boxes
from cubespot.objects.predictor import SCORING_MIN_SCORE, Model
from cubespot.runs.folder import replacing

OUTPUTS = ("precision-recall.png", "confusion.png", "band-importance.png", "metrics.json")
_IMPORTANCE_CUBES = 3
_IMPORTANCE_SPANS = 3


def validate(
    model: str | Path | Model,
    dataset: str | Path | Dataset,
    out: str | Path | None = None,
    *,
    split: str = "val",
    overwrite: bool = False,
    min_score: float | None = None,
    views: int | None = None,
    device: str = "cpu",
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: Numbers | None = None,
    scale: float | None = None,
    offset: float | None = None,
    white: CubeLike | None = None,
    dark: CubeLike | None = None,
    surface: str | Sequence[str] | None = None,
    nodata: float | None = None,
    valid_range: Numbers | None = None,
    quantity: Literal["reflectance", "radiance"] | None = None,
    drop_bands: Ranges | None = None,
    drop_wavelengths: Ranges | None = None,
    mask: Image | None = None,
    window: Spans | None = None,
    mosaic: int | None = None,
    mosaic_offset: Numbers | None = None,
) -> BoxMetrics:
    """Measure a box detector on labelled cubes.

    Parameters
    ----------
    model
        A `Model`, its file, or a training run's folder.
    dataset
        Labels as `read_dataset` takes or returns them.
    out
        A folder for metrics.json and the plots.
    split
        Picks from a dataset that has several.
    overwrite
        Replace an earlier result in `out`.
    min_score
        The score at which to count precision, recall and confusion. By default the model's own,
        so that they are those of `predict`.
    views
        As for `Model.predict`.
    device
        cpu, cuda or cuda:N.
    variable, band_axis, wavelengths, scale, offset, white, dark, surface, nodata, valid_range, \
quantity, drop_bands, drop_wavelengths, mask, window, mosaic, mosaic_offset
        As for `open_cube`.

    Returns
    -------
    BoxMetrics
        COCO's `.map50` and `.map50_95`, and `.per_class`.

    Examples
    --------
    >>> metrics = cubespot.validate("run", "made")
    >>> metrics.images, len(metrics.per_class)
    (1, 6)
    """
    cube_options = dict(CubeOptions.pick(locals()))
    if min_score is not None and not 0 <= min_score <= 1:
        raise OptionError(f"min_score must be from 0 to 1, not {min_score}.")
    if not isinstance(dataset, Dataset):
        dataset = read_dataset(dataset, split=split, **cube_options)
    if not any(dataset.counts().values()):
        raise MismatchError(f"{dataset.path} has no boxes to score against. Use a labelled set.")
    if not isinstance(model, Model):
        model = load_model(model, device)
    dataset = dataset.with_classes(model.classes)
    if out is None:
        return _measure(model, dataset, min_score, views)
    inputs = [file for s in dataset.samples for file in (s.label_file, *s.open().files)]
    is_ours = is_signed(Path(out, OUTPUTS[-1]), b'"max_detections"')
    with replacing(
        Path(out), OUTPUTS, is_ours=is_ours, overwrite=overwrite, inputs=inputs
    ) as stage:
        metrics = _measure(model, dataset, min_score, views)
        figures.plot_precision_recall(metrics, stage / "precision-recall.png")
        figures.plot_confusion(metrics, stage / "confusion.png")
        _plot_importance(model, dataset, stage / "band-importance.png")
        (stage / "metrics.json").write_text(json.dumps(metrics.as_dict(), indent=2) + "\n")
    return metrics


def _measure(
    model: Model, dataset: Dataset, min_score: float | None, views: int | None
) -> BoxMetrics:
    for note in dataset.notes:
        log.info("%s", note)
    threshold = model.min_score if min_score is None else min_score
    least, predictions = min(threshold, SCORING_MIN_SCORE), []
    with progress("Validating", len(dataset.samples)) as advance:
        for sample in dataset.samples:
            predictions.append(model.predict(sample.open(), min_score=least, views=views))
            advance(1)
    return evaluate_boxes(predictions, dataset.samples, model.classes, threshold=threshold)


def _plot_importance(model: Model, dataset: Dataset, path: Path) -> None:
    labelled = [sample for sample in dataset.samples if len(sample.labels)]
    fullest = sorted(labelled, key=lambda sample: -len(sample.labels))[:_IMPORTANCE_CUBES]
    side = _IMPORTANCE_SPANS * model.description.span
    try:
        importance = model.band_importance(_busiest_window(sample, side) for sample in fullest)
    except OptionError as error:  # an ONNX model has no gradients
        log.info("No band-importance.png: %s", error)
        return
    names = [sample.path.name for sample in fullest]
    figures.plot_band_importance(importance, names, model.wavelengths, path)


def _busiest_window(sample: Sample, side: int) -> Cube:
    """The square of a large cube that has the most objects in it."""
    cube = sample.open()
    centres = (sample.xyxy[:, 1::-1] + sample.xyxy[:, :1:-1]) / 2
    cells, counts = np.unique(centres // side, axis=0, return_counts=True)
    last = np.maximum(np.array(cube.shape[:2]) - side, 0)
    top, left = np.minimum(cells[counts.argmax()] * side, last).astype(int)
    return cube.window(slice(top, top + side), slice(left, left + side))
