"""run.json: what was asked for, what was decided, and which files came of it."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cubespot import __version__
from cubespot.core.errors import ReadError

if TYPE_CHECKING:
    from cubespot.materials.result import Result

RECORD_NAME = "run.json"
FORMAT = "cubespot-run"
FORMAT_VERSION = 1
MAX_MASKED_RUNS = 10_000
MAX_RECORD_BYTES = 64 * 2**20

_STRIP_ROWS = 256
_LIST_OF_NUMBERS = re.compile(r"\[\n([-+\de., \n]+)\]")


def describe_run(result: "Result") -> dict[str, Any]:
    """Everything in the record that does not depend on how the result is saved."""
    scene, cube = result.scene, result.scene.cube
    options = result.detector.model_dump(mode="json")
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(result.seconds, 3),
        "inputs": describe_files(result.inputs),
        "request": result.request,
        "method": result.method,
        "options": options,
        "seed": options.get("seed"),
        "cube": {
            "name": cube.name,
            "format": cube.format,
            "shape": cube.shape,
            "origin": cube.origin,
            "crs": cube.georef and cube.georef.crs,
            "transform": cube.georef and cube.georef.transform,
        },
        "materials": result.names,
        "false_alarm_rate": result.false_alarm_rate,
        "thresholds": result.thresholds,
        "detections": len(result.objects.detections),
        "confirm": result.confirm,
        "unconfirmed": result.objects.unconfirmed,
        "decisions": result.notes,
        "bands_used": len(scene.bands),
        "dropped_bands": _dropped_bands(scene.dropped, cube.wavelengths),
        "masked_pixels": _masked_pixels(result.layers[0], scene.masked_pixels, cube.origin),
    }


def describe_files(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """The path, size and modification time of each file, by which a rerun knows it again."""
    described = []
    for path in dict.fromkeys(path.absolute() for path in paths):
        stat = path.stat() if path.exists() else None
        size, modified = (stat.st_size, stat.st_mtime_ns) if stat else (None, None)
        described.append({"path": str(path), "bytes": size, "modified_ns": modified})
    return described


def write_run(path: Path, record: Mapping[str, Any]) -> None:
    """Write a record as strict JSON, with each list of numbers on one line."""
    text = json.dumps(_as_json(record), indent=2, ensure_ascii=False)
    text = _LIST_OF_NUMBERS.sub(lambda found: f"[{' '.join(found[1].split())}]", text)
    # A file name that is not valid Unicode becomes the JSON escape that stands for it.
    path.write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def read_run(path: str | PathLike[str]) -> dict[str, Any]:
    """Read the record of any release up to this one, from run.json or the folder that holds it."""
    path = Path(path)
    path = path / RECORD_NAME if path.is_dir() else path
    record: Any = None
    try:
        if path.stat().st_size <= MAX_RECORD_BYTES:
            record = json.loads(path.read_bytes())
    except OSError as error:
        raise ReadError(
            f"Cannot read {path}: {error.strerror}. A folder without it holds no finished result."
        ) from None
    except (ValueError, RecursionError):
        pass
    match record:
        case {"format": str(kind), "format_version": int(version)} if kind == FORMAT:
            if version > FORMAT_VERSION:
                raise ReadError(f"{path} was written by a later cubespot. Upgrade to read it.")
            return record
    raise ReadError(f"{path} is not the record of a `cubespot detect` run. Give its run.json.")


def is_finished(out: Path, request: Mapping[str, Any]) -> bool:
    """Whether `out` holds the whole result of this request, made from inputs that are unchanged."""
    try:
        record = read_run(out)
        inputs = [Path(entry["path"]) for entry in record["inputs"]]
        return (
            record["request"] == _as_json(request)
            and record["inputs"] == describe_files(inputs)
            and all((out / name).is_file() for name in record["outputs"])
        )
    except (ReadError, KeyError, TypeError):
        return False


def _as_json(value: Any) -> Any:
    """The value as JSON gives it back: lists for arrays, text for paths, None for NaN."""
    text = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return json.loads(text, parse_constant=lambda _: None)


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
