"""Objects as they lie on the ground: their outlines and their areas."""

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.features import shapes
from rasterio.warp import transform

from cubespot.core.georef import Georef

_LONLAT, _GEOCENTRIC = "EPSG:4326", "EPSG:4978"
_DECIMALS = 8
_STRIP_ROWS = 256
# A straight edge on a map grid is a curve in degrees.
_LONGEST_EDGE = 64
# A grid whose scale is as true as UTM's keeps its round pixel size.
_TRUE_ENOUGH = 0.01


def trace(numbers: np.ndarray, count: int) -> np.ndarray:
    """(count,) shapes, in (col, row), round the cells that hold each number from 1."""
    parts: list[list[shapely.Polygon]] = [[] for _ in range(count)]
    for geometry, number in shapes(numbers, numbers > 0) if count else ():
        shell, *holes = geometry["coordinates"]
        parts[int(number) - 1].append(shapely.Polygon(shell, holes))
    return np.array([own[0] if len(own) == 1 else shapely.MultiPolygon(own) for own in parts])


def to_degrees(outlines: np.ndarray, georef: Georef) -> np.ndarray:
    """Shapes in (col, row) as GeoJSON wants them (RFC 7946); None where they are off the Earth."""
    outlines = shapely.segmentize(outlines, _LONGEST_EDGE)
    points, owners = shapely.get_coordinates(outlines, return_index=True)
    if not len(points):
        return np.full(len(outlines), None)
    lon, lat = georef.to_lonlat(points[:, 1], points[:, 0])
    known = np.isfinite(lon) & np.isfinite(lat)
    lon, lat = np.where(known, lon, 0), np.where(known, lat, 0)
    # A shape across the antimeridian must not wrap round the world.
    first = lon[np.searchsorted(owners, owners)]
    lon = lon + 360 * np.round((first - lon) / 360)
    outlines = shapely.set_coordinates(outlines, np.column_stack([lon, lat]).round(_DECIMALS))
    outlines[owners[~known]] = None
    outlines[shapely.is_empty(outlines)] = None
    return shapely.orient_polygons(outlines)


def from_degrees(outlines: np.ndarray, grid: Georef) -> np.ndarray:
    """The reverse of `to_degrees`."""
    inverse = np.linalg.inv(np.reshape([*grid.transform, 0, 0, 1], (3, 3)))[:2]

    def to_cells(points: np.ndarray) -> np.ndarray:
        return (inverse @ [*transform(_LONLAT, grid.crs, *points.T), np.ones(len(points))]).T

    return shapely.transform(outlines, to_cells)


def square_metres(numbers: np.ndarray, count: int, georef: Georef) -> np.ndarray | None:
    """(count,) areas of the pixels that hold each number from 1; None if the units are unknown."""
    if georef.crs is None:
        return None
    placed = georef.place(numbers)
    totals = np.zeros((3, count + 1))
    for top in range(0, len(placed), _STRIP_ROWS):
        down, across = np.nonzero(strip := placed[top : top + _STRIP_ROWS])
        own = strip[down, across]
        totals += [np.bincount(own, part, count + 1) for part in (None, top + down, across)]
    cells = totals[0, 1:]
    rows, cols = totals[1:, 1:] / cells.clip(1)
    sizes = _cell_areas(georef.grid, rows, cols)
    return None if sizes is None else cells * sizes


def _cell_areas(grid: Georef, rows: np.ndarray, cols: np.ndarray) -> np.ndarray | None:
    """On the ellipsoid, since degrees and Mercator's metres shrink towards the poles."""
    crs, (a, b, _, d, e, _) = CRS.from_user_input(grid.crs), grid.transform
    nominal = np.nan if crs.is_geographic else abs(a * e - b * d) * crs.units_factor[1] ** 2
    if not len(rows) or not grid.reaches_earth(rows[0], cols[0]):
        return None if crs.is_geographic and len(rows) else np.full(len(rows), nominal)
    lon, lat = grid.to_lonlat(np.r_[rows, rows + 1, rows], np.r_[cols, cols, cols + 1])
    corners = np.array(transform(_LONLAT, _GEOCENTRIC, lon, lat, np.zeros(len(lon))))
    origin, down, across = np.split(corners.T, 3)
    true = np.linalg.norm(np.cross(down - origin, across - origin), axis=1)
    return np.where(np.abs(true / nominal - 1) < _TRUE_ENOUGH, nominal, true)
