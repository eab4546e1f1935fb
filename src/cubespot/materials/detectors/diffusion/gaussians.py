"""Models of the background: the paper's Gaussian (Eq. 9), and a mixture of several."""

from dataclasses import dataclass

import numpy as np

from cubespot.background.background import Background
from cubespot.background.moments import Moments

_ROUNDS = 15
# Each component keeps this share of the whole covariance, so that none collapses onto a point.
_SHARED_SPREAD = 0.02
_FLAT = 1e-12


def fit_gaussian(points: np.ndarray, weights: np.ndarray | None, extra: np.ndarray) -> Background:
    """Fit (n, bands) points with (n,) weights. `extra` is added to their covariance."""
    weights = np.ones(len(points)) if weights is None else weights
    return Background(Moments.of(points, weights).widened(extra))


def squared_distances(gaussian: Background, points: np.ndarray) -> np.ndarray:
    """(n,): the square of Eq. 16."""
    white = (points - gaussian.mean) @ gaussian.principal.whitener()
    return np.vecdot(white, white)


def draw(gaussian: Background, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, bands) samples. The symmetric root does not depend on how close axes are ordered."""
    axes, variances = gaussian.principal.axes, gaussian.principal.variances
    root = axes * np.sqrt(variances) @ axes.T / np.linalg.norm(axes[:, 0]) ** 3
    return gaussian.mean + rng.standard_normal((count, len(root))) @ root


@dataclass(frozen=True, eq=False)
class Mixture:
    """Gaussians with their shares of the background."""

    shares: np.ndarray
    components: tuple[Background, ...]

    @classmethod
    def of(cls, points: np.ndarray, count: int, rng: np.random.Generator) -> "Mixture":
        """Fit at most `count` components to (n, bands) points by expectation-maximisation.

        The points' spread should be of order 1.
        """
        whole = fit_gaussian(points, None, _FLAT * np.eye(points.shape[1]))
        mixture = cls(np.ones(1), (whole,))
        if count == 1:
            return mixture
        white = points @ whole.principal.whitener()
        seeds = white[rng.integers(len(points), size=count)]
        nearest = np.argmin(np.sum(seeds**2, axis=1) - 2 * white @ seeds.T, axis=1)
        memberships = (nearest == np.arange(count)[:, None]).astype(float)
        extra = _SHARED_SPREAD * whole.covariance
        for _ in range(_ROUNDS):
            memberships = memberships[memberships.sum(axis=1) >= 1]
            components = tuple(fit_gaussian(points, weights, extra) for weights in memberships)
            mixture = cls(memberships.sum(axis=1) / memberships.sum(), components)
            memberships = mixture.memberships(points)
        return mixture

    def memberships(self, points: np.ndarray) -> np.ndarray:
        """(components, n): the probability that each component drew each point."""
        logs = np.log(self.shares)[:, None] - [
            (squared_distances(part, points) + np.linalg.slogdet(part.covariance)[1]) / 2
            for part in self.components
        ]
        odds = np.exp(logs - logs.max(axis=0))
        return odds / odds.sum(axis=0)

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        """(n,): the square of Eq. 16, from the nearest component."""
        return np.min([squared_distances(part, points) for part in self.components], axis=0)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, bands) samples, in random order."""
        counts = rng.multinomial(count, self.shares)
        parts = [draw(part, n, rng) for part, n in zip(self.components, counts, strict=True)]
        return rng.permutation(np.concatenate(parts))
