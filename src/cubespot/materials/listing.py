"""A material search's detections as a table."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import product

import numpy as np

from cubespot.core.cube import Cube
from cubespot.materials.regions import Detection
from cubespot.report.table import Table

_IN_EVERY_TABLE = {"rank", "material", "score", "row", "col", "box"}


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
