"""Real files, against the values that other readers gave for them."""

import csv
import re
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cubespot.core.errors import ReadError
from cubespot.io.envi_header import read_header
from cubespot.io.opening import open_cube
from cubespot.io.spectra import read_library

UNUSABLE = {"not_working": "no reflectance", "Wavelengths_": "channels", "Bandpass_": "channels"}


@pytest.fixture
def manifest(data):
    def rows(pattern):
        with (data / "formats" / "MANIFEST.tsv").open(encoding="utf-8") as file:
            found = [
                r for r in csv.DictReader(file, delimiter="\t") if re.match(pattern, r["file"])
            ]
        assert found
        for row in found:
            shape = tuple(map(int, re.findall(r"\d+", row["expected_shape"])))
            yield data / "formats" / row["file"], shape, row["expected_values"]

    return rows


def check_axis(wavelengths, expected, name):
    ends = np.array(re.findall(r"wl\[-?\d\]=([\d.]+)", expected), float)
    if ends.size and ends[0] != ends[1]:
        ends = 1e7 / ends if re.search("agg256|example2", name) else ends
        assert_allclose(wavelengths[[0, -1]], ends * (1000 if ends[0] < 100 else 1), rtol=1e-5)


def test_cubes(manifest):
    for path, shape, expected in manifest(r"envi/.*hdr|geotiff/|emit/"):
        cube = open_cube(path)
        assert cube.shape == shape
        for index, value in re.findall(r"\[(\d+, ?\d+, ?\d+)\]=([-\d.e]+)", expected):
            assert cube.stored()[*map(int, index.split(","))] == pytest.approx(float(value))
        check_axis(cube.wavelengths, expected, path.name)
        if re.match("enmapbox|gdal_wl", path.name):
            assert_array_equal(cube.wavelengths, [400, 500])


def test_headers_without_their_data(manifest, tmp_path):
    for path, shape, expected in manifest("envi_header_only/"):
        with pytest.raises(ReadError, match="only a header"):
            open_cube(path)
        header = read_header(shutil.copy(path, tmp_path) and tmp_path / path.name)
        size = {2: 2, 4: 4, 5: 8, 12: 2}[header.count("data type")] * int(np.prod(shape))
        with header.path.with_suffix("").open("wb") as file:
            file.truncate(size + header.count("header offset", 0))
        cube = open_cube(header.path)
        assert cube.shape == shape
        check_axis(cube.wavelengths, expected, path.name)


def test_envi_libraries(manifest):
    for path, (count, length, _), expected in manifest(r"sli/(?!s07).*hdr"):
        library = read_library(path)
        assert (len(library), library[0].values.size) == (count, length)
        for row, column, value in re.findall(r"\[(\d+), ?(\d+), ?0\]=([\d.]+)", expected):
            assert library[int(row)].values[int(column)] == pytest.approx(float(value))
        check_axis(library[0].wavelengths, expected, path.name)


def test_the_usgs_library_loses_its_markers_and_axis_records(data):
    library = read_library(data / "formats/sli/s07_AV95_envi.sli")
    assert library[0].name.startswith("Acmite")
    assert np.nanmin([spectrum.values for spectrum in library]) > -1
    assert any(spectrum.values[112] == np.float32(0.80000657) for spectrum in library)


def test_text_spectra(manifest):
    for path, shape, expected in manifest(r"aster/|ecostress/|usgs/|field/.*(sed|sig|txt)|csv/"):
        if reason := next((why for part, why in UNUSABLE.items() if part in path.name), None):
            with pytest.raises(ReadError, match=reason):
                read_library(path)
            continue
        library = read_library(path)
        if expected.startswith("row 1"):
            assert (len(library), library[0].values.size) == shape
            at, value = map(float, re.findall(r"[\d.]+", expected)[1:])
            assert (library[0].wavelengths[0], library[0].values[0]) == (at, value)
            continue
        spectrum = library[1 if "cr_single" in path.name else 0]
        last = np.array(re.search(r"last=\[(.*)\]", expected)[1].split(","), float)
        percent = re.search("aster|ecostress|sed$|sig$", str(path.relative_to(path.parents[1])))
        assert spectrum.values.size == shape[0]
        assert spectrum.values[-1] == pytest.approx(last[-1] / (100 if percent else 1))
        if last.size > 1:
            assert spectrum.wavelengths[-1] == pytest.approx(
                last[0] * (1000 if last[0] < 100 else 1)
            )


def test_an_asd_file_equals_its_text_export(data):
    (binary,), (text,) = (
        read_library(data / f"formats/field/ribb00003.asd{s}") for s in ("", ".txt")
    )
    assert_allclose([binary.wavelengths, binary.values], [text.wavelengths, text.values])


def test_an_emit_pixel_lands_on_a_cell_that_shows_it(data):
    cube = open_cube(next(data.glob("formats/emit/*MASK*")))
    placed = cube.georef.place(np.arange(200 * 200.0).reshape(200, 200))
    rows, cols = np.nonzero(~np.isnan(placed))
    x, y = cube.georef.to_map(*(np.array(np.divmod(placed[rows, cols], 200)) + 0.5))
    a, _, c, _, e, f = cube.georef.transform
    assert np.median(np.hypot((x - c) / a - cols - 0.5, (y - f) / e - rows - 0.5)) <= 0.51


def test_neon_against_h5py_and_its_own_map_info(data):
    cube = open_cube(data / "formats/neon/ex.h5")
    with h5py.File(cube.files[0]) as file:
        site = file["SJER/Reflectance"]
        stored, nm = site["Reflectance_Data"][()], site["Metadata/Spectral_Data/Wavelength"][()]
    assert_array_equal(cube.stored(), stored)
    assert_allclose(cube[3, 7], stored[3, 7] / 1e4, rtol=1e-6)
    assert_allclose(cube.wavelengths, nm)
    assert (cube.quantity, cube.georef.crs) == ("reflectance", "EPSG:32611")
    assert cube.georef.transform == (1, 0, 257_000, 0, -1, 4_112_000)
