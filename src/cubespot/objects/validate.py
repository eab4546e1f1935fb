"""Measure a box detector on labelled cubes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.files import atomic_folder, check_outputs
from cubespot.core.progress import log, progress
from cubespot.io.labels import Dataset, Sample, read_dataset
from cubespot.objects import figures as box_figures
from cubespot.objects.loading import load_model
from cubespot.objects.metrics import BoxMetrics, evaluate_boxes
from cubespot.objects.predictor import SCORING_MIN_SCORE, Model

OUTPUTS = ("precision-recall.png", "confusion.png", "band-importance.png", "metrics.json")
_IMPORTANCE_CUBES = 3
_IMPORTANCE_SPANS = 3


def validate(
    model: str | Path | Model,
    dataset: str | Path | Dataset,
    *,
    split: str = "val",
    out: str | Path | None = None,
    overwrite: bool = False,
    min_score: float | None = None,
    views: int | None = None,
    device: str = "cpu",
    **cube_options: Any,
) -> BoxMetrics:
    """COCO mAP50 and mAP50:95 of a model, overall and for each class.

    `split` picks from a dataset that has several. Precision, recall and the confusion matrix are
    those at `min_score`, by default the model's own, and so those of `predict`. With `out`, the
    figures and metrics.json are written there. Other keywords go to `open_cube`.
    """
    if min_score is not None and not 0 <= min_score <= 1:
        raise OptionError(f"min_score must be from 0 to 1, not {min_score}.")
    if not isinstance(dataset, Dataset):
        dataset = read_dataset(dataset, split=split, **cube_options)
    if not any(dataset.counts().values()):
        raise MismatchError(f"{dataset.path} has no boxes to score against. Use a labelled set.")
    inputs = [file for s in dataset.samples for file in (s.label_file, *s.open().files)]
    if out is not None:
        check_outputs((Path(out) / name for name in OUTPUTS), overwrite=overwrite, inputs=inputs)
    if not isinstance(model, Model):
        model = load_model(model, device=device)
    dataset = dataset.with_classes(model.classes)
    for note in dataset.notes:
        log.info("%s", note)

    threshold = model.min_score if min_score is None else min_score
    least, predictions = min(threshold, SCORING_MIN_SCORE), []
    with progress("Validating", len(dataset.samples)) as advance:
        for sample in dataset.samples:
            predictions.append(model.predict(sample.open(), min_score=least, views=views))
            advance(1)
    metrics = evaluate_boxes(predictions, dataset.samples, model.classes, threshold=threshold)
    if out is not None:
        with atomic_folder(Path(out), OUTPUTS, overwrite=overwrite, inputs=inputs) as stage:
            box_figures.plot_precision_recall(metrics, stage / "precision-recall.png")
            box_figures.plot_confusion(metrics, stage / "confusion.png")
            _plot_importance(model, dataset, stage / "band-importance.png")
            (stage / "metrics.json").write_text(json.dumps(metrics.as_dict(), indent=2) + "\n")
    return metrics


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
    box_figures.plot_band_importance(importance, names, model.wavelengths, path)


def _busiest_window(sample: Sample, side: int) -> Cube:
    """The square of a large cube that has the most objects in it."""
    cube = sample.open()
    centres = (sample.xyxy[:, 1::-1] + sample.xyxy[:, :1:-1]) / 2
    cells, counts = np.unique(centres // side, axis=0, return_counts=True)
    last = np.maximum(np.array(cube.shape[:2]) - side, 0)
    top, left = np.minimum(cells[counts.argmax()] * side, last).astype(int)
    return cube.window(slice(top, top + side), slice(left, left + side))
