"""The outputs of cubes that follow no grid, or that cross the antimeridian."""

import csv
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose
from rasterio.warp import transform
from scenes import mixed_scene, planted

from cubespot.core.georef import Georef
from cubespot.runs.ground import square_metres, to_degrees

NM = np.linspace(400, 1000, 24)
SEARCH = ("--target", "paint.csv", "--threshold", "0.8", "--no-report", "--out", "o")
# Equal-area projections, so that square metres follow from the formula below.
PLAIN, ACROSS = (f"+proj=laea +lat_0=50 +lon_0={lon} +datum=WGS84" for lon in (10, 179.985))


def lonlat(system, rows, cols):
    x, y = 25 * cols + 12 * rows + 0.1 * cols**2, 10 * cols - 28 * rows
    return np.reshape(transform(system, 4326, np.ravel(x), np.ravel(y)), (2, *np.shape(x)))


def pixel_area(cols):
    return 28 * (25 + 0.2 * cols) + 120


def save(path, system, cols=slice(None)):
    cube, target = mixed_scene(40, 80)
    np.savetxt("paint.csv", np.c_[NM, target], delimiter=",")
    cube, _ = planted(cube, target, [np.s_[20:24, 20:50], np.s_[7:8, 70:71]])
    with h5py.File(path, "w") as file:
        file["reflectance"], file["wavelength"] = cube[:, cols], NM
        file["lon"], file["lat"] = lonlat(system, *np.indices((40, 80)) + 0.5)[..., cols]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def outlines_of(folder):
    features = json.loads(Path(folder, "detections.geojson").read_text())["features"]
    return {f["properties"]["area"]: shapely.geometry.shape(f["geometry"]) for f in features}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("system", [PLAIN, ACROSS], ids=["plain", "antimeridian"])
@pytest.mark.parametrize("window", [":,:", "3:30,10:"])
def test_every_output_of_a_swath(cli, system, window):
    save("a.h5", system)
    assert cli("detect", "a.h5", "--window", window, *SEARCH)[0] == 0
    rows = {int(row["area"]): row for row in rows_of("o/detections.csv")}
    lone = [float(rows[1][key]) for key in ("lon", "lat")]
    assert_allclose(lone, lonlat(system, 7.5, 70.5), 0, 1e-7)
    assert float(rows[1]["square_metres"]) == pytest.approx(pixel_area(70.5), rel=1e-3)
    assert float(rows[120]["square_metres"]) == pytest.approx(120 * pixel_area(35), rel=1e-3)

    outline = outlines_of("o")[120]
    assert outline.is_valid
    assert np.abs(shapely.get_coordinates(outline)[:, 0]).max() <= 180
    inside = shapely.contains_xy(outline, *lonlat(system, *np.indices((40, 80)) + 0.5))
    assert (inside.sum(), inside[20:24, 20:50].all()) == (120, True)
    with rasterio.open("o/classes.tif") as file:
        assert file.read(1)[file.index(float(rows[1]["x"]), float(rows[1]["y"]))] == 1


@pytest.mark.parametrize("system", [PLAIN, ACROSS], ids=["plain", "antimeridian"])
def test_swaths_that_overlap_count_an_object_once(cli, system):
    Path("in").mkdir()
    save("in/a.h5", system, slice(0, 42))
    save("in/b.h5", system, slice(32, 80))
    assert cli("detect", "in", *SEARCH)[0] == 0
    areas = sorted(int(row["area"]) for row in rows_of("o/detections.csv"))
    assert areas == pytest.approx([1, 120], rel=0.03)
    (total,) = rows_of("o/areas.csv")
    assert float(total["share"]) == pytest.approx(121 / 3200, rel=0.06)


def test_a_global_grid_from_0_to_360():
    world = Georef((1, 0, 0, 0, -1, 90), "EPSG:4326")
    assert square_metres(np.ones((180, 360), int), 1, world) == pytest.approx(5.1007e14, rel=1e-3)
    boxes = shapely.box([243, 170, 0], 10, [244, 190, 360], 20)
    west, across, belt = to_degrees(boxes, world)
    assert west.bounds == (-117, 70, -116, 80)
    assert [part.bounds[::2] for part in across.geoms] == [(170, 180), (-180, -170)]
    assert (belt.area, belt.bounds[::2]) == (3600, (-180, 180))


@pytest.mark.parametrize("format", ["tif", "envi"])
def test_a_new_list_of_a_swath_counts_in_its_own_pixels(cli, format):
    save("a.h5", PLAIN)
    assert cli("detect", "a.h5", "--window", "3:30,10:", "--format", format, *SEARCH)[0] == 0
    assert cli("list", "o", "--out", "again")[0] == 0
    assert cli("list", "again", "--out", "third")[0] == 0
    assert rows_of("third/detections.csv") == rows_of("o/detections.csv")
    assert outlines_of("third") == outlines_of("o")
