"""Write a material search into a folder: all of it, or nothing."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import PlainValidator

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError, ReadError
from cubespot.core.files import atomic_folder, check_outputs
from cubespot.core.options import Options
from cubespot.io.masks import read_mask
from cubespot.io.rasters import write_raster
from cubespot.io.reading import existing_file, split_selector
from cubespot.materials.detectors.detector import Detector
from cubespot.materials.listing import detection_table, mark_materials
from cubespot.materials.metrics import evaluate
from cubespot.runs.record import RECORD_NAME, describe_files, describe_run, read_run, write_run
from cubespot.runs.tables import write_coco, write_csv, write_geojson

if TYPE_CHECKING:
    from cubespot.materials.result import Result

_SUFFIXES = {"tif": (".tif",), "envi": (".img", ".hdr")}
# What QGIS and ENVI keep beside a raster they have opened. It would outlive the values it shows.
_CACHES = (".aux.xml", ".ovr", ".enp")


class SaveOptions(Options):
    """Which files to write."""

    overwrite: bool = False
    """Replace an earlier result in the same folder."""
    report: bool = True
    """Write report.html and overview.png."""
    format: Literal["tif", "envi"] = "tif"
    """Write rasters as GeoTIFF or as ENVI."""
    # Text on the command line; the library takes a path or an array too.
    truth: Annotated[str | None, PlainValidator(lambda mask: mask)] = None
    """A mask that is non-zero on the target, to measure the result against: FILE[:VARIABLE]."""
    save_mask: bool = False
    """Also write mask.tif: the number of the material at each detected pixel, 0 elsewhere."""
    save_coco: bool = False
    """Also write boxes.json: the detections as COCO boxes, for `cubespot train`."""
    save_suppressed: bool = False
    """Also write suppressed.tif: the cube with its background suppressed (diffusion methods)."""


def check_destination(
    out: Path,
    options: SaveOptions,
    inputs: Iterable[Path] = (),
    *,
    cube: Cube | None = None,
    detector: Detector | None = None,
) -> None:
    """Refuse, before the search, whatever would keep its result from being saved."""
    inputs = [*inputs, *_truth_files(options)]
    names = _replaced(out, options)
    check_outputs((out / name for name in names), overwrite=options.overwrite, inputs=inputs)
    if options.save_suppressed and detector is not None and not detector.suppresses:
        raise OptionError(
            "This method makes no suppressed cube. Use a diffusion method, or leave out "
            "--save-suppressed."
        )
    if cube is not None:
        if options.save_coco and not cube.files:
            raise OptionError("COCO boxes name their cube's file. Save the array as a file first.")
        _truth(options, cube)


def save_result(result: "Result", out: Path, options: SaveOptions) -> Path:
    """Write the result and return `out`. run.json arrives last, and marks it as finished."""
    cube = result.scene.cube
    check_destination(out, options, result.inputs, cube=cube, detector=result.detector)
    truth = _truth(options, cube)
    record = describe_run(result)
    if truth is not None:
        record["inputs"] = describe_files([*result.inputs, *_truth_files(options)])
        record["metrics"] = evaluate(result.best_scores(), truth)
    inputs = [*result.inputs, *_truth_files(options)]
    with atomic_folder(
        out, _replaced(out, options), overwrite=options.overwrite, inputs=inputs
    ) as stage:
        _write_rasters(result, stage, options)
        table = detection_table(cube, result.objects.detections, truth)
        write_csv(stage / "detections.csv", [table])
        if table.on_earth:
            write_geojson(stage / "detections.geojson", [table])
        if options.save_coco:
            # A class with no box could not be trained.
            found = set(table.labels)
            classes = [name for name in result.names if name in found]
            write_coco(stage / "boxes.json", [table], classes, home=out)
        if options.report:
            _write_report(result, truth, stage)
        record["outputs"] = sorted(file.name for file in stage.iterdir())
        write_run(stage / RECORD_NAME, record)
    return out


def notebook_html(result: "Result") -> str:
    """The report, for a notebook cell."""
    from cubespot.materials.page import result_page
    from cubespot.report.page import framed, render

    return framed(render(result_page(result)))


def _write_rasters(result: "Result", folder: Path, options: SaveOptions) -> None:
    scene, suffix = result.scene, _SUFFIXES[options.format][0]
    georef, wavelengths = scene.cube.georef, scene.cube.wavelengths
    write_raster(folder / f"scores{suffix}", result.layers, georef=georef, names=result.names)
    if options.save_mask:
        kind = np.uint8 if len(result.names) < 256 else np.float32
        mask = np.zeros((1, *scene.cube.shape[:2]), kind)
        mark_materials(mask[0], result, first=1)
        write_raster(folder / f"mask{suffix}", mask, georef=georef)
    if options.save_suppressed:
        write_raster(
            folder / f"suppressed{suffix}",
            result.scorer.suppressed(scene),
            georef=georef,
            wavelengths=None if wavelengths is None else wavelengths[scene.bands],
        )


def _write_report(result: "Result", truth: np.ndarray | None, folder: Path) -> None:
    from cubespot.materials.page import result_page
    from cubespot.report.overview import overview
    from cubespot.report.page import render

    page = result_page(result, truth)
    (folder / "report.html").write_text(render(page), encoding="utf-8")
    overview(page).save(folder / "overview.png", compress_level=2)


def _names(formats: Iterable[str], options: SaveOptions) -> list[str]:
    stems = ["scores"] + ["mask"] * options.save_mask + ["suppressed"] * options.save_suppressed
    names = [stem + suffix for stem in stems for kind in formats for suffix in _SUFFIXES[kind]]
    names += ["detections.csv", "detections.geojson"] + ["boxes.json"] * options.save_coco
    return names + ["report.html", "overview.png"] * options.report


def _replaced(out: Path, options: SaveOptions) -> list[str]:
    """The files of this result and of an earlier one. A user's own mask.tif is neither."""
    earlier: Any = None
    with suppress(ReadError):
        earlier = read_run(out).get("outputs")
    everything = SaveOptions(save_mask=True, save_coco=True, save_suppressed=True)
    ours = _names(_SUFFIXES, everything) if isinstance(earlier, list) else []
    ours = [name for name in ours if name in earlier]
    caches = [name + suffix for name in ours for suffix in _CACHES]
    return list(dict.fromkeys([*_names([options.format], options), *ours, *caches, RECORD_NAME]))


def _truth_files(options: SaveOptions) -> list[Path]:
    if not isinstance(options.truth, str | Path):
        return []
    return [existing_file(split_selector(options.truth)[0])]


def _truth(options: SaveOptions, cube: Cube) -> np.ndarray | None:
    """The truth mask on the cube's pixels. It may be given for a window or for its whole file."""
    if options.truth is None:
        return None
    rows, cols, _ = cube.shape
    try:
        truth = read_mask(options.truth, cube.file_shape or (rows, cols))
        truth = truth[cube.origin[0] :, cube.origin[1] :][:rows, :cols]
    except MismatchError:
        if cube.file_shape is None:
            raise
        truth = read_mask(options.truth, (rows, cols))
    if truth.all() or not truth.any():
        raise MismatchError(
            f"The truth mask marks {'every' if truth.any() else 'no'} pixel of the scene. "
            "It needs both target (non-zero) and background (zero) pixels."
        )
    return truth
