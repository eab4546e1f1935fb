"""Map positions from latitude and longitude arrays, control points and RPCs."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from cubespot.core.georef import LONLAT, Georef, longitudes_near
from cubespot.core.mesh import Mesh, MeshGeoref, ToMap

# In pixels: positions this close to a grid are that grid; a fit this close to its points is kept.
_ON_GRID, _FITS = 0.02, 0.5
_POLAR_LATITUDE = 80
_ARCTIC, _ANTARCTIC = "EPSG:3995", "EPSG:3031"
_SPLINE_POINTS, _FITTED_NODES = 1500, 20_000
_RESAMPLED = " They follow no grid, so rasters are resampled onto one with north up."


def georef_of_dataset(dataset: Any) -> Georef | None:
    """From the control points or, failing those, the RPCs of a dataset that rasterio has open."""
    (points, crs), shape = dataset.gcps, (dataset.height, dataset.width)
    georef = None
    if points:
        rows, cols, x, y = np.transpose([(p.row, p.col, p.x, p.y) for p in points])
        code = crs and crs.to_epsg(confidence_threshold=100)
        name = f"EPSG:{code}" if code else crs.to_wkt() if crs else None
        georef = georef_of_points(rows, cols, x, y, name, shape)
    if (georef is None or georef.crs is None) and dataset.rpcs:
        return georef_of_rpcs(dataset.rpcs, shape) or georef
    return georef


def georef_of_arrays(lon: np.ndarray, lat: np.ndarray, rounding: float = 0) -> Georef | None:
    """From the (rows, cols) positions of pixel centres, which are true to `rounding` degrees."""
    known = (np.abs(lat) <= 90) & (np.abs(lon) <= 360) & ((lon != 0) | (lat != 0))
    if min(known.shape) < 2 or known.sum() < 3:
        return None
    nodes = np.full((2, *known.shape), np.nan)
    nodes[:, known], crs = _continuous(lon[known], lat[known])
    note = "Positions come from its latitude and longitude arrays."
    if lacking := known.size - known.sum():
        note += f" {lacking:,} pixels have none."
    return _georef(Mesh(nodes), crs, known.shape, note, rounding)


def georef_of_points(
    rows: np.ndarray,
    cols: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    crs: str | None,
    shape: tuple[int, int],
) -> Georef | None:
    """From control points; None unless three of them are off one line.

    GDAL's polynomial is used if it passes through the points, and otherwise a thin-plate spline.
    """
    table = np.column_stack([rows, cols, x, y]).astype(float)
    table = table[np.isfinite(table).all(axis=1)]
    table = table[np.unique(table[:, :2], axis=0, return_index=True)[1]]
    places, points = table[:, :2] / max(shape), table[:, 2:]
    if not _determines(_terms(places, 1)) or (crs == LONLAT and np.abs(points[:, 1]).max() > 90):
        return None
    if crs == LONLAT:
        continuous, crs = _continuous(*points.T)
        points = continuous.T
    order = 2 if _determines(_terms(places, 2)) else 1
    weights = np.linalg.lstsq(_terms(places, order), points, rcond=None)[0]
    slopes = np.linalg.lstsq(_terms(places, 1), points, rcond=None)[0][1:] / max(shape)
    misses = (_terms(places, order) @ weights - points) @ np.linalg.pinv(slopes)
    note = f"Positions come from its {len(points)} control points."

    def polynomial(rows: np.ndarray, cols: np.ndarray) -> Any:
        return (_terms(np.column_stack([rows, cols]) / max(shape), order) @ weights).T

    to_map: ToMap = polynomial
    if (miss := np.hypot(*misses.T).max()) > _FITS:
        to_map = _spline(table[:, :2], points)
        note += f" A polynomial misses them by up to {miss:.1f} pixels, so a spline joins them."
    return _georef(Mesh.sampled(to_map, shape), crs, shape, note)


def georef_of_rpcs(rpcs: Any, shape: tuple[int, int]) -> Georef | None:
    """From rasterio's `RPC`, for level ground at the model's own middle height."""
    from rasterio.errors import TransformWarning
    from rasterio.transform import RPCTransformer

    def to_lonlat(rows: np.ndarray, cols: np.ndarray) -> Any:
        heights = np.full(len(rows), rpcs.height_off)
        with (
            warnings.catch_warnings(action="ignore", category=TransformWarning),
            RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD="0.001") as model,
        ):
            return model.xy(rows, cols, heights, offset="ul")

    mesh = Mesh.sampled(to_lonlat, shape)
    if not np.isfinite(mesh.nodes).all() or np.abs(mesh.nodes[1]).max() > 90:
        return None
    nodes, crs = _continuous(*mesh.nodes.reshape(2, -1))
    note = (
        f"Positions come from its RPCs, for level ground at a height of {rpcs.height_off:g} m: "
        "higher or lower ground is shifted."
    )
    return _georef(replace(mesh, nodes=nodes.reshape(mesh.nodes.shape)), crs, shape, note)


def _terms(places: np.ndarray, order: int) -> np.ndarray:
    rows, cols = places.T
    squares = [rows * rows, rows * cols, cols * cols] if order == 2 else []
    return np.column_stack([np.ones(len(places)), rows, cols, *squares])


def _determines(terms: np.ndarray) -> bool:
    """Whether points with these terms fix a polynomial: two rows of them fix no curve."""
    if len(terms) < terms.shape[1]:
        return False
    strengths = np.linalg.svd(terms / np.abs(terms).max(axis=0).clip(1e-12), compute_uv=False)
    return bool(strengths[-1] > 1e-3 * strengths[0])


def _spline(places: np.ndarray, points: np.ndarray) -> ToMap:
    from scipy.interpolate import RBFInterpolator

    chosen = np.random.default_rng(0).permutation(len(places))[:_SPLINE_POINTS]
    spline = RBFInterpolator(places[chosen], points[chosen])
    return lambda rows, cols: spline(np.column_stack([rows, cols])).T


def _continuous(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, str]:
    """(2, n) positions in a system in which they make no jump, and that system."""
    if np.ptp(lon) > 180:
        angles = np.radians(lon)
        near = longitudes_near(lon, np.degrees(np.angle(np.exp(1j * angles).mean())))
        # Positions all round the world, as on a global grid, jump wherever they are cut.
        lon = near if np.ptp(near) < np.ptp(lon) - 10 else lon
    if np.ptp(lon) > 90 and np.abs(lat).max() > _POLAR_LATITUDE and lat.min() * lat.max() > 0:
        from rasterio.warp import transform

        crs = _ARCTIC if lat[0] > 0 else _ANTARCTIC
        return np.array(transform(LONLAT, crs, lon, lat)), crs
    return np.array([lon - 360 * (lon.min() >= 180), lat]), LONLAT


def _georef(
    mesh: Mesh, crs: str | None, shape: tuple[int, ...], note: str, rounding: float = 0
) -> Georef | None:
    """A plain grid if the nodes lie on one, so that rasters keep the cube's own pixels."""
    known = np.isfinite(mesh.nodes[0])
    rows, cols = (
        start + step * np.arange(count)
        for start, step, count in zip(mesh.start, mesh.step, known.shape, strict=True)
    )
    down, across = np.nonzero(known)
    some = np.random.default_rng(0).choice(len(down), min(len(down), _FITTED_NODES), replace=False)
    down, across = down[some], across[some]
    terms = np.column_stack([cols[across], rows[down], np.ones(len(down))])
    plane = np.linalg.lstsq(terms, mesh.nodes[:, down, across].T, rcond=None)[0].T
    if not _determines(terms) or np.linalg.cond(plane[:, :2]) > 1e6:
        return None
    # Rounding must not turn a grid that has north up.
    reach = np.abs(plane[:, :2]) * shape[1::-1]
    level = np.abs(plane[:, :2]).max(axis=1, keepdims=True) * _ON_GRID / 10 + rounding / 2
    if reach[0, 1] < level[0] and reach[1, 0] < level[1]:
        plane[0, 1] = plane[1, 0] = 0
    a, b, c = plane.T[..., None, None]
    flat = a * cols + b * rows[:, None] + c
    rest = mesh.nodes - flat
    beyond_rounding = np.sign(rest[:, known]) * (np.abs(rest[:, known]) - rounding).clip(0)
    if np.abs(np.linalg.inv(plane[:, :2]) @ beyond_rounding).max() < _ON_GRID:
        return Georef(tuple(plane.ravel().tolist()), crs, note=note)
    if known.all():
        return MeshGeoref.of(mesh, crs, (shape[0], shape[1]), note=note + _RESAMPLED)

    from scipy.ndimage import distance_transform_edt

    # The edges of known pixels are found between nodes, so the gaps need a guess.
    nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
    mesh = replace(mesh, nodes=flat + rest[:, nearest[0], nearest[1]])
    return MeshGeoref.of(mesh, crs, (shape[0], shape[1]), known, note + _RESAMPLED)
