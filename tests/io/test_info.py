import csv
import json

import numpy as np
import pytest
import rasterio
from scipy import ndimage
from scipy.io import loadmat


def test_a_cube_with_what_is_dropped_and_missing(cli, envi, values):
    values[..., 1], values[0] = 9, -9999
    code, out, _ = cli("info", envi(values), "--json", "--window", "0:5,:", "--drop-bands", "4-5")
    facts = json.loads(out)
    assert (code, facts["kind"], facts["shape"], facts["masked_pixels"]) == (
        0,
        "cube",
        [5, 11, 5],
        11,
    )
    assert sorted(facts["dropped_bands"].values()) == ["2", "4-5"]
    assert "--wavelengths" in facts["missing"][0]
    assert "7 x 11 x 5" in cli("info", envi(values))[1]


def test_a_library_with_a_hostile_name(cli, tmp_path):
    (tmp_path / "a.csv").write_text("nm,[red]\x1b[2Jx,b\n400,0.1,0.2\n500,,0.3\n600,0.2,0.1\n")
    for path in (tmp_path / "a.csv", tmp_path):
        code, out, _ = cli("info", path)
        assert code == 0
        assert all(part in out for part in ("library", "400 to 600", "[red]\\x1b", "Some values"))


def test_a_dataset(cli, envi, values, tmp_path):
    envi(values)
    labels = {
        "images": [{"id": 1, "file_name": "scene.hdr", "width": 11, "height": 7}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "bus"}],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(labels))
    facts = json.loads(cli("info", tmp_path / "boxes.json", "--json")[1])
    assert (facts["kind"], facts["bands"], facts["boxes"]["all"]["car"]) == ("dataset", 5, 1)


@pytest.mark.parametrize("name", ["none.hdr", "a" * 300, ""])
def test_what_is_not_there_is_a_short_error(cli, tmp_path, name):
    code, out, err = cli("info", tmp_path / name)
    assert (code, out, err.count("\n")) == (1, "", 1)


def test_the_largest_blue_panel_of_hysu_is_placed_to_half_a_pixel(cli, data, tmp_path):
    scenes = data / "scenes"
    target = f"{scenes / 'hysu-field-spectra.txt'}:Blue Fabric"
    words = ("--target", target, "--method", "ace", "--no-report", "--out", tmp_path)
    assert cli("detect", scenes / "hysu-full.tif", *words)[0] == 0
    panels, _ = ndimage.label(loadmat(scenes / "hysu-masks.mat")["materials"][..., 2])
    centre = ndimage.center_of_mass(panels == np.bincount(panels.ravel())[1:].argmax() + 1)
    with rasterio.open(scenes / "hysu-full.tif") as file:
        expected = np.multiply(centre[::-1], (0.7, -0.7)) + file.xy(0, 0)
    with (tmp_path / "detections.csv").open(encoding="utf-8-sig") as file:
        largest = max(csv.DictReader(file), key=lambda row: int(row["area"]))
    assert np.hypot(*np.subtract([float(largest["x"]), float(largest["y"])], expected)) < 0.35
