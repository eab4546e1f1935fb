import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubespot.core.cube import Cube
from cubespot.core.georef import Georef
from cubespot.core.source import ArraySource
from cubespot.report.table import Table
from cubespot.runs.tables import write_csv, write_geojson, write_rows

PLAIN = Cube(ArraySource(np.zeros((10, 10, 1))))


def boxes(georef=None, labels=("ship",), xyxy=((2, 4, 6, 6),), cube=PLAIN):
    xyxy = np.array(xyxy, np.float32).reshape(-1, 4)
    return Table(replace(cube, georef=georef), labels, np.full(len(labels), -0.3, "f4"), xyxy)


def read(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **dialect))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-2+3", "@SUM(A1)", "  =1+1"])
def test_a_formula_stays_text_and_a_negative_number_stays_a_number(tmp_path, name):
    write_csv(tmp_path / "t.csv", boxes(labels=[name]))
    row = dict(zip(*read(tmp_path / "t.csv"), strict=True))
    assert (row["class"], row["score"]) == (f"'{name}", "-0.3")


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", 'Grès, "clair"', "a-b", "a\nb"])
def test_other_names_come_back_unchanged(tmp_path, name):
    write_rows(tmp_path / "t.csv", ["name"], [{"name": name}])
    assert read(tmp_path / "t.csv") == [["name"], [name]]


@given(st.text('=+-@;,\t\r\n" a', max_size=8), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_at(tmp_path_factory, name, separator):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    write_rows(path, ["n", name], [{"n": 1, name: name}])
    cells = [cell for row in read(path, delimiter=separator) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_positions_are_in_the_file_and_on_the_map():
    cube = replace(PLAIN, origin=(100, 200))
    (row,) = boxes(Georef((10, 0, 499_960, 0, -10, 50), "EPSG:32631"), cube=cube).records()
    assert (row["row"], row["col"]) == (104.5, 203.5)
    assert [row[edge] for edge in ("left", "top", "right", "bottom")] == [202, 104, 206, 106]
    # Zone 31's origin is where 3 degrees east crosses the equator.
    assert (row["x"], row["y"], row["lon"], row["lat"]) == (500_000, 0, 3, 0)


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["bench",UNIT["metre",1]]', "IAU_2015:49900"])
def test_a_grid_that_is_not_on_earth_has_map_positions_only(crs):
    table = boxes(Georef((1, 0, 0, 0, -1, 0), crs))
    assert not table.on_earth
    assert "x" in table.columns and "lon" not in table.columns


@pytest.mark.parametrize("north", [1, -1])
def test_a_box_is_a_closed_anticlockwise_ring_in_longitude_and_latitude(tmp_path, north):
    write_geojson(tmp_path / "t.json", boxes(Georef((1, 0, 10, 0, north, 40), "EPSG:4326")))
    (feature,) = json.loads((tmp_path / "t.json").read_text())["features"]
    (ring,) = feature["geometry"]["coordinates"]
    lon, lat = np.array(ring).T
    assert ring[0] == ring[-1]
    assert set(lon) == {12, 16} and set(lat) == {40 + 4 * north, 40 + 6 * north}
    assert lon[:-1] @ lat[1:] - lon[1:] @ lat[:-1] == 16


def test_a_box_across_the_antimeridian_is_cut_there(tmp_path):
    table = boxes(Georef((1000, 0, 830_000, 0, -1000, 10_000), "EPSG:32660"))
    write_geojson(tmp_path / "t.json", table)
    (feature,) = json.loads((tmp_path / "t.json").read_text())["features"]
    west, east = (np.array(ring)[:, 0] for (ring,) in feature["geometry"]["coordinates"])
    assert 179.9 < west.min() < west.max() == 180
    assert -180 == east.min() < east.max() < -179.9
