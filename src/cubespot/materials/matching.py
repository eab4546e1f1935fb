"""Whether a pixel really is the target mixed with background, whichever detector flagged it."""

from dataclasses import dataclass, replace

import numpy as np

from cubespot.background.background import Background
from cubespot.background.whitening import Basis, unit_gain_filters
from cubespot.engine.scene import Scene

# A library spectrum and the same material seen from the air differ by about these shares.
_TARGET_ERROR, _LIGHT_ERROR = 0.07, 0.2
_BRIGHTEST = 2.0
# The misfit that a pixel may have grows with its signal, until that is clear.
_CLEAR_SIGMAS, _MOST_MISFIT = 6.0, 0.55
# A target that is common in the scene has few sigmas, but then it fills pixels and fits closely.
_MOST_OF_A_PIXEL, _OUTRIGHT_MISFIT = 0.4, 0.12
# Look-alikes reach about 8 sigma in a cluttered scene, in which a few percent of pixels are odd.
_ODD_SHARES, _CERTAIN_SIGMAS = (0.005, 0.02), (5.0, 8.5)
# Likely targets are looked for this many deviations out, also by a filter with this loading.
_BEYOND_BULK, _FORGIVING = 4.0, 0.01
# Where more than this share of the scene seems nearly pure, those pixels are tried as well.
_FULL, _WIDESPREAD = 0.75, 0.05


@dataclass(frozen=True, eq=False)
class Match:
    """How n pixels compare with their targets. Each field is (n,)."""

    sigmas: np.ndarray
    """The matched filter's answer, in standard deviations of the scene."""
    coherence: np.ndarray
    """The cosine between pixel and target after whitening."""
    fill: np.ndarray
    """The estimated share of the pixel that the target covers."""
    misfit: np.ndarray
    """What is left after that, over what background and target error allow: about 1 or less."""
    confirmed: np.ndarray
    """Whether background plus that much target explains the pixel."""


@dataclass(frozen=True, eq=False)
class Matcher:
    """Fits x = background + fill * (target + error) to pixels, in the background's own axes."""

    basis: Basis
    spectra: np.ndarray
    """(k, bands): the targets as given."""
    offset: np.ndarray
    targets: np.ndarray
    """(k, rank): each target less the mean, along the axes."""
    error_variances: np.ndarray
    """(k, rank): of each target's own error, independent from band to band."""
    light_errors: np.ndarray
    """(k, rank): one standard deviation of each target's brightness."""
    certain_sigmas: float
    spreads: np.ndarray
    """(k,): of the matched filter without the likely targets, over its spread with them."""
    likely: np.ndarray
    """(k, n) bool: which pixels of the scene's sample are plainly each target."""

    @classmethod
    def of(cls, scene: Scene, background: Background, targets: np.ndarray) -> "Matcher":
        basis, sample = background.basis, scene.sample
        differences = targets - background.mean
        # A dark target errs by the light of its surroundings rather than by a share of its own.
        levels = np.maximum(targets**2, differences**2) @ basis.axes**2
        some = sample.values[:: len(sample.rows) // 2048 + 1] @ basis.whitener()
        odd = np.mean(np.vecdot(some, some) > _ordinary_distance(basis))
        first = cls(
            basis,
            spectra=targets,
            offset=scene.centre - background.mean,
            targets=differences @ basis.axes,
            error_variances=_TARGET_ERROR**2 * levels,
            light_errors=_LIGHT_ERROR * targets @ basis.axes,
            certain_sigmas=float(np.interp(odd, _ODD_SHARES, _CERTAIN_SIGMAS)),
            spreads=np.ones(len(targets)),
            likely=np.zeros((len(targets), len(sample.rows)), bool),
        )
        sharp, forgiving = (
            unit_gain_filters(basis.whitener(loading), differences).astype(np.float32)
            @ sample.values.T
            for loading in (0.0, _FORGIVING)
        )
        likely, spreads = first.likely.copy(), first.spreads.copy()
        for index, fills in enumerate(sharp):
            tried = np.flatnonzero(_apart(fills) | _apart(forgiving[index]))
            match = first.match(sample.values[tried], index)
            close = (match.fill >= _MOST_OF_A_PIXEL) & (match.misfit <= _MOST_MISFIT)
            likely[index, tried] = match.confirmed | close
            if likely[index].any():
                # Large targets widen the scene's spread, and would hide the small ones.
                spreads[index] = fills[sample.clear_of(likely[index])].std() / fills.std() or 1
        return replace(first, spreads=spreads, likely=likely)

    def match(self, pixels: np.ndarray, materials: np.ndarray | int) -> Match:
        """Compare (n, bands) centred pixels, each with the target of the given index."""
        variances = self.basis.variances
        seen = (pixels + self.offset) @ self.basis.axes
        target = self.targets[materials]
        error, light = self.error_variances[materials], self.light_errors[materials]

        def weigh(vectors: np.ndarray, fill: np.ndarray) -> np.ndarray:
            """Apply the inverse covariance of a pixel with that fill (Sherman-Morrison)."""
            share = np.clip(fill, 0, _BRIGHTEST)[:, None]
            allowed = variances + share**2 * error
            along = share * light / allowed
            gain = np.vecdot(along, vectors) / (1 + np.vecdot(along, share * light))
            return vectors / allowed - along * gain[:, None]

        def fit(fill: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """A better fill, and the same in standard deviations of the scene."""
            weights = weigh(target, fill)
            answer = np.vecdot(weights, seen)
            scales = np.vecdot(weights, target), np.sqrt(weights**2 @ variances)
            return answer / np.maximum(scales[0], 1e-300), answer / np.maximum(scales[1], 1e-300)

        fill, sigmas = fit(np.zeros(1))
        length = np.sqrt(seen**2 @ (1 / variances))
        # The error to allow depends on the fill, and a rough spectrum hides from the sharp fit.
        fill = np.maximum(fill, fit(np.ones(1))[0])
        for _ in range(3):
            fill, forgiving_sigmas = fit(fill)
        left = seen - fill[:, None] * target
        misfit = np.vecdot(weigh(left, fill), left) / len(variances)
        clear = sigmas / self.spreads[materials]
        signal = np.clip(np.maximum(clear, forgiving_sigmas) / _CLEAR_SIGMAS, 0, 1)
        explained = misfit <= _MOST_MISFIT * signal**2
        explained |= (fill >= _MOST_OF_A_PIXEL) & (misfit <= _OUTRIGHT_MISFIT)
        # A trace too small for the target's error to matter must leave an ordinary pixel behind.
        ordinary = length**2 - sigmas**2 <= _ordinary_distance(self.basis)
        confirmed = explained | (ordinary & (clear >= self.certain_sigmas))
        return Match(sigmas, sigmas / np.maximum(length, 1e-300), fill, misfit, confirmed)


def _ordinary_distance(basis: Basis) -> float:
    """The squared Mahalanobis distance that a Gaussian background seldom passes."""
    rank = len(basis.variances)
    return rank + 4 * (2 * rank) ** 0.5


def _apart(fills: np.ndarray) -> np.ndarray:
    """Which of (n,) estimated fills may be targets rather than the background's own tail.

    A target that covers much of the scene would otherwise set its own threshold.
    """
    # The low side of the scores holds no target, and shows how wide the bulk is.
    low, middle = np.quantile(fills[:: len(fills) // 4096 + 1], [0.1, 0.4])
    apart, full = fills > middle + _BEYOND_BULK * (middle - low), fills > _FULL
    return apart | full if full.mean() > _WIDESPREAD else apart
