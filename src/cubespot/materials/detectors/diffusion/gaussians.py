"""Models of the background: the paper's Gaussian (Eq. 9), and a mixture of several."""

from dataclasses import dataclass

import numpy as np

_ROUNDS = 15
# Each component keeps this share of the whole covariance, so that none collapses onto a point.
_SHARED_SPREAD = 0.02
_FLAT = 1e-12


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A normal distribution, by its principal axes."""

    mean: np.ndarray
    """(bands,)."""
    variances: np.ndarray
    """(bands,), largest first."""
    axes: np.ndarray
    """(bands, bands), one axis a column."""

    @classmethod
    def of(
        cls, points: np.ndarray, weights: np.ndarray | None = None, extra: np.ndarray | float = 0.0
    ) -> "Gaussian":
        """Fit (n, bands) points with (n,) weights. `extra` is added to their covariance."""
        weights = np.ones(len(points)) if weights is None else weights
        shares = weights / weights.sum()
        mean = shares @ points
        spread = (points - mean) * np.sqrt(shares)[:, None]
        variances, axes = np.linalg.eigh(spread.T @ spread + extra)
        # An axis may come with either sign; a network that is fed with it must not see that.
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        return cls(mean, np.maximum(variances[::-1], 0), axes[:, ::-1])

    @property
    def covariance(self) -> np.ndarray:
        return self.axes * self.variances @ self.axes.T

    def whitener(self, loading: float = 0.0) -> np.ndarray:
        """W, with W W' the inverse covariance once `loading` x the largest variance is added."""
        return self.axes / np.sqrt(self.variances + loading * self.variances[0])

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        """(n,): the square of Eq. 16."""
        white = (points - self.mean) @ self.whitener()
        return np.einsum("ij,ij->i", white, white)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, bands) samples."""
        root = self.axes * np.sqrt(self.variances) @ self.axes.T
        return self.mean + rng.standard_normal((count, len(root))) @ root


@dataclass(frozen=True, eq=False)
class Mixture:
    """Gaussians with their shares of the background."""

    shares: np.ndarray
    components: tuple[Gaussian, ...]

    @classmethod
    def of(cls, points: np.ndarray, count: int, rng: np.random.Generator) -> "Mixture":
        """Fit at most `count` components to (n, bands) points by expectation-maximisation.

        The points' spread should be of order 1.
        """
        whole = Gaussian.of(points, extra=_FLAT * np.eye(points.shape[1]))
        mixture = cls(np.ones(1), (whole,))
        if count == 1:
            return mixture
        white = points @ whole.whitener()
        seeds = white[rng.integers(len(points), size=count)]
        nearest = np.argmin(np.sum(seeds**2, axis=1) - 2 * white @ seeds.T, axis=1)
        memberships = (nearest == np.arange(count)[:, None]).astype(float)
        extra = _SHARED_SPREAD * whole.covariance
        for _ in range(_ROUNDS):
            memberships = memberships[memberships.sum(axis=1) >= 1]
            components = tuple(Gaussian.of(points, weights, extra) for weights in memberships)
            mixture = cls(memberships.sum(axis=1) / memberships.sum(), components)
            memberships = mixture.memberships(points)
        return mixture

    def memberships(self, points: np.ndarray) -> np.ndarray:
        """(components, n): the probability that each component drew each point."""
        logs = np.log(self.shares)[:, None] - [
            (part.squared_distances(points) + np.log(part.variances).sum()) / 2
            for part in self.components
        ]
        odds = np.exp(logs - logs.max(axis=0))
        return odds / odds.sum(axis=0)

    def squared_distances(self, points: np.ndarray) -> np.ndarray:
        """(n,): the square of Eq. 16, from the nearest component."""
        return np.min([part.squared_distances(points) for part in self.components], axis=0)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, bands) samples, in random order."""
        counts = rng.multinomial(count, self.shares)
        parts = [part.draw(n, rng) for part, n in zip(self.components, counts, strict=True)]
        return rng.permutation(np.concatenate(parts))
