"""How much of a pixel the target fills, and how closely they match, whoever flagged the pixel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cubespot.background.background import Background
from cubespot.background.whitening import unit_rows
from cubespot.engine.scene import Scene
from cubespot.engine.windows import stored_at
from cubespot.materials.detectors.detector import Query

# A library spectrum and the same material seen from the air differ by about these shares.
_TARGET_ERROR, _LIGHT_ERROR = 0.07, 0.2
_BRIGHTEST = 2.0
_REFITS = 3


class Match(NamedTuple):
    """How n pixels compare with their targets. Each field is (n,)."""

    fill: np.ndarray
    """The estimated share of the pixel that the target covers."""
    angle: np.ndarray
    """In degrees."""
    coherence: np.ndarray
    """The cosine between pixel and target after whitening."""


@dataclass(frozen=True, eq=False)
class Matcher:
    """Fits x = background + fill * (target + error) to pixels, in the background's own axes."""

    scene: Scene
    background: Background
    query: Query

    def __call__(self, materials: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> Match:
        """Read some pixels, and compare each with the closest spectrum of its material."""
        scene, found = self.scene, np.empty((3, len(rows)))
        directions = unit_rows(self.query.targets)
        for group, stored in stored_at(scene.cube, rows, cols):
            pixels = scene.cube.scale(stored[:, scene.bands], scene.bands, scene.centre)
            pixels = pixels + scene.centre
            own = materials[group, None] == self.query.materials
            cosines = np.where(own, unit_rows(pixels) @ directions.T, -2)
            fill, coherence = self._fit(pixels, cosines.argmax(axis=1))
            angle = np.degrees(np.arccos(cosines.max(axis=1).clip(-1, 1)))
            found[:, group] = fill, angle, coherence
        return Match(*found)

    def _fit(self, pixels: np.ndarray, closest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, basis = self.background.mean, self.background.basis
        used, closest = np.unique(closest, return_inverse=True)
        spectra = self.query.targets[used]
        seen, target = (pixels - mean) @ basis.axes, ((spectra - mean) @ basis.axes)[closest]
        # A dark target errs by the light of its surroundings rather than by a share of its own.
        levels = np.maximum(spectra**2, (spectra - mean) ** 2) @ basis.axes**2
        error, light = (
            _TARGET_ERROR**2 * levels[closest],
            _LIGHT_ERROR * (spectra @ basis.axes)[closest],
        )

        def refit(fill: np.ndarray) -> np.ndarray:
            """Least squares under the covariance of a pixel with that fill (Sherman-Morrison)."""
            share = np.clip(fill, 0, _BRIGHTEST)[:, None]
            allowed = basis.variances + share**2 * error
            along = share * light / allowed
            gain = np.vecdot(along, target) / (1 + np.vecdot(along, share * light))
            weights = target / allowed - along * gain[:, None]
            return np.vecdot(weights, seen) / np.maximum(np.vecdot(weights, target), 1e-300)

        # The error to allow depends on the fill, and a rough spectrum hides from the sharp fit.
        fill = np.maximum(refit(np.zeros(1)), refit(np.ones(1)))
        for _ in range(_REFITS):
            fill = refit(fill)
        spreads = np.sqrt(basis.variances)
        return fill, np.vecdot(unit_rows(seen / spreads), unit_rows(target / spreads))
