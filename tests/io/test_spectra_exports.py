"""ENVI's ROI exports, Excel workbooks, and the EnMAP-Box's libraries."""

import json
import pickle
import re
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cubespot.core.errors import ReadError
from cubespot.io.spectra import read_library, read_spectrum

NM = np.arange(400.0, 1001, 50)
VALUES = np.round(0.3 + 0.2 * np.sin(NM / 200 + np.arange(7)[:, None]), 4)
POSITIONS = {"ID": 1, "X": 20, "Y": 8, "Map X": 500039.5, "Map Y": 4099985.5, "Lon": -116.99}


def roi_export(counts, positions=("ID", "X", "Y"), separator="  ", values=VALUES, mark="; "):
    lines = ["; ENVI Output of ROIs (5.3) [Mon Jan 01 2024]", f"; Number of ROIs: {len(counts)}"]
    for index, count in enumerate(counts):
        lines += [";", f"; ROI name: area {index}", "; ROI rgb value: {255, 0, 0}"]
        lines += [f"; ROI npts: {count}"]
    bands = [f"B{band + 1}" for band in range(values.shape[1])]
    lines.append(mark + separator.join([*positions, *bands]))
    for pixels in np.split(values[: sum(counts)], np.cumsum(counts)[:-1]):
        place = [POSITIONS[title] for title in positions]
        lines += [*(separator.join(map(str, [*place, *pixel])) for pixel in pixels), ""]
    return "\n".join(lines)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    counts=st.sampled_from([[1], [7], [3, 4], [2, 1, 4]]),
    positions=st.lists(st.sampled_from([*POSITIONS]), unique=True),
    separator=st.sampled_from(["  ", ", ", ",", "\t", ";"]),
    mark=st.sampled_from(["; ", ""]),
    whole=st.booleans(),
)
def test_each_roi_is_the_mean_of_its_pixels(tmp_path, counts, positions, separator, mark, whole):
    values = (VALUES * 1000).astype(int) if whole else VALUES
    (tmp_path / "a.txt").write_text(roi_export(counts, positions, separator, values, mark))
    library = read_library(tmp_path / "a.txt")
    assert [spectrum.name for spectrum in library] == [f"area {i}" for i in range(len(counts))]
    regions = np.split(values[: sum(counts)], np.cumsum(counts)[:-1])
    assert_allclose([s.values for s in library], [region.mean(axis=0) for region in regions])
    assert library[0].wavelengths is None


def test_an_roi_without_its_preamble_and_with_fill(tmp_path):
    rows = "3,8,0.2,0.4,0.1\n4,8,0,0,0\n5,8,-9999,0.2,0.3\n"
    (tmp_path / "a.csv").write_text("File X,File Y,B1 (450.0),B2 (550.0),B3 (650.0)\n" + rows)
    spectrum = read_spectrum(tmp_path / "a.csv")
    assert_allclose([spectrum.wavelengths, spectrum.values], [[450, 550, 650], [0.2, 0.3, 0.2]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (roi_export([3]).replace("npts: 3", "npts: 4"), "cut short"),
        (roi_export([3])[:-20], "Line 10 .*column titles"),
        (roi_export([3], values=VALUES[:, :0]), "no band values"),
    ],
    ids=range(3),
)
def test_an_incomplete_roi_export(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(ReadError, match=message):
        read_library(tmp_path / "a.txt")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


@pytest.mark.parametrize(
    "rows",
    [
        [*zip(NM, VALUES[0], strict=True)],
        [["Field day"], [], ["Wavelength (µm)", "R (%)"], *np.c_[NM / 1000, VALUES[0] * 100]],
        [[None, "nm", "red, felt", "tile"], *([None, *row] for row in np.c_[NM, VALUES[:2].T])],
        [["name", *NM], ["felt", *VALUES[0]], ["tile", None, *VALUES[1, 1:]]],
        [
            ["nm", "Absorbance"],
            *([f"{x}".replace(".", ",") for x in r] for r in np.c_[NM, NM / 999]),
        ],
    ],
    ids=range(5),
)
def test_a_sheet_reads_as_its_csv_does(tmp_path, rows):
    lines = (";".join("" if cell is None else str(cell) for cell in row) for row in rows)
    (tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    sheet = read_library(workbook(tmp_path / "a.xlsx", data=rows))
    for ours, text in zip(sheet, read_library(tmp_path / "a.csv"), strict=True):
        assert (ours.name, ours.quantity, ours.notes) == (text.name, text.quantity, text.notes)
        assert_allclose([ours.wavelengths, ours.values], [NM, text.values])


def test_several_sheets(tmp_path):
    felt, tile, hidden = (np.c_[NM, row] for row in VALUES[:3])
    path = workbook(tmp_path / "a.xlsx", about=[["Field day"]], felt=felt, tile=tile, hidden=hidden)
    assert [spectrum.name for spectrum in read_library(path)] == ["felt", "tile"]
    spectrum = read_spectrum(f"{path}:tile")
    assert_array_equal(spectrum.values, VALUES[1])
    assert "sheet about" in spectrum.notes[-1]


def test_formulas_give_their_stored_results(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[[400, 0.1], [500, "=B1*2"], [600, 0.3]])
    with pytest.raises(ReadError, match=r"B2 .* no stored result"):
        read_spectrum(path)
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>0.2</v>", source.read(name)))
    assert_array_equal(read_spectrum(tmp_path / "b.xlsx").values, [0.1, 0.2, 0.3])


def profile(values, **more):
    return {"y": list(values), "x": list(NM / 1000), "xUnit": "Micrometers", **more}


def geojson(path, features):
    listed = [{"type": "Feature", "properties": fields, "geometry": None} for fields in features]
    path.with_suffix(".geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": listed})
    )
    return path.with_suffix(".geojson")


