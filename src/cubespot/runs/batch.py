"""Many scenes in one command, for both jobs: a bad file is reported and the rest go on."""

import glob
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from cubespot.core.errors import CubespotError, ReadError
from cubespot.core.progress import log
from cubespot.engine.executors import Executor

SUMMARY_NAME = "summary.csv"
_CUBE_SUFFIXES = {".hdr", ".tif", ".tiff", ".mat", ".npy", ".nc", ".h5", ".hdf5", ".he5", ".png"}
_OWN_FORMAT_SUFFIXES = _CUBE_SUFFIXES - {".hdr", ".tif", ".tiff"}

Job = Callable[[Path, Path], "Outcome"]
"""Runs one cube into one folder."""


@dataclass(frozen=True)
class Outcome:
    """What became of one scene."""

    status: Literal["done", "skipped", "failed"]
    figures: dict[str, Any] = field(default_factory=dict)
    """Columns for the summary table."""
    error: str = ""


def is_many(names: Sequence[str | PathLike[str]]) -> bool:
    """Whether these ask for a batch, even if only one scene turns out to match."""
    return len(names) > 1 or Path(names[0]).is_dir() or _is_pattern(Path(names[0]))


def expand(names: Iterable[str | PathLike[str]]) -> list[Path]:
    """The cubes that some files, folders and patterns name, each once."""
    found: list[Path] = []
    for path in map(Path, names):
        if path.is_dir():
            matches = [file for file in path.iterdir() if file.suffix.lower() in _CUBE_SUFFIXES]
        elif _is_pattern(path):
            matches = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        else:
            found.append(path)
            continue
        matches = [file for file in matches if file.is_file() and not file.name.startswith(".")]
        if not matches:
            raise ReadError(f"No cube was found at {path}. Check the folder or the pattern.")
        found += sorted(matches)
    # An ENVI header and the data that it describes are one scene.
    data = [path for path in found if path.suffix.lower() not in {".hdr", *_OWN_FORMAT_SUFFIXES}]
    described = {*data, *(path.with_suffix("") for path in data)}
    return [
        path
        for path in dict.fromkeys(found)
        if not (path.suffix.lower() == ".hdr" and path.with_suffix("") in described)
        and not path.name.lower().endswith(".aux.xml")
    ]


def scene_folders(cubes: Sequence[Path], out: Path) -> list[Path]:
    """A folder for each cube: its stem, or as much more of its path as tells it from the rest."""
    names = [cube.stem for cube in cubes]
    for depth in range(1, max(len(cube.absolute().parts) for cube in cubes)):
        counts = Counter(name.lower() for name in names)
        names = [
            "-".join(cube.absolute().parts[1:][-depth:]) if counts[name.lower()] > 1 else name
            for cube, name in zip(cubes, names, strict=True)
        ]
    return [out / name for name in names]


def run_batch(
    cubes: Sequence[Path], out: Path, job: Job, executor: Executor | None = None
) -> list[Outcome]:
    """Run `job` on each cube, in turn or through an executor, and write the summary table."""
    from cubespot.core.files import atomic_file
    from cubespot.runs.tables import write_rows

    folders = scene_folders(cubes, out)
    tasks = [(c.absolute(), f.absolute()) for c, f in zip(cubes, folders, strict=True)]
    work = partial(_attempt, job)
    outcomes: list[Outcome] = []
    for outcome in executor.run(work, tasks) if executor else map(work, tasks):
        cube = cubes[len(outcomes)]
        outcomes.append(outcome)
        detail = f": {outcome.error}" if outcome.error else ""
        log.info("[%d/%d] %s: %s%s", len(outcomes), len(cubes), cube, outcome.status, detail)
    columns = dict.fromkeys(key for outcome in outcomes for key in outcome.figures)
    rows = [
        {"cube": str(cube), "folder": folder.name, "status": outcome.status}
        | {key: outcome.figures.get(key) for key in columns}
        | {"error": outcome.error}
        for cube, folder, outcome in zip(cubes, folders, outcomes, strict=True)
    ]
    with atomic_file(out / SUMMARY_NAME) as scratch:
        write_rows(scratch, list(rows[0]), rows)
    return outcomes


def _attempt(job: Job, task: tuple[Path, Path]) -> Outcome:
    try:
        return job(*task)
    except (CubespotError, OSError) as error:
        return Outcome("failed", error=str(error))


def _is_pattern(path: Path) -> bool:
    return not path.exists() and glob.escape(str(path)) != str(path)
