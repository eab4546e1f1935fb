"""Many scenes in one command, for both jobs: a bad file is reported and the rest go on."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from cubespot.core.errors import CubespotError, ReadError
from cubespot.core.files import is_signed
from cubespot.core.progress import log
from cubespot.engine.executors import Executor
from cubespot.io.finding import expand
from cubespot.runs.folder import locked, staged
from cubespot.runs.job import Earlier, Job, run_job
from cubespot.runs.joining import JOINT_NAMES, join_tables
from cubespot.runs.record import RECORD_NAME, write_run
from cubespot.runs.tables import write_rows

SUMMARY_NAME = "summary.csv"
_SUMMARY_START = b"cube,folder,status,"
_WILDCARD = re.compile(r"[_ -]?(?:[bB](?:and)?)?(?:\*|\{.*,.*\})")
_IN_SUMMARY = ("method", "detections", "best_score", "seconds")

Plan = Callable[[Path, Path], Job]
"""The job for one cube and its folder."""


@dataclass(frozen=True)
class Outcome:
    """What became of one scene."""

    status: Literal["done", "skipped", "failed"]
    figures: dict[str, Any] = field(default_factory=dict)
    """Columns for the summary table."""
    error: str = ""


def find_scenes(names: Iterable[str | PathLike[str]], *, stack: bool = True) -> list[Path]:
    """The cubes that files, folders and patterns name, less what cubespot's own results hold.

    `stack` is as for `expand`.
    """
    names = list(names)
    cubes = expand(names, stack=stack)
    results = {folder: Earlier.read(folder).files() for folder in {cube.parent for cube in cubes}}
    named = set(map(Path, names))
    scenes = [cube for cube in cubes if cube in named or cube.name not in results[cube.parent]]
    if not scenes:
        raise ReadError(
            f"{names[0]} holds results of cubespot, not cubes. Name the scenes instead."
        )
    return scenes


def scene_folders(cubes: Sequence[Path], out: Path) -> list[Path]:
    """A folder for each cube: its stem, or as much more of its path as tells it from the rest."""
    names = [_plain(cube.stem) for cube in cubes]
    for depth in range(1, max(len(cube.absolute().parts) for cube in cubes)):
        counts = Counter(name.lower() for name in names)
        names = [
            _plain("-".join(cube.absolute().parts[1:][-depth:]))
            if counts[name.lower()] > 1
            else name
            for cube, name in zip(cubes, names, strict=True)
        ]
    return [out / name for name in names]


def _plain(name: str) -> str:
    """Without the wildcards of a pattern, which is how the files of a scene's bands are named."""
    return _WILDCARD.sub("", name) or "bands"


def run_batch(
    command: str,
    cubes: Sequence[Path],
    out: Path,
    prepare: Callable[[], Plan],
    *,
    overwrite: bool,
    inputs: Sequence[Path] = (),
    executor: Executor | None = None,
) -> list[Outcome]:
    """Give each cube a folder in `out`, and write the summary and the joint tables beside them.

    `prepare` does what the scenes share, once `out` is known to be free. `inputs` are the files
    that it reads. Scenes run in turn, or through an executor.
    """
    folders = scene_folders(cubes, out)
    with locked(out):
        earlier, inputs = Earlier.read(out), [*cubes, *inputs]
        replaced = earlier.files()
        if SUMMARY_NAME not in replaced:
            replaced += _claim_summary(out / SUMMARY_NAME, overwrite, inputs)
        # These files only repeat what the scenes found, so a rerun renews them unless edited.
        renew = "inputs" not in earlier.record and earlier.is_untouched()
        names = [*JOINT_NAMES, SUMMARY_NAME, RECORD_NAME]
        with staged(
            out, names, earlier=replaced, overwrite=overwrite or renew, inputs=inputs
        ) as to:
            outcomes = _run_each(partial(_attempt, prepare(), overwrite), cubes, folders, executor)
            finished = [f for f, o in zip(folders, outcomes, strict=True) if o.status != "failed"]
            _write_summary(to / SUMMARY_NAME, cubes, folders, outcomes)
            scenes = {"scenes": [folder.name for folder in finished]}
            write_run(to, command, scenes | join_tables(finished, to))
    return outcomes


def _claim_summary(path: Path, overwrite: bool, inputs: Sequence[Path]) -> list[str]:
    """Version 1 listed no summary in a record, so one is known by its headings."""
    if is_signed(path, _SUMMARY_START):
        return [path.name]
    kept = path.with_stem(f"{path.stem}-kept")
    is_input = path.is_file() and any(p.exists() and path.samefile(p) for p in inputs)
    if overwrite and path.is_file() and not is_input and not kept.exists():
        log.warning("cubespot did not write %s, so it is kept as %s.", path, kept.name)
        path.rename(kept)
    return []


def _run_each(
    work: Callable[[tuple[Path, Path]], Outcome],
    cubes: Sequence[Path],
    folders: Sequence[Path],
    executor: Executor | None,
) -> list[Outcome]:
    tasks = [(c.absolute(), f.absolute()) for c, f in zip(cubes, folders, strict=True)]
    outcomes: list[Outcome] = []
    for outcome in executor.run(work, tasks) if executor else map(work, tasks):
        cube = cubes[len(outcomes)]
        outcomes.append(outcome)
        detail = f": {outcome.error}" if outcome.error else ""
        log.info("[%d/%d] %s: %s%s", len(outcomes), len(cubes), cube, outcome.status, detail)
    return outcomes


def _attempt(plan: Plan, overwrite: bool, task: tuple[Path, Path]) -> Outcome:
    cube, folder = task
    try:
        record, needed = run_job(plan(cube, folder), folder, overwrite=overwrite, renew=True)
    except (CubespotError, OSError) as error:
        return Outcome("failed", error=str(error))
    figures = {key: record[key] for key in _IN_SUMMARY if key in record}
    return Outcome("done" if needed else "skipped", figures | record.get("metrics", {}))


def _write_summary(
    path: Path, cubes: Sequence[Path], folders: Sequence[Path], outcomes: Sequence[Outcome]
) -> None:
    columns = dict.fromkeys(key for outcome in outcomes for key in outcome.figures)
    rows = [
        {"cube": str(cube), "folder": folder.name, "status": outcome.status}
        | {key: outcome.figures.get(key) for key in columns}
        | {"error": outcome.error}
        for cube, folder, outcome in zip(cubes, folders, outcomes, strict=True)
    ]
    write_rows(path, list(rows[0]), rows)
