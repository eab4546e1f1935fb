"""Connected components of a few pixels in a large image.

The cost follows the pixels, not the image, and importing SciPy alone would take longer.
"""

import numpy as np


def label_pixels(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Number, from 0, the 8-connected groups of (n,) pixels that are given in raster order."""
    width = cols.max(initial=0) + 2
    places = rows * width + cols
    later = places[:, None] + [1, width - 1, width, width + 1]
    found = np.searchsorted(places, later).clip(max=len(places) - 1)
    first, way = np.nonzero(places[found] == later)
    second = found[first, way]
    root = np.arange(len(places))
    while first.size:
        # Hang the later root of each touching pair under the earlier, then flatten the trees.
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(root, shorter := root[root]):
            root = shorter
        first, second = root[first], root[second]
        first, second = first[first != second], second[first != second]
    return np.unique(root, return_inverse=True)[1]
