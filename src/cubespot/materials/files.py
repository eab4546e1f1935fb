"""Find a material in files: one scene into a folder, or many scenes with a summary."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError
from cubespot.core.options import Options
from cubespot.engine.executors import Cluster, Threads, executor_for
from cubespot.io.cube_options import CubeOptions
from cubespot.io.opening import open_cube
from cubespot.io.reading import split_selector
from cubespot.io.spectra import read_targets
from cubespot.materials.detect import SearchOptions, detect
from cubespot.materials.detectors.detector import Detector
from cubespot.materials.detectors.registry import make_detector
from cubespot.materials.result import Result
from cubespot.materials.saving import SaveOptions, check_destination, save_result
from cubespot.runs.batch import Outcome, expand, run_batch
from cubespot.runs.record import RECORD_NAME, is_finished, read_run

OptionsT = TypeVar("OptionsT", bound=Options)
_NAMING_FILES = {"target", "target_mask", "reject", "mask", "wavelengths", "truth"}


class TargetOptions(Options):
    """Where the target comes from."""

    target: tuple[str, ...] = ()
    """A spectrum as FILE or FILE:NAME. A library is searched whole. May be repeated."""
    target_pixel: str | None = Field(default=None, pattern=r"^\s*-?\d+\s*,\s*-?\d+\s*$")
    """Use the cube's own pixel at ROW,COL, counted from 0."""
    target_mask: str | None = None
    """Use the mean of the cube's pixels under this mask: FILE or FILE:VARIABLE."""
    reject: tuple[str, ...] = ()
    """tcimf: a spectrum that must not be found, as FILE or FILE:NAME. May be repeated."""


@dataclass(frozen=True)
class Request:
    """All that decides a result, but for the cube's path."""

    target: TargetOptions
    search: SearchOptions
    method_options: dict[str, Any]
    cube: CubeOptions

    def open(self, path: Path) -> Cube:
        return open_cube(path, **self.cube.model_dump())

    def detector(self) -> Detector:
        return make_detector(self.search.method, **self.method_options)

    def run(self, cube: Cube, scheduler: Any = None) -> Result:
        """Search one cube. A target pixel counts from the file's corner, not the window's."""
        pixel = None
        if self.target.target_pixel is not None:
            row, col = map(int, self.target.target_pixel.split(","))
            pixel = (row - cube.origin[0], col - cube.origin[1])
        return detect(
            cube,
            self.target.target or None,
            target_pixel=pixel,
            target_mask=self.target.target_mask,
            reject=self.target.reject or None,
            scheduler=scheduler,
            **self.search.model_dump(),
            **self.method_options,
        )

    def as_json(self, path: Path, save: SaveOptions) -> dict[str, Any]:
        """What a rerun must match to count as the same job."""
        parts = {"target": self.target, "search": self.search, "cube": self.cube}
        return {name: part.model_dump(mode="json") for name, part in parts.items()} | {
            "path": str(path.absolute()),
            "method": self.detector().model_dump(mode="json"),
            "save": save.model_dump(mode="json", exclude={"overwrite"}),
        }


def detect_file(
    path: Path, out: Path, request: Request, save: SaveOptions, scheduler: Any = None
) -> Result:
    """Search one cube and write its result into `out`."""
    described = request.as_json(path, save)
    cube = request.open(path)
    check_destination(out, save, cube.files, cube=cube, detector=request.detector())
    result = replace(request.run(cube, scheduler), request=described)
    save_result(result, out, save)
    return result


def detect_many(
    names: Sequence[Path], out: Path, request: Request, save: SaveOptions, scheduler: Any = None
) -> list[Outcome]:
    """Search files, folders and patterns into a folder each, skipping those that are finished.

    On a cluster each scene is one task, so its workers must see the same paths as this process.
    """
    request = replace(request, target=_anchored(request.target), cube=_anchored(request.cube))
    save = _anchored(save)
    # A fault in the request would fail every scene: find it once.
    request.detector()
    for spectra in (*request.target.target, *request.target.reject):
        read_targets(spectra)
    cubes = [cube for cube in expand(names) if not _is_result(cube, out)]
    if not cubes:
        raise OptionError(f"All these cubes are results inside {out}. Name the scenes instead.")
    with executor_for(scheduler) as executor:
        if not isinstance(executor, Cluster):
            return run_batch(cubes, out, partial(_job, request, save, executor))
        job = partial(_job, request, save, Threads(1))
        return run_batch(cubes, out, job, executor)


def _job(request: Request, save: SaveOptions, threads: Any, path: Path, out: Path) -> Outcome:
    skipped = not save.overwrite and is_finished(out, request.as_json(path, save))
    if not skipped:
        detect_file(path, out, request, save, threads)
    record = read_run(out)
    figures = {key: record[key] for key in ("method", "detections", "seconds")}
    return Outcome("skipped" if skipped else "done", figures | record.get("metrics", {}))


def _anchored(options: OptionsT) -> OptionsT:
    """The options with their files named in full, since workers have folders of their own."""

    def anchor(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(anchor, value))
        if not isinstance(value, str):
            return value
        file, _ = split_selector(value)
        return f"{Path.cwd()}{os.sep}{value}" if file.exists() and not file.is_absolute() else value

    named = {name: anchor(value) for name, value in options if name in _NAMING_FILES}
    return options.model_copy(update=named)


def _is_result(cube: Path, out: Path) -> bool:
    return cube.parent.parent.resolve() == out.resolve() and (cube.parent / RECORD_NAME).exists()
