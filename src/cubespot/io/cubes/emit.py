"""EMIT products: a swath, and a lookup table that places it on the map."""

from dataclasses import replace

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.georef import SwathGeoref
from cubespot.io.variables import Container, as_text

_TABLES = ("location/glt_y", "location/glt_x")


def is_emit(container: Container) -> bool:
    """Whether the file follows EMIT's layout, which AVIRIS-3 shares."""
    titled = "EMIT" in as_text(container.attrs.get("title", ""))
    swath = any("downtrack" in variable.dims for variable in container.variables.values())
    return (titled and swath) or all(name in container.variables for name in _TABLES)


def with_emit_grid(cube: Cube, container: Container) -> Cube:
    """Attach the lookup table. The file's geotransform describes the table, not the swath."""
    cube = replace(cube, format="EMIT", nodata=-9999.0 if cube.nodata is None else cube.nodata)
    if not ({*_TABLES} <= container.variables.keys() and "geotransform" in container.attrs):
        note = "The file has no lookup table (location/glt_x, glt_y), so it is not on the map."
        return replace(cube, georef=None, notes=(*cube.notes, note))
    rows, cols = (np.nan_to_num(container.variables[name].load()) for name in _TABLES)
    if rows.shape != cols.shape or rows.ndim != 2:
        raise ReadError(f"The lookup tables of {cube.name} are damaged. Download it again.")
    # The tables count from one; 0 and the fill value mark cells that the swath does not cover.
    empty = (rows < 1) | (cols < 1)
    if empty.all() or rows.max() > cube.shape[0] or cols.max() > cube.shape[1]:
        note = "The lookup table belongs to a larger swath, so this cut is not on the map."
        return replace(cube, georef=None, notes=(*cube.notes, note))
    lookup = np.where(empty, -1, (rows.astype(np.int32) - 1) * cube.shape[1] + cols - 1)
    c, a, b, f, d, e = map(float, np.ravel(container.attrs["geotransform"]))
    crs = as_text(container.attrs.get("spatial_ref", "EPSG:4326"))
    if crs.endswith('AUTHORITY["EPSG","4326"]]'):
        crs = "EPSG:4326"
    georef = SwathGeoref(
        (a, b, c, d, e, f), crs, lookup=lookup.astype(np.int32), swath=cube.shape[:2]
    )
    note = "The swath is searched as stored, and results are placed through its lookup table."
    return replace(cube, georef=georef, notes=(*cube.notes, note))
