"""COCO average precision, precision-recall curves and the confusion matrix."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from cubespot.core.errors import MismatchError

COCO_MAX_DETECTIONS = 100
MATCH_IOU = 0.5
_QUIET = logging.getLogger(__name__).debug


class Truth(Protocol):
    """The labelled boxes of one image. It may also have `crowd_xyxy` and `crowd_labels`."""

    @property
    def xyxy(self) -> np.ndarray: ...
    @property
    def labels(self) -> np.ndarray: ...


class Prediction(Truth, Protocol):
    """The detected boxes of one image."""

    @property
    def scores(self) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class ClassMetrics:
    """One class's figures. Those that need a labelled box are None without one."""

    name: str
    boxes: int
    ap50: float | None
    ap50_95: float | None
    precision: float | None
    """At the `threshold` of the whole set; None if nothing is detected there."""
    recall: float | None
    curve: np.ndarray | None
    """(101,) precision at recall 0, 0.01, ..., 1, at IoU 0.5."""


@dataclass(frozen=True, eq=False)
class BoxMetrics:
    """How well predictions match labels. Means are over the classes that have labelled boxes."""

    map50: float
    map50_95: float
    per_class: tuple[ClassMetrics, ...]
    threshold: float
    """The least score of the boxes counted in precision, recall and `confusion`, at IoU 0.5."""
    confusion: np.ndarray
    """(classes + 1, classes + 1) counts at `threshold`: [labelled, detected], background last."""
    images: int
    max_detections: int
    """How many detections count for each image and class."""

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(entry.name for entry in self.per_class)

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        fields = ("boxes", "ap50", "ap50_95", "precision", "recall")
        return {
            "map50": self.map50,
            "map50_95": self.map50_95,
            "images": self.images,
            "boxes": sum(entry.boxes for entry in self.per_class),
            "max_detections": self.max_detections,
            "threshold": self.threshold,
            "per_class": {
                entry.name: {name: getattr(entry, name) for name in fields}
                for entry in self.per_class
            },
            "confusion": self.confusion.tolist(),
        }


def evaluate_boxes(
    predictions: Sequence[Prediction],
    truths: Sequence[Truth],
    classes: Sequence[str],
    *,
    threshold: float | None = None,
) -> BoxMetrics:
    """Score one prediction for each image against its truth. Labels are positions in `classes`.

    Average precision uses every box. Precision, recall and the confusion matrix use those that
    score at least `threshold`, which defaults to the score with the best F1.
    """
    if len(predictions) != len(truths):
        raise MismatchError(f"There are {len(predictions)} predictions for {len(truths)} images.")
    counts = np.array([np.bincount(_labels(t), minlength=len(classes)) for t in truths])
    if not counts.any():
        raise MismatchError("The dataset has no boxes to score against. Use one with labels.")
    # COCO's limit would cap recall on a scene that holds more objects than that.
    fullest = int(counts.max())
    limit = COCO_MAX_DETECTIONS if fullest <= COCO_MAX_DETECTIONS else 10 * fullest
    precision = _coco_precision(predictions, truths, len(classes), limit)
    if threshold is None:
        threshold = _best_threshold(predictions, truths, int(counts.sum()))
    confusion = np.zeros((len(classes) + 1,) * 2, dtype=np.int64)
    for found, truth in zip(predictions, truths, strict=True):
        _add_confusion(confusion, found, truth, threshold)

    per_class = []
    for label, name in enumerate(classes):
        boxes, detected = int(counts[:, label].sum()), int(confusion[:, label].sum())
        hits = int(confusion[label, label])
        per_class.append(
            ClassMetrics(
                name=name,
                boxes=boxes,
                ap50=float(precision[0, :, label].mean()) if boxes else None,
                ap50_95=float(precision[:, :, label].mean()) if boxes else None,
                precision=hits / detected if detected else None,
                recall=hits / boxes if boxes else None,
                curve=precision[0, :, label] if boxes else None,
            )
        )
    present = precision[:, :, counts.any(axis=0)]
    map50, map50_95 = float(present[0].mean()), float(present.mean())
    return BoxMetrics(map50, map50_95, tuple(per_class), threshold, confusion, len(truths), limit)


def _labels(boxes: Truth) -> np.ndarray:
    return np.asarray(boxes.labels, dtype=np.int64)


def _corners(xyxy: np.ndarray) -> np.ndarray:
    return np.asarray(xyxy, dtype=float).reshape(-1, 4)


def _crowds(truth: Truth) -> tuple[np.ndarray, np.ndarray]:
    xyxy, labels = getattr(truth, "crowd_xyxy", ()), getattr(truth, "crowd_labels", ())
    return _corners(np.asarray(xyxy)), np.asarray(labels, dtype=np.int64)


