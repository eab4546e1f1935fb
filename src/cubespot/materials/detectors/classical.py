"""The classical detectors. x is a pixel, d the target, m the mean and C the covariance."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cubespot.background.background import Background
from cubespot.background.whitening import Basis, SquaredDistance, unit_gain_filters, unit_rows
from cubespot.core.errors import MismatchError
from cubespot.engine.scene import Scene
from cubespot.materials.detectors.detector import Detector, Query, Scorer
from cubespot.materials.thresholds import Tail

TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    """Filters applied to each pixel's difference from an origin."""

    filters: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, filters: np.ndarray, scene: Scene, origin: np.ndarray | float = 0.0) -> "Linear":
        bias = filters @ (scene.centre - origin)
        return cls(np.ascontiguousarray(filters.T, np.float32), bias.astype(np.float32))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        scores = pixels @ self.filters
        scores += self.bias
        return scores.T


@dataclass(frozen=True, eq=False)
class _Cosine(Scorer):
    directions: np.ndarray
    centre: np.ndarray

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels + self.centre
        length = np.sqrt(np.einsum("ij,ij->i", pixels, pixels))
        return np.clip((pixels @ self.directions).T / np.maximum(length, TINY), -1, 1)


@dataclass(frozen=True, eq=False)
class SignedCoherence(Scorer):
    projection: Linear
    distance: SquaredDistance

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        scores = self.projection(pixels)
        scores *= np.abs(scores)
        scores /= np.maximum(self.distance(pixels), TINY)
        return np.clip(scores, -1, 1, out=scores)


@dataclass(frozen=True, eq=False)
class _Distance(Scorer):
    distance: SquaredDistance

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return self.distance(pixels)[None]


def _correlation_whitener(background: Background) -> np.ndarray:
    return Basis.of(background.moments.correlation, background.count).whitener()


class SpectralAngle(Detector):
    """The cosine of the angle between x and d: 1 is a perfect match at any brightness."""

    tail: ClassVar[Tail] = "cosine"

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        directions = np.ascontiguousarray(unit_rows(query.targets).T, np.float32)
        return _Cosine(directions, scene.centre.astype(np.float32))


class MatchedFilter(Detector):
    """(d - m)' C^-1 (x - m), scaled to be 0 at the mean and 1 at the target."""

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        mean = background.mean
        filters = unit_gain_filters(background.whitener(), query.targets - mean)
        return Linear.of(filters, scene, mean)


class ConstrainedEnergy(Detector):
    """CEM: the filter of least output energy that answers 1 to d. It uses the correlation R."""

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        whiten = _correlation_whitener(background)
        return Linear.of(unit_gain_filters(whiten, query.targets), scene)


class InterferenceMinimised(Detector):
    """TCIMF: CEM that also answers 0 to each of the spectra to reject."""

    takes_rejects: ClassVar[bool] = True

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        whiten = _correlation_whitener(background)
        targets, rejects = query.targets @ whiten, query.rejects @ whiten
        apart = targets - targets @ np.linalg.pinv(rejects, rtol=1e-9) @ rejects
        energy = np.sum(apart**2, axis=1, keepdims=True)
        if np.any(energy <= 1e-10 * np.sum(targets**2, axis=1, keepdims=True)):
            raise MismatchError(
                "A target is one of the spectra to reject, or a mixture of them, so no filter can "
                "pass it and stop them. Reject fewer spectra."
            )
        return Linear.of(apart @ whiten.T / energy, scene)


class AdaptiveCoherence(Detector):
    """ACE: the squared cosine between x - m and d - m after whitening, with the cosine's sign."""

    tail: ClassVar[Tail] = "cosine"

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        whiten = background.whitener()
        filters = unit_rows((query.targets - background.mean) @ whiten) @ whiten.T
        projection = Linear.of(filters, scene, background.mean)
        return SignedCoherence(projection, SquaredDistance.of(whiten))


class ReedXiaoli(Detector):
    """RX: (x - m)' C^-1 (x - m). It finds anything unusual and needs no target."""

    needs_target: ClassVar[bool] = False
    tail: ClassVar[Tail] = "distance"

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        return _Distance(SquaredDistance.of(background.whitener()))
