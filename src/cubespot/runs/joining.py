"""The tables of a batch's scenes, joined from their files, so that skipped scenes count too."""

import csv
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cubespot.io.reading import reading
from cubespot.runs.findings import COCO, CSV, GEOJSON
from cubespot.runs.record import read_run
from cubespot.runs.tables import write_features, write_rows

JOINT_NAMES = (CSV, GEOJSON, COCO)


def join_tables(folders: Sequence[Path], stage: Path) -> dict[str, Any]:
    """Write the joint files, which will lie beside the folders. Returns a part of the record."""
    headings: list[list[str]] = []
    rows, features, datasets = [], [], {}
    counts = Counter[str]()
    for folder in folders:
        record = read_run(folder)
        scene = {"scene": record["cube"]["name"]}
        counts.update(record["counts"])
        with (
            reading(folder / CSV, "a table"),
            (folder / CSV).open(encoding="utf-8-sig", newline="") as file,
        ):
            table = csv.DictReader(file)
            rows += [scene | row for row in table]
            headings.append(list(table.fieldnames or ()))
        if GEOJSON in record["outputs"]:
            with reading(folder / GEOJSON, "GeoJSON"):
                own = json.loads((folder / GEOJSON).read_bytes())["features"]
                features.append([one | {"properties": scene | one["properties"]} for one in own])
        if COCO in record["outputs"]:
            with reading(folder / COCO, "COCO"):
                datasets[folder.name] = json.loads((folder / COCO).read_bytes())
    if folders:
        widest_first = [name for names in sorted(headings, key=len, reverse=True) for name in names]
        write_rows(stage / CSV, list(dict.fromkeys(["scene", *widest_first])), rows)
    if features:
        write_features(stage / GEOJSON, [one for own in features for one in own])
    if datasets:
        with reading(folders[0].parent / "*" / COCO, "COCO"):
            (stage / COCO).write_text(json.dumps(_join_coco(datasets)) + "\n")
    return {"detections": len(rows), "counts": counts, "off_the_map": len(folders) - len(features)}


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
