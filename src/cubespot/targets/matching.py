"""Whether a pixel really is the target mixed with background, whichever detector flagged it."""

from dataclasses import dataclass

import numpy as np

from cubespot.engine.scene import Scene
from cubespot.targets.whitening import Basis

# A library spectrum and the same material seen from the air differ by about this share.
_TARGET_ERROR = 0.1
# The misfit that a pixel may have grows with its signal, up to that of a clean background pixel.
_MISFIT_PER_SIGMA = 0.1
_MOST_MISFIT = 0.6
# Natural look-alikes in real scenes reach about 8 sigma.
_CERTAIN_SIGMAS = 8.5
_BEYOND_BULK = 4.0


@dataclass(frozen=True, eq=False)
class Match:
    """How n pixels compare with their targets. Each field is (n,)."""

    sigmas: np.ndarray
    """The matched filter's answer, in standard deviations of the scene."""
    coherence: np.ndarray
    """The cosine between pixel and target after whitening."""
    fill: np.ndarray
    """The estimated share of the pixel that the target covers."""
    confirmed: np.ndarray
    """Whether background plus that much target explains the pixel."""


@dataclass(frozen=True, eq=False)
class Matcher:
    """Fits x = background + fill * (target + error) to pixels, in the background's own axes."""

    basis: Basis
    offset: np.ndarray
    targets: np.ndarray
    """(k, rank)."""
    error_variances: np.ndarray
    """(k,): of each target's own error, along any axis."""

    @classmethod
    def of(cls, scene: Scene, targets: np.ndarray) -> "Matcher":
        basis = Basis.of(scene.moments.covariance, scene.moments.count)
        levels = np.median((targets / basis.spread) ** 2, axis=1)
        mean = scene.moments.mean
        rotated = (targets - mean) @ basis.axes
        return cls(basis, scene.centre - mean, rotated, _TARGET_ERROR**2 * levels)

    def match(self, pixels: np.ndarray, materials: np.ndarray | int) -> Match:
        """Compare (n, bands) centred pixels, each with the target of the given index."""
        variances = self.basis.variances
        seen = (pixels + self.offset) @ self.basis.axes
        target = self.targets[materials]
        error = self.error_variances[materials, None]
        fill, reach = _fit(seen, target, variances)
        sigmas = fill * reach
        length = np.sqrt(seen**2 @ (1 / variances))
        for _ in range(2):
            allowed = variances + np.maximum(fill, 0)[:, None] ** 2 * error
            fill, _ = _fit(seen, target, allowed)
        misfit = np.mean((seen - fill[:, None] * target) ** 2 / allowed, axis=1)
        explained = misfit <= np.minimum(_MISFIT_PER_SIGMA * sigmas, _MOST_MISFIT)
        # A trace too small for the target's error to matter must leave an ordinary pixel behind.
        rank = len(variances)
        ordinary = length**2 - sigmas**2 <= rank + 4 * np.sqrt(2 * rank)
        confirmed = explained | (ordinary & (sigmas >= _CERTAIN_SIGMAS))
        return Match(sigmas, sigmas / np.maximum(length, 1e-300), fill, confirmed)

    def background(self, pixels: np.ndarray) -> np.ndarray:
        """(k, n) bool: which of (n, bands) centred pixels are not plainly each target.

        A target that covers much of the scene would otherwise set its own threshold. Only a
        population well apart from the rest is taken out, so a background's tail is never cut.
        """
        weighted = self.targets / self.basis.variances
        reach = np.sqrt(np.vecdot(weighted, self.targets))[:, None]
        filters = weighted / np.maximum(reach, 1e-300) @ self.basis.axes.T
        found = np.ones((len(filters), len(pixels)), bool)
        for material, sigmas in enumerate(filters.astype(np.float32) @ pixels.T):
            # The low side of the scores holds no target, and shows how wide the bulk is.
            low, middle = np.quantile(sigmas, [0.1, 0.4])
            apart = np.flatnonzero(sigmas > middle + _BEYOND_BULK * (middle - low))
            found[material, apart] = ~self.match(pixels[apart], material).confirmed
        return found


def _fit(seen: np.ndarray, target: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, ...]:
    """The weighted least-squares fill, and the target's distance from the background."""
    weighted = target / variances
    energy = np.maximum(np.vecdot(weighted, target), 1e-300)
    return np.vecdot(weighted, seen) / energy, np.sqrt(energy)
