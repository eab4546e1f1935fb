"""Where a cube lies on the map."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Georef:
    """A map grid: x = a * col + b * row + c and y = d * col + e * row + f, at pixel corners."""

    transform: tuple[float, float, float, float, float, float]
    """(a, b, c, d, e, f), in rasterio's order."""
    crs: str | None = None
    """WKT or 'EPSG:n'; None for a grid on no known system."""

    def to_map(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map x and y of cube positions. The centre of the first pixel is (0.5, 0.5)."""
        a, b, c, d, e, f = self.transform
        return a * cols + b * rows + c, d * cols + e * rows + f

    def to_lonlat(self, rows: np.ndarray, cols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """WGS 84 longitude and latitude of cube positions. Needs a `crs`."""
        from rasterio.warp import transform

        lon, lat = transform(self.crs, "EPSG:4326", *self.to_map(rows, cols))
        return np.asarray(lon), np.asarray(lat)

    def place(self, image: np.ndarray) -> np.ndarray:
        """A float (rows, cols) image of the cube, on the grid that `transform` describes."""
        return image

    def window(self, rows: slice, cols: slice) -> "Georef":
        """The georeferencing of a window of the cube."""
        a, b, _, d, e, _ = self.transform
        x, y = self.to_map(rows.start, cols.start)
        return replace(self, transform=(a, b, float(x), d, e, float(y)))
