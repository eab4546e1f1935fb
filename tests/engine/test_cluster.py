"""Real worker processes on loopback."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from deadly import Deadly
from scenes import mixed_scene, peaks, planted

import cubespot
from cubespot.io.rasters import write_raster

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def scene(tmp_path, monkeypatch):
    """A file under a relative name: workers have other working folders."""
    cube, target = mixed_scene(150, 120)
    cube, _ = planted(cube, target, [(20, 30), (140, 5)])
    cube[70, 70] = np.nan
    monkeypatch.chdir(tmp_path)
    write_raster(Path("a.img"), cube.transpose(2, 0, 1), georef=None)
    np.save("target.npy", target)
    return "a.hdr", target


@pytest.mark.parametrize("method", ["auto", "ace", "hcem"])
def test_a_cluster_gives_the_local_scores(client, scene, method):
    remote = cubespot.detect(*scene, method, scheduler=client)
    local = cubespot.detect(*scene, method)
    np.testing.assert_allclose(remote, local, rtol=1e-4, atol=1e-5)
    assert peaks(remote) == [(20, 30), (140, 5)]


def test_a_cluster_object_or_its_address_stands_for_its_client(client, scene):
    for scheduler in (client.cluster, client.scheduler.address):
        assert peaks(cubespot.detect(*scene, "mf", scheduler=scheduler)) == [(20, 30), (140, 5)]


def test_the_command_spreads_many_scenes_over_a_cluster(client, scene, cli):
    np.save("b.npy", np.asarray(cubespot.open_cube("a.hdr"))[:50])
    words = ["--target", "target.npy", "--no-report", "--scheduler", client.scheduler.address]
    assert cli("detect", "a.hdr", "b.npy", *words, "--out", "many")[0] == 0
    assert cli("detect", "a.hdr", *words, "--out", "one")[0] == 0
    assert Path("many/a/detections.csv").read_text() == Path("one/detections.csv").read_text()
    assert len(Path("many/summary.csv").read_text().splitlines()) == 3


def test_a_worker_killed_midway_changes_nothing(client, scene, tmp_path):
    cube = cubespot.open_cube(scene[0])
    deadly = replace(cube, source=Deadly(cube.source, tmp_path / "killed", os.getpid()))
    remote = cubespot.detect(deadly, scene[1], scheduler=client)
    assert (tmp_path / "killed").exists()
    np.testing.assert_allclose(remote, cubespot.detect(cube, scene[1]), rtol=1e-4, atol=1e-5)
