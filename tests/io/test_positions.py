"""Positions from arrays, control points, RPCs and ENVI headers, against GDAL and formulas."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer
from rasterio.warp import transform

from cubespot.core.georef import Georef
from cubespot.io.envi_map import georef_of_header
from cubespot.io.opening import open_cube
from cubespot.io.placed import save_positions, unplaced
from cubespot.io.positions import georef_of_arrays, georef_of_dataset
from cubespot.io.rasters import write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
SHAPE = (70, 90)
ROWS, COLS = np.indices(SHAPE).reshape(2, -1) + 0.5
NUMBERS = np.arange(1, ROWS.size + 1, dtype=np.uint16).reshape(SHAPE)


def curved(rows, cols):
    """Metres in a swath that is turned and bent, with pixels that widen to one side."""
    return 25 * cols + 12 * rows + 0.1 * cols**2, 10 * cols - 28 * rows + 0.05 * rows * cols


def swath(crs, x, y):
    east, north = curved(ROWS, COLS)
    return np.array(transform(crs, 4326, x + east, y + north))


def sampled(path, lon, lat):
    """What GDAL finds in a raster at some positions."""
    with rasterio.open(path) as file:
        x, y = np.array(transform(4326, file.crs, lon, lat))
        if file.crs.is_geographic:
            x = (x - file.bounds.left + 1) % 360 + file.bounds.left - 1
        return file.read(1)[rasterio.transform.rowcol(file.transform, x, y)]


PLACES = {
    "plain": (32633, 5e5, 6e6),
    "antimeridian": (32660, 832e3, 1e5),
    "pole": (3995, -2e3, 500),
}


@pytest.mark.parametrize("suffix", ["tif", "img"])
@pytest.mark.parametrize("place", PLACES)
def test_each_pixel_of_a_swath_lies_at_its_own_position(tmp_path, place, suffix):
    lon, lat = swath(*PLACES[place])
    georef = georef_of_arrays(lon.reshape(SHAPE), lat.reshape(SHAPE))
    assert_allclose(georef.to_lonlat(ROWS, COLS), [lon, lat], atol=1e-7)
    write_raster(path := tmp_path / f"a.{suffix}", NUMBERS[None], georef=georef)
    assert_array_equal(sampled(path, lon, lat), NUMBERS.ravel())

    part = np.s_[10:30, 40:85]
    write_raster(path, NUMBERS[part][None], georef=georef.window(*part))
    inside = (axis.reshape(SHAPE)[part].ravel() for axis in (lon, lat))
    assert_array_equal(sampled(path, *inside), NUMBERS[part].ravel())


def test_a_placed_swath_has_no_holes_and_no_overhang():
    lon, lat = swath(*PLACES["plain"])
    georef = georef_of_arrays(lon.reshape(SHAPE), lat.reshape(SHAPE))
    placed = georef.place(NUMBERS)
    down, across = np.indices(placed.shape).reshape(2, -1) + 0.5
    wanted = np.array(transform(4326, 32633, *georef.grid.to_lonlat(down, across))) - [[5e5], [6e6]]
    pixel = np.full((2, down.size), 40.0)
    for _ in range(60):
        pixel += np.linalg.solve([[12, 34], [-26, 12]], wanted - curved(*pixel))
        pixel = pixel.clip(-5, 95)
    row, col = np.floor(pixel)
    expected = np.where((pixel > 0).all(0) & (row < 70) & (col < 90), row * 90 + col + 1, 0)
    clear = (np.abs(pixel - pixel.round()) > 0.15).all(0)
    assert_array_equal(placed.ravel()[clear], expected[clear])


def test_positions_on_a_grid_keep_the_pixels_of_the_cube():
    lon, lat = np.float32([243 + 1e-3 * COLS, 40 - 1e-3 * ROWS]).astype(float).reshape(2, *SHAPE)
    georef = georef_of_arrays(lon, lat, rounding=1.6e-5)
    assert georef.place(NUMBERS) is NUMBERS
    assert_allclose(georef.transform, (1e-3, 0, -117, 0, -1e-3, 40), atol=3e-6)
    assert georef.transform[1] == georef.transform[3] == 0


@pytest.mark.parametrize("value", [0, np.nan, -999, 45])
def test_arrays_that_hold_no_positions(value):
    assert georef_of_arrays(np.full(SHAPE, value, float), np.full(SHAPE, value, float)) is None


def test_a_placed_raster_comes_back_whole(tmp_path):
    lon, lat = swath(*PLACES["plain"]).reshape(2, *SHAPE)
    lat[5] = np.nan
    georef = georef_of_arrays(lon, lat)
    write_raster(tmp_path / "a.tif", NUMBERS[None].astype("f4"), georef=georef)
    save_positions(tmp_path, georef)
    cube = unplaced(open_cube(tmp_path / "a.tif"), tmp_path, SHAPE)
    assert_array_equal(cube.stored()[..., 0], np.where(np.isnan(lat), np.nan, NUMBERS))
    assert_array_equal(cube.georef.to_lonlat(ROWS, COLS), georef.to_lonlat(ROWS, COLS))


def of_tiff(tmp_path, **positions):
    size = {"height": SHAPE[0], "width": SHAPE[1], "count": 1, "dtype": "uint8"}
    rasterio.open(tmp_path / "a.tif", "w", **size, **positions).close()
    with rasterio.open(tmp_path / "a.tif") as file:
        return georef_of_dataset(file)


def control_points(function, down, across):
    places = [(r, c) for r in np.linspace(0, 70, down) for c in np.linspace(0, 90, across)]
    return [GroundControlPoint(r, c, *np.add(function(r, c), (5e5, 6e6))) for r, c in places]


@pytest.mark.parametrize(
    ("function", "count"), [(curved, 4), (lambda r, c: (25 * c + 3 * r, 10 * c - 28 * r), 2)]
)
def test_control_points_agree_with_gdal(tmp_path, function, count):
    points = control_points(function, count, count)
    georef = of_tiff(tmp_path, gcps=points, crs="EPSG:32633")
    with GCPTransformer(points) as gdal:
        assert_allclose(georef.to_map(ROWS, COLS), gdal.xy(ROWS, COLS, offset="ul"), 0, 0.05)
    assert georef.crs == "EPSG:32633"


def test_a_wavy_track_follows_its_control_points(tmp_path):
    def wavy(rows, cols):
        return 30 * cols + 90 * np.sin(rows / 8), -30 * rows

    georef = of_tiff(tmp_path, gcps=control_points(wavy, 15, 12), crs="EPSG:32633")
    assert_allclose(georef.to_map(ROWS, COLS), np.add(wavy(ROWS, COLS), [[5e5], [6e6]]), 0, 6)
    assert "spline" in georef.note


def test_points_on_one_line_place_nothing(tmp_path):
    assert of_tiff(tmp_path, gcps=control_points(curved, 1, 5), crs="EPSG:32633") is None
    assert of_tiff(tmp_path) is None


def test_rpcs_agree_with_gdals_forward_model(tmp_path):
    line, sample, one = np.zeros((3, 20))
    line[[1, 2, 3, 7]], sample[[1, 2, 3, 4]], one[0] = (0.2, -1, 0.1, 0.05), (1, 0.2, 0.1, 0.04), 1
    scalars = {"line_off": 35, "samp_off": 45, "lat_off": 46, "long_off": 8, "height_off": 900}
    scalars |= {"line_scale": 35, "samp_scale": 45, "lat_scale": 0.01, "long_scale": 0.02}
    scalars |= {"height_scale": 500}
    lists = {"line_num_coeff": line, "line_den_coeff": one}
    lists |= {"samp_num_coeff": sample, "samp_den_coeff": one}
    rpcs = RPC(**scalars, **{name: terms.tolist() for name, terms in lists.items()})
    text = ", ".join(map(str, np.r_[list(scalars.values()), *lists.values(), 0, 0, 1]))
    of_header, _ = georef_of_header(lambda key: text * (key == "rpc info"), SHAPE)
    for georef in (of_tiff(tmp_path, rpcs=rpcs), of_header):
        with RPCTransformer(rpcs) as gdal:
            found = gdal.rowcol(*georef.to_lonlat(ROWS, COLS), np.full(ROWS.size, 900), op=float)
        assert_allclose(found, [ROWS, COLS], atol=0.01)
        assert "900 m" in georef.note


def test_envi_geo_points():
    text = "1.5,1.5,45.0,10.0, 30.5,1.5,45.0,10.029, 1.5,24.5,44.977,10.0, 30.5,24.5,44.977,10.029"
    fields = {"map info": "Arbitrary, 1, 1, 0, 0, 1, 1", "geo points": text}
    georef, _ = georef_of_header(lambda key: fields.get(key, ""), (24, 30))
    assert_allclose(np.ravel(georef.to_lonlat(np.r_[7.5], np.r_[19.5])), [10.019, 44.993])
    georef, (note,) = georef_of_header(lambda key: "1, 1, 45, 10" * (key == "geo points"), SHAPE)
    assert (georef, "'geo points' is incomplete" in note) == (None, True)


@pytest.mark.parametrize(
    "text",
    [
        "UTM, 1, 1, 2.6e5, 1.5e6, 2, 2, 55, North, North America 1983",
        "UTM, 1, 1, 5e5, 4e6, 2, 2, 30, North, North America 1927",
        "UTM, 1, 1, 5e5, 4e6, 2, 2, 11, North, WGS-84, units=Yards",
        "Geographic Lat/Lon, 1.5, 1.5, 36000, 162000, 1, 1, WGS-84, units=Seconds",
        "UTM, 1, 1, 5e5, 4e6, 2, 2, 11, North, WGS-84, rotation=180.000",
        "UTM, 1, 1, 5e5, 4e6, 2, 2, 11, North, WGS-84, rotation=-180",
        "UTM, 1, 1, 5e5, 4e6, 2, 4, 11, North, WGS-84, rotation=30",
    ],
)
def test_map_info_is_read_and_written_as_gdal_places_it(tmp_path, envi, values, text):
    cube = open_cube(envi(values, f"map info = {{{text}}}"))
    write_raster(tmp_path / "ours.img", np.ones((1, 7, 11)), georef=cube.georef)
    for name in ("scene.img", "ours.img"):
        with rasterio.open(tmp_path / name) as file:
            expected = transform(file.crs, 4326, *np.c_[[*file.xy(6, 9)]])
        assert_allclose(cube.georef.to_lonlat(np.r_[6.5], np.r_[9.5]), expected, 0, 1e-7)


@pytest.mark.parametrize(
    "matrix",
    [(-2, 0, 0, 2), (-2, 1e-16, 1e-16, 2), (-2, 0, 0, -4), (1.6, 2.4, 1.2, -3.2), (2, 1, 0, -2)],
)
def test_gdal_finds_each_pixel_of_any_grid_in_our_envi_file(tmp_path, matrix):
    a, b, d, e = matrix
    georef = Georef((a, b, 5e5, d, e, 4e6), "EPSG:32633")
    write_raster(tmp_path / "a.img", NUMBERS[None], georef=georef)
    assert_array_equal(sampled(tmp_path / "a.img", *georef.to_lonlat(ROWS, COLS)), NUMBERS.ravel())


def test_a_header_cannot_name_a_file_for_its_system(tmp_path, envi, values):
    (tmp_path / "system.prj").write_text(rasterio.CRS.from_epsg(32633).wkt)
    lines = "map info = {Arbitrary, 1, 1, 5e5, 4e6, 2, 2}\n"
    lines += f"coordinate system string = {{{tmp_path / 'system.prj'}}}"
    assert open_cube(envi(values, lines)).georef.crs is None


def test_an_envi_image_is_placed_by_its_geo_points(envi, values):
    cube = open_cube(envi(values, "geo points = {1,1,45,10, 11,1,45,10.01, 1,6,44.995,10}"))
    assert_allclose(np.ravel(cube.georef.to_lonlat(np.r_[3], np.r_[4])), [10.004, 44.997])
