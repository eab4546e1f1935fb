"""Where a variable lies, by CF: on a grid with two axes, or at arrays of positions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cubespot.core.georef import LONLAT, Georef
from cubespot.io.cubes.grid_mappings import crs_of_attributes
from cubespot.io.cubes.packing import unpacked
from cubespot.io.positions import georef_of_arrays
from cubespot.io.raw import Axes
from cubespot.io.variables import Variable, as_text

X_NAMES = ("x", "lon", "longitude", "easting", "col", "cols", "column", "samples", "crosstrack")
Y_NAMES = ("y", "lat", "latitude", "northing", "row", "rows", "lines", "downtrack")
_LONGITUDE = ("lon", "lons", "long", "longitude", "longitudes", "longitude_vnir", "nav_lon")
_LATITUDE = ("lat", "lats", "latitude", "latitudes", "latitude_vnir", "nav_lat")
_METRES = {"m": 1.0, "meter": 1.0, "metre": 1.0, "km": 1e3, "kilometer": 1e3, "kilometre": 1e3}


def find_georef(
    data: Variable, axes: Axes, others: Sequence[Variable], attrs: Mapping[str, Any]
) -> Georef | None:
    """A grid on a known system; failing that, latitudes and longitudes; failing those, any grid."""
    others = nearest_first(others, data)
    by_name = {variable.leaf: variable for variable in reversed(others)}
    names = (data.text("grid_mapping").partition(":")[0].lower(), "spatial_ref", "crs")
    mapping = next((by_name[name] for name in names if name in by_name), None)
    known = {**attrs, **data.attrs, **(mapping.attrs if mapping else {})}
    dims = [data.dims[axis] for axis in axes[:2]] if data.dims else ["", ""]
    shape = (data.shape[axes[0]], data.shape[axes[1]])
    lines = [by_name.get(dim.lower()) for dim in dims]
    grid = _rotated_grid(known, by_name)
    if grid is None and lines[0] and lines[1] and (*lines[0].shape, *lines[1].shape) == shape:
        grid = _grid(lines[0], lines[1], known)
    if grid and grid.crs:
        return grid
    return _at_positions(others, shape, dims, swapped=axes[0] > axes[1]) or grid


def nearest_first(others: Sequence[Variable], data: Variable) -> list[Variable]:
    """By how many groups they share with `data`."""
    groups = [data.name[: end + 1] for end, letter in enumerate(data.name) if letter == "/"]
    return sorted(others, key=lambda v: -sum(map(v.name.startswith, groups)))


def _is_longitude(variable: Variable) -> bool:
    return variable.leaf in _LONGITUDE or _says(variable, "longitude", "east")


def _is_latitude(variable: Variable) -> bool:
    return variable.leaf in _LATITUDE or _says(variable, "latitude", "north")


def _says(variable: Variable, name: str, towards: str) -> bool:
    units = variable.text("units").lower().replace("degrees", "degree")
    named = variable.text("standard_name") == name
    return named or units in (f"degree_{towards}", f"degree_{towards[0]}")


def _rotated_grid(known: Mapping[str, Any], by_name: Mapping[str, Variable]) -> Georef | None:
    """It has no axes, so GDAL states its transform."""
    stated = [float(word) for word in as_text(known.get("GeoTransform", "")).split()]
    if len(stated) != 6 or not (stated[2] or stated[4]):
        return None
    c, a, b, f, d, e = stated
    # After slicing, rioxarray's positions are still true and its transform is not.
    if all(name in by_name and by_name[name].rank == 2 for name in ("xc", "yc")):
        (a, b, c), (d, e, f) = (
            (across := v[0, 1] - v[0, 0], down := v[1, 0] - v[0, 0], v[0, 0] - (across + down) / 2)
            for v in (unpacked(by_name["xc"]), unpacked(by_name["yc"]))
        )
    return Georef((a, b, c, d, e, f), crs_of_attributes(known))


def _grid(down: Variable, across: Variable, known: Mapping[str, Any]) -> Georef | None:
    """From evenly spaced coordinates of pixel centres."""
    turned = down.leaf in X_NAMES or _is_longitude(down) or down.text("axis") == "X"
    x_axis, y_axis = (down, across) if turned else (across, down)
    units = x_axis.text("units").lower().removesuffix("s")
    x, y = unpacked(x_axis), unpacked(y_axis)
    crs = crs_of_attributes(known, _METRES.get(units, 1.0))
    if _is_longitude(x_axis):
        crs = crs if crs and _metres_in_unit(crs) is None else LONLAT
        x = np.unwrap(x, period=360)
        x -= 360 * (x.min() >= 180)
    elif crs and units in ("rad", "radian"):  # the scan angles of a geostationary sensor
        return None
    elif crs and units in _METRES and (metres := _metres_in_unit(crs)):
        x, y = (axis * _METRES[units] / metres for axis in (x, y))
    if (columns := _even(x)) is None or (rows := _even(y)) is None:
        return None
    (left, width), (top, height) = columns, rows
    numbered = abs(width) == 1 and abs(left) <= 1.5 and crs is None
    if numbered or "gcps" in known or (columns == rows == (0, 1) and not _is_longitude(x_axis)):
        return None
    grid = Georef((width, 0.0, left, 0.0, height, top), crs)
    return replace(grid, transform=(0.0, width, left, height, 0.0, top)) if turned else grid


def _metres_in_unit(crs: str) -> float | None:
    from rasterio.crs import CRS

    system = CRS.from_user_input(crs)
    return None if system.is_geographic else float(system.units_factor[1])


def _even(centres: np.ndarray) -> tuple[float, float] | None:
    """The first edge and the step."""
    if centres.size < 2 or not np.isfinite(centres).all():
        return None
    first, step = float(centres[0]), float(centres[-1] - centres[0]) / (centres.size - 1)
    error = np.abs(centres - (first + step * np.arange(centres.size))).max()
    return (first - step / 2, step) if error < abs(step) / 4 else None


def _at_positions(
    others: Sequence[Variable], shape: tuple[int, int], dims: list[str], *, swapped: bool
) -> Georef | None:
    def spread(variable: Variable) -> np.ndarray | None:
        """Its values for each pixel, if it has them."""
        long = [axis for axis, length in enumerate(variable.shape) if length > 1]
        sizes = tuple(variable.shape[axis] for axis in long)
        own = [variable.dims[axis] for axis in long] if variable.dims else []
        if len(sizes) == 1 and (dim := "".join(own) or variable.leaf) in dims:
            axis = dims.index(dim)
            line = np.expand_dims(unpacked(variable).ravel(), 1 - axis)
            return np.broadcast_to(line, shape) if sizes[0] == shape[axis] else None
        if sizes not in (shape, shape[::-1]):
            return None
        turned = own != dims if all(dims) and set(own) == set(dims) else swapped
        values = unpacked(variable).reshape(sizes)
        return values.T if sizes != shape or (turned and sizes == shape[::-1]) else values

    lon, lat = (
        next((values for v in others if fits(v) and (values := spread(v)) is not None), None)
        for fits in (_is_longitude, _is_latitude)
    )
    if lon is None or lat is None:
        return None
    single = np.array_equal(lon, lon.astype(np.float32), equal_nan=True)
    largest = np.fmax.reduce(np.abs([lon, lat]), axis=None, initial=0)
    return georef_of_arrays(lon, lat, float(np.spacing(np.float32(largest))) if single else 0)
