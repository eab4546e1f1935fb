"""The report on the boxes that a model found in one scene."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cubespot.report.page import MAX_CANDIDATES, MAX_DETECTIONS, Page, Slider
from cubespot.report.preview import preview
from cubespot.report.table import Table


def boxes_page(
    table: Table,
    *,
    classes: Sequence[str],
    threshold: float,
    facts: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> Page:
    """Describe the page. Boxes that score below `threshold` appear when the slider is lowered."""
    total = int((table.scores >= threshold).sum())
    shown = table.first(MAX_DETECTIONS if total > MAX_DETECTIONS else total + MAX_CANDIDATES)
    width, height = (shown.xyxy[:, 2:] - shown.xyxy[:, :2]).T.tolist()
    shown = replace(shown, details={**shown.details, "width": width, "height": height})
    stops = np.union1d(np.arange(101) / 100, [threshold])
    start = int(np.searchsorted(stops, threshold))
    levels = np.searchsorted(stops, shown.scores, side="right")
    saved = np.arange(len(shown)) < total
    levels = np.where(saved, levels.clip(min=start + 1), levels.clip(max=start))
    lowest = min(int(levels.min(initial=start + 1)) - 1, start)
    offsets, spans = np.zeros(len(classes)), np.ones(len(classes))
    return Page(
        subject=", ".join(classes) if len(classes) <= 3 else f"{len(classes)} classes",
        table=shown,
        total=total,
        classes=classes,
        picture=preview(table.cube, around=shown.centres),
        slider=Slider(stops, offsets, spans, lowest, start, levels),
        facts={**(facts or {}), "Lowest score kept": f"{threshold:.3g}"},
        notes=notes,
        if_empty=(
            "No box reached the lowest score kept. To see what this model misses, label a few "
            "scenes like this one and run `cubespot validate`."
        ),
    )
