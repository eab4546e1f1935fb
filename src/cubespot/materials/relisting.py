"""A new list from a saved result. It needs the folder alone, and not the cube."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError, ReadError
from cubespot.core.images import by_band
from cubespot.io.cubes.dispatch import open_source
from cubespot.io.masks import read_image
from cubespot.io.placed import unplaced
from cubespot.io.rasters import Format, raster_names, saved_raster
from cubespot.io.reading import reading
from cubespot.materials.detections import Candidate, Detection, Objects
from cubespot.materials.listing import CLASSES, detection_table, list_names, write_list
from cubespot.materials.maps import ScoreMaps
from cubespot.materials.regions import Regions
from cubespot.materials.selection import ListOptions
from cubespot.materials.thresholds import PROBABLE
from cubespot.runs.batch import Outcome, run_batch
from cubespot.runs.findings import CSV, finding_names
from cubespot.runs.job import Job, run_job
from cubespot.runs.record import RECORD_NAME, Record, read_run
from cubespot.runs.tables import read_lines

_OF_THE_SEARCH = (
    *("cube", "method", "options", "seed", "materials", "false_alarm_rate", "probabilities"),
    *("confirm", "bands_used", "dropped_bands", "masked_pixels"),
)
_MEASURED = ("fill", "angle", "coherence")


def list_detections(
    result: str | PathLike[str],
    *,
    threshold: float | None = None,
    min_area: int = 1,
    top: int | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> list[Detection]:
    """List a saved result again, without a new search.

    Parameters
    ----------
    result
        The folder of one scene's search.
    threshold
        The score to pass, in place of the saved one. For `auto` it is a probability.
    min_area
        Leave out objects of fewer pixels.
    top
        List only this many.
    out
        Another folder, for the scores with their new tables, outlines and class map.
    overwrite
        Replace an earlier result in it.

    Returns
    -------
    list of Detection
        Best first. Only those that the search listed have a `fill`, `angle` and `coherence`.

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (40, 50, 8))
    >>> cube[5:7, 10:13] = cube[30, 20] = paint = np.linspace(0.1, 0.6, 8)
    >>> folder = cubespot.detect(cube, paint).save("paint", report=False)
    >>> [found.area for found in cubespot.list_detections(folder, min_area=2)]
    [6]
    """
    saved = Relisted(Path(result), ListOptions.pick(locals()))
    if out is not None:
        saved.save(Path(out), overwrite=overwrite)
    return saved.detections


def relist_batch(folder: Path, options: ListOptions, out: Path, overwrite: bool) -> list[Outcome]:
    """List each scene of a batch again, and join them anew."""
    scenes = [folder / Path(name).name for name in read_run(folder)["scenes"]]

    def job(scene: Path, _: Path) -> Job:
        return Relisted(scene, options).job()

    inputs = [folder / RECORD_NAME]
    return run_batch("list", scenes, out, lambda: job, overwrite=overwrite, inputs=inputs)


@dataclass(frozen=True, eq=False)
class Relisted:
    """A saved search under other options."""

    folder: Path
    options: ListOptions

    @cached_property
    def record(self) -> Record:
        record = read_run(self.folder)
        if "scenes" in record:
            raise OptionError(
                f"{self.folder} holds a batch. Name one scene's folder in it, or give --out to "
                "`cubespot list` to list them all."
            )
        if "thresholds" not in record:
            raise ReadError(
                f"{self.folder} holds no score map. Give a result of `cubespot detect`."
            )
        self.options.check(probability=bool(record.get("probabilities")))
        return record

    @cached_property
    def cube(self) -> Cube:
        """The score map, in the place of the cube that it was made from."""
        searched, scores = self.record["cube"], self._raster("scores")
        if scores.shape[2] != len(self.record["materials"]):
            raise ReadError(
                f"{scores.files[0]} is not the score map of its run.json. Search again."
            )
        # Without its positions, a swath's scores stay on a map grid, whose pixels are not its own.
        same = list(scores.shape[:2]) == searched["shape"][:2]
        origin = tuple(searched["origin"]) if same else (0, 0)
        return replace(scores, origin=origin, quantity="score", rule=None)

    @cached_property
    def maps(self) -> ScoreMaps:
        return ScoreMaps.of(by_band(self.cube))

    @property
    def thresholds(self) -> list[float]:
        saved, asked = self.record["thresholds"], self.options.threshold
        return (
            [np.inf if t is None else t for t in saved] if asked is None else [asked] * len(saved)
        )

    @property
    def notes(self) -> list[str]:
        """What the user must know of this list."""
        unchecked = "Below the saved threshold, nothing is confirmed: that needs a new search."
        return [unchecked] * (self._is_lower and not self.record.get("probabilities"))

    @cached_property
    def objects(self) -> Objects:
        record, maps = self.record, self.maps
        regions, confirm = Regions.above(maps, self.thresholds), False
        if record.get("probabilities"):
            regions = regions.judged_by(maps.at, PROBABLE)
            confirm = record["confirm"] and self.listing.threshold is None
        elif not self._is_lower:
            regions = regions.within(self._saved_mask())
        return self.listing.select(regions, record["materials"], maps.shape, None, confirm=confirm)

    @cached_property
    def detections(self) -> list[Detection]:
        """With what the search measured of those that it listed too."""
        top, left = self.cube.origin
        saved = {(r["peak_row"] - top, r["peak_col"] - left): r for r in self._saved_rows}
        listed = []
        for found in self.objects.detections:
            if row := saved.get((found.peak_row, found.peak_col)):
                known: dict[str, Any] = {name: row[name] for name in _MEASURED}
                known |= {"fullest_row": int(row["fullest_row"]) - top}
                known |= {"fullest_col": int(row["fullest_col"]) - left}
                if found.confirmed is None:
                    known |= {"confirmed": row["confirmed"], "probability": row.get("probability")}
                if found.area == row["area"]:
                    known |= {"row": row["row"] - top, "col": row["col"] - left}
                found = replace(found, **known)
            listed.append(found)
        return listed

    @property
    def best_candidate(self) -> Candidate:
        score, material, row, col = self.maps.peak()
        (top, left), name = self.cube.origin, self.record["materials"][material]
        chance = score if self.record.get("probabilities") else None
        return Candidate(name, top + row, left + col, score, chance)

    def save(self, out: Path, *, overwrite: bool) -> None:
        run_job(self.job(), out, overwrite=overwrite)

    def job(self) -> Job:
        """Write the scores and the new list as a result of their own."""
        format: Format = "envi" if self.cube.files[0].suffix != ".tif" else "tif"
        kept = [*raster_names("scores", format), *{"targets.csv"} & set(self.record["outputs"])]

        def work(stage: Path) -> dict[str, Any]:
            for name in kept:
                shutil.copyfile(self.folder / name, stage / name)
            table = detection_table(self.cube, self.detections)
            listed = write_list(stage, table, self.objects, self.maps.valid, format)
            return {key: self.record[key] for key in _OF_THE_SEARCH if key in self.record} | {
                "thresholds": self.thresholds,
                "listing": self.listing.model_dump(),
                "best_candidate": None if self.detections else asdict(self.best_candidate),
                "decisions": [*self.record["decisions"], *self.notes],
                **listed,
            }

        inputs = [self.folder / name for name in (*kept, CSV, RECORD_NAME)]
        outputs = [*kept, *list_names(format), *finding_names(report=False)]
        return Job("list", self.options.model_dump(), inputs, outputs, work)

    @property
    def listing(self) -> ListOptions:
        """The options, with the threshold that the search was given if there is no other."""
        given = self.record.get("listing", {}).get("threshold")
        return ListOptions.pick({"threshold": given} | self.options.model_dump(exclude_none=True))

    @property
    def _is_lower(self) -> bool:
        return bool((np.array(self.thresholds) < np.array(self.record["thresholds"], float)).any())

    @cached_property
    def _saved_rows(self) -> Sequence[dict[str, Any]]:
        """The numbers of the saved table; none if it counts in other pixels than the scores."""
        if list(self.cube.shape[:2]) != self.record["cube"]["shape"][:2]:
            return []
        headings, *lines = read_lines(self.folder / CSV)
        words = {"": None, "True": True, "False": False}
        with reading(self.folder / CSV, "the table that the search wrote"):
            rows = [dict(zip(headings, line, strict=True)) for line in lines if line]
            return [
                {k: words[v] if v in words else float(v) for k, v in row.items() if k != "material"}
                for row in rows
            ]

    def _raster(self, stem: str) -> Cube:
        rows, cols, _ = self.record["cube"]["shape"]
        return unplaced(open_source(saved_raster(self.folder, stem)), self.folder, (rows, cols))

    def _saved_mask(self) -> np.ndarray:
        """(rows, cols) bool: what the search listed. Version 1 kept only the boxes."""
        if saved_raster(self.folder, CLASSES).exists():
            return read_image(self._raster(CLASSES))[..., 0] > 0
        mask, (top, left) = np.zeros(self.maps.shape, bool), self.cube.origin
        for row in self._saved_rows:
            down = slice(int(row["top"]) - top, int(row["bottom"]) - top)
            mask[down, int(row["left"]) - left : int(row["right"]) - left] = True
        return mask if self._saved_rows or not self.record["detections"] else ~mask
