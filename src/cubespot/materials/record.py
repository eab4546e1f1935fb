"""What the record of a material search holds."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from cubespot.materials.scores import Scores
from cubespot.runs.record import describe_cube

MAX_MASKED_RUNS = 10_000
_STRIP_ROWS = 256


def describe_search(result: Scores) -> dict[str, Any]:
    """All in the record that does not depend on how the result is saved."""
    scene, cube = result.scene, result.scene.cube
    options = result.detector.model_dump(mode="json")
    return {
        "seconds": round(result.seconds, 3),
        "cube": describe_cube(cube),
        "method": result.method,
        "options": options,
        "seed": options.get("seed"),
        "materials": result.names,
        "false_alarm_rate": result.false_alarm_rate,
        "probabilities": result.detector.gives_probability,
        "thresholds": result.thresholds,
        "listing": result.listing.model_dump(),
        "confirm": result.confirm,
        "best_candidate": None if result.objects.detections else asdict(result.best_candidate),
        "decisions": result.notes,
        "bands_used": len(scene.bands),
        "dropped_bands": _dropped_bands(scene.dropped, cube.wavelengths),
        "masked_pixels": _masked_pixels(result.maps.planes[0], scene.masked_pixels, cube.origin),
    }


def _dropped_bands(dropped: Mapping[str, np.ndarray], wavelengths: np.ndarray | None) -> list:
    reasons = {int(band): reason for reason, bands in dropped.items() for band in bands}
    return [
        {
            "band": band + 1,
            "wavelength_nm": None if wavelengths is None else round(float(wavelengths[band]), 3),
            "reason": reasons[band],
        }
        for band in sorted(reasons)
    ]


def _masked_pixels(layer: np.ndarray, count: int, origin: tuple[int, int]) -> dict[str, Any]:
    """The count, and [row, first column, length] for each run of masked pixels along a row."""
    runs: list[list[int]] = []
    for top in range(0, len(layer) if count else 0, _STRIP_ROWS):
        masked = np.isnan(layer[top : top + _STRIP_ROWS])
        edges = np.flatnonzero(np.diff(masked, prepend=False, append=False))
        starts, stops = edges[: 2 * MAX_MASKED_RUNS + 2].reshape(-1, 2).T
        rows, cols = np.divmod(starts, layer.shape[1] + 1)
        runs += np.c_[rows + top + origin[0], cols + origin[1], stops - starts].tolist()
        if len(runs) > MAX_MASKED_RUNS:
            break
    return {
        "count": count,
        "max_runs": MAX_MASKED_RUNS,
        "all_listed": len(runs) <= MAX_MASKED_RUNS,
        "runs": runs[:MAX_MASKED_RUNS],
    }
