"""The forward process (Eq. 10-11), taken to one fixed step."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

STEPS = 1000
_FIRST_BETA, _LAST_BETA = 1e-4, 0.02

Mode = Literal["gamma", "alpha"]


@dataclass(frozen=True)
class ForwardProcess:
    """After t steps of `x <- sqrt(alpha) x + sqrt(1 - alpha) z`, x is `signal x + noise z`."""

    signal: float
    noise: float

    @classmethod
    def at(cls, timestep: int, mode: Mode = "gamma") -> "ForwardProcess":
        """Gamma mode adds the same z at each step, so amplitudes add; in alpha mode powers do."""
        beta = np.linspace(_FIRST_BETA, _LAST_BETA, STEPS)[:timestep]
        surviving = np.cumprod(1 - beta[::-1])[::-1]
        noise = np.sqrt(beta * surviving).sum() if mode == "gamma" else np.sqrt(1 - surviving[0])
        return cls(float(np.sqrt(surviving[0])), float(noise))

    def __call__(self, clean: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """x_t, from x_0 and z of one shape."""
        return self.signal * clean + self.noise * noise
