"""Small neighbourhood filters on the last two axes of images with gaps.

Whole-array slices run several times faster here than SciPy's line-by-line filters.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_NEIGHBOUR_WEIGHT = np.float32(0.15 / 0.7)


@dataclass(frozen=True, eq=False)
class Smoother:
    """Means over the valid pixels round each pixel. Images must be 0 at the others, and stay so."""

    valid: np.ndarray
    """(rows, cols) bool."""

    def near(self, image: np.ndarray) -> np.ndarray:
        """Over 3 x 3 pixels, with binomial weights."""
        return _each_plane(_binomial_sum, image, self._shares[0])

    def wide(self, image: np.ndarray) -> np.ndarray:
        """Over 9 x 9 pixels, with equal weights."""
        return _each_plane(_box_sum, image, self._shares[1])

    @cached_property
    def _shares(self) -> list[np.ndarray]:
        ones = self.valid.astype(np.float32)
        return [ones / np.maximum(total(ones), 1) for total in (_binomial_sum, _box_sum)]


def dilate(image: np.ndarray, radius: int = 1) -> np.ndarray:
    """The highest value within `radius` pixels. NaN is no data."""
    return _extreme(image, np.fmax, radius)


def top_hat(image: np.ndarray, radius: int) -> np.ndarray:
    """How far each pixel stands above the features that are wider than 2 * radius + 1."""
    return image - dilate(_extreme(image, np.fmin, radius), radius)


def blur(image: np.ndarray) -> np.ndarray:
    """A light 3 x 3 mean of the pixels that are not NaN. The centre keeps half the weight."""
    missing = np.isnan(image)
    total = _sweep(np.where(missing, np.float32(0), image), _add_neighbour)
    weight = _sweep((~missing).astype(np.float32), _add_neighbour)
    weight[missing] = np.nan
    return total / weight


def neighbours(image: np.ndarray) -> Iterator[np.ndarray]:
    """The image as seen from each of nine places round a pixel. Its edges are repeated."""
    *leading, rows, cols = image.shape
    padded = np.pad(image, [(0, 0)] * len(leading) + [(1, 1)] * 2, "edge")
    for top, left in np.ndindex(3, 3):
        yield padded[..., top : top + rows, left : left + cols]


def _each_plane(
    total: Callable[[np.ndarray], np.ndarray], image: np.ndarray, share: np.ndarray
) -> np.ndarray:
    means = np.empty(image.shape, np.float32)
    for plane in np.ndindex(image.shape[:-2]):  # one at a time stays in the cache
        np.multiply(total(image[plane]), share, out=means[plane])
    return means


def _binomial_sum(image: np.ndarray) -> np.ndarray:
    return _spaced_sums(image, (1,), centre=2)


def _box_sum(image: np.ndarray) -> np.ndarray:
    return _spaced_sums(image, (3, 1))


def _spaced_sums(image: np.ndarray, steps: tuple[int, ...], centre: int = 1) -> np.ndarray:
    """For each step in turn, sum 3 x 3 pixels that far apart; middle ones count `centre` times."""
    (rows, cols), reach = image.shape, sum(steps)
    width = cols + reach
    # Laid end to end with zeros between the rows, every shift is one contiguous slice.
    padded = np.zeros((rows + 2 * reach + 2, width), np.float32)
    padded[reach + 1 : reach + 1 + rows, :cols] = image
    line = padded.ravel()
    for shift in (step * along for step in steps for along in (width, 1)):
        middle = line[shift:-shift]
        line = line[: -2 * shift] + line[2 * shift :]
        for _ in range(centre):
            line += middle
    return line[width - reach :][: rows * width].reshape(rows, width)[:, :cols]


def _add_neighbour(total: np.ndarray, neighbour: np.ndarray, out: np.ndarray) -> None:
    np.add(total, _NEIGHBOUR_WEIGHT * neighbour, out=out)


def _extreme(image: np.ndarray, pick: np.ufunc, radius: int) -> np.ndarray:
    found = image
    for _ in range(radius):
        found = _sweep(found, pick)
    return np.where(np.isnan(image), np.float32(np.nan), found)


def _sweep(image: np.ndarray, combine: Callable[..., object]) -> np.ndarray:
    """Combine each pixel with its two neighbours down the rows, then along the columns."""
    for early, late in (np.s_[..., :-1, :], np.s_[..., 1:, :]), (np.s_[..., :-1], np.s_[..., 1:]):
        swept = image.copy()
        combine(swept[late], image[early], out=swept[late])
        combine(swept[early], image[late], out=swept[early])
        image = swept
    return image
