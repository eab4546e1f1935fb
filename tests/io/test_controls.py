import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint

import cubespot


def test_a_geotiffs_control_points_place_it(tmp_path):
    points = [
        GroundControlPoint(r, c, 10 + c / 1000, 45 - r / 1000) for r in (0, 20) for c in (0, 30)
    ]
    layout = {"width": 30, "height": 20, "count": 4, "dtype": "float32"}
    with rasterio.open(tmp_path / "a.tif", "w", gcps=points, crs="EPSG:4326", **layout) as file:
        file.write(np.random.default_rng(0).random((4, 20, 30), np.float32))
    lon, lat = cubespot.open_cube(tmp_path / "a.tif").georef.to_lonlat(np.r_[7.5], np.r_[19.5])
    assert (lon[0], lat[0]) == pytest.approx((10.0195, 44.9925))
