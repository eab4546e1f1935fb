"""The files of a material search."""

from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.options import FileOrObject, Options
from cubespot.io.finding import named_files
from cubespot.io.masks import read_mask
from cubespot.io.rasters import Format, raster_names, write_raster
from cubespot.materials.detectors.detector import Detector
from cubespot.materials.listing import detection_table, list_names, write_list
from cubespot.materials.metrics import evaluate
from cubespot.materials.record import describe_search
from cubespot.materials.scores import Scores
from cubespot.runs.findings import finding_names, write_report
from cubespot.runs.job import Job, run_job
from cubespot.runs.tables import write_coco, write_lines

_BOXES, _BACKGROUND, _TARGETS = "boxes.json", "background.npz", "targets.csv"


class SaveOptions(Options):
    """Which files to write."""

    overwrite: bool = False
    """Replace an earlier result in the same folder."""
    report: bool = True
    """Write report.html and overview.png."""
    format: Format = "tif"
    """Write rasters as GeoTIFF or as ENVI."""
    truth: FileOrObject = None
    """A mask that is non-zero on the target, to measure the result against: FILE[:VARIABLE]."""
    save_mask: bool = False
    """Also write mask.tif: the numbers of the class map, without its names and colours."""
    save_coco: bool = False
    """Also write boxes.json: the detections as COCO boxes, for `cubespot train`."""
    save_suppressed: bool = False
    """Also write suppressed.tif: the cube with its background suppressed (diffusion methods)."""
    save_background: bool = False
    """Also write background.npz: the scene's statistics, for --background on other scenes."""

    def names(self) -> list[str]:
        """Every file that may be written."""
        rasters = {"scores": True, "mask": self.save_mask, "suppressed": self.save_suppressed}
        others = {_TARGETS: True, _BOXES: self.save_coco, _BACKGROUND: self.save_background}
        stems = [stem for stem, wanted in rasters.items() if wanted]
        return [
            *(name for stem in stems for name in raster_names(stem, self.format)),
            *list_names(self.format),
            *finding_names(report=self.report),
            *(name for name, wanted in others.items() if wanted),
        ]

    def check(self, cube: Cube, detector: Detector, materials: int) -> np.ndarray | None:
        """Refuse whatever would keep a search from being saved. Returns the truth mask, if any."""
        if self.save_suppressed and not detector.suppresses:
            raise OptionError(
                "This method makes no suppressed cube. Use a diffusion method, or leave out "
                "--save-suppressed."
            )
        if self.save_suppressed and materials > 1:
            raise OptionError(
                "Each target has its own suppressed cube. Search for one target to save it."
            )
        if self.save_coco and not cube.files:
            raise OptionError("COCO boxes name their cube's file. Save the array as a file first.")
        return None if self.truth is None else _read_truth(self.truth, cube)


def save_scores(result: Scores, out: Path, options: SaveOptions) -> Path:
    """Write a search that is already done into `out`, and return that."""
    truth = options.check(result.scene.cube, result.detector, len(result.names))
    job = Job(
        "detect",
        request={},
        inputs=[*result.inputs, *named_files(options.truth)],
        outputs=options.names(),
        work=lambda stage: write_scores(result, stage, out, options, truth),
    )
    run_job(job, out, overwrite=options.overwrite)
    return out


def write_scores(
    result: Scores, stage: Path, out: Path, options: SaveOptions, truth: np.ndarray | None
) -> dict[str, Any]:
    """Write in a scratch folder the files that will lie in `out`. Returns the record's details."""
    result.check_unchanged()
    _write_rasters(result, stage, options)
    table = detection_table(result.scene.cube, result.objects.detections, truth)
    details = describe_search(result)
    details |= write_list(stage, table, result.objects, result.maps.valid, options.format)
    if len(result.query.targets):
        _write_targets(result, stage / _TARGETS)
    if truth is not None:
        details["metrics"] = evaluate(result.maps.best(), truth)
    if options.save_coco:
        # A class with no box could not be trained.
        classes = [name for name in result.names if name in details["counts"]]
        write_coco(stage / _BOXES, table, classes, home=out)
    if options.save_background:
        result.background.save(stage / _BACKGROUND)
    if options.report:
        from cubespot.materials.page import result_page

        write_report(stage, result_page(result, truth))
    return details


def _write_rasters(result: Scores, folder: Path, options: SaveOptions) -> None:
    def path(stem: str) -> Path:
        return folder / raster_names(stem, options.format)[0]

    scene = result.scene
    georef, wavelengths = scene.cube.georef, scene.cube.wavelengths
    write_raster(path("scores"), result.maps, georef=georef, names=result.names)
    if options.save_mask:
        write_raster(path("mask"), result.mask[None], georef=georef)
    if options.save_suppressed:
        write_raster(
            path("suppressed"),
            result.scorer.suppressed(scene),
            georef=georef,
            wavelengths=None if wavelengths is None else wavelengths[scene.bands],
        )


def _write_targets(result: Scores, path: Path) -> None:
    """The spectra as they were searched for, in a form that `--target` reads."""
    cube, names = result.scene.cube, result.spectrum_names
    values = np.full((cube.shape[2], len(names)), np.nan)
    values[result.scene.bands] = result.query.targets.T
    axis = "band" if cube.wavelengths is None else "wavelength_nm"
    places = np.arange(1, len(values) + 1) if cube.wavelengths is None else cube.wavelengths
    write_lines(path, [[axis, *names], *np.column_stack([places, values]).tolist()])


def _read_truth(source: Any, cube: Cube) -> np.ndarray:
    """The truth mask on the cube's pixels. It may be given for a window or for its whole file."""
    rows, cols, _ = cube.shape
    try:
        truth = read_mask(source, (rows, cols), cube.georef)
    except MismatchError:
        if cube.file_shape is None:
            raise
        truth = read_mask(source, cube.file_shape)
        truth = truth[cube.origin[0] :, cube.origin[1] :][:rows, :cols]
    if truth.all() or not truth.any():
        raise MismatchError(
            f"The truth mask marks {'every' if truth.any() else 'no'} pixel of the scene. "
            "It needs both target (non-zero) and background (zero) pixels."
        )
    return truth
