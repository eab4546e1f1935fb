"""Overlap between boxes, and non-maximum suppression."""

import numpy as np

from cubespot.objects.boxes import Boxes


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of (n, 4) and (m, 4) xyxy boxes, as (n, m)."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = np.maximum(np.minimum(a[2], b[2]) - np.maximum(a[0], b[0]), 0)
    height = np.maximum(np.minimum(a[3], b[3]) - np.maximum(a[1], b[1]), 0)
    shared = width * height
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return shared / np.maximum(union, 1e-12)


def clusters(boxes: Boxes, threshold: float) -> list[np.ndarray]:
    """Greedy suppression: each list holds a kept box's index, then those that it suppresses.

    Classes are not kept apart, so one object gets one box.
    """
    left = np.argsort(-boxes.scores, kind="stable")
    found = []
    while len(left):
        near = iou(boxes.xyxy[left[:1]], boxes.xyxy[left])[0] > threshold
        near[0] = True
        found.append(left[near])
        left = left[~near]
    return found


def suppress(boxes: Boxes, threshold: float) -> Boxes:
    """Non-maximum suppression, best first."""
    return boxes[np.array([members[0] for members in clusters(boxes, threshold)], dtype=int)]


def fuse(views: list[Boxes], threshold: float) -> Boxes:
    """Suppress among the candidates from several views of a scene, and let the losers vote.

    A box becomes the weighted mean of its cluster. Its score is the mean, over the views, of the
    cluster's best score in each.
    """
    boxes = Boxes(*(np.concatenate([vars(view)[key] for view in views]) for key in vars(views[0])))
    view = np.repeat(np.arange(len(views)), [len(part) for part in views])
    groups = clusters(boxes, threshold)
    if not groups:
        return boxes
    members = np.concatenate(groups)
    group = np.repeat(np.arange(len(groups)), [len(indices) for indices in groups])
    boxes, view = boxes[members], view[members]
    weights = boxes.scores.astype(np.float64) ** 2 + 1e-30

    best = np.zeros((len(groups), len(views)), np.float32)
    np.maximum.at(best, (group, view), boxes.scores)
    votes = np.zeros((len(groups), boxes.labels.max() + 1))
    np.add.at(votes, (group, boxes.labels), weights)
    edges = np.stack([np.bincount(group, weights * edge) for edge in boxes.xyxy.T], axis=1)
    xyxy = (edges / votes.sum(axis=1, keepdims=True)).astype(np.float32)
    return Boxes.joined([Boxes(xyxy, best.mean(axis=1), votes.argmax(axis=1))])
