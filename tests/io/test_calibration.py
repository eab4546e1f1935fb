"""White and dark references, the empirical line, and `convert`."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import spectral
from numpy.testing import assert_allclose
from scenes import mixed_scene, peaks, planted

import cubespot
from cubespot.core.georef import Georef
from cubespot.io.rasters import write_raster

NM = np.linspace(420, 1000, 24)
LAMP = 3000 * np.exp(-(((NM - 650) / 220) ** 2)) * np.linspace(0.7, 1, 50)[:, None]
DARK = 100 + np.arange(50)[:, None] % 7 + 0 * NM


@pytest.fixture(autouse=True)
def truth(tmp_path, monkeypatch):
    """Reflectance, with the paint at 5, 7."""
    monkeypatch.chdir(tmp_path)
    cube, paint = mixed_scene()
    np.savetxt("paint.csv", np.c_[NM, paint], delimiter=",")
    return planted(cube, paint, [(5, 7)])[0]


def save(name, values):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    metadata = {"wavelength": NM.tolist()}
    spectral.envi.save_image(
        f"{name}.hdr", values.round().astype("u2"), metadata=metadata, ext=".raw"
    )


def capture(truth, scan="scan", white="WHITEREF_scan", dark="DARKREF_scan", lamp=LAMP):
    save(scan, DARK + truth * lamp)
    save(white, np.array([DARK + lamp] * 5))
    save(dark, np.array([DARK] * 9))


@pytest.mark.parametrize(
    "names",
    [
        ("scan", "WHITEREF_scan", "DARKREF_scan"),
        ("raw_0", "whiteReference", "darkReference"),
        ("leaf", "leaf_white", "leaf_Dark"),
        ("white_bean", "white_reference_crop", "dark_reference_crop"),
    ],
)
def test_references_beside_a_scan_are_found(truth, names):
    capture(truth, *names)
    assert_allclose(cubespot.open_cube(f"{names[0]}.hdr"), truth, atol=4e-3)
    result = cubespot.detect(f"{names[0]}.raw", "paint.csv")
    assert peaks(result) == [(5, 7)]
    assert f"{names[1]}.raw" in [path.name for path in result.inputs]
    assert cubespot.open_cube(f"{names[0]}.hdr", white="none")[0, 0].max() > 100


def test_each_scan_of_a_folder_gets_its_own_references_which_are_no_scenes(truth, cli):
    for name, lamp in ("a", LAMP), ("b", LAMP[::-1] / 2):
        capture(truth, f"in/{name}", f"in/WHITEREF_{name}", f"in/DARKREF_{name}", lamp)
    capture(truth, *(f"specim/capture/{name}" for name in ("c", "WHITEREF_c", "DARKREF_c")))
    for folder, scenes in ("in", ["a", "b"]), ("specim", ["c"]):
        assert cli("detect", folder, "--target", "paint.csv", "--out", f"{folder}-o")[0] == 0
        run = cubespot.read_run(f"{folder}-o")
        assert (run["scenes"], run["detections"]) == (scenes, len(scenes))


def test_a_frame_cameras_references_count_pixel_by_pixel(truth):
    lamp = LAMP * np.linspace(0.6, 1, 40)[:, None, None]
    cube = cubespot.open_cube(DARK + truth * lamp, white=DARK + lamp, dark=DARK + 0 * lamp)
    assert_allclose(cube.window(slice(9, 30), slice(4, 9)), truth[9:30, 4:9], atol=1e-6)


@pytest.mark.parametrize("white", ["30:34,40:45", np.s_[30:34, 40:45], "31,41", "m.npy", "w.csv"])
def test_a_white_panel_in_the_scene_or_its_spectrum_will_do(truth, white):
    truth[30:34, 40:45] = 1
    np.save("m.npy", truth[..., 0] == 1)
    np.savetxt("w.csv", np.c_[NM, LAMP[0]], delimiter=",")
    cube = cubespot.open_cube(truth * LAMP[0], wavelengths=NM, white=white, window="0:9,0:9")
    assert_allclose(cube, truth[:9, :9], atol=1e-5)


def test_what_cannot_be_calibrated_says_why(truth):
    save("counts", DARK + truth * LAMP)
    white, dark = (DARK + LAMP)[None], DARK[None]
    for options, cause in [
        ({}, "--white and --dark"),
        ({"white": dark, "dark": white}, "no brighter"),
        ({"white": white[:, :30]}, "same bands and columns"),
        ({"white": white / 1000}, "its units"),
        ({"dark": dark}, "needs --white"),
        ({"white": "90:95,0:5"}, "no data at --white"),
        ({"surface": "1,1=0.5"}, "twice or more"),
        ({"surface": ["1,1=5", "2,2=50"]}, "a fraction"),
        ({"surface": ["1,1=0.5", "2,2=0.5"]}, "must differ"),
    ]:
        with pytest.raises(cubespot.CubespotError, match=cause):
            cubespot.detect("counts.hdr", "paint.csv", **options)
    for name in ("white_1", "white_2"):
        save(name, white)
    with pytest.raises(cubespot.CubespotError, match="Several white references"):
        cubespot.open_cube("counts.hdr")


def test_the_empirical_line_recovers_reflectance(truth):
    truth[30:33, 10:13], truth[35, 40] = 0.03, 0.8
    radiance = (truth * LAMP[0] + np.linspace(400, 20, 24)) / 100
    surfaces = ["30:33,10:13=3%", "35,40=0.8", "5,7=paint.csv"]
    assert_allclose(
        cubespot.open_cube(radiance, wavelengths=NM, surface=surfaces), truth, atol=1e-5
    )


def test_scale_and_offset():
    stored = np.array([[[7273, 10000, 20000]]], np.uint16)
    cube = cubespot.open_cube(stored, scale=2.75e-5, offset=-0.2)
    assert_allclose(cube, stored * 2.75e-5 - 0.2, atol=1e-7)


def test_the_real_scans_calibrate_as_by_hand(data):
    folder = data / "calibration"
    names = "4-22-22_right_same_B73_top_00", "white_reference_crop", "dark_reference_crop"
    scan, white, dark = (
        np.fromfile(f"{folder}/maize/{n}.raw", "<u2").reshape(31, 580, 43).swapaxes(1, 2)
        for n in names
    )
    expected = (scan - dark.mean(0)) / (white.mean(0) - dark.mean(0))
    assert_allclose(cubespot.open_cube(folder / f"maize/{names[0]}.hdr"), expected, atol=1e-4)

    names = (f"{folder}/core/{kind}CORE_XYZ.tif" for kind in ("", "WHITEREF_", "DARKREF_"))
    scan, white, dark = (rasterio.open(n).read(masked=True).transpose(1, 2, 0) for n in names)
    white, dark = (one.mean(0)[88 : 88 + 1199] for one in (white, dark))  # the scan was cut there
    expected = ((scan - dark) / (white - dark)).filled(np.nan)
    assert_allclose(cubespot.open_cube(folder / "core/CORE_XYZ.tif"), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["o.tif", "o.img"])
def test_convert_writes_what_is_read_and_is_not_calibrated_twice(truth, name, cli):
    capture(truth)
    assert cli("convert", "scan.hdr", "--out", name, "--drop-bands", "3")[0] == 0
    expected = cubespot.open_cube("scan.hdr", drop_bands="3").read()
    with rasterio.open(name) as file:
        np.testing.assert_array_equal(file.read().transpose(1, 2, 0), expected)
    again = cubespot.open_cube(name)
    np.testing.assert_array_equal(again, expected)
    assert again.quantity == "reflectance"
    assert_allclose(again.wavelengths, NM)
    assert "--overwrite" in cli("convert", "scan.hdr", "--out", name)[2]
    assert cli("convert", "scan.hdr", "--out", name, "--overwrite")[0] == 0


def test_convert_keeps_the_grid_and_replaces_no_input_or_strangers_file(truth, cli):
    grid = Georef((2, 0, 500_000, 0, -2, 4_100_000), "EPSG:32611")
    write_raster(Path("a.tif"), truth.transpose(2, 0, 1), georef=grid)
    cubespot.convert("a.tif", "b.img", window="10:20,5:9")
    with rasterio.open("b.img") as file:
        assert (file.crs.to_epsg(), file.transform.c, file.shape) == (32611, 500_010, (10, 4))
    assert "an input" in cli("convert", "b.img", "--out", "b.img", "--overwrite")[2]
    assert "no record" in cli("convert", "b.img", "--out", "a.tif", "--overwrite")[2]
