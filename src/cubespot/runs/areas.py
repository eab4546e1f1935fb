"""areas.csv: how much of the searched ground each material covers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cubespot.runs.tables import write_lines

AREAS = "areas.csv"


class Extent(NamedTuple):
    """Of the ground that was searched."""

    pixels: float
    square_metres: float | None


def write_areas(
    path: Path, materials: Iterable[str], detections: Sequence[Mapping[str, Any]], searched: Extent
) -> None:
    """One row for each material, the largest first, from rows of the detections' table."""
    totals = {name: [0, 0, 0.0] for name in materials}
    for row in detections:
        own = totals[row["material"]]
        own[0] += 1
        own[1] += int(row["area"])
        own[2] += float(row.get("square_metres") or 0)
    lines: list[list[Any]] = []
    for name, (count, pixels, metres) in totals.items():
        # Scenes may differ in the size of their pixels.
        share = (
            metres / searched.square_metres if searched.square_metres else pixels / searched.pixels
        )
        known = float(f"{metres:.9g}") if searched.square_metres else None
        lines.append([name, count, pixels, known, float(f"{share:.4g}")])
    lines.sort(key=lambda line: -line[-1])
    write_lines(path, [["material", "detections", "pixels", "square_metres", "share"], *lines])
