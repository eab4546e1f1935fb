import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from pycocotools.coco import COCO
from rasterio.warp import transform
from shapely.geometry import shape
from sklearn.metrics import average_precision_score, roc_auc_score

import cubespot
from cubespot.core.errors import MismatchError, OptionError, ReadError
from cubespot.io.labels import read_dataset
from cubespot.materials import record
from cubespot.materials.saving import SaveOptions
from cubespot.runs.record import read_run

PLAIN = {"scores.tif", "detections.csv", "targets.csv", "run.json", "areas.csv"}
PLAIN |= {"classes.tif", "classes.tif.aux.xml"}


def names(folder):
    return {path.name for path in folder.iterdir()}


def rows_of(folder):
    with (folder / "detections.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def known(result, with_scores):
    """Exactly three detections: the blue block, the red block and the blue pixel."""
    layers = np.where(np.isnan(result.maps.planes), np.nan, 0)
    layers[0, 10:13, 20:24], layers[1, 30:32, 8:10], layers[0, 40, 61] = 3, 2.5, 2
    return with_scores(result, layers, [1, 1])


@pytest.fixture
def windowed(scene_file, paints, with_scores):
    """The blue block alone, in a window of the file."""
    cube = cubespot.open_cube(scene_file).window(slice(5, 45), slice(15, 55))
    layers = np.zeros((1, 40, 40))
    layers[0, 5:8, 5:9] = 3
    return with_scores(cubespot.detect(cube, paints[0], method="mf"), layers, [1])


def test_the_default_files(result, tmp_path):
    assert result.save(tmp_path) == tmp_path
    assert names(tmp_path) == {*PLAIN, "detections.geojson", "report.html", "overview.png"}
    assert {*read_run(tmp_path)["outputs"], "run.json"} == names(tmp_path)
    with Image.open(tmp_path / "overview.png") as picture:
        assert picture.width > 700


def test_an_array_has_no_map_outputs(values, paints, tmp_path):
    result = cubespot.detect(values, paints[0].values, method="mf")
    assert names(result.save(tmp_path / "a", report=False)) == PLAIN
    assert "x" not in rows_of(tmp_path / "a")[0]
    with pytest.raises(OptionError, match="Save the array"):
        result.save(tmp_path / "b", save_coco=True)


@pytest.mark.parametrize(("kind", "suffix"), [("tif", "tif"), ("envi", "img")])
def test_gdal_reads_the_scores_and_the_mask_on_the_same_grid(known, tmp_path, kind, suffix):
    known.save(tmp_path, report=False, format=kind, save_mask=True)
    with rasterio.open(tmp_path / f"scores.{suffix}") as file:
        np.testing.assert_array_equal(file.read(), known.maps.planes)
        assert file.descriptions == ("blue", "red") and np.isnan(file.nodata)
        assert file.crs.to_epsg() == 32632
        np.testing.assert_allclose(file.transform[:6], (2, 0.5, 500_000, 0.5, -2, 5_300_000))
    with rasterio.open(tmp_path / f"mask.{suffix}") as file:
        np.testing.assert_array_equal(
            file.read(1), (known.maps.planes[0] > 1) + 2 * (known.maps.planes[1] > 1)
        )


def test_a_window_gives_the_positions_of_the_whole_file(windowed, scene_file, tmp_path):
    (row,) = rows_of(windowed.save(tmp_path, report=False))
    assert (float(row["row"]), float(row["col"])) == pytest.approx((11, 21.5), abs=0.02)
    for pixel in ("peak", "fullest"):
        assert 10 <= int(row[f"{pixel}_row"]) < 13 and 20 <= int(row[f"{pixel}_col"]) < 24
    with rasterio.open(scene_file) as file:
        x, y = file.xy(float(row["row"]), float(row["col"]))
    (lon,), (lat,) = transform("EPSG:32632", "EPSG:4326", [x], [y])
    assert (float(row["x"]), float(row["y"])) == pytest.approx((x, y), abs=0.02)
    (feature,) = json.loads((tmp_path / "detections.geojson").read_text())["features"]
    assert shape(feature["geometry"]).centroid.coords[0] == pytest.approx((lon, lat), abs=3e-7)
    assert feature["properties"]["material"] == "blue"


def test_no_detections_give_a_heading_and_an_empty_collection(known, with_scores, tmp_path):
    with_scores(known, known.maps.planes, [9, 9]).save(tmp_path, save_mask=True, save_coco=True)
    assert (tmp_path / "detections.csv").read_text().startswith("rank,material,score,row,col,x,y,")
    assert not rows_of(tmp_path)
    assert json.loads((tmp_path / "detections.geojson").read_text())["features"] == []


def test_coco_boxes_are_a_dataset(known, scene_file, tmp_path):
    known.save(tmp_path, report=False, save_coco=True)
    boxes = [entry["bbox"] for entry in COCO(tmp_path / "boxes.json").anns.values()]
    assert boxes == [[20, 10, 4, 3], [8, 30, 2, 2], [61, 40, 1, 1]]
    dataset = read_dataset(tmp_path / "boxes.json")
    assert dataset.counts() == {"blue": 2, "red": 1}
    assert dataset.samples[0].open().files[0].samefile(scene_file)


def test_coco_does_not_call_the_outside_of_a_window_background(windowed, tmp_path):
    coco = COCO(windowed.save(tmp_path, report=False, save_coco=True) / "boxes.json")
    assert (coco.imgs[1]["height"], coco.imgs[1]["width"]) == (60, 80)
    ignored = np.zeros((60, 80), int)
    for entry in coco.loadAnns(coco.getAnnIds(iscrowd=True)):
        left, top, width, height = entry["bbox"]
        ignored[top : top + height, left : left + width] += 1
    assert not ignored[5:45, 15:55].any() and ignored.sum() == 60 * 80 - 40 * 40
    assert read_dataset(tmp_path / "boxes.json").counts() == {"blue": 1}


def test_the_record_tells_what_was_done(result, scene_file, tmp_path):
    run = read_run(result.save(tmp_path, report=False))
    assert (run["version"], run["method"]) == (cubespot.__version__, "mf")
    assert run["inputs"][0]["bytes"] == scene_file.stat().st_size
    assert run["thresholds"] == list(result.thresholds)
    assert run["decisions"] == list(result.notes)
    assert run["dropped_bands"] == [{"band": 6, "wavelength_nm": 541.739, "reason": "constant"}]
    masked = run["masked_pixels"]
    assert (masked["count"], masked["runs"]) == (13, [[50, 70, 10], [51, 0, 3]])


def test_the_runs_give_back_every_masked_pixel(rng):
    layer = np.where(rng.random((600, 9)) < 0.4, np.nan, 0)
    rebuilt = np.zeros((610, 29), bool)
    for row, col, length in record._masked_pixels(layer, 1, (10, 20))["runs"]:
        rebuilt[row, col : col + length] = True
    np.testing.assert_array_equal(rebuilt, np.pad(np.isnan(layer), [(10, 0), (20, 0)]))


def test_masked_runs_stop_at_the_cap(result, tmp_path, monkeypatch):
    monkeypatch.setattr(record, "MAX_MASKED_RUNS", 1)
    masked = read_run(result.save(tmp_path, report=False))["masked_pixels"]
    assert masked == {"count": 13, "max_runs": 1, "all_listed": False, "runs": [[50, 70, 10]]}


def test_a_record_of_the_first_format_opens():
    run = read_run(Path(__file__).parents[1] / "stored/run-1.json")
    assert (run["method"], run["materials"]) == ("mf", ["blue", "red"])
    assert run["dropped_bands"][0]["band"] == 6 and run["masked_pixels"]["count"] == 13
    assert len(run["thresholds"]) == 2 and "scores.tif" in run["outputs"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no finished result"),
        (b"\xff{", "not the record"),
        (b"[" * 100_000, "not the record"),
        (b'{"loss": 1}', "not the record"),
        (b'{"format": "cubespot-run", "format_version": 99}', "later cubespot"),
    ],
    ids=["missing", "damaged", "deep", "foreign", "later"],
)
def test_other_records_are_refused_with_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "run.json").write_bytes(content)
    with pytest.raises(ReadError, match=cause):
        read_run(tmp_path)


