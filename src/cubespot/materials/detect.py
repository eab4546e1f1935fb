"""Find a material: from a cube and a target to a `Result`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.options import Options
from cubespot.core.screening import Screening, screen
from cubespot.core.spectrum import Spectrum
from cubespot.engine.executors import executor_for
from cubespot.engine.scene import survey
from cubespot.engine.windows import decoded_if_small
from cubespot.io.cubes.memory import is_xarray
from cubespot.io.masks import read_mask
from cubespot.io.opening import open_cube
from cubespot.io.reading import split_selector
from cubespot.io.spectra import read_targets
from cubespot.materials.detectors.detector import Detector, Query
from cubespot.materials.detectors.registry import DEFAULT_METHOD, make_detector
from cubespot.materials.picking import mean_spectrum
from cubespot.materials.result import Result
from cubespot.materials.thresholds import default_false_alarm_rate
from cubespot.spectral.reconcile import reconcile


class SearchOptions(Options):
    """The options that every method has."""

    method: str = DEFAULT_METHOD
    """auto, diffusion, diffusion-paper, ace, mf, cem, hcem, tcimf, sam or rx."""
    false_alarm_rate: float | None = Field(default=None, gt=0, le=0.05)
    """The share of background pixels that may pass the threshold. By default, 0.3 pixels of the
    scene and at most 0.0001."""
    confirm: bool = True
    """List only objects whose spectrum is explained as the target mixed with background."""
    target_scale: float | None = Field(default=None, gt=0)
    """Multiply the target by this to reach the cube's units, instead of working it out."""


@dataclass(frozen=True, eq=False)
class _Wanted:
    """Spectra on all of the cube's bands, NaN where they have no value."""

    values: np.ndarray
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()


def detect(
    cube: Any,
    target: Any = None,
    method: str = DEFAULT_METHOD,
    *,
    target_pixel: tuple[int, int] | None = None,
    target_mask: Any = None,
    reject: Any = None,
    target_scale: float | None = None,
    false_alarm_rate: float | None = None,
    confirm: bool = True,
    scheduler: Any = None,
    **options: Any,
) -> Result:
    """Score every pixel of a cube for how much it looks like a material.

    Parameters
    ----------
    cube
        A `Cube`, a path, or a (rows, cols, bands) array or xarray in which NaN is no-data.
    target
        A `Spectrum`, a vector on the cube's bands, "FILE" or "FILE:NAME", or a list of these.
        Several targets share one pass over the statistics and give one layer each.
    method
        The detector; see docs/methods.md. Its own options follow as further keywords.
    target_pixel, target_mask
        Take the target from the cube instead: at (row, col), or as the mean under a mask.
    reject
        Spectra that `tcimf` must not find, given like `target`.
    target_scale
        Multiplies the target to reach the cube's units, if they cannot be worked out.
    false_alarm_rate
        The share of background pixels that may pass the threshold of `Result.detections`.
        By default, 0.3 pixels of the scene and at most 0.0001.
    confirm
        List only objects whose spectrum is explained as the target mixed with background.
    scheduler
        A dask.distributed client or address, to run on a cluster.
    """
    started = time.perf_counter()
    search = SearchOptions(
        method=method, false_alarm_rate=false_alarm_rate, confirm=confirm, target_scale=target_scale
    )
    detector = make_detector(search.method, **options)
    given = [choice is not None for choice in (target, target_pixel, target_mask)]
    _check_request(search.method, detector, sum(given), reject is not None)
    template = cube if is_xarray(cube) else None
    cube = open_cube(cube)
    detector.check(cube)
    cube = decoded_if_small(cube)
    screening = screen(cube)

    if not detector.needs_target:
        unused = (f"{search.method} finds anything unusual: the target was not used.",)
        wanted = _Wanted(np.empty((0, cube.shape[2])), ("anomaly",), unused * any(given))
    elif target is None:
        wanted = _from_cube(cube, screening, target_pixel, target_mask)
    else:
        wanted = _from_spectra(cube, screening, target, search.target_scale)
    unwanted = _Wanted(np.empty((0, cube.shape[2])))
    if reject is not None:
        unwanted = _from_spectra(cube, screening, reject, search.target_scale)

    spectra = np.vstack([wanted.values, unwanted.values])
    with executor_for(scheduler) as executor:
        scene = survey(cube, screening, targets=spectra, executor=executor)
        query = Query(wanted.values[:, scene.bands], unwanted.values[:, scene.bands])
        scorer = detector.fit(scene, query)
        layers = scorer.score(scene, len(wanted.names))
    return Result(
        layers=layers,
        names=wanted.names,
        method=search.method.lower(),
        detector=detector,
        scorer=scorer,
        scene=scene.local(),
        query=query,
        false_alarm_rate=search.false_alarm_rate or default_false_alarm_rate(scene.moments.count),
        confirm=search.confirm,
        notes=(*cube.notes, *wanted.notes, *unwanted.notes, *scene.notes),
        inputs=tuple(dict.fromkeys((*cube.files, *wanted.files, *unwanted.files))),
        seconds=time.perf_counter() - started,
        template=template,
    )


