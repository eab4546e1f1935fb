"""The default detector: the stronger of two kinds of evidence, on the scene's own tail scale.

A trace of a well-known material shows only to a sharp filter. A target that fills much of a pixel,
whose spectrum is known only roughly, is better found by forgiving filters and by its neighbours.
docs/methods.md explains each part and gives its ablation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cubespot.background.background import Background
from cubespot.background.moments import Moments
from cubespot.background.whitening import unit_rows
from cubespot.core.images import blank_image, release
from cubespot.engine.scene import Scene
from cubespot.engine.spatial import blur, dilate, map_tiles, top_hat
from cubespot.materials.detectors.classical import TINY, AdaptiveCoherence
from cubespot.materials.detectors.detector import Detector, Query, Scorer
from cubespot.materials.matching import Matcher
from cubespot.materials.thresholds import Evidence

# Diagonal loadings, as shares of each band's variance.
_FINE, _COARSE = 0.01, 3.0
_OBJECT_RADIUS = 2
_HALO = 2 * _OBJECT_RADIUS + 1
# Evidence past this, about one pixel in 50, counts only slowly for being unusual.
_UNUSUAL_ENOUGH = 4.0
_UNUSUAL_WEIGHT = 2.0
# Being unusual says less and less about a material that covers this share of the scene.
_COMMON_SHARE = 0.05
# Neighbours lend at most twice this quantile of the background, so that rims stay faint.
_LENT_QUANTILE = 0.997
# What the sharp filter must gain before it outranks the three forgiving parts.
_TRACE_HANDICAP = 4.0
# A target within a few noise lengths of the mean is mostly noise to the sharp filter.
_NOISE_LENGTHS = 2.0


class Auto(Detector):
    """Finds traces and whole objects alike, with no tuning."""

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        matcher = Matcher.of(scene, background, query.targets)
        variances = matcher.basis.variances
        distance = matcher.targets**2 @ (1 / variances)
        trust = distance / (distance + _NOISE_LENGTHS**2 * len(variances))
        usual = background if background.foreign else _purified(scene, background, matcher.likely)
        return _AutoScorer(
            _Features(
                AdaptiveCoherence().fit(scene, background, query),
                _LoadedAce.of(scene, usual, query),
            ),
            matcher.likely,
            trust,
        )


def _purified(scene: Scene, background: Background, likely: np.ndarray) -> Background:
    """The sample less its likely targets, which would hide their own kind."""
    usual = scene.sample.clear_of(np.logical_or.reduce(likely))
    moments = Moments.of_centred([scene.sample.values[usual]], scene.centre)
    # A band that varies only in those pixels still needs a scale.
    floor = 1e-4 * np.diag(np.diag(background.covariance)) * moments.count
    return Background(Moments(moments.count, moments.mean, moments.scatter + floor))


@dataclass(frozen=True, eq=False)
class _LoadedAce:
    """Signed squared cosines to each target at two loadings, and the distance from the usual."""

    shift: np.ndarray
    axes: np.ndarray
    weights: np.ndarray
    """(rank, 2)."""
    filters: np.ndarray
    """(rank, 2 k)."""

    @classmethod
    def of(cls, scene: Scene, usual: Background, query: Query) -> "_LoadedAce":
        basis = usual.basis
        weights = 1 / (basis.variances + np.array([[_FINE], [_COARSE]]))
        targets = (query.targets - usual.mean) @ basis.axes
        filters = np.vstack([unit_rows(targets * root) * root for root in np.sqrt(weights)])
        arrays = (scene.centre - usual.mean, basis.axes, weights.T, filters.T)
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rotated = (pixels + self.shift) @ self.axes
        cosines = (self.filters.T @ rotated.T).reshape(2, -1, len(pixels))
        rotated *= rotated
        distances = np.maximum((rotated @ self.weights).T, TINY)
        cosines *= np.abs(cosines)
        cosines /= distances[:, None]
        return cosines.reshape(-1, len(pixels)), np.sqrt(distances[:1])


@dataclass(frozen=True, eq=False)
class _Features:
    """For k targets: k sharp, k fine and k coarse matches, then the one anomaly score."""

    sharp: Scorer
    forgiving: _LoadedAce

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        features = np.vstack([self.sharp(pixels), *self.forgiving(pixels)])
        # -ln(1 - cos^2) has an exponential tail on a Gaussian background.
        cosines = features[:-1]
        np.copysign(np.log1p(-np.minimum(np.abs(cosines), 0.998)), cosines, out=cosines)
        return features


@dataclass(frozen=True, eq=False)
class _AutoScorer(Scorer):
    features: _Features
    likely: np.ndarray
    trust: np.ndarray

    def score(self, scene: Scene, layers: int) -> np.ndarray:
        features = scene.map(self.features, 3 * layers + 1, "Scoring")
        sample, shape = scene.sample, features.shape[1:]
        scores = blank_image((layers, *shape))
        scratch = np.empty(shape, np.float32)
        unusual = map_tiles(_stands_out, [features[-1]], _HALO, np.empty(shape, np.float32))
        for index, likely in enumerate(self.likely):
            background = sample.clear_of(likely)
            sharp, fine, coarse = features[index:-1:layers]
            for image, spread in (fine, blur), (coarse, dilate):
                lent = np.float32(2 * np.quantile(sample.of(image)[background], _LENT_QUANTILE))
                image[...] = map_tiles(partial(_supported, spread, lent), [image], 1, scratch)
            images = [sharp, fine, coarse, unusual]
            scales = [Evidence.fit(sample.of(image)[background]) for image in images]
            weight = _UNUSUAL_WEIGHT / (1 + (likely.mean() / _COMMON_SHARE) ** 2)
            combine = partial(_combine, scales, float(weight), float(self.trust[index]))
            map_tiles(combine, images, 0, scores[index])
            release(features)
            release(scores)
        return scores


def _stands_out(distance: np.ndarray) -> np.ndarray:
    return blur(top_hat(distance, _OBJECT_RADIUS))


def _supported(
    spread: Callable[[np.ndarray], np.ndarray], lent: np.float32, image: np.ndarray
) -> np.ndarray:
    shared = np.minimum(image, lent)
    return spread(shared) + (image - shared)


def _combine(
    scales: list[Evidence], weight: float, trust: float, *images: np.ndarray
) -> np.ndarray:
    sharp, fine, coarse, unusual = (
        scale(image) for scale, image in zip(scales, images, strict=True)
    )
    excess = np.maximum(unusual - _UNUSUAL_ENOUGH, 0)
    whole = (fine + coarse + weight * (unusual - excess + np.log1p(excess))) / (2 + weight)
    return np.maximum(whole, trust * sharp - _TRACE_HANDICAP)
