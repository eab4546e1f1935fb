"""The material commands, as a user runs them."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import mixed_scene, planted

from cubespot.core import extras
from cubespot.io.rasters import write_raster


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube, target = mixed_scene()
    cube, truth = planted(cube, target, [(5, 7), (20, 31)])
    wavelengths = np.linspace(400, 1000, 24)
    write_raster(Path("scene.img"), cube.transpose(2, 0, 1), georef=None, wavelengths=wavelengths)
    np.savetxt("paint.csv", np.column_stack([wavelengths, target]), delimiter=",")
    np.save("truth.npy", truth)
    np.save("bare.npy", cube[..., :20])


def listed(folder):
    with Path(folder, "detections.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    return sorted((round(float(row["row"]), 1), round(float(row["col"]), 1)) for row in rows)


@pytest.mark.parametrize(
    "words",
    [
        "--target paint.csv",
        "--target-pixel 5,7 --method ACE",
        "--target-mask truth.npy --method hcem --layers 3",
        "--target-pixel 20,31 --window 2:30,3:40",
        "--method rx",
    ],
)
def test_detect_then_evaluate(cli, words):
    code, out, _ = cli("detect", "scene.hdr", *words.split(), "--no-report", "--out", "o")
    assert code == 0
    assert "2 detections" in out
    assert listed("o") == [(5, 7), (20, 31)]
    if "window" not in words:
        _, out, _ = cli("evaluate", "o/scores.tif", "--truth", "truth.npy", "--json")
        assert json.loads(out)["auc"] == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nothing.hdr --target paint.csv", "nothing.hdr"),
        ("scene.hdr --target nothing.csv", "nothing.csv"),
        ("short.hdr --target paint.csv", "bytes"),
        ("bare.npy --target paint.csv", "20 bands"),
        ("scene.hdr --target paint.csv --method magic", "Choose from: auto"),
        ("scene.hdr --target paint.csv --method diffusion", "pip install"),
        ("scene.hdr --target paint.csv --scheduler 127.0.0.1:1", "pip install"),
        ("scene.hdr --target paint.csv --layers 3", "no option 'layers'"),
        ("scene.hdr --target paint.csv --reject paint.csv", "tcimf"),
        ("scene.hdr --target paint.csv --false-alarm-rate 3", "0.05"),
        ("scene.hdr --target paint.csv --target-pixel 1,1", "Give one of"),
        ("scene.hdr", "Give one of"),
        ("scene.hdr --target-pixel 40,0", "row from 0 to 39"),
        ("scene.hdr --target-pixel 4", "ROW,COL"),
    ],
)
def test_bad_input_gets_one_short_line_and_no_output(cli, monkeypatch, words, cause):
    Path("short.hdr").write_text(Path("scene.hdr").read_text())
    Path("short.img").write_bytes(Path("scene.img").read_bytes()[:-8])
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    code, out, err = cli("detect", *words.split(), "--out", "o")
    assert code != 0
    assert cause in err
    assert (out, err.count("\n")) == ("", 1)
    assert not Path("o").exists()


@pytest.mark.parametrize("title", ["[detect]", "[Detect]", "", "[train]\nseed = 1\n[detect]"])
@pytest.mark.parametrize("flag", ["--config job.toml", "--config=job.toml"])
def test_flags_come_from_toml_too(cli, title, flag):
    flags = 'method = "sam"\ntarget = ["paint.csv"]\nreport = false\ndrop_bands = "1-4"'
    Path("job.toml").write_text(f"{title}\n{flags}")
    assert cli("detect", "scene.hdr", *flag.split(), "--out", "o")[0] == 0
    run = json.loads(Path("o/run.json").read_text())
    assert (run["method"], run["bands_used"]) == ("sam", 20)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[detection]\nmethod = 'sam'", "[detection]"), ("colour = 1", "colour"), ("[a", "TOML")],
)
def test_nothing_in_a_toml_file_is_passed_over(cli, text, cause):
    Path("job.toml").write_text(text)
    code, _, err = cli(
        "detect", "scene.hdr", "--method", "rx", "--config", "job.toml", "--out", "o"
    )
    assert code != 0 and cause in err


def test_a_name_that_the_console_cannot_show_is_spelled_out():
    Path("paint.csv").write_text("nm,\u03b1-quartz\n" + Path("paint.csv").read_text(), "utf-8")
    words = ["-m", "cubespot", "detect", "scene.hdr", "--target", "paint.csv", "--out", "o"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\\u03b1-quartz" in subprocess.check_output([sys.executable, *words], env=environment)


def test_a_file_name_that_looks_like_json(cli):
    Path("bare.npy").rename("[2024] a.npy")
    assert cli("detect", "[2024] a.npy", "--method", "rx", "--no-report", "--out", "o")[0] == 0
    assert listed("o") == [(5, 7), (20, 31)]


def test_a_batch_goes_on_after_a_bad_file_and_a_rerun_skips_what_is_finished(cli):
    def statuses():
        code, _, _ = cli("detect", "in", "--target", "paint.csv", "--no-report", "--out", "o")
        with Path("o/summary.csv").open(encoding="utf-8-sig") as file:
            return code, {row["folder"]: row["status"] for row in csv.DictReader(file)}

    Path("in").mkdir()
    for name in "abc":
        Path(f"in/{name}.hdr").write_text(Path("scene.hdr").read_text())
        Path(f"in/{name}.img").write_bytes(b"" if name == "b" else Path("scene.img").read_bytes())
    assert statuses() == (1, {"a": "done", "b": "failed", "c": "done"})
    Path("in/b.img").write_bytes(Path("scene.img").read_bytes())
    assert statuses() == (0, {"a": "skipped", "b": "done", "c": "skipped"})
    assert listed("o/b") == [(5, 7), (20, 31)]


def test_another_scene_of_the_same_name_is_not_taken_for_finished(cli):
    for day in ("monday", "tuesday"):
        Path(day).mkdir()
        for name in ("scene.hdr", "scene.img"):
            Path(day, name).write_bytes(Path(name).read_bytes())
    words = ["--target", "paint.csv", "--no-report", "--out", "o"]
    assert cli("detect", "monday", *words)[0] == 0
    code, _, err = cli("detect", "tuesday", *words)
    assert code == 1
    assert "--overwrite" in err


def test_a_pattern_counts_a_header_and_its_data_once_and_keeps_equal_names_apart(cli):
    for folder in ("x", "y"):
        Path(folder).mkdir()
        for name in ("scene.hdr", "scene.img"):
            Path(folder, name).write_bytes(Path(name).read_bytes())
    assert cli("detect", "[xy]/*", "--target", "paint.csv", "--no-report", "--out", "o")[0] == 0
    names = sorted(path.name for path in Path("o").iterdir())
    assert names == [
        "areas.csv",
        "detections.csv",
        "run.json",
        "summary.csv",
        "x-scene.img",
        "y-scene.img",
    ]


def test_sensitivity_says_what_would_be_found(cli):
    words = ["sensitivity", "scene.hdr", "--target", "paint.csv", "--trials", 10, "--method", "ace"]
    smallest = json.loads(cli(*words, "--json")[1])[0]["smallest_fill"]
    assert 0.01 < smallest < 1
    assert f"fills {100 * smallest:g}% of a pixel" in cli(*words)[1]


def test_the_demo_finds_its_targets_and_says_how_to_get_the_rest(cli, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    Path("cubespot-demo").mkdir()
    code, out, _ = cli("demo")
    assert code == 0
    assert "10 detections" in out
    assert "pip install" in out
    assert Path("cubespot-demo-2/report.html").exists()


def test_a_classical_search_imports_nothing_heavy():
    script = (
        "import sys; from cubespot.cli import main;"
        "main('detect scene.hdr --target paint.csv --no-report --out o'.split());"
        "print(sorted({'torch', 'dask', 'matplotlib', 'rasterio'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("[]\n")
