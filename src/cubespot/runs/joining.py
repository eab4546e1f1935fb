"""The tables of a batch's scenes, joined from their files, so that skipped scenes count too."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.io.rasters import saved_raster
from cubespot.io.reading import reading
from cubespot.runs.areas import AREAS, Extent, write_areas
from cubespot.runs.findings import COCO, CSV, GEOJSON
from cubespot.runs.record import Record, read_run
from cubespot.runs.tables import read_lines, safe_text, write_features, write_rows

JOINT_NAMES = (CSV, GEOJSON, COCO, AREAS)


def join_tables(folders: Sequence[Path], stage: Path) -> dict[str, Any]:
    """Write the joint files, which will lie beside the folders. Returns a part of the record."""
    scenes = [_Scene(folder, read_run(folder)) for folder in folders]
    mapped = [scene for scene in scenes if scene.wrote(GEOJSON)]
    features = [feature for scene in mapped for feature in scene.features]
    shares, has_areas = [1.0] * len(mapped), scenes and all(s.wrote(AREAS) for s in scenes)
    if has_areas and len(mapped) > 1:
        features, shares = _counted_once(mapped)
    rows = [feature["properties"] for feature in features]
    rows += [row for scene in scenes if not scene.wrote(GEOJSON) for row in scene.rows]
    if scenes:
        widest_first = sorted((scene.headings for scene in scenes), key=len, reverse=True)
        also = ["also_in"] * any("also_in" in row for row in rows)
        write_rows(stage / CSV, list(dict.fromkeys(chain(["scene"], *widest_first, also))), rows)
    if mapped:
        write_features(stage / GEOJSON, features)
    if has_areas:
        materials = chain(*(scene.record["materials"] for scene in scenes))
        write_areas(
            stage / AREAS,
            materials,
            rows,
            _searched(scenes, dict(zip(mapped, shares, strict=True))),
        )
    if boxed := [scene for scene in scenes if scene.wrote(COCO)]:
        with reading(folders[0].parent / "*" / COCO, "COCO"):
            datasets = {s.folder.name: json.loads((s.folder / COCO).read_bytes()) for s in boxed}
            (stage / COCO).write_text(json.dumps(_join_coco(datasets)) + "\n")
    counts = Counter(row.get("material", row.get("class")) for row in rows)
    twice = sum(scene.record["detections"] for scene in scenes) - len(rows)
    return {
        "detections": len(rows),
        "counts": counts,
        "merged": twice,
        "off_the_map": len(scenes) - len(mapped),
    }


@dataclass(frozen=True, eq=False)
class _Scene:
    folder: Path
    record: Record

    def wrote(self, name: str) -> bool:
        return name in self.record["outputs"]

    @property
    def headings(self) -> list[str]:
        return self._lines[0]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """With the names as they were before a CSV made them safe."""
        names = {safe_text(name): name for name in self.record["counts"]}
        lines = ([names.get(cell, cell) for cell in line] for line in self._lines[1:] if line)
        return [self._named(dict(zip(self.headings, line, strict=False))) for line in lines]

    @cached_property
    def features(self) -> list[dict[str, Any]]:
        with reading(self.folder / GEOJSON, "GeoJSON"):
            own = json.loads((self.folder / GEOJSON).read_bytes())["features"]
            return [one | {"properties": self._named(one["properties"])} for one in own]

    @cached_property
    def _lines(self) -> list[list[str]]:
        return read_lines(self.folder / CSV)

    def _named(self, row: dict[str, Any]) -> dict[str, Any]:
        return {"scene": self.record["cube"]["name"]} | row


def _counted_once(scenes: Sequence[_Scene]) -> tuple[list[dict[str, Any]], list[float]]:
    """The merged objects, and the share of each scene that is new ground."""
    from cubespot.runs.overlaps import Footprint, merge, new_shares

    footprints = {s: Footprint.read(saved_raster(s.folder, "scores")) for s in scenes}
    features = [feature for scene in scenes for feature in scene.features]
    owners = [footprints[scene] for scene in scenes for _ in scene.features]
    return features and merge(features, owners), new_shares(list(footprints.values()))


def _searched(scenes: Sequence[_Scene], shares: dict[_Scene, float]) -> Extent:
    extents = np.array([Extent(**scene.record["searched"]) for scene in scenes], float)
    pixels, metres = [shares.get(scene, 1) for scene in scenes] @ extents
    return Extent(pixels, None if np.isnan(metres) else metres)


def _join_coco(datasets: dict[str, Any]) -> dict[str, Any]:
    """One dataset from those of one image each, by the name of the folder that holds it."""
    images, annotations = [], []
    for number, (folder, dataset) in enumerate(datasets.items(), 1):
        (image,) = dataset["images"]
        name = Path(os.path.normpath(Path(folder, image["file_name"]))).as_posix()
        images.append(image | {"id": number, "file_name": name})
        annotations += [annotation | {"image_id": number} for annotation in dataset["annotations"]]
    numbered = [annotation | {"id": n} for n, annotation in enumerate(annotations, 1)]
    return next(iter(datasets.values())) | {"images": images, "annotations": numbered}
