"""Find boxes in cubes, and write them as tables, a map layer, a picture and a report."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator

from cubespot import __version__
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.files import atomic_folder, check_outputs
from cubespot.core.options import Options
from cubespot.core.source import ArraySource
from cubespot.io.cube_options import CubeOptions
from cubespot.io.opening import open_cube
from cubespot.objects.boxes import Boxes
from cubespot.objects.loading import load_model, model_file
from cubespot.objects.predictor import Model
from cubespot.runs import record
from cubespot.runs.batch import Outcome, expand, is_many, run_batch
from cubespot.runs.tables import Table, write_coco, write_csv, write_geojson

CSV, GEOJSON, COCO = "detections.csv", "detections.geojson", "detections.json"
PICTURE, REPORT = "overview.png", "report.html"
OUTPUTS = (CSV, GEOJSON, COCO, PICTURE, REPORT, record.RECORD_NAME)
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
    tables: list[Table]
    """The boxes of each cube that could be searched. `.records()` gives a dict for each box."""
    outcomes: dict[Path, Outcome]
    """What became of each cube."""
    files: list[Path]
    """What was written directly in `out`."""


def predict(
    model: str | PathLike[str],
    cubes: str | PathLike[str] | Sequence[str | PathLike[str]],
    *,
    out: str | PathLike[str],
    overwrite: bool = False,
    device: str = "cpu",
    **options: Any,
) -> Predicted:
    """Search files, folders or patterns with the model in a file, and write the results in `out`.

    One cube's results go directly in `out`. Of several, each gets a folder and `out` holds the
    boxes of all; one that fails is reported in `outcomes`, and one that is finished is skipped.
    `options` are those of `PredictOptions` and `CubeOptions`.
    """
    names = [cubes] if isinstance(cubes, str | PathLike) else list(cubes)
    if not names:
        raise ReadError("No cube was given. Name a file, a folder or a pattern after the model.")
    reading = {name: options.pop(name) for name in CubeOptions.model_fields if name in options}
    chosen, cube_options = PredictOptions(**options), CubeOptions(**reading)
    out, path, many = Path(out), model_file(Path(model)), is_many(names)
    paths = [cube for cube in expand(names) if not _is_own_picture(cube)]
    replace_top = overwrite or (many and _holds_untouched_totals(out))
    check_outputs((out / name for name in OUTPUTS), overwrite=replace_top, inputs=paths)
    if not paths:
        raise ReadError(f"{names[0]} holds results of `cubespot predict`, not cubes.")
    search = _Search(load_model(path, device=device), path, chosen, cube_options, overwrite, [])
    if many:
        outcomes = run_batch(paths, out, search.run_or_skip)
        if search.tables:
            search.write_totals(out, overwrite=replace_top)
    else:
        outcomes = [search.run(paths[0], out)]
    files = [out / name for name in OUTPUTS if search.tables and (out / name).exists()]
    by_cube = dict(zip(paths, outcomes, strict=True))
    return Predicted(out, search.model.classes, search.min_score, search.tables, by_cube, files)


@dataclass(frozen=True)
class _Search:
    model: Model
    model_path: Path
    options: PredictOptions
    cube_options: CubeOptions
    overwrite: bool
    tables: list[Table]

    @property
    def min_score(self) -> float:
        return self.model.min_score if self.options.min_score is None else self.options.min_score

    def run(self, path: Path, out: Path) -> Outcome:
        """Search one cube into one folder."""
        started = time.perf_counter()
        cube = open_cube(path, **self.cube_options.model_dump())
        inputs = [*cube.files, self.model_path]
        with atomic_folder(out, OUTPUTS, overwrite=self.overwrite, inputs=inputs) as stage:
            least = min(self.min_score, _REPORT_SCORE)
            likely = self.model.predict(cube, min_score=least, views=self.options.views)
            table = self._table(cube, likely[likely.scores >= self.min_score])
            self._write_tables(stage, out, [table], named=False)
            if self.options.report:
                self._write_report(stage, self._table(cube, likely))
            details = {
                "seconds": round(time.perf_counter() - started, 3),
                "inputs": record.describe_files(inputs),
                "request": self._request(path),
                "decisions": cube.notes,
                "detections": len(table),
                "outputs": sorted(file.name for file in stage.iterdir()),
            }
            self._write_record(stage, details)
        return self._keep(table, "done")

    def run_or_skip(self, path: Path, out: Path) -> Outcome:
        """As `run`, unless the folder already holds this very result."""
        if self.overwrite or not record.is_finished(out, self._request(path)):
            return self.run(path, out)
        cube = open_cube(path, **self.cube_options.model_dump())
        return self._keep(self._table(cube, self._saved_boxes(out / COCO, cube)), "skipped")

    def write_totals(self, out: Path, *, overwrite: bool) -> None:
        """The boxes of all the cubes, as one table and one map layer."""
        with atomic_folder(out, OUTPUTS, overwrite=overwrite) as stage:
            self._write_tables(stage, out, self.tables, named=True)
            totals = {"detections": sum(map(len, self.tables)), "totals": _stamps(stage)}
            self._write_record(stage, totals)

    def _table(self, cube: Cube, boxes: Boxes) -> Table:
        return Table(cube, [self.model.classes[n] for n in boxes.labels], boxes.scores, boxes.xyxy)

    def _keep(self, table: Table, status: Literal["done", "skipped"]) -> Outcome:
        # The totals need each cube's name, size and place, but not pixels that it holds in memory.
        hollow = ArraySource(np.broadcast_to(np.float32("nan"), table.cube.shape))
        self.tables.append(replace(table, cube=replace(table.cube, source=hollow, mask=None)))
        best = round(float(table.scores.max()), 3) if len(table) else None
        return Outcome(status, {"detections": len(table), "best_score": best})

    def _request(self, path: Path) -> dict[str, Any]:
        return {
            "cube": str(path.absolute()),
            "model": str(self.model_path.absolute()),
            "options": self.options.model_dump(mode="json"),
            "reading": self.cube_options.model_dump(mode="json"),
        }

    def _write_tables(self, stage: Path, out: Path, tables: list[Table], *, named: bool) -> None:
        write_csv(stage / CSV, tables, named=named)
        write_coco(stage / COCO, tables, self.model.classes, home=out)
        if any(table.on_earth for table in tables):
            write_geojson(stage / GEOJSON, tables, named=named)

    def _write_report(self, stage: Path, likely: Table) -> None:
        from cubespot.objects.page import boxes_page
        from cubespot.report.overview import overview
        from cubespot.report.page import render

        page = boxes_page(
            likely,
            classes=self.model.classes,
            threshold=self.min_score,
            facts={"Model": str(Path(self.model_path.parent.name, self.model_path.name))},
            notes=likely.cube.notes,
        )
        overview(page).save(stage / PICTURE)
        (stage / REPORT).write_text(render(page), encoding="utf-8")

    def _write_record(self, stage: Path, details: dict[str, Any]) -> None:
        heading = {
            "format": record.FORMAT,
            "format_version": record.FORMAT_VERSION,
            "version": __version__,
            "command": "predict",
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "classes": self.model.classes,
            "min_score": self.min_score,
            "views": self.options.views or self.model.description.views,
        }
        record.write_run(stage / record.RECORD_NAME, heading | details)

    def _saved_boxes(self, path: Path, cube: Cube) -> Boxes:
        try:
            saved = json.loads(path.read_bytes())["annotations"]
            saved = [entry for entry in saved if not entry["iscrowd"]]
            xywh = np.array([entry["bbox"] for entry in saved], float).reshape(-1, 4)
            scores = np.array([entry["score"] for entry in saved], float)
            numbers = np.array([entry["category_id"] - 1 for entry in saved], int)
            labels = np.arange(len(self.model.classes))[numbers]
        except (ValueError, LookupError, TypeError):
            raise ReadError(f"{path} has been edited. Move it, or pass --overwrite.") from None
        corner = xywh[:, :2] - cube.origin[::-1]
        return Boxes(np.hstack([corner, corner + xywh[:, 2:]]), scores, labels)


def _stamps(folder: Path) -> dict[str, list[int]]:
    """The size and time of change of each result in a folder."""
    stats = {name: (folder / name).stat() for name in OUTPUTS[:-1] if (folder / name).exists()}
    return {name: [stat.st_size, stat.st_mtime_ns] for name, stat in stats.items()}


def _holds_untouched_totals(out: Path) -> bool:
    """Totals only repeat what the scenes found, so a rerun may renew them unless edited."""
    with suppress(ReadError):
        return record.read_run(out).get("totals") == _stamps(out)
    return False


def _is_own_picture(path: Path) -> bool:
    return path.name == PICTURE and (path.parent / record.RECORD_NAME).exists()
