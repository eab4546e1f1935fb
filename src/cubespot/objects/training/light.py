"""Spectral augmentation: other light, haze and sensor noise, and nothing that nature cannot do."""

import numpy as np
import torch
from torch import Tensor

from cubespot.objects.model.bands import SpectralFilter

_BRIGHTNESS = 1.5
_COLOUR = 0.06
_HAZE = 1.5


class Light:
    """Maps each spectrum x of a patch to gain * x + haze, both smooth in wavelength."""

    def __init__(
        self, spectral: SpectralFilter, wavelengths: tuple[float, ...] | None, noise: float
    ) -> None:
        """`noise` is the most that is added, in standard deviations of the training set."""
        self.noise = noise
        self.projection = spectral.projection.cpu().numpy()
        self.inverse = np.linalg.pinv(self.projection, rcond=1e-4)
        self.mean = (spectral.mean / spectral.deviation).cpu().numpy()
        axis = np.arange(len(self.mean)) if wavelengths is None else np.array(wavelengths)
        place = (axis - axis.min()) / (np.ptp(axis) or 1)
        self.curves = np.cos(np.pi * np.outer([1, 2], place))
        self.scatter = np.exp(-place)

    def vary(self, patch: Tensor, rng: np.random.Generator) -> Tensor:
        """A (channels, rows, cols) patch of the spectral filter's output, under other light."""
        gain = _BRIGHTNESS ** rng.uniform(-1, 1) * np.exp(rng.normal(0, _COLOUR, 2) @ self.curves)
        haze = _HAZE * rng.uniform(-0.3, 1) * rng.integers(2) * self.scatter ** rng.uniform(0, 1.5)
        shift = ((gain - 1) * self.mean + haze) @ self.projection
        mixing = self.inverse @ (gain[:, None] * self.projection)
        values = mixing.T.astype(np.float32) @ patch.flatten(1).numpy()
        values += shift[:, None]
        if rng.random() < 0.5:
            noise = rng.random(values.shape, np.float32) - 0.5
            values += 12**0.5 * rng.uniform(0, self.noise) * noise
        return torch.from_numpy(values).view(patch.shape)
