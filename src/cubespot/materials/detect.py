"""Find a material: from a cube and a target to a `Result`."""

import time
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from cubespot.background.background import Background, is_saved_background
from cubespot.background.estimate import estimate_moments
from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError
from cubespot.core.options import FileOrObject
from cubespot.engine.executors import executor_for
from cubespot.engine.windows import decoded_if_small, detached
from cubespot.io.cube_options import CubeOptions
from cubespot.io.cubes.memory import is_xarray, window_of
from cubespot.io.finding import named_files
from cubespot.io.opening import CubeLike, Image, Numbers, Ranges, Spans, open_cube
from cubespot.io.reading import split_selector
from cubespot.materials.detectors.detector import Detector, Query
from cubespot.materials.detectors.registry import DEFAULT_METHOD, METHOD_OPTIONS, make_detector
from cubespot.materials.query import Asked, Targets, Wanted
from cubespot.materials.result import Result
from cubespot.materials.selection import ListOptions
from cubespot.spectral.atmosphere import to_reflectance
from cubespot.spectral.bands import Sensor
from cubespot.spectral.reconcile import RadianceError
from cubespot.spectral.units import brightness

SCENE, BATCH = "scene", "batch"


class SearchOptions(ListOptions):
    """The options that every method has."""

    method: str = DEFAULT_METHOD
    """auto, diffusion, diffusion-paper, ace, mf, cem, hcem, tcimf, sam, sff or rx."""
    false_alarm_rate: float | None = Field(default=None, gt=0, le=0.05)
    """The share of background pixels that may pass the threshold, for all materials together.
    By default auto goes by probability, and the other methods aim at under one pixel."""
    confirm: bool = True
    """List only the objects that probably hold the material."""
    target_scale: float | None = Field(default=None, gt=0)
    """Multiply the target by this to reach the cube's units, instead of working it out."""
    background: FileOrObject = SCENE
    """What to score against: scene for each scene's own statistics, batch for those of all the
    scenes together, or a file: a saved background, or another cube of the same sensor."""

    def check(self, *, probability: bool) -> None:
        super().check(probability=probability)
        if self.threshold is not None and self.false_alarm_rate is not None:
            raise OptionError("--false-alarm-rate sets the threshold. Give it or --threshold.")


def detect(
    cube: CubeLike,
    target: Targets | None = None,
    method: str = DEFAULT_METHOD,
    *,
    target_pixel: tuple[int, int] | None = None,
    target_mask: Image | None = None,
    reject: Targets | None = None,
    target_scale: float | None = None,
    background: Background | Cube | str | PathLike[str] = SCENE,
    false_alarm_rate: float | None = None,
    confirm: bool = True,
    threshold: float | None = None,
    min_area: int = 1,
    top: int | None = None,
    scheduler: Any = None,
    layers: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    timestep: int | None = None,
    epochs: int | None = None,
    gaussians: int | None = None,
    superpixels: int | None = None,
    diffusion_mode: Literal["gamma", "alpha"] | None = None,
    repeats: int | None = None,
    segmentation: bool | None = None,
    suppression: bool | None = None,
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: Numbers | None = None,
    scale: float | None = None,
    offset: float | None = None,
    white: CubeLike | None = None,
    dark: CubeLike | None = None,
    surface: str | Sequence[str] | None = None,
    nodata: float | None = None,
    valid_range: Numbers | None = None,
    quantity: Literal["reflectance", "radiance"] | None = None,
    drop_bands: Ranges | None = None,
    drop_wavelengths: Ranges | None = None,
    mask: Image | None = None,
    window: Spans | None = None,
    mosaic: int | None = None,
    mosaic_offset: Numbers | None = None,
) -> Result:
    """Score every pixel of a cube for how much it looks like a material.

    Parameters
    ----------
    cube
        A `Cube`, a path, or a (rows, cols, bands) array or xarray in which NaN is no-data.
    target
        A `Spectrum`, a vector on the cube's bands, "FILE" or "FILE:NAME", or a list of these.
        Several targets share one pass over the statistics and give one layer each.
        A NAME that several spectra of a library share stands for them all, as one material.
    method
        The detector; see docs/methods.md.
    target_pixel, target_mask
        Take the target from the cube instead: at (row, col), or as the mean under a mask.
    reject
        Spectra that `tcimf` must not find, given like `target`.
    target_scale
        Multiplies the target to reach the cube's units, if they cannot be worked out.
    background
        "scene" for the cube's own; or a `Background`, its file, or another cube to fit one to.
    false_alarm_rate
        The share of background pixels that may pass the threshold of `Result.detections`,
        for all materials together; see docs/methods.md for the default.
    confirm
        List only the objects that probably hold the material.
    threshold, min_area, top
        List the pixels that score higher, in objects of at least so many, and only the best few.
    scheduler
        A dask.distributed cluster, client or address, to run on.
    layers
        For `hcem`: the most layers to run.
    seed, device, timestep, epochs, gaussians, superpixels, diffusion_mode, repeats, \
segmentation, suppression
        For the diffusion methods; see docs/diffusion.md.
    variable, band_axis, wavelengths, scale, offset, white, dark, surface, nodata, valid_range, \
quantity, drop_bands, drop_wavelengths, mask, window, mosaic, mosaic_offset
        As for `open_cube`.

    Returns
    -------
    Result

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (40, 50, 8))
    >>> cube[5, 7] = cube[30, 41] = np.linspace(0.1, 0.6, 8)
    >>> result = cubespot.detect(cube, target_pixel=(5, 7))
    >>> np.argwhere(result.mask).tolist()
    [[5, 7], [30, 41]]
    """
    keywords = dict(locals())
    search, reading = SearchOptions.pick(keywords), CubeOptions.pick(keywords)
    chosen = {name: keywords[name] for name in METHOD_OPTIONS if keywords[name] is not None}
    asked = Asked(target, target_pixel, target_mask, reject)
    return run_search(
        cube, asked, make_detector(search.method, **chosen), search, reading, scheduler
    )


