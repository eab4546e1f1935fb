"""EMIT products: a swath, and a lookup table that places it on the map."""

from dataclasses import replace

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.georef import LONLAT, SwathGeoref
from cubespot.io.cubes.coordinates import find_georef
from cubespot.io.cubes.grid_mappings import crs_of_attributes
from cubespot.io.variables import Container, Variable, as_text

_TABLES = ("location/glt_y", "location/glt_x")


def is_emit(container: Container) -> bool:
    """Whether the file follows EMIT's layout, which AVIRIS-3 shares."""
    titled = "EMIT" in as_text(container.attrs.get("title", ""))
    swath = any("downtrack" in variable.dims for variable in container.variables.values())
    return (titled and swath) or all(name in container.variables for name in _TABLES)


def with_emit_grid(cube: Cube, container: Container, data: Variable) -> Cube:
    """Attach the lookup table. The file's geotransform describes the table, not the swath."""
    cube = replace(cube, format="EMIT", nodata=-9999.0 if cube.nodata is None else cube.nodata)
    if not ({*_TABLES} <= container.variables.keys() and "geotransform" in container.attrs):
        why = "The file has no lookup table (location/glt_x, glt_y), so it is not on the map."
        return _without_table(cube, container, data, why)
    rows, cols = (np.nan_to_num(container.variables[name].load()) for name in _TABLES)
    if rows.shape != cols.shape or rows.ndim != 2:
        raise ReadError(f"The lookup tables of {cube.name} are damaged. Download it again.")
    # The tables count from one; 0 and the fill value mark cells that the swath does not cover.
    empty = (rows < 1) | (cols < 1)
    if empty.all() or rows.max() > cube.shape[0] or cols.max() > cube.shape[1]:
        why = "The lookup table belongs to a larger swath, so this cut is not on the map."
        return _without_table(cube, container, data, why)
    lookup = np.where(empty, -1, (rows.astype(np.int32) - 1) * cube.shape[1] + cols - 1)
    c, a, b, f, d, e = map(float, np.ravel(container.attrs["geotransform"]))
    crs = crs_of_attributes(container.attrs) or LONLAT
    if crs.endswith('AUTHORITY["EPSG","4326"]]'):
        crs = LONLAT
    georef = SwathGeoref(
        (a, b, c, d, e, f), crs, lookup=lookup.astype(np.int32), swath=cube.shape[:2]
    )
    note = "The swath is searched as stored, and results are placed through its lookup table."
    return replace(cube, georef=georef, notes=(*cube.notes, note))


def _without_table(cube: Cube, container: Container, data: Variable, why: str) -> Cube:
    """The swath's own latitudes and longitudes place it, if the file has kept them."""
    georef = find_georef(data, (0, 1, 2), list(container.variables.values()), {})
    return replace(cube, georef=georef, notes=cube.notes if georef else (*cube.notes, why))
