"""Simulated scenes with rectangles of two materials that are equally bright."""

import json
from pathlib import Path

import numpy as np

from cubespot.objects.description import Architecture

BANDS = 6
CLASSES = ("rising", "falling")
SPECTRA = np.array([np.linspace(0.3, 0.8, BANDS), np.linspace(0.8, 0.3, BANDS)])
TINY = Architecture(
    encoder="lcnet_035",
    widths=(8, 16, 16),
    sda_widths=(8, 8, 16),
    components=3,
    heads=2,
    expansion=1,
)
SAVED = Path(__file__).parents[1] / "stored/model-1.safetensors"
"""A tiny model that version 0.1.0 trained on these scenes. Every later version must open it."""


def scene(rng, rows=64, cols=64):
    """A cube, its boxes and their labels. Each 32-pixel cell may hold one rectangle."""
    cube = rng.normal(0.2, 0.02, (rows, cols, BANDS)).astype(np.float32)
    boxes, labels = [], []
    for top in range(0, rows - 31, 32):
        for left in range(0, cols - 31, 32):
            if boxes and rng.random() < 0.4:
                continue
            width, height = rng.integers(15, 24, 2)
            x, y = left + rng.integers(2, 31 - width), top + rng.integers(2, 31 - height)
            labels.append(rng.integers(2))
            cube[y : y + height, x : x + width] += SPECTRA[labels[-1]] - 0.2
            boxes.append([x, y, x + width, y + height])
    return cube, np.array(boxes, np.float32), np.array(labels)


def write_set(folder, split, *, count, seed, change=None):
    """Write a COCO set. `change(document)` may edit its labels first."""
    rng = np.random.default_rng(seed)
    categories = [{"id": number, "name": name} for number, name in enumerate(CLASSES)]
    document = {"images": [], "annotations": [], "categories": categories}
    for image in range(count):
        cube, boxes, labels = scene(rng)
        np.save(folder / f"{split}{image}.npy", cube)
        entry = {"id": image, "file_name": f"{split}{image}.npy", "width": 64, "height": 64}
        document["images"].append(entry)
        for (x0, y0, x1, y1), label in zip(boxes.tolist(), labels.tolist(), strict=True):
            note = {"image_id": image, "category_id": label, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            document["annotations"].append({"id": len(document["annotations"]), **note})
    if change:
        change(document)
    (folder / f"{split}.json").write_text(json.dumps(document))
    return folder / f"{split}.json"
