"""Class maps, outlines and areas, for one scene and for scenes that overlap."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import spectral
from rasterio.features import rasterize
from rasterio.warp import transform_geom
from scenes import mixed_scene, planted
from shapely.geometry import shape

import cubespot
from cubespot.core.georef import Georef, SwathGeoref
from cubespot.io.rasters import Legend, write_raster
from cubespot.report.palette import mark_colours
from cubespot.runs.ground import square_metres

NM = np.linspace(400, 1000, 24)
UTM = Georef((2, 0, 500_000, 0, -2, 4_100_000), "EPSG:32611")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def features_of(folder):
    return json.loads(Path(folder, "detections.geojson").read_text())["features"]


def painted(places, cols=50):
    cube, target = mixed_scene(40, cols)
    np.savetxt("paint.csv", np.c_[NM, target], delimiter=",")
    return planted(cube, target, places)


def save(path, cube, georef):
    write_raster(Path(path), cube.transpose(2, 0, 1), georef=georef, wavelengths=NM)


def burnt(features, size):
    outlines = [transform_geom("EPSG:4326", UTM.crs, one["geometry"]) for one in features]
    return rasterize(outlines, size, transform=rasterio.Affine(*UTM.transform)) > 0


def test_outlines_hold_exactly_the_listed_pixels_and_areas_add_up():
    ring = [np.s_[5:8, 5:20], np.s_[15:18, 5:20], np.s_[5:18, 5:8], np.s_[5:18, 17:20]]
    cube, truth = painted([*ring, np.s_[30:32, 30:32], np.s_[32:34, 32:34]])
    cube[:, 45:] = np.nan
    save("scene.tif", cube, UTM)
    cubespot.detect("scene.tif", "paint.csv", threshold=0.8).save("o", report=False)
    features = features_of("o")
    np.testing.assert_array_equal(burnt(features, truth.shape), truth)
    outlines = {one["geometry"]["type"]: shape(one["geometry"]) for one in features}
    assert len(outlines["Polygon"].interiors) == 1 and outlines["Polygon"].exterior.is_ccw
    assert outlines["MultiPolygon"].is_valid
    (row,) = rows_of("o/areas.csv")
    assert (row["material"], row["detections"], int(row["pixels"])) == ("paint", "2", truth.sum())
    assert float(row["square_metres"]) == 4 * truth.sum()
    assert float(row["share"]) == pytest.approx(truth.sum() / (40 * 45), rel=1e-3)


@pytest.mark.parametrize(
    ("georef", "expected"),
    [
        (Georef((3, 4, 500_000, 4, -3, 4_100_000), "EPSG:32611"), 25),
        (Georef((10, 0, 6_500_000, 0, -10, 1_900_000), "EPSG:2229"), 100 * 0.3048**2),
        (Georef((1e-4, 0, 10, 0, -1e-4, 60), "EPSG:4326"), 5.580 * 11.141),
        (Georef((10, 0, 0, 0, -10, 8_399_738), "EPSG:3857"), 25.08),
        (Georef((2, 0, 0, 0, -2, 0), 'LOCAL_CS["bench",UNIT["metre",1]]'), 4),
    ],
    ids=["turned", "feet", "degrees", "mercator", "local"],
)
def test_square_metres_are_those_of_the_ground(georef, expected):
    assert square_metres(np.ones((3, 2), "u1"), 1, georef) == pytest.approx(
        [6 * expected], rel=2e-3
    )


def test_a_swath_is_measured_on_its_grid_and_unknown_units_are_not_guessed():
    lookup = np.array([[0, 0, 1], [2, 3, -1]])
    swath = SwathGeoref(UTM.transform, UTM.crs, lookup=lookup, swath=(2, 2))
    assert square_metres(np.array([[1, 2], [0, 1]]), 2, swath).tolist() == [12, 4]
    assert square_metres(np.ones((2, 2), int), 1, Georef(UTM.transform)) is None


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("suffix", ["tif", "img"])
def test_gdal_and_spy_read_a_class_maps_names_and_colours(count, suffix):
    names, colours = ["<b> & é", *map(str, range(1, count))], mark_colours(count)
    image = np.array([[[0, 1, count]]], np.min_scalar_type(count))
    write_raster(Path(f"a.{suffix}"), image, georef=UTM, legend=Legend(names, colours))
    with rasterio.open(f"a.{suffix}") as file:
        assert (file.read().tolist(), file.nodata) == (image.tolist(), 0)
        assert f"#{bytes(file.colormap(1)[count][:3]).hex()}" == colours[-1]
        rasterio.shutil.copy(file, "a.vrt", driver="VRT")
    assert "<Category>&lt;b&gt; &amp; é</Category>" in Path("a.vrt").read_text("utf-8")
    assert len(set(colours)) == count
    if suffix == "img":
        assert spectral.envi.read_envi_header("a.hdr")["class names"][2:] == names[1:]


@pytest.mark.parametrize("second", [30, 50], ids=["overlapping", "touching"])
def test_tiles_give_the_objects_and_the_areas_of_their_whole_scene(second, cli):
    places = [np.s_[5:8, 38:41], np.s_[20:26, 20:62], np.s_[33:35, 5:7], np.s_[33:35, 70:72]]
    cube, truth = painted(places, cols=80)
    Path("in").mkdir()
    save("in/a.tif", cube[:, :50], UTM)
    save("in/b.tif", cube[:, second:], UTM.window(slice(0, 40), slice(second, 80)))
    words = ["--target", "paint.csv", "--threshold", "0.8", "--no-report", "--out", "o"]
    for _ in ("done", "skipped"):
        code, out, _ = cli("detect", "in", *words)
        assert (code, "count once" in out) == (0, True)
        assert sorted(int(row["area"]) for row in rows_of("o/detections.csv")) == [4, 4, 9, 252]
        np.testing.assert_array_equal(burnt(features_of("o"), truth.shape), truth)
        (row,) = rows_of("o/areas.csv")
        assert float(row["square_metres"]) == pytest.approx(4 * truth.sum())
        assert float(row["share"]) == pytest.approx(truth.mean(), rel=1e-3)


def test_an_object_seen_twice_a_little_apart_keeps_its_size(cli):
    cube, _ = painted([np.s_[10:12, 20:22]])
    Path("in").mkdir()
    save("in/a.tif", cube, UTM)
    save("in/b.tif", cube, Georef((2, 0, 500_002.5, 0, -2, 4_100_001), UTM.crs))
    save("in/far.tif", cube, Georef(UTM.transform, "EPSG:32733"))
    assert cli("detect", "in", "--target", "paint.csv", "--no-report", "--out", "o")[0] == 0
    rows = rows_of("o/detections.csv")
    assert [(row["area"], bool(row["also_in"])) for row in rows] == [("4", True), ("4", False)]
