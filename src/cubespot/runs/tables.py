"""Tables of detections, for both jobs: CSV, GeoJSON and COCO."""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.io.reading import reading
from cubespot.report.table import Table, plain, rounded

# Where a spreadsheet would see a formula begin. Many split lines at semicolons, quoted or not.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-+=@])""")
_NUMBER = re.compile(r"-\d+(\.\d+)?(e[-+]\d+)?")


def write_rows(path: Path, headings: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write a CSV of records."""
    write_lines(path, [headings, *([row.get(h) for h in headings] for row in rows)])


def write_lines(path: Path, lines: Sequence[Sequence[Any]]) -> None:
    """Write any CSV. Text that a spreadsheet would run gets an apostrophe; numbers stay numbers."""
    texts = {cell for line in lines for cell in line if isinstance(cell, str)}
    safe = {text: safe_text(text) for text in texts}
    # Excel needs a byte-order mark to show accents, and some other readers trip over one.
    encoding = "utf-8" if all(text.isascii() for text in texts) else "utf-8-sig"
    with path.open("w", newline="", encoding=encoding, errors="replace") as file:
        csv.writer(file).writerows([safe.get(cell, cell) for cell in line] for line in lines)


def safe_text(text: str) -> str:
    """As `write_lines` writes it."""
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub(r"\1'", text)


def read_lines(path: Path) -> list[list[str]]:
    """A CSV that `write_lines` wrote."""
    with reading(path, "a table"), path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write_csv(path: Path, table: Table) -> None:
    """Write one row for each detection."""
    write_rows(path, list(table.columns), table.records())


def write_geojson(path: Path, table: Table) -> None:
    """Write a table that is `on_earth` (RFC 7946): the outline or the box of each row."""
    pairs = zip(_geometries(table), table.records(), strict=True)
    write_features(path, [{"type": "Feature", "geometry": g, "properties": p} for g, p in pairs])


def write_features(path: Path, features: list[dict[str, Any]]) -> None:
    """Write a GeoJSON collection."""
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}) + "\n")


def write_coco(path: Path, table: Table, classes: Sequence[str], *, home: Path) -> None:
    """Write a COCO dataset. Its cube is named relative to `home`, the folder it will lie in."""
    ids = {name: number for number, name in enumerate(dict.fromkeys(classes), 1)}
    rows, cols = table.cube.file_shape or table.cube.shape[:2]
    images = [{"id": 1, "file_name": _relative(table.cube, home), "width": cols, "height": rows}]
    annotations = [
        _annotation(ids[label], box) | {"score": plain(score)}
        for label, score, box in zip(table.labels, table.scores, table.source_boxes, strict=True)
    ]
    # What lies outside a window was not searched, so it must not be learnt as background.
    for box, class_id in product(_outside(table.cube), ids.values()):
        annotations.append(_annotation(class_id, box) | {"iscrowd": 1})
    document = {
        "info": {"description": "Model-labelled by cubespot. Review before training on it."},
        "images": images,
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [{"id": n, **annotation} for n, annotation in enumerate(annotations, 1)],
    }
    path.write_text(json.dumps(document) + "\n")


def _annotation(class_id: int, xyxy: np.ndarray) -> dict[str, Any]:
    bbox = rounded(np.concatenate([xyxy[:2], xyxy[2:] - xyxy[:2]]), 2)
    area = round(bbox[2] * bbox[3], 2)
    return {"image_id": 1, "category_id": class_id, "bbox": bbox, "area": area, "iscrowd": 0}


def _outside(cube: Cube) -> np.ndarray:
    """(n, 4) boxes that cover the rest of the file that a cube is a window of."""
    (top, left), (rows, cols) = cube.origin, cube.file_shape or cube.shape[:2]
    bottom, right = top + cube.shape[0], left + cube.shape[1]
    across = [(0, 0, cols, top), (0, bottom, cols, rows)]
    boxes = np.array([*across, (0, top, left, bottom), (right, top, cols, bottom)])
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def _relative(cube: Cube, home: Path) -> str:
    # The file keeps its own name, as a link's target may have no header beside it.
    file = cube.files[0].absolute().parent.resolve() / cube.files[0].name
    with suppress(ValueError):  # on another drive
        file = Path(os.path.relpath(file, home.resolve()))
    return file.as_posix()


def _geometries(table: Table) -> list[dict[str, Any] | None]:
    import shapely

    from cubespot.runs.ground import to_degrees, trace

    georef = table.cube.georef
    assert georef is not None
    if table.ranks is None:
        outlines = to_degrees(shapely.box(*table.xyxy.astype(float).T), georef)
    else:
        ranks, ground = georef.on_ground(table.ranks)
        outlines = to_degrees(trace(ranks, len(table)), ground)
    # A swath's grid may skip a pixel, which then has a position and no outline.
    points = zip(table.columns["lon"], table.columns["lat"], strict=True)
    return [
        None if None in at else json.loads(text) if text else {"type": "Point", "coordinates": at}
        for text, at in zip(shapely.to_geojson(outlines), points, strict=True)
    ]
