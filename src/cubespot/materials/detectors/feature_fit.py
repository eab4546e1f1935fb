"""Spectral feature fitting: compare absorption features, whatever the slope and the brightness."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cubespot.background.background import Background
from cubespot.background.whitening import unit_rows
from cubespot.core.errors import MismatchError
from cubespot.engine.scene import Scene
from cubespot.materials.detectors.detector import Detector, Query, Scorer
from cubespot.materials.thresholds import Tail
from cubespot.spectral.continuum import continuum

_SHALLOWEST = 1e-4


class FeatureFit(Detector):
    """The correlation between x and d once each is divided by its continuum: 1 is a perfect fit."""

    tail: ClassVar[Tail] = "cosine"

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        wavelengths = scene.cube.wavelengths
        places = scene.bands if wavelengths is None else wavelengths[scene.bands]
        features = _features(query.targets, places)
        if np.abs(features).max() < _SHALLOWEST:
            raise MismatchError(
                "The target has no absorption feature in these bands, so sff has nothing to fit. "
                "Use the method auto."
            )
        directions = unit_rows(features).astype(np.float32)
        return _Correlation(directions, scene.centre.astype(np.float32), places)


@dataclass(frozen=True, eq=False)
class _Correlation(Scorer):
    directions: np.ndarray
    centre: np.ndarray
    places: np.ndarray

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        features = _features(pixels + self.centre, self.places)
        lengths = np.maximum(np.linalg.norm(features, axis=1), _SHALLOWEST)
        return np.clip(self.directions @ features.T / lengths, -1, 1)


def _features(spectra: np.ndarray, places: np.ndarray) -> np.ndarray:
    removed = (spectra / continuum(spectra, places)).clip(-1, 1)
    return removed - removed.mean(axis=1, keepdims=True)
