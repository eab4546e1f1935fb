"""run.json: what was asked for, what was decided, and which files came of it."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

from cubespot import __version__
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError

RECORD_NAME = "run.json"
FORMAT = "cubespot-run"
FORMAT_VERSION = 2
MAX_RECORD_BYTES = 64 * 2**20

Record = dict[str, Any]

_LIST_OF_NUMBERS = re.compile(r"\[\n([-+\de., \n]+)\]")


def read_run(path: str | PathLike[str]) -> dict[str, Any]:
    """Read the record of a result of `detect` or `predict`, from this release or an earlier one.

    Parameters
    ----------
    path
        A result's folder, or its run.json.

    Returns
    -------
    dict
        The record as it was written. docs/outputs.md lists its keys.

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (40, 50, 8))
    >>> folder = cubespot.detect(cube, method="rx").save("anomalies", report=False)
    >>> run = cubespot.read_run(folder)
    >>> run["method"], run["cube"]["shape"]
    ('rx', [40, 50, 8])
    """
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
    raise ReadError(f"{path} is not the record of a cubespot run. Give its run.json.")


def write_run(folder: Path, command: str, details: Mapping[str, Any]) -> Record:
    """Write the record of the files in a folder as strict JSON, and return it."""
    outputs = sorted(file.name for file in folder.iterdir())
    heading = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "command": command,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    files = {"outputs": outputs, "stamps": {name: stamp(folder / name) for name in outputs}}
    record = as_json({**heading, **details, **files})
    text = json.dumps(record, indent=2, ensure_ascii=False)
    text = _LIST_OF_NUMBERS.sub(lambda found: f"[{' '.join(found[1].split())}]", text)
    # A file name that is not valid Unicode becomes the JSON escape that stands for it.
    (folder / RECORD_NAME).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")
    return record


def stamp(path: Path) -> list[int] | None:
    """The size and modification time by which a file is known again."""
    if not path.exists():
        return None
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def describe_files(paths: Iterable[Path]) -> list[dict[str, Any]]:
    """The full path and the `stamp` of each file."""
    described = []
    for path in dict.fromkeys(path.absolute() for path in paths):
        size, modified = stamp(path) or (None, None)
        described.append({"path": str(path), "bytes": size, "modified_ns": modified})
    return described


def describe_cube(cube: Cube) -> dict[str, Any]:
    """What was searched, and where it lies."""
    return {
        "name": cube.name,
        "format": cube.format,
        "shape": cube.shape,
        "origin": cube.origin,
        "crs": cube.georef and cube.georef.crs,
        "transform": cube.georef and cube.georef.transform,
    }


def as_json(value: Any) -> Any:
    """The value as JSON gives it back: lists for arrays, text for paths, None for NaN."""
    text = json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return json.loads(text, parse_constant=lambda _: None)
