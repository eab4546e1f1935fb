"""The diffusion paper's Algorithm 1, as published. docs/diffusion.md lists each departure."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from cubespot.background.background import Background
from cubespot.background.moments import Moments
from cubespot.background.whitening import SquaredDistance
from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError
from cubespot.engine.blocks import BLOCK_PIXELS
from cubespot.engine.scene import Scene
from cubespot.materials.detectors.detector import Query, Scorer
from cubespot.materials.detectors.diffusion.forward import STEPS, ForwardProcess, Mode
from cubespot.materials.detectors.diffusion.gaussians import draw, fit_gaussian
from cubespot.materials.detectors.diffusion.patches import whole_scene
from cubespot.materials.detectors.diffusion.shared import LOSS_LOADING, DiffusionDetector, Searches
from cubespot.materials.detectors.diffusion.superpixels import Superpixels, segment

if TYPE_CHECKING:
    from cubespot.materials.detectors.diffusion.denoiser import Denoiser

MOST_VALUES = 50_000_000
_WIDTHS = (256, 200, 100, 50)
_BATCH_SIZE = 64
_FIRST_RATE = 1e-4
# Per epoch. The paper gives only the first rate.
_RATE_DECAY = 0.98
# A variance, on data scaled to [0, 1], below any sensor's noise. A flat background gets it.
_FLAT = 1e-12


@dataclass(frozen=True, eq=False)
class _Suppression:
    denoiser: "Denoiser | None"
    process: ForwardProcess
    repeats: int

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if self.denoiser is None:
            return pixels
        return self.denoiser.suppress(pixels, self.process.signal, self.process.noise, self.repeats)


@dataclass(frozen=True, eq=False)
class _UnitRange:
    """Takes centred pixels to [0, 1], as the paper does before all else."""

    shift: np.ndarray
    low: float
    span: float

    @classmethod
    def of(cls, pixels: np.ndarray, centre: np.ndarray) -> "_UnitRange":
        low = float((pixels.min(axis=0) + centre).min())
        high = float((pixels.max(axis=0) + centre).max())
        return cls((centre - low).astype(np.float32), low, high - low)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels + self.shift) / self.span


@dataclass(frozen=True, eq=False)
class _DistanceSearch:
    unit: _UnitRange
    suppress: _Suppression
    mean: np.ndarray
    distance: SquaredDistance

    def scores(self, pixels: np.ndarray) -> np.ndarray:
        return self.distance(self.suppress(self.unit(pixels)) - self.mean)

    def suppressed(self, pixels: np.ndarray) -> np.ndarray:
        return self.suppress(self.unit(pixels)) * self.unit.span + self.unit.low


class PaperDiffusion(DiffusionDetector):
    """The squared distance (Eq. 16) from the background, once a denoiser has suppressed it.

    The target only purifies the background, so anything unusual scores highly.
    """

    superpixels: int = Field(2000, ge=1)
    """diffusion-paper: about how many superpixels to cut the scene into."""
    timestep: int = Field(500, ge=1, le=STEPS)
    """diffusion, diffusion-paper: the step t of the forward process (defaults 20 and 500)."""
    diffusion_mode: Mode = "gamma"
    """diffusion-paper: gamma adds the same noise at every step, alpha fresh noise."""
    repeats: int = Field(5, ge=1, le=100)
    """diffusion-paper: how many times to suppress the background (the paper's K)."""
    epochs: int = Field(120, ge=0)
    """diffusion, diffusion-paper: training passes (defaults 4 and 120); 0 for no training."""
    segmentation: bool = True
    """diffusion-paper: purify and learn from superpixels, not single pixels (its Table 5)."""
    suppression: bool = True
    """diffusion-paper: suppress the background before measuring the distance (its Table 5)."""

    def check(self, cube: Cube) -> None:
        """Refuse a cube that is too large to hold in memory."""
        if np.prod(cube.shape, dtype=np.int64) > MOST_VALUES:
            raise OptionError(
                f"diffusion-paper holds the whole cube in memory and takes at most "
                f"{MOST_VALUES:,} values; {cube.name} is {' x '.join(map(str, cube.shape))}. "
                "Use the method diffusion, which takes any size, or a --window."
            )

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        sample = whole_scene(scene)
        labels = segment(sample, self.superpixels if self.segmentation else len(sample.pixels))
        unit = _UnitRange.of(sample.pixels, scene.centre)
        pixels = unit(sample.pixels)
        del sample
        regions = Superpixels.of(pixels, labels)
        targets = (query.targets - unit.low) / unit.span
        given = None
        if background.foreign:
            mean, scatter = (background.mean - unit.low) / unit.span, background.moments.scatter
            moments = Moments(background.count, mean, scatter / unit.span**2)
            given = Background(moments.widened(_FLAT * np.eye(len(mean))))
        return Searches([self._search(pixels, regions, unit, target, given) for target in targets])

    def _search(
        self,
        pixels: np.ndarray,
        regions: Superpixels,
        unit: _UnitRange,
        target: np.ndarray,
        given: Background | None,
    ) -> _DistanceSearch:
        kept = regions.background(target)
        process = ForwardProcess.at(self.timestep, self.diffusion_mode)
        flat = _FLAT * np.eye(len(target))
        denoiser = None
        if self.suppression:
            spectra = regions.spectra[kept]
            denoiser = self._learn(spectra, given or fit_gaussian(spectra, None, flat), process)
        suppress = _Suppression(denoiser, process, self.repeats)
        places = np.flatnonzero(kept[regions.labels])
        blocks = np.split(places, range(BLOCK_PIXELS, len(places), BLOCK_PIXELS))
        suppressed = np.concatenate([suppress(pixels[block]) for block in blocks])
        weights = regions.weights[places]
        left = fit_gaussian(suppressed, weights, flat)
        distance = SquaredDistance.of(left.whitener())
        return _DistanceSearch(unit, suppress, left.mean.astype(np.float32), distance)

    def _learn(
        self, spectra: np.ndarray, background: Background, process: ForwardProcess
    ) -> "Denoiser":
        from cubespot.materials.detectors.diffusion.denoiser import Denoiser
        from cubespot.materials.detectors.diffusion.training import TrainingPairs, train

        rng = np.random.default_rng(self.seed)
        bands = spectra.shape[1]
        start = Denoiser(bands, _WIDTHS, rng, self.device)
        if not self.segmentation:
            # As many spectra as with superpixels, so that both get the same schedule.
            spectra = spectra[rng.permutation(len(spectra))[: max(self.superpixels * 4 // 5, 1)]]
        noise = draw(background, len(spectra), rng)
        whiten = background.principal.whitener(LOSS_LOADING)
        pairs = TrainingPairs(process(spectra, noise), noise - background.mean, whiten)
        rates = [_FIRST_RATE * _RATE_DECAY**epoch for epoch in range(self.epochs)]
        return train(start, pairs, rates=rates, batch_size=_BATCH_SIZE, rng=rng)
