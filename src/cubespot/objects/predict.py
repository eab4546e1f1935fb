"""Find boxes in cubes, and write them as tables, a map layer, a picture and a report."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.options import Options
from cubespot.core.progress import log
from cubespot.io.cube_options import CubeOptions
from cubespot.io.finding import is_many
from cubespot.io.opening import CubeLike, Image, Numbers, Ranges, Spans, open_cube
from cubespot.objects.boxes import Boxes
from cubespot.objects.loading import load_model, model_file
from cubespot.objects.predictor import Model
from cubespot.report.table import Table
from cubespot.runs.batch import Outcome, find_scenes, run_batch
from cubespot.runs.findings import COCO, GEOJSON, finding_names, write_report, write_tables
from cubespot.runs.job import Job, run_job
from cubespot.runs.record import RECORD_NAME, describe_cube, read_run
from cubespot.runs.tables import write_coco

# The report also holds less likely boxes, for its slider to reveal.
_REPORT_SCORE = 0.05


class PredictOptions(Options):
    """How to search, and what to write."""

    min_score: float | None = Field(None, ge=0, le=1)
    """Keep boxes that score at least this. By default, what suited the validation set best."""
    views: int | None = None
    """Average 1, 2, 4 or 8 mirrored and turned views. By default, the model's own number."""
    report: bool = True
    """Write report.html and overview.png."""

    @field_validator("views")
    @classmethod
    def _known_views(cls, views: int | None) -> int | None:
        if views not in (None, 1, 2, 4, 8):
            raise ValueError("give 1, 2, 4 or 8.")
        return views


@dataclass(frozen=True)
class Predicted:
    """What `predict` found and wrote."""

    out: Path
    classes: tuple[str, ...]
    min_score: float
    counts: dict[str, int] | None
    """The boxes of each class, in all cubes; None if no cube could be searched."""
    off_the_map: int
    """How many cubes have no map coordinates."""
    outcomes: dict[Path, Outcome]
    """What became of each cube of a batch."""
    files: list[Path]
    """What was written directly in `out`."""


def predict(
    model: str | PathLike[str],
    cubes: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    out: str | PathLike[str],
    overwrite: bool = False,
    device: str = "cpu",
    min_score: float | None = None,
    views: int | None = None,
    report: bool = True,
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
) -> Predicted:
    """Find boxes in files, and write the tables, the picture and the report.

    Parameters
    ----------
    model
        A .safetensors or .onnx file, or a training run's folder.
    cubes
        A file; or several, a folder or a pattern. Each of those gets a folder in `out`, which
        holds the boxes of all. One that fails is reported, and one that is finished is skipped.
    out
        The folder to write in.
    overwrite
        Replace earlier results there.
    device
        cpu, cuda or cuda:N.
    min_score, views
        As for `Model.predict`.
    report
        Write report.html and overview.png.
    variable, band_axis, wavelengths, scale, offset, white, dark, surface, nodata, valid_range, \
quantity, drop_bands, drop_wavelengths, mask, window, mosaic, mosaic_offset
        As for `open_cube`.

    Returns
    -------
    Predicted
        With the `.files` written, the `.counts` by class and, for a batch, the `.outcomes`.

    Examples
    --------
    >>> found = cubespot.predict("run", "made/images/*val*", out="boxes", report=False)
    >>> [outcome.status for outcome in found.outcomes.values()]
    ['done']
    """
    options, reading = PredictOptions.pick(locals()), CubeOptions.pick(locals())
    names = [cubes] if isinstance(cubes, str | PathLike) else list(cubes)
    if not names:
        raise ReadError("No cube was given. Name a file, a folder or a pattern after the model.")
    out, path = Path(out), model_file(Path(model))
    loaded = load_model(path, device)
    stack = not reading.mosaic and loaded.description.bands > 1
    scenes, planner = find_scenes(names, stack=stack), _Planner(loaded, path, options, reading)
    outcomes = {}
    if is_many(names, stack=stack):
        done = run_batch(
            "predict", scenes, out, lambda: planner.job, overwrite=overwrite, inputs=[path]
        )
        outcomes = dict(zip(scenes, done, strict=True))
    else:
        run_job(planner.job(scenes[0], out), out, overwrite=overwrite)
    record, classes = read_run(out), planner.model.classes
    counts = {name: record["counts"].get(name, 0) for name in classes}
    return Predicted(
        out,
        classes,
        planner.min_score,
        counts=None if record.get("scenes") == [] else counts,
        off_the_map=record.get("off_the_map", int(GEOJSON not in record["outputs"])),
        outcomes=outcomes,
        files=[out / name for name in (*record["outputs"], RECORD_NAME)],
    )


@dataclass(frozen=True)
class _Planner:
    model: Model
    model_path: Path
    options: PredictOptions
    reading: CubeOptions

    @property
    def min_score(self) -> float:
        return self.model.min_score if self.options.min_score is None else self.options.min_score

    def job(self, path: Path, out: Path) -> Job:
        """The search of one file into `out`."""
        cube = open_cube(path, **dict(self.reading))
        parts = {"options": self.options, "reading": self.reading}
        asked = {name: part.model_dump(mode="json") for name, part in parts.items()}
        outputs = [*finding_names(report=self.options.report), COCO]
        inputs = [*cube.files, self.model_path]
        return Job("predict", asked, inputs, outputs, partial(self._work, cube, out))

    def _work(self, cube: Cube, out: Path, stage: Path) -> dict[str, Any]:
        started, model = time.perf_counter(), self.model
        least = min(self.min_score, _REPORT_SCORE)
        likely, notes = model.search(model.match(cube), min_score=least, views=self.options.views)
        for note in notes:
            log.warning("%s", note)
        notes = [*cube.notes, *notes]
        table = self._table(cube, likely[likely.scores >= self.min_score])
        details = {
            "seconds": round(time.perf_counter() - started, 3),
            "cube": describe_cube(cube),
            "classes": model.classes,
            "min_score": self.min_score,
            "views": self.options.views or model.description.views,
            "decisions": notes,
        } | write_tables(stage, table)
        write_coco(stage / COCO, table, model.classes, home=out)
        if self.options.report:
            from cubespot.objects.page import boxes_page

            page = boxes_page(
                self._table(cube, likely),
                classes=model.classes,
                threshold=self.min_score,
                facts={"Model": str(Path(self.model_path.parent.name, self.model_path.name))},
                notes=notes,
            )
            write_report(stage, page)
        return details

    def _table(self, cube: Cube, boxes: Boxes) -> Table:
        return Table(cube, [self.model.classes[n] for n in boxes.labels], boxes.scores, boxes.xyxy)
