"""The figures of one trial, and how those of many are combined."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

import numpy as np
from scipy import ndimage

from cubespot.benchmark.protocols import SQUARE, Trial, largest_objects
from cubespot.materials.metrics import evaluate
from cubespot.materials.result import Result

Figures = dict[str, float]
RELIABILITY_EDGES = np.array([0, 0.003, 0.03, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9, 1])
_LARGEST_PANELS = 2
_ON_TARGET = 0.25


def layers(trial: Trial, result: Result) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each material: its scores, with NaN where they do not count, and its truth."""
    assert trial.truth is not None
    hidden = False if trial.unscored is None else trial.unscored
    return [
        (np.where(hidden, np.nan, layer), trial.truth == number)
        for number, layer in enumerate(result.maps, 1)
    ]


def ranking(trial: Trial, result: Result) -> Figures:
    """The areas under the curves, as means over the materials."""
    each = [evaluate(*layer) for layer in layers(trial, result)]
    return {key: fmean(figures[key] for figures in each) for key in each[0]}


def listed(trial: Trial, result: Result) -> Figures:
    """The share of the scored objects that the list touches, and its false objects."""
    ((scores, truth),) = layers(trial, result)
    labels, count = ndimage.label(truth & ~np.isnan(scores), SQUARE)
    found = np.count_nonzero(np.unique(labels[result.mask > 0]))
    regions, near = result.objects.regions, ndimage.binary_dilation(truth, SQUARE)
    on_target = np.bincount(regions.objects, near[regions.rows, regions.cols]) / regions.areas
    return {"found": found / count, "false": int(np.sum(on_target < _ON_TARGET))}


def tarp(trial: Trial, result: Result) -> Figures:
    """Whether the list touches the material at all, and its false objects."""
    figures = listed(trial, result)
    return {"panels": int(figures["found"] > 0), "false": figures["false"]}


def large_panels(trial: Trial, result: Result) -> Figures:
    """How many of a material's two largest panels hold the peak of a detection."""
    assert trial.truth is not None
    labels, largest = largest_objects(trial.truth, _LARGEST_PANELS)
    peaks = {labels[found.peak_row, found.peak_col] for found in result.detections()}
    return {"panels": len(peaks & set(largest))}


def overlap(trial: Trial, result: Result) -> Figures:
    """The intersection over union of the mask and the class."""
    ((scores, truth),) = layers(trial, result)
    mask, truth = (image[~np.isnan(scores)] for image in (result.mask > 0, truth))
    return {"iou": float(np.sum(mask & truth) / np.sum(mask | truth))}


def mapped(trial: Trial, result: Result) -> Figures:
    """The share of the materials' pixels that the mask gives to the right one."""
    assert trial.truth is not None
    return {"share": float(np.mean((result.mask == trial.truth)[trial.truth > 0]))}


def count(trial: Trial, result: Result) -> Figures:
    return {"detections": len(result.objects.regions.starts)}


def reliability(trial: Trial, result: Result) -> np.ndarray:
    """(3, bins): the pixels in each range of probability, their sum, and how many are targets."""
    totals = np.zeros((3, len(RELIABILITY_EDGES) - 1))
    for scores, truth in layers(trial, result):
        chances, truth = scores[~np.isnan(scores)], truth[~np.isnan(scores)]
        for row, weights in enumerate((np.ones(len(chances)), chances, truth)):
            totals[row] += np.histogram(chances, RELIABILITY_EDGES, weights=weights.astype(float))[
                0
            ]
    return totals


def combine(protocol: str, key: str, runs: Sequence[dict[str, Any]]) -> float:
    """A mean per scene, then over scenes; but counts are of runs, and a share is the least."""
    values = [run["figures"][key] for run in runs]
    if key == "false":
        return sum(values) if protocol == "panels" else median(values)
    if key in (rules := {"panels": sum, "detections": fmean, "share": min}):
        return rules[key](values)  # type: ignore[operator]
    scenes = {run["scene"] for run in runs}
    return fmean(fmean(r["figures"][key] for r in runs if r["scene"] == s) for s in scenes)
