"""The paper's pipeline made practical: it finds the material asked for, quickly, at any size.

The network works on the background's leading components, whitened. There Eq. 15 is a plain squared
error, and a few hundred steps are enough.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from cubespot.background.background import Background
from cubespot.background.whitening import SquaredDistance, unit_rows
from cubespot.engine.scene import Scene, Spatial
from cubespot.engine.spatial import blur
from cubespot.materials.detectors.classical import TINY
from cubespot.materials.detectors.detector import Query, Scorer
from cubespot.materials.detectors.diffusion.forward import STEPS, ForwardProcess
from cubespot.materials.detectors.diffusion.gaussians import Mixture, fit_gaussian
from cubespot.materials.detectors.diffusion.patches import bounded_sample
from cubespot.materials.detectors.diffusion.shared import LOSS_LOADING, DiffusionDetector, Searches
from cubespot.materials.detectors.diffusion.superpixels import Superpixels, segment

if TYPE_CHECKING:
    from cubespot.materials.detectors.diffusion.denoiser import Denoiser

_SAMPLE_PIXELS = 2**15
_SUPERPIXEL_AREA = 9
_FEWEST_SUPERPIXELS = 256
_COMPONENTS = 16
_WIDTHS = (128, 100, 50)
_TRAINING_PAIRS = 8192
_BATCH_SIZE = 128
_RATE = 3e-3
_MATCH_LOADING = 3e-6
# A flat background gets this share of the scene's variance.
_FLAT = 1e-10


@dataclass(frozen=True, eq=False)
class _Match:
    """z cos: the matched filter in background deviations, times the whitened cosine."""

    filter: np.ndarray
    distance: SquaredDistance

    @classmethod
    def of(cls, background: Background, target: np.ndarray) -> "_Match":
        whiten = background.principal.whitener(_MATCH_LOADING)
        direction = whiten @ unit_rows((target - background.mean) @ whiten)
        return cls(direction.astype(np.float32), SquaredDistance.of(whiten))

    def __call__(self, offsets: np.ndarray) -> np.ndarray:
        """From (n, bands) pixels less the background's mean to (n,); 0 on the far side."""
        along = np.maximum(offsets @ self.filter, 0)
        return along * along / np.sqrt(np.maximum(self.distance(offsets), TINY))


@dataclass(frozen=True, eq=False)
class _MatchSearch:
    mean: np.ndarray
    match: _Match
    project: np.ndarray
    """(bands, components): to the network's coordinates, in which the added noise is white."""
    denoiser: "Denoiser"
    remainder: Mixture
    """What suppression leaves of the background."""
    typical: float
    """The background's root mean square distance from `remainder`."""

    def scores(self, pixels: np.ndarray) -> np.ndarray:
        offsets = pixels - self.mean
        squares = self.remainder.squared_distances(self.denoiser.noise(offsets @ self.project))
        # The logarithm lets strangeness support a match but never stand in for one.
        return self.match(offsets) + np.log1p(np.sqrt(squares) / self.typical)

    def suppressed(self, pixels: np.ndarray) -> np.ndarray:
        """Each pixel less the background spectrum that the network takes it for."""
        offsets = pixels - self.mean
        seen = offsets @ self.project
        back = self.project / np.sum(self.project.astype(float) ** 2, axis=0)
        return offsets - (seen - self.denoiser.noise(seen)) @ back.T


class _Smoothed(Searches):
    spatial = Spatial(blur, halo=1)


class PracticalDiffusion(DiffusionDetector):
    """The match to the target, supported by what a denoiser cannot explain as background."""

    timestep: int = Field(20, ge=1, le=STEPS)
    """diffusion, diffusion-paper: the step t of the forward process (defaults 20 and 500)."""
    epochs: int = Field(4, ge=0)
    """diffusion, diffusion-paper: training passes (defaults 4 and 120); 0 for no training."""
    gaussians: int = Field(1, ge=1, le=32)
    """diffusion: how many Gaussians model the background; more than 1 is a mixture."""

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        sample = bounded_sample(scene, _SAMPLE_PIXELS, np.random.default_rng(self.seed))
        count = max(len(sample.pixels) // _SUPERPIXEL_AREA, _FEWEST_SUPERPIXELS)
        regions = Superpixels.of(sample.pixels, segment(sample, count))
        flat = _FLAT * np.diag(background.covariance).mean() * np.eye(len(scene.bands))
        searches = []
        for target in query.targets:
            kept = regions.background(target, scene.centre)[regions.labels]
            pixels, weights = sample.pixels[kept], regions.weights[kept]
            if background.foreign:
                centred = replace(background.moments, mean=background.mean - scene.centre)
                gaussian = Background(centred.widened(flat))
            else:
                gaussian = fit_gaussian(pixels, weights, flat)
            searches.append(self._search(pixels, weights, gaussian, target - scene.centre))
        return _Smoothed(searches)

    def _search(
        self, pixels: np.ndarray, weights: np.ndarray, background: Background, target: np.ndarray
    ) -> _MatchSearch:
        rng = np.random.default_rng(self.seed)
        process = ForwardProcess.at(self.timestep)
        whiten = background.principal.whitener(LOSS_LOADING)[:, :_COMPONENTS]
        # Evenly spaced draws by weight: they barely move when a weight does.
        shares = (np.arange(_TRAINING_PAIRS) + 0.5) / _TRAINING_PAIRS
        drawn = np.searchsorted(np.cumsum(weights), shares * weights.sum())
        clean = ((pixels - background.mean) @ whiten)[drawn]
        denoiser = self._learn(clean, process, rng)
        gain = process.signal / process.noise
        left = denoiser.noise(gain * clean).astype(float)
        remainder = Mixture.of(left, self.gaussians, rng)
        typical = max(float(np.sqrt(remainder.squared_distances(left).mean())), 1.0)
        mean, project = background.mean.astype(np.float32), (gain * whiten).astype(np.float32)
        return _MatchSearch(
            mean, _Match.of(background, target), project, denoiser, remainder, typical
        )

    def _learn(
        self, clean: np.ndarray, process: ForwardProcess, rng: np.random.Generator
    ) -> "Denoiser":
        from cubespot.materials.detectors.diffusion.denoiser import Denoiser
        from cubespot.materials.detectors.diffusion.training import TrainingPairs, train

        start = Denoiser(clean.shape[1], _WIDTHS, rng, self.device)
        noise = Mixture.of(clean, self.gaussians, rng).draw(len(clean), rng)
        # Loading left the weak components short of variance 1; the noise gets the rest.
        noise += np.sqrt(np.maximum(1 - clean.var(axis=0), 0)) * rng.standard_normal(clean.shape)
        # At this scale the skip passes the noise whole, and the layers learn the background alone.
        pairs = TrainingPairs(process(clean, noise) / process.noise, noise, np.eye(clean.shape[1]))
        return train(start, pairs, rates=[_RATE] * self.epochs, batch_size=_BATCH_SIZE, rng=rng)
