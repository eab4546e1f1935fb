"""No fault damages an input or an earlier result, or leaves something that looks finished."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cubespot.core.errors import OutputError
from cubespot.runs.folder import locked
from cubespot.runs.record import read_run

resource = pytest.importorskip("resource")

SEARCH = ("--target-pixel", "11,21", "--method", "mf")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def refused(outcome, cause):
    code, _, message = outcome
    return code != 0 and cause in message and "Traceback" not in message


@pytest.fixture
def earlier(result, tmp_path):
    return result.save(tmp_path / "out", save_mask=True)


@pytest.mark.parametrize("again", [False, True], ids=["new folder", "over a result"])
def test_killed_while_writing(scene_file, earlier, cli, again):
    out, before = earlier if again else earlier / "new", contents(earlier)
    words = ["detect", scene_file, *SEARCH, "--no-report", "--out", out] + ["--overwrite"] * again
    script = """if True:
        import os, signal
        from cubespot import cli
        from cubespot.runs import job
        job.write_run = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        cli.main()
    """
    assert subprocess.run([sys.executable, "-c", script, *words]).returncode == -signal.SIGKILL
    assert contents(earlier) == before
    assert again or not contents(out)
    assert cli(*words)[0] == 0
    assert not list(out.glob(".unfinished*"))
    assert read_run(out)["materials"] == ["pixel 11,21"]


def test_at_no_moment_of_replacing_does_a_mixture_look_finished(
    scene_file, earlier, cli, monkeypatch
):
    before, moments = contents(earlier), []
    for name in ("unlink", "replace", "rename"):
        step = getattr(os, name)

        def watched(*paths, step=step, **options):
            step(*paths, **options)
            moments.append(contents(earlier))

        monkeypatch.setattr(os, name, watched)
    assert cli("detect", scene_file, *SEARCH, "--out", earlier, "--overwrite")[0] == 0
    monkeypatch.undo()
    after = contents(earlier)
    assert after != before and len(moments) > len(after)
    assert all(moment in (before, after) for moment in moments if "run.json" in moment)


@pytest.mark.parametrize("failing", ["scores.tif", "run.json"])
def test_a_failure_while_replacing_keeps_the_earlier_result(result, earlier, monkeypatch, failing):
    before, move = contents(earlier), os.replace
    faults = [OSError(errno.EIO, "Input/output error")]

    def unreliable(source, target):
        if Path(target) == earlier / failing and faults:
            raise faults.pop()
        move(source, target)

    monkeypatch.setattr(os, "replace", unreliable)
    with pytest.raises(OutputError):
        result.save(earlier, overwrite=True, report=False)
    assert contents(earlier) == before


@pytest.mark.parametrize("room", [100, 20_000, 45_000], ids=["at once", "in scores", "in report"])
@pytest.mark.parametrize("kind", ["tif", "envi"])
def test_a_full_disk(result, earlier, room, kind, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # the limit would cut a .pyc short
    before, limits = contents(earlier), resource.getrlimit(resource.RLIMIT_FSIZE)
    errors = []
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        for out in (earlier, earlier / "new"):
            try:
                result.save(out, overwrite=True, format=kind)
            except OutputError as error:
                errors.append(str(error))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(errors) == 2 and all("free space" in error for error in errors)
    assert contents(earlier) == before
    assert len(list(earlier.iterdir())) == len(before)


def test_a_read_only_folder(scene_file, earlier, cli, monkeypatch):
    before = contents(earlier)
    earlier.chmod(0o555)
    try:
        if os.access(earlier, os.W_OK):  # root may write anywhere
            monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != earlier)
        for out in (earlier, earlier / "new"):
            outcome = cli("detect", scene_file, *SEARCH, "--out", out, "--overwrite")
            assert refused(outcome, "not a folder you can write in")
    finally:
        earlier.chmod(0o755)
    assert contents(earlier) == before


def test_running_twice_into_one_folder(scene_file, earlier, cli):
    (earlier / "notes.txt").write_text("mine")
    (earlier / "scores.tif.ovr").write_text("pyramids of the earlier scores")
    before = contents(earlier)
    words = ("detect", scene_file, *SEARCH, "--out", earlier, "--format", "envi", "--no-report")
    assert refused(cli(*words), "--overwrite")
    assert contents(earlier) == before
    assert cli(*words, "--overwrite")[0] == 0
    tables = {"detections.csv", "detections.geojson", "targets.csv", "run.json"}
    assert set(contents(earlier)) == {
        "notes.txt",
        "scores.img",
        "scores.hdr",
        "classes.img",
        "classes.hdr",
        "areas.csv",
        *tables,
    }


def test_writing_among_the_inputs(scene_file, tmp_path, cli):
    cube = shutil.copy(scene_file, tmp_path)
    for name in ("mask.tif", "boxes.json", "report.html"):
        (tmp_path / name).write_text("the user's own")
    before = contents(tmp_path)
    for again in ((), ("--overwrite",)):
        assert cli("detect", cube, *SEARCH, "--no-report", "--out", tmp_path, *again)[0] == 0
        assert before.items() < contents(tmp_path).items()


@pytest.mark.parametrize("link", [False, True], ids=["by name", "through a link"])
def test_a_cube_named_scores_is_never_replaced(scene_file, tmp_path, cli, link):
    cube = shutil.copy(scene_file, tmp_path / "scores.tif")
    if link:
        cube = tmp_path / "link.tif"
        cube.symlink_to("scores.tif")
    before = contents(tmp_path)
    assert refused(cli("detect", cube, *SEARCH, "--out", tmp_path, "--overwrite"), "is an input")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "use",
    [("--method", "mf", "--target-mask"), (*SEARCH, "--truth"), (*SEARCH, "--mask")],
    ids=lambda use: use[-1],
)
def test_an_earlier_mask_that_is_now_an_input_is_kept(scene_file, earlier, cli, use):
    before = contents(earlier)
    outcome = cli("detect", scene_file, *use, earlier / "mask.tif", "--out", earlier, "--overwrite")
    assert refused(outcome, "is an input")
    assert contents(earlier) == before


def test_a_spectrum_named_detections_is_never_replaced(scene_file, paints, tmp_path, cli):
    spectrum = tmp_path / "detections.csv"
    np.savetxt(spectrum, np.c_[paints[0].wavelengths, paints[0].values], delimiter=",")
    before = contents(tmp_path)
    outcome = cli("detect", scene_file, "--target", spectrum, "--out", tmp_path, "--overwrite")
    assert refused(outcome, "is an input")
    assert contents(tmp_path) == before


def test_a_record_cannot_name_other_files_for_removal(result, earlier):
    record = (earlier / "run.json").read_text()
    (earlier / "run.json").write_text(record.replace('"mask.tif"', '"../notes.txt"'))
    (earlier.parent / "notes.txt").write_text("mine")
    result.save(earlier, overwrite=True, report=False)
    assert (earlier.parent / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["report.html", "scores.tif", "detections.csv", "run.json"])
def test_a_strangers_file_is_never_replaced_and_is_found_before_the_search(
    scene_file, tmp_path, cli, monkeypatch, name
):
    monkeypatch.setattr("cubespot.materials.files.detect", None)
    (tmp_path / name).write_text("the user's own")
    assert refused(cli("detect", scene_file, *SEARCH, "--out", tmp_path, "--overwrite"), name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the user's own"]


def test_a_folder_takes_one_run_at_a_time(scene_file, earlier, cli):
    before, words = (
        contents(earlier),
        ("detect", scene_file, *SEARCH, "--out", earlier, "--overwrite"),
    )
    with locked(earlier):
        other = subprocess.run([sys.executable, "-m", "cubespot", *words], capture_output=True)
        assert (other.returncode, b"Another cubespot run" in other.stderr) == (1, True)
        assert refused(cli(*words), "Another cubespot run")
    assert contents(earlier) == before and len(list(earlier.iterdir())) == len(before)
    assert cli(*words)[0] == 0


@pytest.mark.parametrize("moves", [1, 5, 10])
def test_a_run_killed_among_its_moves_is_completed_by_the_next(scene_file, earlier, moves):
    script = f"""if True:
        import os, signal
        from cubespot import cli
        move, left = os.replace, iter(range({moves}, 0, -1))
        def deadly(*paths):
            move(*paths)
            if next(left) == 1:
                os.kill(os.getpid(), signal.SIGKILL)
        os.replace = deadly
        cli.main()
    """
    words = ["detect", scene_file, *SEARCH, "--no-report", "--out", earlier, "--overwrite"]
    assert subprocess.run([sys.executable, "-c", script, *words]).returncode == -signal.SIGKILL
    assert "run.json" not in contents(earlier)
    with locked(earlier):
        run = read_run(earlier)
    assert run["materials"] == ["pixel 11,21"]
    assert {path.name for path in earlier.iterdir()} == {*run["outputs"], "run.json"}