def test_a_truth_mask_gives_metrics(result, tmp_path):
    truth = np.zeros((60, 80), bool)
    truth[10:14, 20:24] = True
    run = read_run(result.save(tmp_path, report=False, truth=truth))
    valid = ~np.isnan(result.maps.planes[0])
    pair = truth[valid], result.maps.planes.max(axis=0)[valid]
    assert run["metrics"]["auc"] == pytest.approx(roc_auc_score(*pair))
    assert run["metrics"]["ap"] == pytest.approx(average_precision_score(*pair))
    assert {row["on_truth"] for row in rows_of(tmp_path)} == {"True", "False"}


def test_a_truth_mask_of_the_whole_file_fits_a_window(windowed, tmp_path):
    truth = np.zeros((60, 80), np.uint8)
    truth[10:13, 20:24] = 1
    np.save(tmp_path / "truth.npy", truth)
    run = read_run(windowed.save(tmp_path / "o", report=False, truth=tmp_path / "truth.npy"))
    assert run["metrics"]["ap"] == 1
    assert run["inputs"][-1]["path"].endswith("truth.npy")


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"truth": "absent.npy"}, ReadError, "absent.npy"),
        ({"truth": np.eye(9)}, MismatchError, "same size"),
        ({"truth": np.zeros((60, 80))}, MismatchError, "marks"),
        ({"save_suppressed": True}, OptionError, "diffusion"),
    ],
)
def test_what_could_not_be_saved_is_refused_before_the_search(result, options, error, cause):
    with pytest.raises(error, match=cause):
        SaveOptions(**options).check(result.scene.cube, result.detector, materials=1)


