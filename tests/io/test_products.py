"""Products as they are delivered: a file for each band, declared scales, and odd fill."""

import pickle
import zipfile

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasters import GRID, raster

from cubespot.core.errors import ReadError
from cubespot.info import describe
from cubespot.io.finding import expand, is_many
from cubespot.io.opening import open_cube
from cubespot.runs.batch import scene_folders

LANDSAT = "LC08_L2SP_042034_20220101_20220106_02_T1"


@pytest.fixture
def scene(rng):
    """Mixtures of three spectra in 20 bands, with noise."""
    spectra = 0.3 + 0.2 * np.sin(np.arange(20) / rng.uniform(2, 6, (3, 1)) + np.c_[[0, 2, 4]])
    return rng.dirichlet(np.ones(3), (32, 40)) @ spectra + rng.normal(0, 0.003, (32, 40, 20))


def bands_as_files(folder, values, names, **options):
    return [raster(folder / n, values[..., i, None], **options) for i, n in enumerate(names)]


@pytest.mark.parametrize(
    ("form", "bands", "wavelengths"),
    [
        ("IMG_0001_{}.tif", range(1, 6), [475, 560, 668, 842, 717]),
        ("band{}.tif", (1, 2, 9, 10, 11), None),
        ("toy_ms_{}.tif", range(401, 406), None),
        ("a_{}nm_v2.tif", (450, 550, 650, 950, 1050), [450, 550, 650, 950, 1050]),
        ("{}.tif", (450, 550, 650, 950, 1050), [450, 550, 650, 950, 1050]),
        ("map_2021_{}.tif", ("blue", "green", "red", "red edge", "nir"), None),
        ("{}.tif", "abcde", None),
        ("{}.tif", ("red", "rededge1", "nir", "nir08", "swir16"), None),
        ("DJI_0001_MS_{}.tif", ("blue", "G", "R", "RE", "NIR"), None),
        ("B{}.tif", ("02", "03", "08", "8A", "11"), None),
    ],
)
def test_one_file_a_band(tmp_path, values, form, bands, wavelengths):
    files = bands_as_files(tmp_path, values, map(form.format, bands))
    for source in (tmp_path, tmp_path / "*.tif", *expand(files[::-1])):
        cube = pickle.loads(pickle.dumps(open_cube(source)))
        assert_array_equal(cube.read(), values)
        assert cube.files == tuple(files)
        assert (cube.wavelengths is wavelengths) or cube.wavelengths.tolist() == wavelengths
        assert not is_many([source])
        assert describe(source)["shape"] == [7, 11, 5]
    (some,) = expand(files[1:4])
    assert_array_equal(open_cube(some).read(), values[..., 1:4])


def test_a_folder_of_bands_is_searched_as_one_scene(tmp_path, scene, cli):
    bands_as_files(tmp_path / "cap", scene, [f"b{number}.tif" for number in range(20)])
    words = ("--target-pixel", "7,19", "--method", "ace", "--no-report")
    assert cli("detect", tmp_path / "cap", *words, "--out", tmp_path / "o")[0] == 0
    scores = open_cube(tmp_path / "o/scores.tif").read()
    assert np.unravel_index(scores.argmax(), scores.shape) == (7, 19, 0)


def test_several_captures_are_a_batch_of_cubes(tmp_path, values):
    for capture in (1, 2):
        for band in range(5):
            xmp = f"<x><Camera:CentralWavelength>{500 + 50 * band}</Camera:CentralWavelength></x>"
            path, tag = tmp_path / f"IMG_000{capture}_{band + 1}.tif", (700, 1, None, xmp.encode())
            tifffile.imwrite(path, values[..., band] * capture, extratags=[tag])
        tifffile.imwrite(tmp_path / f"IMG_000{capture}_6.tif", values[:3, :4, 0])
    scenes = expand([tmp_path])
    assert is_many([tmp_path])
    assert [folder.name for folder in scene_folders(scenes, tmp_path)] == ["IMG_0001", "IMG_0002"]
    cube = open_cube(scenes[1])
    assert_array_equal(cube.read(), values * 2)
    assert cube.wavelengths.tolist() == [500, 550, 600, 650, 700]
    assert "IMG_0002_6.tif" in cube.notes[1]
    with pytest.raises(ReadError, match=r"several cubes: IMG_0001_\*\.tif; IMG_0002"):
        open_cube(tmp_path)


