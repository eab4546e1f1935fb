"""The files that show what either job found in one cube."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cubespot.report.table import Table
from cubespot.runs.tables import write_csv, write_geojson

if TYPE_CHECKING:
    from cubespot.report.page import Page

CSV, GEOJSON, COCO = "detections.csv", "detections.geojson", "detections.json"
PICTURE, REPORT = "overview.png", "report.html"


def finding_names(*, report: bool) -> list[str]:
    """What `write_tables` and `write_report` may write."""
    return [CSV, GEOJSON, REPORT, PICTURE] if report else [CSV, GEOJSON]


def write_tables(folder: Path, table: Table) -> dict[str, Any]:
    """Write the table and, for a cube on the map, its layer. Returns a part of the record."""
    write_csv(folder / CSV, table)
    if table.on_earth:
        write_geojson(folder / GEOJSON, table)
    best = float(f"{table.scores.max():.4g}") if len(table) else None
    return {"detections": len(table), "best_score": best, "counts": Counter(table.labels)}


def write_report(folder: Path, page: "Page") -> None:
    """Write the page and its picture."""
    from cubespot.report.overview import overview
    from cubespot.report.page import render

    (folder / REPORT).write_text(render(page), encoding="utf-8")
    overview(page).save(folder / PICTURE, compress_level=2)
