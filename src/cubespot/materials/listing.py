"""A list of objects as a table and as files, whether it comes from a search or a saved result."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.io.placed import POSITIONS, save_positions
from cubespot.io.rasters import Format, Legend, raster_names, write_raster, written_georef
from cubespot.materials.detections import Detection, Objects
from cubespot.report.palette import mark_colours
from cubespot.report.table import Table
from cubespot.runs.areas import AREAS, Extent, write_areas
from cubespot.runs.findings import write_tables

CLASSES = "classes"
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


def list_names(format: Format) -> list[str]:
    """What `write_list` writes besides the tables of both jobs."""
    return [*raster_names(CLASSES, format, legend=True), AREAS, POSITIONS]


def write_list(
    folder: Path, table: Table, objects: Objects, valid: np.ndarray, format: Format
) -> dict[str, Any]:
    """Write the tables, the outlines, the class map and the areas. Returns a part of the record.

    `table` holds those objects, and `valid` is the (rows, cols) pixels that were searched.
    """
    georef, names = table.cube.georef, objects.names
    legend = Legend(names, mark_colours(len(names)))
    write_raster(folder / list_names(format)[0], objects.mask[None], georef=georef, legend=legend)
    save_positions(folder, written_georef(georef, objects.shape, format))
    searched = Extent(int(valid.sum()), None)
    if georef is not None:
        from cubespot.runs.ground import square_metres

        ranks = np.zeros(objects.shape, np.int32)
        ranks[objects.rows, objects.cols] = objects.regions.objects + 1
        table = replace(table, ranks=ranks)
        if (whole := square_metres(valid.view(np.uint8), 1, georef)) is not None:
            searched = searched._replace(square_metres=float(whole[0]))
            metres = square_metres(ranks, len(table), georef)
            table = replace(table, details={**table.details, "square_metres": metres})
    write_areas(folder / AREAS, names, list(table.records()), searched)
    left_out = {"unconfirmed": objects.unconfirmed, "trimmed": objects.trimmed}
    return write_tables(folder, table) | left_out | {"searched": searched._asdict()}
