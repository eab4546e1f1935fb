import csv
import json

import numpy as np
import pytest
import rasterio
from label_files import BOXES, CLASSES, boxes_of, coco, write
from PIL import Image
from rasterio.warp import transform

from cubespot.io.labels import read_dataset

GRID = rasterio.Affine(10, 0, 500_000, 0, -10, 4_900_000)


def scene(path, boxes, scores=(0.9, 0.8, 0.2), shape=(20, 40)):
    values = np.random.default_rng(0).uniform(0.1, 0.9, (*shape, 5)).astype(np.float32)
    for (name, left, top, right, bottom), score in zip(boxes, scores, strict=False):
        values[top:bottom, left:right, CLASSES.index(name)] = 1 + score
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, values)
        return path
    size = {"height": shape[0], "width": shape[1], "count": 5, "dtype": "float32"}
    with rasterio.open(path, "w", crs="EPSG:32632", transform=GRID, **size) as file:
        file.write(values.transpose(2, 0, 1))
    return path


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_one_scene_of_many_tiles(tmp_path, cli, blob_model):
    boxes = [("boat", 500, 60, 520, 70), ("buoy", 1020, 510, 1030, 515), ("boat", 9, 9, 14, 14)]
    cube, out = scene(tmp_path / "port.tif", boxes, shape=(600, 1100)), tmp_path / "out"
    code, printed, _ = cli("predict", blob_model(), cube, "--out", out)
    assert code == 0
    assert "0.50 or more" in printed
    assert boxes_of(read_dataset(out / "detections.json")) == {"port": boxes[:2]}
    assert [(row["class"], row["x"]) for row in rows_of(out / "detections.csv")] == [
        ("boat", "505100.0"),
        ("buoy", "510250.0"),
    ]
    features = json.loads((out / "detections.geojson").read_text())["features"]
    x, y = transform(
        "EPSG:4326", "EPSG:32632", *np.array(features[0]["geometry"]["coordinates"][0]).T
    )
    bounds = (min(x), max(y), max(x), min(y))
    assert bounds == pytest.approx((505_000, 4_899_400, 505_200, 4_899_300), abs=0.01)
    with Image.open(out / "overview.png") as picture:
        assert picture.width >= 720
    assert "port.tif" in (out / "report.html").read_text(encoding="utf-8")


def test_results_are_replaced_only_when_asked(tmp_path, cli, blob_model):
    command = ("predict", blob_model(), "--no-report", "--out", out := tmp_path / "out")
    assert cli(*command, scene(tmp_path / "a.tif", BOXES["a"]))[0] == 0
    empty = scene(tmp_path / "empty.npy", [])
    code, _, error = cli(*command, empty)
    assert (code, "--overwrite" in error, len(rows_of(out / "detections.csv"))) == (1, True, 2)
    code, printed, _ = cli(*command, empty, "--overwrite")
    assert (code, rows_of(out / "detections.csv")) == (0, [])
    assert "no map coordinates" in printed
    assert not (out / "detections.geojson").exists()


def test_many_scenes_go_on_after_bad_files_and_resume(tmp_path, cli, blob_model):
    folder, out = tmp_path / "cubes", tmp_path / "out"
    scene(folder / "a.tif", BOXES["a"])
    write(folder / "b.npy", "not a cube")
    np.save(folder / "c.npy", np.ones((20, 40, 3), np.float32))
    command = ("predict", blob_model(), folder, "--no-report", "--window", "1:,2:", "--out", out)
    assert cli(*command)[0] == 1
    summary = rows_of(out / "summary.csv")
    assert [row["status"] for row in summary] == ["done", "failed", "failed"]
    assert "c.npy has 3 bands" in summary[2]["error"]
    first = rows_of(out / "detections.csv")

    scene(folder / "b.npy", BOXES["b"])
    (folder / "c.npy").unlink()
    assert cli(*command)[0] == 0
    assert [row["status"] for row in rows_of(out / "summary.csv")] == ["skipped", "done"]
    assert rows_of(out / "detections.csv")[:2] == first
    assert boxes_of(read_dataset(out / "detections.json")) == BOXES

    write(out / "detections.geojson", "edited by hand")
    assert cli(*command)[0] == 1
    assert (out / "detections.geojson").read_text() == "edited by hand"


def test_options_reach_the_model(tmp_path, cli, blob_model):
    cube, out = scene(tmp_path / "a.npy", BOXES["a"]), tmp_path / "out"
    command = ("predict", blob_model(), cube, "--no-report", "--out", out, "--min-score", 0.85)
    assert "give 1, 2, 4 or 8" in cli(*command, "--views", 3)[2]
    assert cli(*command, "--views", 4)[0] == 0
    assert boxes_of(read_dataset(out / "detections.json")) == {"a": BOXES["a"][:1]}
    assert json.loads((out / "run.json").read_text())["views"] == 4


def test_names_stay_text(tmp_path, cli, blob_model):
    model = blob_model(("=1+1", "<script>alert(1)</script>"))
    cli("predict", model, scene(tmp_path / "a.npy", BOXES["a"]), "--out", tmp_path / "out")
    assert rows_of(tmp_path / "out/detections.csv")[0]["class"] == "'=1+1"
    assert "<script>alert" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.fixture
def labelled(tmp_path):
    """The boat in b.npy scores under the model's threshold."""
    path = coco(tmp_path / "val.json")
    scene(tmp_path / "a.npy", BOXES["a"])
    scene(tmp_path / "b.npy", BOXES["b"], scores=[0.2])
    return path


def test_validate(tmp_path, cli, blob_model, labelled):
    command = ("validate", blob_model(), labelled, "--json", "--out", tmp_path / "out")
    code, printed, _ = cli(*command)
    metrics = json.loads(printed)
    assert (code, metrics["map50"], metrics["map50_95"]) == (0, 1, 1)
    assert metrics["per_class"]["boat"]["recall"] == 0.5
    assert metrics["confusion"] == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
    assert json.loads((tmp_path / "out/metrics.json").read_text()) == metrics
    for name in ("precision-recall", "confusion", "band-importance"):
        with Image.open(tmp_path / f"out/{name}.png") as picture:
            assert np.asarray(picture).std() > 10
    assert "--overwrite" in cli(*command)[2]


def test_validate_matches_classes_by_name(cli, blob_model, labelled):
    assert "mAP50 0.000" in cli("validate", blob_model(("buoy", "boat")), labelled)[1]
    code, _, error = cli("validate", blob_model(("boat", "raft")), labelled)
    assert code == 1
    assert "val.json has a box of class 'buoy'" in error


def test_objects_demo(tmp_path):
    pytest.importorskip("torch")
    from cubespot.simulation.objects_demo import run_objects_demo

    demo = run_objects_demo(tmp_path, minutes=0.02, images=5)
    assert demo.metrics.classes[:2] == ("leaf_real", "leaf_fake")
    assert len(rows_of(tmp_path / "found/detections.csv")) == demo.found
    assert all(path.stat().st_size for path in (demo.model, demo.picture, demo.report))