def _coco_precision(
    predictions: Sequence[Prediction], truths: Sequence[Truth], classes: int, limit: int
) -> np.ndarray:
    """(10 IoU thresholds, 101 recalls, classes) interpolated precision."""
    from faster_coco_eval import COCO, COCOeval_faster

    def coco(groups: list[tuple[int, np.ndarray, np.ndarray, np.ndarray, int]]) -> Any:
        annotations: list[dict[str, Any]] = []
        for image, xyxy, labels, scores, crowd in groups:
            for (x0, y0, x1, y1), label, score in zip(xyxy.tolist(), labels, scores, strict=True):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image,
                        "category_id": int(label) + 1,
                        "bbox": [x0, y0, x1 - x0, y1 - y0],
                        "area": (x1 - x0) * (y1 - y0),
                        "score": float(score),
                        "iscrowd": crowd,
                    }
                )
        images = [{"id": image + 1} for image in range(len(truths))]
        categories = [{"id": label + 1} for label in range(classes)]
        return COCO({"images": images, "categories": categories, "annotations": annotations})

    labelled, detected = [], []
    for image, (found, truth) in enumerate(zip(predictions, truths, strict=True), start=1):
        detected.append((image, _corners(found.xyxy), _labels(found), np.asarray(found.scores), 0))
        for crowd, (xyxy, labels) in enumerate([(truth.xyxy, _labels(truth)), _crowds(truth)]):
            labelled.append((image, _corners(xyxy), labels, np.ones(len(labels)), crowd))
    evaluation = COCOeval_faster(coco(labelled), coco(detected), "bbox", print_function=_QUIET)
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e18]], ["all"]
    evaluation.params.maxDets = [limit]
    evaluation.evaluate()
    evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"])[:, :, :, 0, 0].clip(min=0)


def _overlaps(box: np.ndarray, others: np.ndarray, *, crowd: bool = False) -> np.ndarray:
    """IoU of (n, 4) boxes with (m, 4) others; for crowds, the share of each box inside them."""
    box = box[:, None]
    sides = np.minimum(box[..., 2:], others[:, 2:]) - np.maximum(box[..., :2], others[:, :2])
    shared = sides.clip(min=0).prod(axis=-1)
    area = (box[..., 2:] - box[..., :2]).prod(axis=-1)
    union = area if crowd else area + (others[:, 2:] - others[:, :2]).prod(axis=-1) - shared
    return shared / np.maximum(union, 1e-12)


def _match(found: Prediction, truth: Truth, order: np.ndarray, *, confuse: bool) -> np.ndarray:
    """For the detections in `order`: the truth box each takes, -1 for none, -2 in a crowd.

    With `confuse`, those left over may then take a left-over box of another class.
    """
    boxes, labels = _corners(found.xyxy)[order], _labels(found)[order]
    true_boxes, true_labels = _corners(truth.xyxy), _labels(truth)
    matches = np.full(len(order), -1)
    free = np.ones(len(true_boxes), dtype=bool)
    step = max(1, 1_000_000 // max(1, len(true_boxes)))
    for any_class in (False, True) if confuse else (False,):
        for start in range(0, len(order), step):
            overlaps = _overlaps(boxes[start : start + step], true_boxes)
            if not any_class:
                overlaps *= labels[start : start + step, None] == true_labels
            for row in np.flatnonzero((overlaps >= MATCH_IOU).any(axis=1)):
                best = int((overlaps[row] * free).argmax())
                if matches[start + row] < 0 and free[best] and overlaps[row, best] >= MATCH_IOU:
                    matches[start + row], free[best] = best, False
    crowd_boxes, crowd_labels = _crowds(truth)
    inside = _overlaps(boxes, crowd_boxes, crowd=True) * (labels[:, None] == crowd_labels)
    matches[(matches < 0) & (inside >= MATCH_IOU).any(axis=1)] = -2
    return matches


def _best_first(found: Prediction, threshold: float = -np.inf) -> np.ndarray:
    scores = np.asarray(found.scores, dtype=float)
    return np.argsort(-scores, kind="stable")[: int((scores >= threshold).sum())]


def _best_threshold(
    predictions: Sequence[Prediction], truths: Sequence[Truth], labelled: int
) -> float:
    scores, hits = [], []
    for found, truth in zip(predictions, truths, strict=True):
        order = _best_first(found)
        matches = _match(found, truth, order, confuse=False)
        scores.append(np.asarray(found.scores, dtype=float)[order][matches != -2])
        hits.append(matches[matches != -2] >= 0)
    levels, place = np.unique(-np.concatenate(scores), return_inverse=True)
    if not levels.size:
        return 0.0
    true_positives = np.bincount(place, weights=np.concatenate(hits)).cumsum()
    f1 = 2 * true_positives / (np.bincount(place).cumsum() + labelled)
    return float(-levels[f1.argmax()])


def _add_confusion(counts: np.ndarray, found: Prediction, truth: Truth, threshold: float) -> None:
    order = _best_first(found, threshold)
    matches = _match(found, truth, order, confuse=True)
    background = len(counts) - 1
    actual = np.append(_labels(truth), background)  # so that a match of -1 is the background
    np.add.at(counts, (actual[matches[matches != -2]], _labels(found)[order][matches != -2]), 1)
    np.add.at(counts[:, background], np.delete(_labels(truth), matches[matches >= 0]), 1)
