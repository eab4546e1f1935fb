"""A material search's detections as a table and as a map."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from cubespot.core.cube import Cube
from cubespot.materials.regions import Detection
from cubespot.runs.tables import Table

if TYPE_CHECKING:
    from cubespot.materials.result import Result

_IN_EVERY_TABLE = {"rank", "material", "score", "row", "col", "box"}


def mark_materials(image: np.ndarray, result: "Result", first: int) -> None:
    """Write each detected pixel's material, counted from `first`, into a (rows, cols) image.

    Where objects of two materials overlap, the higher score has the pixel.
    """
    objects = result.objects
    order = np.argsort(-result.layers[objects.layers, objects.rows, objects.cols], kind="stable")
    places = np.ravel_multi_index((objects.rows[order], objects.cols[order]), image.shape)
    places, best = np.unique(places, return_index=True)
    image.flat[places] = objects.layers[order[best]] + first


def detection_table(
    cube: Cube, detections: Sequence[Detection], truth: np.ndarray | None = None
) -> Table:
    """One row a detection. With a (rows, cols) truth mask, `on_truth` is a column too."""
    names = [field.name for field in fields(Detection) if field.name not in _IN_EVERY_TABLE]
    details = {name: [getattr(found, name) for found in detections] for name in names}
    if truth is not None:
        details["on_truth"] = [bool(truth[d.fullest_row, d.fullest_col]) for d in detections]
    for pixel, (axis, start) in product(
        ("peak", "fullest"), zip(("row", "col"), cube.origin, strict=True)
    ):
        details[f"{pixel}_{axis}"] = [place + start for place in details.pop(f"{pixel}_{axis}")]
    return Table(
        cube,
        labels=[found.material for found in detections],
        scores=np.array([found.score for found in detections]),
        xyxy=np.array([found.box for found in detections], int).reshape(-1, 4)[:, [1, 0, 3, 2]],
        heading="material",
        centroids=np.array([(found.row, found.col) for found in detections]).reshape(-1, 2),
        details=details,
    )
