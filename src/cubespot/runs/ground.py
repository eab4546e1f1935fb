"""Objects as they lie on the ground: their outlines and their areas."""

import numpy as np
import shapely
from rasterio.crs import CRS
from rasterio.features import shapes
from rasterio.warp import transform
from shapely.affinity import translate

from cubespot.core.georef import LONLAT, Georef, longitudes_near
from cubespot.core.mesh import MeshGeoref

_GEOCENTRIC = "EPSG:4978"
_DECIMALS = 8
# Pixels are taken to be of one size within each of this many blocks along a side.
_BLOCKS = 64
# A straight edge on a map grid is a curve in degrees.
_LONGEST_EDGE, _LONGEST_MESH_EDGE = 64, 2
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
    longest = _LONGEST_MESH_EDGE if isinstance(georef, MeshGeoref) else _LONGEST_EDGE
    outlines = shapely.segmentize(outlines, longest)
    points, owners = shapely.get_coordinates(outlines, return_index=True)
    if not len(points):
        return np.full(len(outlines), None)
    lon, lat = georef.to_lonlat(points[:, 1], points[:, 0])
    known = np.isfinite(lon) & np.isfinite(lat)
    lon, lat = np.where(known, lon, 0), np.where(known, lat, 0)
    # A shape across the antimeridian must not wrap round the world.
    if _in_degrees(georef):
        lon = longitudes_near(lon, georef.to_map(points[:, 1], points[:, 0])[0])
    else:
        lon = longitudes_near(lon, lon[np.searchsorted(owners, owners)])
    outlines = shapely.set_coordinates(outlines, np.column_stack([lon, lat]).round(_DECIMALS))
    outlines[owners[~known]] = None
    outlines[shapely.is_empty(outlines)] = None
    for index in np.unique(owners[np.abs(lon.round(_DECIMALS)) > 180]):
        outlines[index] = outlines[index] and _cut_at_antimeridian(outlines[index])
    return shapely.orient_polygons(outlines)


def _cut_at_antimeridian(outline: shapely.Geometry) -> shapely.Geometry:
    outline, parts = shapely.make_valid(outline), []
    for turn in (-360, 0, 360):
        piece = outline.intersection(shapely.box(turn - 180, -91, turn + 180, 91))
        parts += [translate(part, -turn) for part in shapely.get_parts(piece) if part.area]
    whole = parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
    return shapely.transform(whole, lambda points: points.round(_DECIMALS))


def _in_degrees(georef: Georef) -> bool:
    return bool(CRS.from_user_input(georef.crs).is_geographic)


def from_degrees(outlines: np.ndarray, grid: Georef, near: shapely.Point) -> np.ndarray:
    """The reverse of `to_degrees`. A grid in degrees repeats, so `near` tells which cells."""
    inverse = np.linalg.inv(np.reshape([*grid.transform, 0, 0, 1], (3, 3)))[:2]

    def to_cells(points: np.ndarray) -> np.ndarray:
        x, y = np.array(transform(LONLAT, grid.crs, *points.T))
        if _in_degrees(grid):
            x = longitudes_near(x, grid.to_map(near.y, near.x)[0])
        return (inverse @ [x, y, np.ones(len(points))]).T

    return shapely.transform(outlines, to_cells)


def square_metres(numbers: np.ndarray, count: int, georef: Georef) -> np.ndarray | None:
    """(count,) areas of the pixels that hold each number from 1; None if the units are unknown."""
    if georef.crs is None:
        return None
    numbers, georef = georef.on_ground(numbers)
    height, width = (-(-side // _BLOCKS) for side in numbers.shape)
    strips = []
    for top in range(0, len(numbers), height):
        down, across = np.nonzero(strip := numbers[top : top + height])
        keys = strip[down, across].astype(np.int64) * _BLOCKS + across // width
        keys, part, cells = np.unique(keys, return_inverse=True, return_counts=True)
        middles = (np.bincount(part, place) / cells for place in (top + down, across))
        strips.append([keys // _BLOCKS, cells, *middles])
    owners, cells, rows, cols = map(np.concatenate, zip(*strips, strict=True))
    sizes = _cell_areas(georef, rows, cols)
    return None if sizes is None else np.bincount(owners, cells * sizes, count + 1)[1:]


def _cell_areas(georef: Georef, rows: np.ndarray, cols: np.ndarray) -> np.ndarray | None:
    """On the ellipsoid, since degrees and Mercator's metres shrink towards the poles."""
    if not len(rows):
        return np.empty(0)
    rows = np.r_[rows, rows + 1, rows + 0.5, rows + 0.5]
    cols = np.r_[cols + 0.5, cols + 0.5, cols, cols + 1]
    crs = CRS.from_user_input(georef.crs)
    metres = np.nan if crs.is_geographic else crs.units_factor[1]
    nominal = _spanned(np.array([*georef.to_map(rows, cols), np.zeros(len(rows))])) * metres**2
    if not isinstance(georef, MeshGeoref):  # without the rounding of large coordinates
        a, b, _, d, e, _ = georef.transform
        nominal[:] = abs(a * e - b * d) * metres**2
    if not georef.reaches_earth(rows[0], cols[0]):
        return None if crs.is_geographic else nominal
    lon, lat = georef.to_lonlat(rows, cols)
    true = _spanned(
        np.array(transform(LONLAT, _GEOCENTRIC, lon, lat.clip(-90, 90), np.zeros(len(lon))))
    )
    return np.where(np.abs(true - nominal) < _TRUE_ENOUGH * nominal, nominal, true)


def _spanned(middles: np.ndarray) -> np.ndarray:
    """Areas of pixels, from the (3, 4n) middles of their top, bottom, left and right edges."""
    top, bottom, left, right = np.split(middles.T, 4)
    return np.linalg.norm(np.cross(bottom - top, right - left), axis=1)
