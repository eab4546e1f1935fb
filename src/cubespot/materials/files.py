"""Find a material in files: one scene into a folder, or many scenes with a summary."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from cubespot.background.background import Background
from cubespot.core.cube import Cube
from cubespot.core.errors import CubespotError, OptionError
from cubespot.core.options import Options
from cubespot.core.spectrum import Spectrum
from cubespot.engine.executors import Cluster, Threads, executor_for
from cubespot.io.cube_options import CubeOptions
from cubespot.io.finding import named_files
from cubespot.io.opening import open_cube
from cubespot.io.reading import split_selector
from cubespot.io.spectra import read_targets
from cubespot.materials.detect import (
    BATCH,
    SearchOptions,
    background_files,
    check_request,
    detect,
    shared_background,
)
from cubespot.materials.detectors.detector import Detector
from cubespot.materials.detectors.registry import make_detector
from cubespot.materials.result import Result
from cubespot.materials.saving import SaveOptions, write_scores
from cubespot.runs.batch import Outcome, Plan, find_scenes, run_batch
from cubespot.runs.job import Job, run_job

OptionsT = TypeVar("OptionsT", bound=Options)
_NAMING_FILES = {"target", "target_mask", "reject", "mask", "wavelengths", "truth", "white", "dark"}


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
    save: SaveOptions = field(default_factory=SaveOptions)
    background: Background | None = None
    """Fitted once for a whole batch."""
    background_inputs: Sequence[Path] = ()

    @cached_property
    def detector(self) -> Detector:
        """The method, once it is known to take this kind of target."""
        detector, target = make_detector(self.search.method, **self.method_options), self.target
        sources = sum(map(bool, (target.target, target.target_pixel, target.target_mask)))
        check_request(self.search, detector, sources, bool(target.reject))
        return detector

    @cached_property
    def spectra(self) -> tuple[list[Spectrum], list[Spectrum]]:
        """The targets and the rejects."""
        wanted, unwanted = (
            [spectrum for name in names for spectrum in read_targets(name)]
            for names in (self.target.target, self.target.reject)
        )
        return wanted, unwanted

    @cached_property
    def inputs(self) -> list[Path]:
        """Every file that is read besides the cube's own."""
        spectra = [spectrum.path for some in self.spectra for spectrum in some]
        files = named_files(*spectra, self.target.target_mask, self.save.truth)
        return [*files, *background_files(self.search.background), *self.background_inputs]

    def open(self, path: Path) -> Cube:
        return open_cube(path, **dict(self.cube))

    def run(self, cube: Cube, scheduler: Any = None) -> Result:
        """Search one cube. A target pixel counts from the file's corner, not the window's."""
        pixel = None
        if self.target.target_pixel is not None:
            row, col = map(int, self.target.target_pixel.split(","))
            pixel = (row - cube.origin[0], col - cube.origin[1])
        shared = self.background or shared_background(self.search.background, self.cube)
        options: dict[str, Any] = dict(self.search) | {"background": shared} | self.method_options
        return detect(
            cube,
            self.spectra[0] or None,
            target_pixel=pixel,
            target_mask=self.target.target_mask,
            reject=self.spectra[1] or None,
            scheduler=scheduler,
            **options,
        )

    def job(
        self, scheduler: Any, keep: Callable[[Result], object] | None, path: Path, out: Path
    ) -> Job:
        """The search of one file into `out`. `keep` is handed its result."""
        detector, cube = self.detector, self.open(path)
        detector.check(cube)
        truth = self.save.check(cube, detector, len(self.spectra[0]))

        def work(stage: Path) -> dict[str, Any]:
            result = self.run(cube, scheduler)
            if keep is not None:
                keep(result)
            return write_scores(result, stage, out, self.save, truth)

        parts = {
            "target": self.target,
            "search": self.search,
            "cube": self.cube,
            "method": detector,
        }
        asked = {name: part.model_dump(mode="json") for name, part in parts.items()}
        asked["save"] = self.save.model_dump(mode="json", exclude={"overwrite"})
        return Job("detect", asked, [*cube.files, *self.inputs], self.save.names(), work)


def detect_file(path: Path, out: Path, request: Request, scheduler: Any = None) -> Result:
    """Search one cube and write its result into `out`."""
    results: list[Result] = []
    job = request.job(scheduler, results.append, path, out)
    run_job(job, out, overwrite=request.save.overwrite)
    return results[0]


def detect_many(
    names: Sequence[Path], out: Path, request: Request, scheduler: Any = None
) -> list[Outcome]:
    """Search files, folders and patterns into a folder each, skipping those that are finished.

    On a cluster each scene is one task, so its workers must see the same paths as this process.
    """
    request = replace(
        request,
        target=_anchored(request.target),
        cube=_anchored(request.cube),
        save=_anchored(request.save),
    )
    cubes = find_scenes(names, stack=not request.cube.mosaic)
    picked = request.target.target_pixel or request.target.target_mask
    if request.detector.needs_target and picked and len(cubes) > 1:
        raise OptionError(
            "The same place holds another material in each scene. Search one scene with it, then "
            "give that result's targets.csv as --target for them all."
        )
    with executor_for(scheduler) as executor:
        spread = executor if isinstance(executor, Cluster) else None

        def prepare() -> Plan:
            return partial(_sharing(request, cubes).job, Threads(1) if spread else executor, None)

        return run_batch(
            "detect",
            cubes,
            out,
            prepare,
            overwrite=request.save.overwrite,
            inputs=request.inputs,
            executor=spread,
        )


def _sharing(request: Request, paths: Sequence[Path]) -> Request:
    """The request with the background that its scenes share, fitted or read once."""
    if request.search.background != BATCH:
        shared = shared_background(request.search.background, request.cube)
        return replace(request, background=shared) if shared else request
    cubes = []
    for path in paths:
        with suppress(CubespotError):  # its own search will report it
            cube = request.open(path)
            cube.screened()
            cubes.append(cube)
    files = [file for cube in cubes for file in cube.files]
    return replace(request, background=Background.of(cubes), background_inputs=files)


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
