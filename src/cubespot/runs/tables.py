"""Tables of detections, for both jobs: CSV, GeoJSON and COCO."""

import csv
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import OutputError

# Where a spreadsheet would see a formula begin. Many split lines at semicolons, quoted or not.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-+=@])""")
_EDGES = ("left", "top", "right", "bottom")


@dataclass(frozen=True, eq=False)
class Table:
    """What was found in one cube, best first. Positions are in that cube's own pixels."""

    cube: Cube
    labels: Sequence[str]
    scores: np.ndarray
    """(n,)."""
    xyxy: np.ndarray
    """(n, 4): the left, top, right and bottom edges of each box."""
    heading: str = "class"
    """What the column of labels is called."""
    centroids: np.ndarray | None = None
    """(n, 2) row and column, where the first pixel's centre is 0; None for the boxes' middles."""
    details: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Further columns, by heading."""

    def __len__(self) -> int:
        return len(self.labels)

    def first(self, count: int) -> "Table":
        """The best `count` rows."""
        return replace(
            self,
            labels=self.labels[:count],
            scores=self.scores[:count],
            xyxy=self.xyxy[:count],
            centroids=None if self.centroids is None else self.centroids[:count],
            details={name: values[:count] for name, values in self.details.items()},
        )

    @property
    def centres(self) -> np.ndarray:
        """(n, 2) row and column, where the first pixel's centre is 0."""
        if self.centroids is not None:
            return self.centroids
        return (self.xyxy[:, 1::-1].astype(float) + self.xyxy[:, :1:-1]) / 2 - 0.5

    @property
    def source_boxes(self) -> np.ndarray:
        """`xyxy` in the pixels of the whole file, of which the cube may be a window."""
        top, left = self.cube.origin
        return self.xyxy + np.array([left, top, left, top])

    @cached_property
    def on_earth(self) -> bool:
        """Whether positions have a longitude and a latitude."""
        georef = self.cube.georef
        if georef is None or georef.crs is None:
            return False
        from rasterio._err import CPLE_BaseError
        from rasterio.errors import CRSError

        rows, cols, _ = self.cube.shape
        # A local grid, or one on another planet, has a CRS that does not lead to WGS 84.
        with suppress(CPLE_BaseError, CRSError):
            georef.to_lonlat(np.array([rows / 2]), np.array([cols / 2]))
            return True
        return False

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """Every column, by heading, with pixel positions counted in the whole file."""
        rows, cols = self.centres.T
        columns: dict[str, list[Any]] = {
            "rank": list(range(1, len(self) + 1)),
            self.heading: list(self.labels),
            "score": [_plain(score) for score in self.scores],
            "row": _rounded(rows + self.cube.origin[0], 2),
            "col": _rounded(cols + self.cube.origin[1], 2),
        }
        if (georef := self.cube.georef) is not None:
            pixel = math.hypot(georef.transform[0], georef.transform[3]) or 1
            decimals = max(3 - math.floor(math.log10(pixel)), 0)
            x, y = georef.to_map(rows + 0.5, cols + 0.5)
            columns |= {"x": _rounded(x, decimals), "y": _rounded(y, decimals)}
            if self.on_earth:
                lon, lat = georef.to_lonlat(rows + 0.5, cols + 0.5)
                columns |= {"lon": _rounded(lon, 8), "lat": _rounded(lat, 8)}
        columns |= {name: [_plain(v) for v in values] for name, values in self.details.items()}
        edges = zip(_EDGES, self.source_boxes.T, strict=True)
        return columns | {name: _rounded(edge, 2) for name, edge in edges}

    def records(self, *, named: bool = False) -> Iterator[dict[str, Any]]:
        """One dict for each detection; with `named`, it starts with the cube's name."""
        scene = {"scene": self.cube.name} if named else {}
        for values in zip(*self.columns.values(), strict=True):
            yield scene | dict(zip(self.columns, values, strict=True))


