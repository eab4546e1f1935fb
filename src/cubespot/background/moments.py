"""Count, mean and centred scatter: the statistics behind every detector and PCA."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Moments:
    """Moments of a set of pixels, in float64. `a + b` merges two sets."""

    count: int
    mean: np.ndarray
    """(bands,)."""
    scatter: np.ndarray
    """(bands, bands): the sum of (x - mean)(x - mean)'."""

    @classmethod
    def of(cls, pixels: np.ndarray, weights: np.ndarray | None = None) -> "Moments":
        """Moments of finite (n, bands) pixels with (n,) weights, computed in float64."""
        if weights is None:
            centre = pixels.sum(axis=0, dtype=np.float64) / max(len(pixels), 1)
            return cls.of_centred([pixels - centre], centre)
        shares, count = weights / weights.sum(dtype=np.float64), int(np.count_nonzero(weights))
        mean = shares @ pixels
        spread = (pixels - mean) * np.sqrt(shares * max(count - 1, 1))[:, None]
        return cls(count, mean, spread.T @ spread)

    @classmethod
    def of_centred(
        cls, blocks: Iterable[np.ndarray], centre: np.ndarray, *, scatter: bool = True
    ) -> "Moments":
        """Moments of (n, bands) blocks from which `centre` has been subtracted.

        Products are taken in the blocks' own precision. That is safe in float32 only because the
        centre is near the mean: raw float32 sums give negative eigenvalues on real scenes.
        Without `scatter` they are skipped, and only the count and the mean hold.
        """
        count, total, products = 0, np.zeros(len(centre)), np.zeros((len(centre), len(centre)))
        for block in blocks:
            count += len(block)
            total += np.ones(len(block), block.dtype) @ block
            if scatter:
                products += block.T @ block
        shift = total / max(count, 1)
        return cls(count, centre + shift, products - count * np.outer(shift, shift))

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share = other.count / max(count, 1)
        step = other.mean - self.mean
        between = self.count * share * np.outer(step, step)
        return Moments(count, self.mean + share * step, self.scatter + other.scatter + between)

    def select(self, bands: np.ndarray) -> "Moments":
        """The moments of some of the bands, given as indices or a mask."""
        return Moments(self.count, self.mean[bands], self.scatter[np.ix_(bands, bands)])

    def widened(self, covariance: np.ndarray) -> "Moments":
        """The moments with a (bands, bands) matrix added to their covariance."""
        return Moments(self.count, self.mean, self.scatter + covariance * max(self.count - 1, 1))

    @property
    def covariance(self) -> np.ndarray:
        """(bands, bands), unbiased."""
        return self.scatter / max(self.count - 1, 1)

    @property
    def correlation(self) -> np.ndarray:
        """(bands, bands): the mean of x x', the R of CEM."""
        return self.scatter / max(self.count, 1) + np.outer(self.mean, self.mean)
