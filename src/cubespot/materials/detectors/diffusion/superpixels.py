"""Superpixels, their centre-weighted spectra (Eq. 4-7) and their purification (Eq. 8)."""

from dataclasses import dataclass

import numpy as np

from cubespot.background.moments import Moments
from cubespot.background.whitening import Basis, unit_gain_filters
from cubespot.materials.detectors.diffusion.patches import Patches

# Red, green and blue, roughly, on a sensor that spans 400 to 2500 nm.
_PICTURE_BANDS = (0.25, 0.15, 0.05)
_COMPACTNESS = 10
_DROPPED_PERCENT = 20
_NO_WEIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Superpixels:
    """A partition of n pixels into m regions."""

    labels: np.ndarray
    """(n,): each pixel's region."""
    weights: np.ndarray
    """(n,): Eq. 6, from 0 for the least typical pixel of a region up to 1/2."""
    spectra: np.ndarray
    """(m, bands) float64: Eq. 7."""

    @classmethod
    def of(cls, pixels: np.ndarray, labels: np.ndarray) -> "Superpixels":
        """Weigh (n, bands) pixels, whose labels run from 0 to m - 1."""
        offsets = _means(pixels, labels, np.ones(len(labels)))[labels]
        offsets -= pixels
        squares = np.einsum("ij,ij->i", offsets, offsets)
        farthest = np.zeros(labels.max() + 1)
        np.maximum.at(farthest, labels, squares)
        weights = (1 - squares / np.where(farthest > 0, farthest, 1)[labels]) ** 2 / 2
        # In a region of two, or of equal pixels, each is the farthest and Eq. 7 would be 0 / 0.
        weights[np.bincount(labels, weights)[labels] < _NO_WEIGHT] = 1 / 2
        return cls(labels, weights, _means(pixels, labels, weights))

    def background(self, target: np.ndarray, origin: np.ndarray | float = 0.0) -> np.ndarray:
        """(m,), False for the 20% of regions with the highest CEM score (Eq. 8).

        `origin` is what was subtracted from the pixels; the (bands,) target still includes it.
        """
        spectra = self.spectra + origin
        whiten = Basis.of(Moments.of(spectra).correlation, len(spectra)).whitener()
        scores = spectra @ unit_gain_filters(whiten, target[None])[0]
        dropped = -(-len(scores) * _DROPPED_PERCENT // 100)
        kept = np.zeros(len(scores), bool)
        kept[np.argsort(scores, kind="stable")[: max(len(scores) - dropped, 1)]] = True
        return kept


def segment(sample: Patches, count: int) -> np.ndarray:
    """(n,) labels of about `count` SLIC superpixels, cut from a three-band picture."""
    from skimage.segmentation import slic

    pixels, valid = sample.pixels, sample.valid
    if count >= len(pixels):
        return np.arange(len(pixels))
    colours = pixels[:, [int(place * pixels.shape[1]) for place in _PICTURE_BANDS]].astype(float)
    low, high = np.percentile(colours, [1, 99], axis=0)
    # Whole levels keep a change of units, and its rounding, from moving any border.
    levels = np.minimum(np.maximum(colours - low, 0) * 255.4 / (high - low + (high == low)), 255)
    picture = np.zeros((*valid.shape, 3), np.uint8)
    picture[valid] = np.rint(levels)
    # SLIC's own mask seeds by k-means, which is far slower than cutting up the no-data too.
    regions = slic(picture, count * valid.size // len(pixels), compactness=_COMPACTNESS)
    return np.unique(regions[valid], return_inverse=True)[1]


def _means(pixels: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from scipy.sparse import csr_array

    shares = weights / np.bincount(labels, weights)[labels]
    return csr_array((shares, (labels, np.arange(len(labels))))) @ pixels
