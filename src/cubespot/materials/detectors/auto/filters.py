"""The targets as linear filters, and the measures of likeness that their answers give."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cubespot.background.whitening import unit_rows
from cubespot.materials.detectors.auto.spaces import Planes, Spaces
from cubespot.spectral.continuum import continuum

ANSWERS = 9
"""For each pair of pixel and target: those of eight filters, and one weighted sum of squares."""
SCREENS = (0, 1, 3, 4)
"""The filters that each name a pixel's best target in a library: sharp, fine, angle and shape."""
# Detail of a smaller share of the spectrum is rounding or noise.
_FAINTEST = 3e-3
_TINY = 1e-12
_PAIRS_AT_ONCE = 128


class Likeness(NamedTuple):
    """Cosines between pixels and targets, and the two depths that go with them."""

    sharp: np.ndarray
    fine: np.ndarray
    coarse: np.ndarray
    angle: np.ndarray
    shape: np.ndarray
    """Between what a smooth curve leaves of each."""
    absorption: np.ndarray
    """Between their continuum-removed spectra, round the target's deepest features."""
    shape_depth: np.ndarray
    """That remainder of the pixel, as a share of its spectrum."""
    absorption_depth: np.ndarray

    @classmethod
    def of(cls, planes: Planes, answers: np.ndarray) -> "Likeness":
        sharp, fine, coarse, angle, shape, feature, level, slope, total = answers
        lengths = np.sqrt(planes.distances + _TINY)
        length = np.sqrt(planes.energy + _TINY)
        detail = np.sqrt(_remainder(planes.energy, planes.trend_energy))
        features = np.sqrt(_remainder(total, level * level + slope * slope))
        return cls(
            sharp / lengths[0],
            fine / lengths[1],
            coarse / lengths[2],
            angle / length,
            shape / detail,
            feature / features,
            detail / length,
            features / np.sqrt(total + _TINY),
        )


@dataclass(frozen=True, eq=False)
class Filters:
    """For k targets. Arrays are float32, with the targets on the last axis unless they say."""

    weights: np.ndarray
    """(k, ANSWERS, bands): the last of each acts on the squares."""
    bias: np.ndarray
    """(k, ANSWERS)."""
    distances: np.ndarray
    """(3, k): each target's Mahalanobis distance from the mean, at each loading."""
    length: np.ndarray
    shape_depth: np.ndarray
    absorption_depth: np.ndarray
    principal: np.ndarray
    mnf: np.ndarray

    @classmethod
    def of(cls, spaces: Spaces, targets: np.ndarray) -> "Filters":
        rotated = (targets - spaces.mean) @ spaces.basis.axes
        roots = np.sqrt(spaces.precisions)[:, None]
        whitened = (unit_rows(rotated * roots) * roots) @ spaces.basis.axes.T
        direction = unit_rows(targets)
        detail = direction - direction @ spaces.trend @ spaces.trend.T
        shape_depth = np.hypot(np.linalg.norm(detail, axis=1), _FAINTEST)
        window, absorbing, absorption_depth = _absorption_filters(targets, spaces.order)
        plain = np.array([direction, detail / shape_depth[:, None]]) / spaces.level
        plain = np.concatenate([plain, absorbing / spaces.hull])
        bias = [*(whitened @ (spaces.centre - spaces.mean)), *(plain @ spaces.centre)]
        arrays = (
            np.stack([*whitened, *plain, window], axis=1),
            np.column_stack([*bias, np.zeros(len(targets))]),
            np.linalg.norm(rotated * roots, axis=2) + 1e-6,
            np.linalg.norm(targets, axis=1) / spaces.level + 1e-6,
            shape_depth,
            absorption_depth,
            (rotated @ spaces.to_principal).T,
            (rotated @ spaces.to_mnf).T,
        )
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def __len__(self) -> int:
        return len(self.weights)

    def answers(
        self, pixels: np.ndarray, squares: np.ndarray, which: slice = slice(None)
    ) -> np.ndarray:
        """(k, ANSWERS, n): every pixel against every target."""
        weights = self.weights[which]
        answers = weights.reshape(-1, pixels.shape[1]) @ pixels.T
        answers = answers.reshape(len(weights), ANSWERS, -1)
        answers += self.bias[which, :, None]
        answers[:, -1] = weights[:, -1] @ squares.T
        return answers

    def candidates(self, pixels: np.ndarray) -> np.ndarray:
        """(len(SCREENS), n): the target that each screen likes best for each pixel."""
        pixels = np.column_stack([pixels, np.ones(len(pixels), np.float32)])
        return np.array([(pixels @ screen).argmax(axis=1) for screen in self._screens])

    def answers_to(self, pixels: np.ndarray, squares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """(slots, ANSWERS, n): each pixel against its own (slots, n) targets."""
        answers = np.empty((*chosen.shape, ANSWERS), np.float32)
        for start in range(0, len(pixels), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            for slot, targets in enumerate(chosen[:, some]):
                weights = self.weights[targets]
                answers[slot, some] = np.matmul(weights, pixels[some, :, None])[..., 0]
                answers[slot, some, -1] = np.vecdot(weights[:, -1], squares[some])
        return (answers + self.bias[chosen]).transpose(0, 2, 1)

    @cached_property
    def _screens(self) -> list[np.ndarray]:
        return [np.vstack([self.weights[:, n].T, self.bias[:, n]]) for n in SCREENS]


def _remainder(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    return np.maximum(whole - part, 0) + _FAINTEST**2 * whole + _TINY


def _absorption_filters(
    targets: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A weighted fit of a line plus the target's continuum-removed spectrum.

    Returns the (k, bands) weights, which lie round the deepest features; (3, k, bands) filters
    for the features, the level and the slope, orthonormal under them; and the features' depth.
    """
    bands = len(order)
    removed = targets / continuum(targets, order)
    reach = max(min(bands / 12, 4 + bands / 60), 1)
    spread = np.exp(-0.5 * ((order - order[:, None]) / reach) ** 2)
    window = (np.clip(1 - removed, 0, 1) + 1e-3) ** 2 @ spread
    window = 0.98 * window / window.sum(axis=1, keepdims=True) + 0.02 / bands

    def inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.sum(window * first * second, axis=1, keepdims=True)

    level = np.ones_like(removed)
    slope = (order - inner(level, order)) * (bands > 4)
    slope /= np.sqrt(inner(slope, slope)) + _TINY
    features = removed - inner(removed, level) - slope * inner(removed, slope)
    depth = np.sqrt(inner(features, features) + _FAINTEST**2)
    return window, window * np.array([features / depth, level, slope]), depth[:, 0]
