"""--threshold, --min-area and --top, on a new result and on a saved one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scenes import mixed_scene, planted

import cubespot
from cubespot.io.masks import read_image

PLACES = [np.s_[5:9, 5:9], np.s_[20:22, 30:32], (33, 12)]


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube, target = mixed_scene()
    np.save("cube.npy", planted(cube, target, PLACES)[0])
    np.savetxt("paint.txt", target)
    return "cube.npy", "paint.txt"


def brief(detections):
    return [(d.material, d.box, d.area, d.score) for d in detections]


@pytest.mark.parametrize("method", ["auto", "mf"])
@pytest.mark.parametrize("format", ["tif", "envi"])
def test_a_saved_result_lists_as_a_new_search_would_without_its_cube(scene, method, format):
    choices = [{}, {"min_area": 2}, {"top": 1}, {"threshold": 0.9}, {"threshold": 0.9, "top": 2}]
    expected = [cubespot.detect(*scene, method, **options).detections() for options in choices]
    assert [len(found) for found in expected] == [3, 2, 1, 3, 2]
    cubespot.detect(*scene, method).save("found", report=False, format=format)
    Path("cube.npy").unlink()
    for options, found in zip(choices, expected, strict=True):
        again = cubespot.list_detections("found", out="again", overwrite=True, **options)
        assert brief(again) == brief(found)
        assert [d.fill for d in again] == pytest.approx([d.fill for d in found])
        classes = read_image(f"again/classes.{'img' if format == 'envi' else 'tif'}")
        assert np.nansum(classes) == sum(d.area for d in found)
        assert brief(cubespot.list_detections("again", **options)) == brief(found)


def test_a_lower_threshold_lists_more_and_says_what_is_not_confirmed(scene, cli):
    assert cli("detect", scene[0], "--target", scene[1], "--method", "mf", "--out", "found")[0] == 0
    code, out, _ = cli("list", "found", "--threshold", "0.02", "--top", "20")
    assert (code, "20 detections" in out, "nothing is confirmed" in out) == (0, True, True)
    assert "left out by --min-area or --top" in out


def test_a_window_keeps_the_positions_of_its_file(scene):
    cubespot.detect(*scene, window="15:40,10:45").save("found", report=False)
    cubespot.list_detections("found", out="again")
    assert Path("again/detections.csv").read_text() == Path("found/detections.csv").read_text()


def test_a_result_of_the_first_release_is_listed_again(scene):
    cubespot.detect(*scene, "mf").save("found", report=False)
    record = json.loads((Path(__file__).parents[1] / "stored/run-1.json").read_text())
    now = cubespot.read_run("found")
    record |= {key: now[key] for key in ("cube", "materials", "thresholds")}
    Path("found/run.json").write_text(json.dumps(record))
    Path("found/classes.tif").unlink()
    found = cubespot.list_detections("found", min_area=2, out="again")
    assert sorted(d.area for d in found) == [4, 16]


def test_a_batch_is_listed_again_scene_by_scene(scene, cli):
    shutil.copy("cube.npy", "other.npy")
    assert cli("detect", "*.npy", "--target", "paint.txt", "--out", "found", "--no-report")[0] == 0
    assert "holds a batch" in cli("list", "found")[2]
    assert cli("list", "found", "--min-area", "5", "--out", "large")[0] == 0
    assert Path("large/areas.csv").read_text().splitlines()[1] == "paint,2,32,,0.008"


def test_an_empty_list_names_its_best_candidate(scene, cli):
    np.save("cube.npy", mixed_scene()[0])
    _, out, _ = cli("detect", scene[0], "--target", scene[1], "--out", "found")
    scores = read_image("found/scores.tif")[..., 0]
    row, col = np.unravel_index(scores.argmax(), scores.shape)
    said = f"paint at row {row}, column {col}, with a probability of {scores.max():.2g}"
    for text in out, cli("list", "found")[1], Path("found/report.html").read_text("utf-8"):
        assert said in text
    assert cubespot.read_run("found")["best_candidate"]["row"] == row


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["found", "--threshold", "5"], "between 0 and 1"),
        (["found", "--top", "0"], "top"),
        (["found", "--out", "found", "--overwrite"], "input"),
        (["."], "no finished result"),
    ],
)
def test_bad_requests_are_refused_and_lose_nothing(scene, cli, words, cause):
    cubespot.detect(*scene).save("found", report=False)
    before = Path("found/detections.csv").read_text()
    code, _, err = cli("list", *words)
    assert code and cause in err
    assert Path("found/detections.csv").read_text() == before