def _check_request(method: str, detector: Detector, targets: int, rejects: bool) -> None:
    if targets > 1 or (detector.needs_target and not targets):
        raise OptionError(
            "Give one of --target, --target-pixel and --target-mask (target, target_pixel, "
            "target_mask). To find anything unusual without a target, use the method rx."
        )
    if rejects and not detector.takes_rejects:
        raise OptionError(f"{method} cannot reject spectra. Use the method tcimf.")


def _from_cube(cube: Cube, screening: Screening, pixel: Any, mask: Any) -> _Wanted:
    files: tuple[Path, ...] = ()
    if mask is None:
        row, col = (int(index) for index in pixel)
        top, left = cube.origin
        name = f"pixel {top + row},{left + col}"
        if not (0 <= row < cube.shape[0] and 0 <= col < cube.shape[1]):
            raise OptionError(
                f"The {name} is outside {cube.name}. Give ROW,COL with a row from {top} to "
                f"{top + cube.shape[0] - 1} and a column from {left} to {left + cube.shape[1] - 1}."
            )
        rows, cols = np.array([row]), np.array([col])
    else:
        name = "target mask"
        rows, cols = np.nonzero(read_mask(mask, cube.shape[:2]))
        if isinstance(mask, str | PathLike):
            files = (split_selector(mask)[0],)
    values, count = mean_spectrum(cube, screening.usable, rows, cols)
    if not count:
        raise MismatchError(f"{cube.name} has no data at the {name}. Pick valid pixels.")
    notes = () if mask is None else (f"The target is the mean of {count:,} masked pixels.",)
    return _Wanted(values[None], (name,), notes, files)


def _from_spectra(cube: Cube, screening: Screening, given: Any, scale: float | None) -> _Wanted:
    spectra = as_spectra(given, cube.shape[2])
    matched = reconcile(spectra, cube, screening.pixels, target_scale=scale)
    files = tuple(spectrum.path for spectrum in spectra if spectrum.path is not None)
    return _Wanted(matched.values, tuple(matched.names), tuple(matched.notes), files)


def as_spectra(given: Any, bands: int) -> list[Spectrum]:
    """Whatever a user may call a target, as a list of spectra."""
    if isinstance(given, Spectrum):
        return [given]
    if isinstance(given, str | PathLike):
        return read_targets(fspath(given))
    if isinstance(given, Sequence) and any(isinstance(g, Spectrum | str | PathLike) for g in given):
        return [spectrum for item in given for spectrum in as_spectra(item, bands)]
    try:
        values = np.ma.filled(np.ma.asarray(given, np.float64), np.nan).squeeze()
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim > 2 or not values.size:
        raise OptionError(
            "A target is a Spectrum, a file name, a vector with one number for each band, or a "
            "(targets, bands) array."
        )
    if values.ndim < 2:
        return [Spectrum(np.atleast_1d(values))]
    if values.shape[1] != bands:
        raise MismatchError(
            f"The targets have shape {values.shape} but the cube has {bands} bands. "
            f"Give one target a row: (targets, {bands})."
        )
    return [Spectrum(row, name=f"target {n}") for n, row in enumerate(values, 1)]
