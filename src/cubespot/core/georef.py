"""Where a cube lies on the map."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

LONLAT = "EPSG:4326"


@dataclass(frozen=True, eq=False)
class Georef:
    """A map grid: x = a * col + b * row + c and y = d * col + e * row + f, at pixel corners."""

    transform: tuple[float, float, float, float, float, float]
    """(a, b, c, d, e, f), in rasterio's order."""
    crs: str | None = None
    """WKT or 'EPSG:n'; None for a grid on no known system."""
    note: str = field(default="", kw_only=True)
    """A line for the user, where the positions are not simply the file's grid."""

    def to_map(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map x and y of cube positions. The centre of the first pixel is (0.5, 0.5)."""
        a, b, c, d, e, f = self.transform
        return a * cols + b * rows + c, d * cols + e * rows + f

    def to_lonlat(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """WGS 84 longitude and latitude of cube positions, NaN if unknown. Needs a `crs`."""
        from rasterio.warp import transform

        x, y = self.to_map(rows, cols)
        known = np.isfinite(x) & np.isfinite(y)
        lon, lat = np.full((2, *known.shape), np.nan)
        lon[known], lat[known] = transform(self.crs, LONLAT, x[known], y[known])
        return longitudes_near(lon, 0), lat

    @property
    def grid(self) -> "Georef":
        """That of a `place`d image."""
        return Georef(self.transform, self.crs)

    def reaches_earth(self, row: float, col: float) -> bool:
        """Whether a position has a longitude and a latitude."""
        if self.crs is None:
            return False
        from rasterio._err import CPLE_BaseError
        from rasterio.errors import CRSError

        # A local grid, or one on another planet, has a CRS that does not lead to WGS 84.
        with suppress(CPLE_BaseError, CRSError):
            self.to_lonlat(np.array([row]), np.array([col]))
            return True
        return False

    def place(self, image: np.ndarray) -> np.ndarray:
        """A (rows, cols) image of the cube, on the grid that `transform` describes."""
        return image

    def on_ground(self, image: np.ndarray) -> tuple[np.ndarray, "Georef"]:
        """An image of the cube in the pixels that outlines and areas follow, and their place."""
        return image, self

    def window(self, rows: slice, cols: slice) -> "Georef":
        """The georeferencing of a window of the cube."""
        a, b, _, d, e, _ = self.transform
        x, y = self.to_map(rows.start, cols.start)
        return replace(self, transform=(a, b, float(x), d, e, float(y)))


@dataclass(frozen=True, eq=False, kw_only=True)
class SwathGeoref(Georef):
    """A sensor's swath, placed through a lookup table. `transform` describes the table's grid."""

    lookup: np.ndarray
    """For each map cell, row * swath width + column of the pixel that it shows; -1 for none."""
    swath: tuple[int, int]
    """Rows and columns of the whole swath."""
    origin: tuple[int, int] = (0, 0)
    """Where in the swath the cube starts."""

    def to_map(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A pixel's centre falls in the middle of the cells that show it."""
        rows, cols = np.broadcast_arrays(np.add(rows, self.origin[0]), np.add(cols, self.origin[1]))
        plane, shift = self._inverse
        row = np.clip(rows, 0, self.swath[0] - 1).astype(int)
        col = np.clip(cols, 0, self.swath[1] - 1).astype(int)
        cells = np.stack([rows, cols, np.ones_like(rows)], axis=-1) @ plane + shift[row, col]
        return super().to_map(cells[..., 0], cells[..., 1])

    def place(self, image: np.ndarray) -> np.ndarray:
        """Cells that the cube does not cover are NaN, or 0 in an integer image."""
        return look_up(image, self.lookup, self.swath, self.origin)

    def on_ground(self, image: np.ndarray) -> tuple[np.ndarray, Georef]:
        return self.place(image), self.grid

    def window(self, rows: slice, cols: slice) -> "SwathGeoref":
        return replace(self, origin=(self.origin[0] + rows.start, self.origin[1] + cols.start))

    @cached_property
    def _inverse(self) -> tuple[np.ndarray, np.ndarray]:
        """From swath to cells: a (3, 2) affine fit, and each pixel's (rows, cols, 2) remainder."""
        from scipy.ndimage import distance_transform_edt

        shown = self.lookup >= 0
        pixels, cells = self.lookup[shown], np.argwhere(shown) + 0.5
        centres = np.ones((pixels.size, 3))
        centres[:, :2] = np.transpose(np.divmod(pixels, self.swath[1])) + 0.5
        plane = np.linalg.lstsq(centres.T @ centres, centres.T @ cells, rcond=None)[0]
        size = self.swath[0] * self.swath[1]
        counts = np.bincount(pixels, minlength=size)
        sums = [np.bincount(pixels, part, size) for part in (cells - centres @ plane).T]
        shift = (np.array(sums) / np.maximum(counts, 1)).T.reshape(*self.swath, 2)
        # A pixel that no cell shows moves with the nearest one that a cell does.
        unseen = (counts == 0).reshape(self.swath)
        nearest = distance_transform_edt(unseen, return_distances=False, return_indices=True)
        return plane, shift[tuple(nearest)].astype(np.float32)


def look_up(
    image: np.ndarray, lookup: np.ndarray, swath: tuple[int, int], origin: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """The cells of a lookup table, filled from an image that starts at `origin` in the swath."""
    empty = np.nan if image.dtype.kind == "f" else 0
    # The one value past the swath's end is what -1 picks.
    flat = np.full(swath[0] * swath[1] + 1, empty, image.dtype)
    (top, left), (height, width) = origin, image.shape
    flat[:-1].reshape(swath)[top : top + height, left : left + width] = image
    return flat[lookup]


def longitudes_near(lon: np.ndarray, centre: np.ndarray | float) -> np.ndarray:
    """The same meridians, within 180 degrees of `centre`."""
    return lon + 360 * np.round(np.nan_to_num(centre - lon, posinf=0, neginf=0) / 360)