def test_cubes_tiles_and_mosaic_frames_stay_a_batch(tmp_path, values):
    cubes = [raster(tmp_path / f"cubes/b{number}.tif", values) for number in (1, 2)]
    tiles = [
        raster(tmp_path / f"tiles/t{left}.tif", values[..., :1], grid=(30, 0, left, 0, -30, 0))
        for left in (0, 330)
    ]
    frames = bands_as_files(tmp_path / "frames", values, ["f1.tif", "f2.tif"])
    for files, stack in ((cubes, True), (tiles, True), (frames, False)):
        assert is_many([files[0].parent], stack=stack)
        assert expand([files[0].parent], stack=stack) == files


def test_bands_keep_their_own_types_and_fill(tmp_path, values):
    values[0, 0] = 7, 9, 7, 7, 7
    raster(tmp_path / "b1.tif", values[..., :1].astype("u1"), nodata=7)
    raster(tmp_path / "b2.tif", values[..., 1:2], nodata=9)
    expected = np.where(values[..., :2] == (7, 9), np.nan, values[..., :2])
    assert_array_equal(open_cube(tmp_path).read(), expected)


def test_a_damaged_band_is_an_error(tmp_path, values):
    *_, last = bands_as_files(tmp_path, values, ["b1.tif", "b2.tif", "b3.tif"])
    last.write_bytes(last.read_bytes()[:-20])
    with pytest.raises(ReadError, match=r"b3\.tif is cut short"):
        open_cube(tmp_path)


@pytest.mark.parametrize("level", ["BOA", "RADIO"])
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_sentinel2_tags(tmp_path, values, level, dtype):
    tags = {band: {f"{level}_ADD_OFFSET": -1000} for band in range(1, 6)}
    tags[0] = {f"{'BOA_' * (level == 'BOA')}QUANTIFICATION_VALUE": 10000}
    names = ["B2", "B3", "B4", "B8", "B8A"]
    cube = open_cube(
        raster(tmp_path / "a.tif", (values + 1000).astype(dtype), tags=tags, names=names)
    )
    assert_allclose(cube.read(), values / 1e4, rtol=1e-6)
    assert (cube.quantity, cube.wavelengths.tolist()) == ("reflectance", [492, 560, 665, 833, 865])
    converted = open_cube(raster(tmp_path / "b.tif", values / 1e4, tags=tags))
    assert_allclose(converted.read(), values / 1e4, rtol=1e-6)


