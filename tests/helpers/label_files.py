"""Small datasets in each label format, all with the same boxes."""

import json

import numpy as np

ROWS, COLS = 20, 40
# Class, left, top, right, bottom.
BOXES = {"a": [("boat", 4, 2, 12, 7), ("buoy", 20, 10, 22, 15)], "b": [("boat", 30, 5, 40, 20)]}
CLASSES = ["boat", "buoy"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def cube(path, bands=5, rows=ROWS, cols=COLS):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        np.save(file, np.random.default_rng(0).random((rows, cols, bands), dtype=np.float32))
    return path


def coco_document(boxes=BOXES):
    return {
        "images": [
            {"id": n, "file_name": f"{name}.npy", "width": COLS, "height": ROWS}
            for n, name in enumerate(boxes)
        ],
        "categories": [{"id": 7 + n, "name": name} for n, name in enumerate(CLASSES)],
        "annotations": [
            {"image_id": n, "category_id": 7 + CLASSES.index(c), "bbox": [x, y, r - x, b - y]}
            for n, name in enumerate(boxes)
            for c, x, y, r, b in boxes[name]
        ],
    }


def coco(path, images=None, boxes=BOXES):
    for name in boxes:
        cube((images or path.parent) / f"{name}.npy")
    return write(path, json.dumps(coco_document(boxes)))


def yolo_text(boxes):
    return "".join(
        f"{CLASSES.index(c)} {(x + r) / 2 / COLS} {(y + b) / 2 / ROWS} "
        f"{(r - x) / COLS} {(b - y) / ROWS}\n"
        for c, x, y, r, b in boxes
    )


def yolo(images, labels, boxes=BOXES):
    for name in boxes:
        cube(images / f"{name}.npy")
        write(labels / f"{name}.txt", yolo_text(boxes[name]))


def voc_text(name, boxes, first=1):
    objects = "".join(
        f"<object><name>{c}</name><difficult>0</difficult><bndbox><xmin>{x + first}</xmin>"
        f"<ymin>{y + first}</ymin><xmax>{r}</xmax><ymax>{b}</ymax></bndbox></object>\n"
        for c, x, y, r, b in boxes
    )
    size = f"<size><width>{COLS}</width><height>{ROWS}</height></size>"
    return f"<annotation><filename>{name}.jpg</filename>{size}\n{objects}</annotation>\n"


def voc(images, labels, boxes=BOXES):
    for name in boxes:
        cube(images / f"{name}.npy")
        write(labels / f"{name}.xml", voc_text(name, boxes[name]))


def boxes_of(dataset):
    """In the form of BOXES."""
    return {
        sample.path.stem: [
            (dataset.classes[label], *np.round(box.astype(float), 3).tolist())
            for label, box in zip(sample.labels, sample.xyxy, strict=True)
        ]
        for sample in dataset.samples
    }