def write_rows(path: Path, headings: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write any CSV. Text that a spreadsheet would run gets an apostrophe; numbers stay numbers."""
    lines: list[Sequence[Any]] = [headings, *([row.get(h) for h in headings] for row in rows)]
    texts = {cell for line in lines for cell in line if isinstance(cell, str)}
    safe = {text: _FORMULA.sub(r"\1'", text) for text in texts}
    # Excel needs a byte-order mark to show accents, and some other readers trip over one.
    encoding = "utf-8" if all(text.isascii() for text in texts) else "utf-8-sig"
    with path.open("w", newline="", encoding=encoding, errors="replace") as file:
        csv.writer(file).writerows([safe.get(cell, cell) for cell in line] for line in lines)


def write_csv(path: Path, tables: Sequence[Table], *, named: bool = False) -> None:
    """Write the detections of one or more cubes. `named` adds a first column of cube names."""
    widest = sorted(tables, key=lambda table: -len(table.columns))
    headings = dict.fromkeys(["scene"] * named + [name for t in widest for name in t.columns])
    write_rows(path, list(headings), (row for t in tables for row in t.records(named=named)))


def write_geojson(path: Path, tables: Sequence[Table], *, named: bool = False) -> None:
    """Write the tables that are `on_earth` (RFC 7946): points for centroids, otherwise boxes."""
    features = [
        {"type": "Feature", "geometry": geometry, "properties": record}
        for table in tables
        if table.on_earth
        for geometry, record in zip(_geometries(table), table.records(named=named), strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}) + "\n")


def write_coco(path: Path, tables: Sequence[Table], classes: Sequence[str], *, home: Path) -> None:
    """Write a COCO dataset. Its cubes are named relative to `home`, the folder it will lie in."""
    ids = {name: number for number, name in enumerate(dict.fromkeys(classes), 1)}
    images, annotations = [], []
    for image_id, table in enumerate(tables, 1):
        rows, cols = table.cube.file_shape or table.cube.shape[:2]
        name = _relative(table.cube, home)
        images.append({"id": image_id, "file_name": name, "width": cols, "height": rows})
        for label, score, box in zip(table.labels, table.scores, table.source_boxes, strict=True):
            annotations.append(_annotation(image_id, ids[label], box) | {"score": _plain(score)})
        # What lies outside a window was not searched, so it must not be learnt as background.
        for box, class_id in product(_outside(table.cube), ids.values()):
            annotations.append(_annotation(image_id, class_id, box) | {"iscrowd": 1})
    document = {
        "info": {"description": "Model-labelled by cubespot. Review before training on it."},
        "images": images,
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "annotations": [{"id": n, **annotation} for n, annotation in enumerate(annotations, 1)],
    }
    path.write_text(json.dumps(document) + "\n")


def _annotation(image_id: int, class_id: int, xyxy: np.ndarray) -> dict[str, Any]:
    bbox = _rounded(np.concatenate([xyxy[:2], xyxy[2:] - xyxy[:2]]), 2)
    area = round(bbox[2] * bbox[3], 2)
    return {"image_id": image_id, "category_id": class_id, "bbox": bbox, "area": area, "iscrowd": 0}


def _outside(cube: Cube) -> np.ndarray:
    """(n, 4) boxes that cover the rest of the file that a cube is a window of."""
    (top, left), (rows, cols) = cube.origin, cube.file_shape or cube.shape[:2]
    bottom, right = top + cube.shape[0], left + cube.shape[1]
    across = [(0, 0, cols, top), (0, bottom, cols, rows)]
    boxes = np.array([*across, (0, top, left, bottom), (right, top, cols, bottom)])
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def _relative(cube: Cube, home: Path) -> str:
    if not cube.files:
        raise OutputError("COCO boxes name their cube's file. Save the array as a file first.")
    # The file keeps its own name, as a link's target may have no header beside it.
    file = cube.files[0].absolute().parent.resolve() / cube.files[0].name
    with suppress(ValueError):  # on another drive
        file = Path(os.path.relpath(file, home.resolve()))
    return file.as_posix()


def _geometries(table: Table) -> list[dict[str, Any] | None]:
    if table.centroids is not None:
        points = zip(table.columns["lon"], table.columns["lat"], strict=True)
        return [
            None if None in point else {"type": "Point", "coordinates": point} for point in points
        ]
    assert table.cube.georef is not None
    rows, cols = table.xyxy[:, [1, 3, 3, 1, 1]], table.xyxy[:, [0, 0, 2, 2, 0]]
    lon, lat = table.cube.georef.to_lonlat(rows.ravel().astype(float), cols.ravel().astype(float))
    return [_polygon(*ring) for ring in zip(lon.reshape(-1, 5), lat.reshape(-1, 5), strict=True)]


def _polygon(lon: np.ndarray, lat: np.ndarray) -> dict[str, Any] | None:
    if not np.isfinite([lon, lat]).all():
        return None
    # A box across the antimeridian must not wrap round the world.
    ring = np.column_stack([np.unwrap(lon, period=360), lat])
    x, y = (ring - ring[0]).T
    anticlockwise = x[:-1] @ y[1:] > x[1:] @ y[:-1]
    return {
        "type": "Polygon",
        "coordinates": [ring[:: 1 if anticlockwise else -1].round(8).tolist()],
    }


def _rounded(values: np.ndarray, decimals: int) -> list[Any]:
    return [v if math.isfinite(v) else None for v in np.round(values, decimals).tolist()]


def _plain(value: Any) -> Any:
    """A Python value, with a float cut to the digits that float32 holds."""
    if isinstance(value, float | np.floating):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
