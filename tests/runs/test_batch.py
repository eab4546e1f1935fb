"""What a batch does again, what it skips and what it never touches."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from scenes import mixed_scene, planted

import cubespot
from cubespot.core.georef import Georef
from cubespot.io.rasters import write_raster

STORED = Path(__file__).parents[1] / "stored"
NM = np.linspace(400, 1000, 24)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Two scenes, one on the map, that each hold one pixel of two materials."""
    monkeypatch.chdir(tmp_path)
    cube, target = mixed_scene()
    cube = planted(planted(cube, target, [(5, 7)])[0], target[::-1], [(20, 30)])[0]
    for folder in ("in", "lib", "more"):
        Path(folder).mkdir()
    grid = Georef((1e-3, 0, -70, 0, -1e-3, -30), "EPSG:4326")
    write_raster(Path("in/a.tif"), cube.transpose(2, 0, 1), georef=grid, wavelengths=NM)
    np.savez("in/b.npz", cube=cube)
    np.savetxt("lib/first.csv", np.c_[NM, target], delimiter=",")
    np.savetxt("more/second.csv", np.c_[NM, target[::-1]], delimiter=",")


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture
def batch(cli):
    def run(*words):
        code, _, err = cli("detect", "in", "--target", "lib", "--no-report", "--out", "o", *words)
        if code:
            return err
        return [(row["status"], int(row["detections"])) for row in rows_of("o/summary.csv")]

    return run


def test_a_scene_is_done_again_when_its_target_options_or_file_change(batch):
    assert batch() == [("done", 1), ("done", 1)]
    assert batch() == [("skipped", 1), ("skipped", 1)]
    shutil.copy("more/second.csv", "lib")
    assert batch() == [("done", 2), ("done", 2)]
    assert batch("--method", "mf") == [("done", 2), ("done", 2)]
    os.utime("in/b.npz", (1, 1))
    assert batch("--method", "mf") == [("skipped", 2), ("done", 2)]
    Path("o/a/scores.tif").unlink()
    assert batch("--method", "mf") == [("done", 2), ("skipped", 2)]


def test_the_joint_tables_hold_every_scene_done_or_skipped(batch):
    batch()
    os.utime("in/b.npz", (1, 1))
    batch()
    rows = [(row["scene"], row["peak_row"], row["lon"][:6]) for row in rows_of("o/detections.csv")]
    assert rows == [("a.tif", "5", "-69.99"), ("b.npz", "5", "")]
    (feature,) = json.loads(Path("o/detections.geojson").read_text())["features"]
    assert feature["properties"]["scene"] == "a.tif"


def test_an_edited_result_is_not_done_again_unasked(batch):
    batch()
    edited = Path("o/a/detections.csv").read_text() + "2,checked in the field\n"
    Path("o/a/detections.csv").write_text(edited)
    assert "--overwrite" in batch("--method", "mf")
    assert Path("o/a/detections.csv").read_text() == edited
    assert batch("--method", "mf", "--overwrite") == [("done", 1), ("done", 1)]


def test_the_users_own_summary_is_refused_before_any_work_and_never_lost(batch):
    Path("o").mkdir()
    Path("o/summary.csv").write_text("mine")
    assert "summary.csv already exists" in batch()
    assert os.listdir("o") == ["summary.csv"]  # noqa: PTH208
    assert batch("--overwrite") == [("done", 1), ("done", 1)]
    assert Path("o/summary-kept.csv").read_text() == "mine"


@pytest.mark.parametrize("picked", [("--target-pixel", "5,7"), ("--target-mask", "mask.npy")])
def test_a_place_is_no_target_for_several_scenes_but_its_saved_spectrum_is(cli, picked):
    np.save("mask.npy", planted(np.zeros((40, 50, 1)), 1, [(5, 7)])[1])
    code, _, err = cli("detect", "in", *picked, "--out", "o")
    assert (code, "targets.csv" in err, Path("o").exists()) == (1, True, False)
    for scene in ("in/a.tif", "in/b.npz"):
        assert cli("detect", scene, *picked, "--out", "one", "--no-report", "--overwrite")[0] == 0
        words = ["--target", "one/targets.csv", "--no-report", "--out", "o", "--overwrite"]
        assert cli("detect", "in", *words)[0] == 0
        assert [(row["peak_row"], row["peak_col"]) for row in rows_of("o/detections.csv")] == [
            ("5", "7")
        ] * 2


def test_results_and_previews_among_the_scenes_are_not_scenes(cli):
    Path("in/a.png").write_bytes(b"a preview")
    for _ in range(2):
        assert cli("detect", "in/**/*", "--target", "lib", "--out", "in/o")[0] == 0
        assert [row["cube"] for row in rows_of("in/o/summary.csv")] == ["in/a.tif", "in/b.npz"]


@pytest.mark.parametrize("name", ["run-1.json", "run-1-predict.json", "run-1-batch.json"])
def test_records_of_the_first_format_open_whole(name):
    assert cubespot.read_run(STORED / name) == json.loads((STORED / name).read_text())


def test_a_batch_of_the_first_release_is_renewed(batch):
    batch()
    for name in ("run.json", "detections.csv", "detections.geojson", "areas.csv"):
        Path("o", name).unlink()
    for scene, cube in {"a": "in/a.tif", "b": "in/b.npz"}.items():
        for name in ("targets.csv", "areas.csv", "classes.tif", "classes.tif.aux.xml"):
            Path("o", scene, name).unlink()
        record = json.loads((STORED / "run-1.json").read_text())
        record["inputs"][0]["path"] = str(Path(cube).absolute())
        Path("o", scene, "run.json").write_text(json.dumps(record))
    assert batch() == [("done", 1), ("done", 1)]
