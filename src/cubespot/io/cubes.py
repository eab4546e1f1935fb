"""Open a cube of any format."""

from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.source import ArraySource


def open_cube(source: Any) -> Cube:
    """Open a path, or wrap a (rows, cols, bands) array."""
    if isinstance(source, Cube):
        return source
    if isinstance(source, np.ndarray):
        return Cube(ArraySource(source))
    path = Path(source)
    if path.suffix == ".npy":
        return Cube(ArraySource(np.load(path)), files=(path,))
    if path.suffix == ".mat":
        from scipy.io import loadmat

        return Cube(ArraySource(loadmat(path)["data"]), files=(path,))
    import rasterio

    with rasterio.open(path) as file:
        return Cube(ArraySource(file.read().transpose(1, 2, 0)), nodata=file.nodata, files=(path,))
