import hashlib
import json
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cubespot.benchmark import public_scenes
from cubespot.benchmark.public_scenes import PublicScenes
from cubespot.benchmark.run import benchmark
from cubespot.core.errors import ReadError
from cubespot.materials.detect import run_search
from cubespot.materials.maps import ScoreMaps

# Measured with separate code, as ROC AUC and average precision.
REFERENCE = {
    "ace": {"click": (0.767, 0.357), "field": (0.877, 0.615), "implant": (0.895, 0.744)},
    "mf": {"click": (0.769, 0.412), "field": (0.881, 0.618), "implant": (0.895, 0.596)},
    "cem": {"click": (0.771, 0.410), "field": (0.855, 0.578), "implant": (0.900, 0.599)},
}
AUTO_FLOORS = {"click": (0.98, 0.7), "field": (0.97, 0.84), "implant": (0.85, 0.73)}


def test_the_protocols_give_the_reference_figures_and_auto_keeps_its_floors(data):
    summary = benchmark([*REFERENCE, "auto"], list(AUTO_FLOORS), PublicScenes(data)).summary()
    for protocol, (auc, ap) in AUTO_FLOORS.items():
        for method, expected in REFERENCE.items():
            figures = summary[method][protocol]
            assert (figures["auc"], figures["ap"]) == pytest.approx(expected[protocol], abs=0.001)
        assert summary["auto"][protocol]["auc"] >= auc
        assert summary["auto"][protocol]["ap"] >= ap
    assert summary["auto"]["field"]["panels"] >= 9


def test_auto_keeps_its_floors_for_lists_areas_and_libraries_on_scenes_left_out(data):
    protocols = ["lists", "area", "panels", "crowd", "minerals", "library"]
    found = benchmark(["auto"], protocols, PublicScenes(data)).summary()["auto"]
    assert found["lists"]["found"] >= 0.72 and found["lists"]["false"] <= 1
    assert found["area"]["ap"] >= 0.8 and found["area"]["iou"] >= 0.5
    assert found["panels"]["panels"] == 4 and found["panels"]["false"] <= 2
    assert found["crowd"]["share"] >= 0.85
    assert found["minerals"]["ap"] >= 0.85 and found["minerals"]["share"] >= 0.7
    assert found["library"]["detections"] <= 10


def test_the_classical_lists_survive_a_common_target(data):
    summary = benchmark(["ace", "mf", "cem", "sam"], ["crowd"], PublicScenes(data)).summary()
    assert min(figures["crowd"]["share"] for figures in summary.values()) >= 0.8


def test_ace_without_its_sign_gives_the_figures_measured_with_spy(data, monkeypatch):
    def unsigned(*arguments):
        result = run_search(*arguments)
        return replace(result, maps=ScoreMaps.of(abs(result.maps.planes)))

    monkeypatch.setattr("cubespot.benchmark.run.run_search", unsigned)
    summary = benchmark(["ace"], list(AUTO_FLOORS), PublicScenes(data)).summary()["ace"]
    figures = [summary[protocol][key] for protocol in AUTO_FLOORS for key in ("auc", "ap")]
    assert figures == pytest.approx([0.793, 0.342, 0.836, 0.593, 0.881, 0.722], abs=0.001)


def test_the_command_saves_figures_and_plots(data, cli, tmp_path):
    words = ["--methods", "auto", "--protocols", "absent,central", "--out", tmp_path]
    code, out, _ = cli("benchmark", "--data", data, *words)
    assert code == 0
    assert "false detections" in out
    summary = json.loads((tmp_path / "benchmark.json").read_text())["summary"]
    assert summary["auto"]["absent"]["detections"] <= 1
    assert (tmp_path / "roc-central.png").read_bytes().startswith(b"\x89PNG")


def test_the_pinned_checksums_are_those_of_the_scenes(data):
    for name, source in public_scenes._pinned().items():
        assert hashlib.sha256(PublicScenes(data)(name).read_bytes()).hexdigest() == source["sha256"]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Scenes from a server on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "www").mkdir()
    (tmp_path / "www/a.mat").write_bytes(b"scene")
    good = hashlib.sha256(b"scene").hexdigest()
    pinned = {
        "good.mat": {"path": "a.mat", "sha256": good},
        "changed.mat": {"path": "a.mat", "sha256": "0" * 64},
        "gone.mat": {"path": "b.mat", "sha256": good},
    }
    monkeypatch.setattr(public_scenes, "_pinned", lambda: pinned)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield PublicScenes(host=f"http://127.0.0.1:{server.server_port}", cache=tmp_path / "cache")
        server.shutdown()


def test_a_download_is_checked_and_cached(served, tmp_path):
    for name, cause in [("changed", "checksum"), ("gone", "Cannot download"), ("x", "no public")]:
        with pytest.raises(ReadError, match=cause):
            served(f"{name}.mat")
    assert served("good.mat").read_bytes() == b"scene"
    (tmp_path / "www/a.mat").unlink()
    assert served("good.mat").read_bytes() == b"scene"
    assert [file.name for file in (tmp_path / "cache").iterdir()] == ["good.mat"]