def run_search(
    cube: CubeLike,
    asked: Asked,
    detector: Detector,
    search: SearchOptions,
    reading: CubeOptions,
    scheduler: Any = None,
) -> Result:
    """As `detect`, with the options gathered and the detector made."""
    started = time.perf_counter()
    check_request(search, detector, asked.sources, asked.reject is not None)
    opened = open_cube(cube, **dict(reading))
    detector.check(opened)
    shared = shared_background(search.background, reading)
    opened, fingerprint = detached(decoded_if_small(opened))
    opened, sample = opened.screened()

    if detector.needs_target:
        try:
            wanted = asked.wanted(opened, sample, search.target_scale)
        except RadianceError:
            if shared is not None:  # its statistics would be in other units
                raise
            opened, sample = to_reflectance(opened).screened()
            wanted = asked.wanted(opened, sample, search.target_scale)
    else:
        unused = f"{search.method} finds anything unusual: the target was not used."
        wanted = Wanted(np.empty((0, opened.shape[2])), ("anomaly",), (unused,) * asked.sources)
    unwanted = asked.unwanted(opened, sample, search.target_scale)
    names, materials = wanted.materials()

    with executor_for(scheduler) as executor:
        scene, moments, is_own = estimate_moments(
            opened,
            sample,
            targets=np.vstack([wanted.values, unwanted.values]),
            given=None if shared is None else shared.on_bands_of(opened, sample),
            executor=executor,
        )
        sensor = Sensor.of(opened, brightness(sample))
        fitted = Background(moments, scene.bands, sensor, foreign=not is_own)
        targets, rejects = (some.values[:, scene.bands] for some in (wanted, unwanted))
        query = Query(targets, rejects, materials, (wanted.place,) * len(materials), wanted.picked)
        maps, scorer = detector.fit(scene, fitted, query).score(scene, query)
    notes = [*opened.notes, *wanted.notes, *unwanted.notes, *scene.notes]
    if fitted.foreign:
        notes.append(f"Scored against a given background of {fitted.count:,} pixels.")
    files = (*opened.files, *wanted.files, *unwanted.files, *background_files(search.background))
    return Result(
        maps=maps,
        names=names,
        spectrum_names=wanted.names,
        method=search.method.lower(),
        detector=detector,
        scorer=scorer,
        scene=scene.local(),
        background=fitted,
        query=query,
        listing=ListOptions.pick(dict(search)),
        false_alarm_rate=search.false_alarm_rate,
        confirm=search.confirm,
        notes=tuple(notes),
        inputs=tuple(dict.fromkeys(files)),
        seconds=time.perf_counter() - started,
        fingerprint=fingerprint,
        template=window_of(cube, reading.variable, reading.band_axis, opened)
        if is_xarray(cube)
        else None,
    )


def shared_background(given: Any, reading: CubeOptions) -> Background | None:
    """The background that an option stands for; None for the scene's own."""
    if given is None or isinstance(given, Background):
        return given
    if isinstance(given, str) and given in (SCENE, BATCH):
        return None
    if isinstance(given, str | PathLike):
        path, _ = split_selector(given)
        if not path.exists():
            raise OptionError(
                f"There is no background '{given}'. Give {SCENE}, {BATCH}, a saved background "
                "or a cube."
            )
        if is_saved_background(path):
            return Background.load(path)
    # The options that describe the sensor hold for this cube too; those that pick pixels do not.
    sensor = reading.model_copy(update={"window": None, "mask": None})
    return Background.of(open_cube(given, **dict(sensor)))


def background_files(given: Any) -> list[Path]:
    """The files that `shared_background` reads."""
    if isinstance(given, Cube):
        return list(given.files)
    return [] if isinstance(given, str) and given in (SCENE, BATCH) else named_files(given)


def check_request(search: SearchOptions, detector: Detector, targets: int, rejects: bool) -> None:
    """Refuse a number of sources of targets, or rejects, that the method cannot take."""
    search.check(probability=detector.gives_probability)
    if targets > 1 or (detector.needs_target and not targets):
        raise OptionError(
            "Give one of --target, --target-pixel and --target-mask (target, target_pixel, "
            "target_mask). To find anything unusual without a target, use the method rx."
        )
    if rejects and not detector.takes_rejects:
        raise OptionError(f"{search.method} cannot reject spectra. Use the method tcimf.")
