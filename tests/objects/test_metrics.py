from types import SimpleNamespace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cubespot.core.errors import MismatchError
from cubespot.objects.metrics import evaluate_boxes


def boxes(xyxy, labels, scores=(), **more):
    xyxy = np.array(xyxy, np.float32).reshape(-1, 4)
    return SimpleNamespace(xyxy=xyxy, labels=np.array(labels, int), scores=np.array(scores), **more)


def random_image(rng):
    corners = rng.uniform(0, 80, (rng.integers(0, 12), 2))
    xyxy = np.hstack([corners, corners + rng.uniform(4, 30, corners.shape)])
    labels = rng.integers(0, 3, len(xyxy))
    picks = rng.integers(0, max(len(xyxy), 1), 2 * len(xyxy))
    guesses = np.where(rng.random(len(picks)) < 0.8, labels[picks], rng.integers(0, 4, len(picks)))
    moved = xyxy[picks] + rng.uniform(-1.9, 1.9, (len(picks), 4))
    crowd = {"crowd_xyxy": xyxy[:1] + np.array([-9, -9, 9, 9]), "crowd_labels": labels[:1]}
    return boxes(moved, guesses, rng.random(len(picks))), boxes(xyxy[1:], labels[1:], **crowd)


def pycocotools_precision(predictions, truths):
    def entries(image, xyxy, labels):
        return [
            {"image_id": image, "category_id": int(label), "bbox": [x, y, r - x, b - y]}
            for (x, y, r, b), label in zip(xyxy.tolist(), labels, strict=True)
        ]

    labelled, detected = [], []
    for image, (found, truth) in enumerate(zip(predictions, truths, strict=True)):
        for crowd, pair in enumerate(
            [(truth.xyxy, truth.labels), (truth.crowd_xyxy, truth.crowd_labels)]
        ):
            labelled += [entry | {"iscrowd": crowd, "area": 1} for entry in entries(image, *pair)]
        scored = zip(entries(image, found.xyxy, found.labels), found.scores, strict=True)
        detected += [entry | {"score": score} for entry, score in scored]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": label} for label in range(4)],
        "annotations": [entry | {"id": n + 1} for n, entry in enumerate(labelled)],
    }
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(detected), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats, evaluation.eval["precision"][:, :, :, 0, -1]


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    predictions, truths = zip(*(random_image(rng) for _ in range(8)), strict=True)
    metrics = evaluate_boxes(predictions, truths, "abcd")
    stats, precision = pycocotools_precision(predictions, truths)
    assert (metrics.map50_95, metrics.map50) == pytest.approx(tuple(stats[:2]))
    for label, entry in enumerate(metrics.per_class[:3]):
        np.testing.assert_allclose(entry.curve, precision[0, :, label])
        assert entry.ap50_95 == pytest.approx(precision[:, :, label].mean())
        assert metrics.confusion[label].sum() == entry.boxes
    assert metrics.per_class[3].ap50 is None


def test_confusion_and_threshold_worked_by_hand():
    a, b, c, d, nowhere = ([10 * n, 0, 10 * n + 8, 8] for n in range(5))
    truth = boxes([a, b, c, d], [0, 0, 1, 1])
    found = boxes([a, b, nowhere, c, a], [0, 1, 0, 1, 0], [0.9, 0.8, 0.7, 0.6, 0.1])
    metrics = evaluate_boxes([found], [truth], ["x", "y"])
    assert metrics.threshold == 0.6  # F1 is 2/5, 2/6, 2/7, 4/8 and 4/9 down the list
    assert metrics.confusion.tolist() == [[1, 1, 0], [0, 1, 1], [1, 0, 0]]
    assert (metrics.per_class[0].precision, metrics.per_class[1].recall) == (0.5, 0.5)


def test_no_detections_and_no_labels():
    nothing, one = boxes([], []), boxes([0, 0, 4, 4], [0], [1])
    metrics = evaluate_boxes([nothing], [one], ["x"])
    assert (metrics.map50, metrics.map50_95, metrics.confusion[0, 1]) == (0, 0, 1)
    with pytest.raises(MismatchError, match="no boxes"):
        evaluate_boxes([one], [nothing], ["x"])


def test_a_full_scene_is_not_capped_at_100_detections():
    full = boxes(
        [[5 * n, 0, 5 * n + 4, 4] for n in range(250)], [0] * 250, np.linspace(1, 0.5, 250)
    )
    assert evaluate_boxes([full], [full], ["x"]).map50_95 == pytest.approx(1)
