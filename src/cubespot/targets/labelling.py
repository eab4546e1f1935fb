"""Connected components of a few pixels in a large image."""

import numpy as np


def label_pixels(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """Number the 8-connected groups of some pixels from 0. The result is (n,)."""
    rows, cols = _close_gaps(rows), _close_gaps(cols)
    if len(rows) < 2:
        return np.zeros(len(rows), np.int64)
    from scipy.ndimage import label

    image = np.zeros((rows.max() + 1, cols.max() + 1), bool)
    image[rows, cols] = True
    return label(image, np.ones((3, 3)))[0][rows, cols].astype(np.int64) - 1


def _close_gaps(positions: np.ndarray) -> np.ndarray:
    """Shrink every empty stretch to one line: what touched still touches, and nothing else does."""
    distinct, index = np.unique(positions, return_inverse=True)
    return np.cumsum(np.minimum(np.diff(distinct, prepend=distinct[:1]), 2))[index]