def test_a_sentinel2_product(tmp_path, rng):
    safe = tmp_path / "S2A_MSIL2A_20230101T000000.SAFE"
    images, expected = safe / "GRANULE/L2A_T33/IMG_DATA", {}
    offsets = {"B02": -1001, "B03": -1002, "B08": -1007, "B8A": -1008, "B11": -1011}
    held = {60: ["B02", "B11"], 20: ["B02", "B8A", "B11", "SCL"], 10: ["B02", "B03", "B08", "AOT"]}
    for size, bands in held.items():
        for band in bands:
            stored = rng.integers(1200, 5000, (120 // size, 180 // size, 1)).astype("u2")
            path = images / f"R{size}m/T33UUP_20230101T000000_{band}_{size}m.jp2"
            lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
            raster(path, stored, grid=(size, 0, 5e5, 0, -size, 4e6), **lossless)
            expected[band] = np.kron(stored[..., 0], np.ones((size // 10, size // 10)))
    listed = "".join(
        f'<BOA_ADD_OFFSET band_id="{i}">{-1000 - i}</BOA_ADD_OFFSET>' for i in range(13)
    )
    (safe / "MTD_MSIL2A.xml").write_text(
        f'<n1:P xmlns:n1="urn:x"><BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>{listed}'
        "</n1:P>"
    )
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as zipped:
        for path in safe.rglob("*"):
            zipped.write(path, path.relative_to(tmp_path))
    reflectance = np.dstack([(expected[band] + shift) / 1e4 for band, shift in offsets.items()])
    for source in (safe, safe / "MTD_MSIL2A.xml", tmp_path / "p.zip"):
        cube = open_cube(source)
        assert_allclose(cube.read(), reflectance, rtol=1e-6)
        assert_allclose(cube[3:8, 1:6], reflectance[3:8, 1:6], rtol=1e-6)
        assert cube.wavelengths.tolist() == [492, 560, 833, 865, 1614]
        assert (describe(source)["pixel_size"], is_many([source])) == ([10, 10], False)


def factors(group, gain, offset):
    lines = (
        f"REFLECTANCE_MULT_BAND_{n} = {gain}\nREFLECTANCE_ADD_BAND_{n} = {offset}"
        for n in range(1, 10)
    )
    return "\n".join([f"GROUP = {group}", *lines, "END_GROUP\n"])


@pytest.mark.parametrize("with_metadata", [True, False])
def test_landsat_surface_reflectance(tmp_path, values, with_metadata):
    stored = (values * 40 + 8000).astype("u2")
    stored[0, 0] = 0
    bands_as_files(tmp_path, stored, [f"{LANDSAT}_SR_B{n}.TIF" for n in range(1, 6)])
    bands_as_files(
        tmp_path, stored, [f"{LANDSAT}_{n}.TIF" for n in ("ST_B10", "QA_PIXEL", "QA_RADSAT")]
    )
    if with_metadata:
        text = factors("LEVEL2", 2.75e-05, -0.2) + factors("LEVEL1", "2.0000E-05", -0.1)
        (tmp_path / f"{LANDSAT}_MTL.txt").write_text(f"SUN_ELEVATION = 30\n{text}")
    cube = open_cube(tmp_path)
    assert_allclose(cube.read(), np.where(stored > 0, stored * 2.75e-5 - 0.2, np.nan), atol=1e-7)
    assert (cube.quantity, cube.wavelengths.tolist()) == ("reflectance", [443, 482, 561, 655, 865])
    assert (describe(tmp_path)["kind"], cube.georef.transform) == ("cube", GRID)


def test_landsat_level_1_without_its_thermal_and_panchromatic_bands(tmp_path, values):
    stored, product = (values * 40 + 8000).astype("u2"), LANDSAT.replace("L2SP", "L1TP")
    bands_as_files(tmp_path, stored, [f"{product}_B{n}.TIF" for n in (2, 3, 4, 8, 10)])
    metadata = tmp_path / f"{product}_MTL.txt"
    metadata.write_text("SUN_ELEVATION = 30\n" + factors("LEVEL1", "2.0000E-05", -0.1))
    assert_allclose(open_cube(metadata).read(), (stored[..., :3] * 2e-5 - 0.1) / 0.5, rtol=1e-5)


@pytest.mark.parametrize(("lowest", "gain", "offset"), [(8000, 2.75e-5, -0.2), (300, 1, 0)])
def test_landsat_band_names_count_unless_rescaled(tmp_path, values, lowest, gain, offset):
    stored, names = (values * 10 + lowest).astype("u2"), [f"SR_B{n}" for n in range(1, 6)]
    cube = open_cube(raster(tmp_path / "a.tif", stored, names=names))
    assert_allclose(cube.read(), stored * gain + offset, atol=1e-7)


def test_landsat_tags_on_a_stack(tmp_path, values):
    factor = {"MULT": 2.75e-5, "ADD": -0.2}
    tags = {f"REFLECTANCE_{k}_BAND_{n}": v for k, v in factor.items() for n in range(1, 6)}
    names, stored = [f"B{n}" for n in range(1, 6)], (values * 40 + 8000).astype("u2")
    cube = open_cube(raster(tmp_path / "a.tif", stored, names=names, tags={0: tags}))
    assert_allclose(cube.read(), stored * 2.75e-5 - 0.2, atol=1e-7)


@pytest.mark.parametrize("more", ["", "data gain values = {3}", "reflectance scale factor = 1e4"])
def test_envi_reflectance_gains(envi, values, more):
    gains = "data reflectance gain values = {0.002, 0.004, 0.002, 0.002, 0}"
    cube = open_cube(envi(values, f"{gains}\ndata reflectance offset values = {{-0.1}}\n{more}"))
    assert_allclose(cube.read(), values * np.r_[2, 4, 2, 2, np.nan] / 1e3 - 0.1, atol=1e-6)
    assert cube.quantity == "reflectance"


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
def test_envi_frame_offsets(envi, values, interleave):
    extra = "major frame offsets = {7, 4}\nminor frame offsets = {2, 1}"
    header = envi(values, extra, interleave=interleave)
    stored = values.transpose({"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave])
    frames = (b"".join(b"aa" + line.tobytes() + b"b" for line in frame) for frame in stored)
    header.with_suffix(".img").write_bytes(b"".join(b"c" * 7 + f + b"dddd" for f in frames))
    assert_array_equal(open_cube(header).read(), values)
    assert_array_equal(open_cube(header)[2:5, 3:], values[2:5, 3:])


def test_desis(tmp_path, values):
    band = (
        "<band><wavelengthCenterOfBand>{}</wavelengthCenterOfBand><gainOfBand>0.0001</gainOfBand>"
        "<wavelengthWidthOfBand>3.5</wavelengthWidthOfBand><offsetOfBand>0.5</offsetOfBand></band>"
    )
    bands = "".join(map(band.format, range(420, 520, 20)))
    (tmp_path / "DESIS-HSI-L2A-DT1-METADATA.xml").write_text(
        f"<hsi_doc><specific><bandCharacterisation>{bands}</bandCharacterisation></specific>"
        "</hsi_doc>"
    )
    cube = open_cube(raster(tmp_path / "DESIS-HSI-L2A-DT1-SPECTRAL_IMAGE.tif", values))
    assert_allclose(cube.read(), values / 1e4 + 0.5, rtol=1e-6)
    assert (cube.format, cube.quantity, cube.bands.fwhm[0]) == ("DESIS", "reflectance", 3.5)
    assert cube.wavelengths.tolist() == [420, 440, 460, 480, 500]


@pytest.mark.parametrize(
    ("fill", "place", "nodata"),
    [
        (-50, np.s_[:, :8], None),
        (-50, np.s_[:, :8], -50),
        (-50, np.s_[10:15, 10:20], None),
        (50, np.s_[:, -8:], None),
    ],
)
def test_fill_that_differs_by_band(scene, fill, place, nodata):
    stored, filled = np.round(scene * 1e4).astype("i2"), np.zeros((32, 40), bool)
    stored[place], filled[place] = np.round(fill * np.linspace(0.9, 1.1, 20)), True
    cube = open_cube(stored, nodata=nodata)
    assert_array_equal(cube.read(), np.where(filled[..., None], np.nan, stored))
    assert cube.usable.all()


def test_copies_of_a_spectrum_are_not_fill(scene):
    scene[:6, :6] = scene[20, 20]
    scene[:, -3:] = 1
    assert np.isfinite(open_cube(scene).read()).all()


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_saved_array_in_either_order(tmp_path, scene, order):
    np.save(tmp_path / "a.npy", scene.transpose(order))
    assert_array_equal(open_cube(tmp_path / "a.npy").stored(), scene)
    assert open_cube(tmp_path / "a.npy", band_axis=2).shape == scene.transpose(order).shape


def test_a_real_snapshot_mosaic(data):
    path = data / "formats/mosaic/ximea-5x5.png"
    with Image.open(path) as picture:
        frame = np.asarray(picture)
    cube = open_cube(path, mosaic=5)
    assert cube.shape == (217, 409, 25)
    bands = np.dstack([frame[row:1085:5, col:2045:5] for row in range(5) for col in range(5)])
    assert_array_equal(cube.stored(), bands)
    # Only at the right cell size does each band come from one filter, and so have its own level.
    wrong = open_cube(path, mosaic=4).stored()
    assert bands.mean(axis=(0, 1)).std() > 10 * wrong.mean(axis=(0, 1)).std()


@pytest.mark.parametrize("suffix", [".jdx", ".dx", ".jcamp", ".dpt", ".gpkg", ".geojson", ".ods"])
def test_files_of_spectra_are_not_taken_for_cubes(tmp_path, suffix):
    from cubespot.io.kinds import kind_of

    (path := tmp_path / f"a{suffix}").write_bytes(b"SQLite format 3\0")
    assert kind_of(path) == "spectra"
