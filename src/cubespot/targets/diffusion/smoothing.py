"""Support from neighbouring pixels."""

import numpy as np

# About a sensor's own blur: a lone pixel keeps 44% of its score, and gives a neighbour 11%.
_KERNEL = np.array([1, 4, 1], np.float32)
_STRIP_PIXELS = 2**19


def smooth(layer: np.ndarray, *, strip_pixels: int = _STRIP_PIXELS) -> None:
    """Replace (rows, cols) scores by weighted 3 x 3 means, strip by strip. NaN has no weight."""
    height = max(strip_pixels // layer.shape[1], 1)
    above = layer[:0]
    for top in range(0, len(layer), height):
        strip = layer[top : top + height]
        padded = np.concatenate([above, layer[top : top + height + 1]])
        valid = np.isfinite(padded)
        total, weight = (_blur(image) for image in (np.where(valid, padded, 0), valid))
        means = np.divide(total, weight, out=padded, where=valid)[len(above) :][: len(strip)]
        above = strip[-1:].copy()
        strip[...] = means


def _blur(image: np.ndarray) -> np.ndarray:
    from scipy.ndimage import correlate

    return correlate(image.astype(np.float32), np.outer(_KERNEL, _KERNEL), mode="constant")