def test_the_suppressed_cube_opens_with_its_wavelengths(scene_file, paints, tmp_path):
    pytest.importorskip("torch")
    result = cubespot.detect(scene_file, paints[0], method="diffusion-paper", epochs=1)
    result.save(tmp_path, report=False, save_suppressed=True)
    cube = cubespot.open_cube(tmp_path / "suppressed.tif")
    np.testing.assert_allclose(cube.wavelengths, np.delete(paints[0].wavelengths, 5), atol=1e-3)
    expected = result.scorer.suppressed(result.scene).transpose(1, 2, 0)
    np.testing.assert_allclose(cube.read(), expected, atol=1e-6)
    assert read_run(tmp_path)["seed"] == result.detector.seed


def test_saving_loads_only_what_it_needs(tmp_path):
    script = """if True:
        import sys, numpy, cubespot
        result = cubespot.detect(numpy.random.default_rng(0).random((20, 20, 5)), method="rx")
        result.save("a", report=False)
        assert not {"matplotlib", "jinja2", "PIL", "torch", "rasterio"} & set(sys.modules)
        result.save("b")
        assert "matplotlib" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_largest_blue_panel_of_hysu_is_listed_at_its_map_position(data, tmp_path):
    from scipy import ndimage
    from scipy.io import loadmat

    scene = data / "scenes/hysu-full.tif"
    cubespot.detect(scene, f"{data}/scenes/hysu-field-spectra.txt:Blue Fabric").save(tmp_path)
    masks = loadmat(data / "scenes/hysu-masks.mat")
    labels, _ = ndimage.label(masks["materials"][..., 2], np.ones((3, 3)))
    row, col = np.argwhere(labels == np.bincount(labels.ravel())[1:].argmax() + 1).mean(axis=0)
    with rasterio.open(scene) as file:
        (x, y), pixel = file.xy(row, col), file.res[0]
    off = [max(abs(float(r["x"]) - x), abs(float(r["y"]) - y)) for r in rows_of(tmp_path)]
    assert min(off) <= pixel / 2