def geopackage(path, features, encode=json.dumps):
    with closing(sqlite3.connect(path.with_suffix(".gpkg"))) as database, database:
        database.execute("CREATE TABLE gpkg_contents (table_name)")
        database.execute(f'CREATE TABLE "my ""layer" ({", ".join(features[0])})')
        for fields in features:
            row = [encode(v) if isinstance(v, dict) else v for v in fields.values()]
            database.execute(f'INSERT INTO "my ""layer" VALUES ({",".join("?" * len(row))})', row)
    return path.with_suffix(".gpkg")


def blobs(path, features):
    return geopackage(path, features, lambda value: json.dumps(value).encode())


@pytest.mark.parametrize("write", [geojson, geopackage, blobs])
def test_profiles(tmp_path, write):
    gaps = profile([None, *VALUES[1, 1:]], bbl=[1, 0, *[1] * 11])
    features = [
        {"name": "felt", "profiles": profile(VALUES[0] * 100, yUnit="Reflectance [%]")},
        {"name": None, "profiles": gaps},
        {"name": "none", "profiles": None},
        {"name": "bare", "profiles": {"y": list(VALUES[2]), "x": [*range(13)]}},
    ]
    path = write(tmp_path / "lib #1", features)
    felt, unnamed, bare = read_library(path)
    assert (felt.name, felt.quantity, unnamed.name) == ("felt", "reflectance", "lib #1 2")
    assert_allclose([felt.wavelengths, felt.values], [NM, VALUES[0]])
    assert_array_equal(unnamed.values, [np.nan, np.nan, *VALUES[1, 2:]])
    assert bare.wavelengths is None
    assert [*tmp_path.iterdir()] == [path]


@pytest.mark.parametrize("write", [geojson, geopackage])
def test_of_several_profile_fields_the_reflectance_is_taken(tmp_path, write):
    fields = {
        "reference": profile(NM),
        "target": profile(NM / 2),
        "reflectance": profile(VALUES[0]),
    }
    spectrum = read_spectrum(write(tmp_path / "a", [{"name": "felt", **fields}]))
    assert spectrum.name == "felt"
    assert_array_equal(spectrum.values, VALUES[0])


@pytest.mark.parametrize(("write", "kind"), [(geojson, "GeoJSON"), (geopackage, "GeoPackage")])
def test_features_without_usable_profiles(tmp_path, write, kind):
    with pytest.raises(ReadError, match=f"{kind} without spectral profiles"):
        read_library(write(tmp_path / "a", [{"name": "road", "width": 4}]))
    with pytest.raises(ReadError, match=r"'x' of 'felt' .* 3 numbers"):
        read_library(write(tmp_path / "b", [{"name": "felt", "p": profile([1, 2, 3])}]))


def test_pickled_profiles_are_not_loaded(tmp_path):
    with pytest.raises(ReadError, match="pickles"):
        read_library(geopackage(tmp_path / "a", [{"p": profile(VALUES[0])}], pickle.dumps))
