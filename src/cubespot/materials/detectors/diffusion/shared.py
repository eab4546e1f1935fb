"""The options and the scorer that both diffusion detectors have."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np
from pydantic import Field

from cubespot.core.extras import require_extra
from cubespot.engine.devices import find_device
from cubespot.engine.scene import Scene
from cubespot.materials.detectors.detector import Detector, Scorer
from cubespot.materials.thresholds import Tail

LOSS_LOADING = 1e-3
"""Eq. 15 inverts a covariance that is all but singular: its principal basis gets this loading."""


class DiffusionDetector(Detector):
    """A detector that trains a denoiser on the scene."""

    suppresses: ClassVar[bool] = True
    tail: ClassVar[Tail] = "distance"

    seed: int = Field(0, ge=0)
    """diffusion, diffusion-paper: fixes the sample, the noise and the network's first weights."""
    device: str = "cpu"
    """diffusion, diffusion-paper: cpu, cuda or cuda:N."""

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        # Here and not in `fit`, so that nobody waits for a pass over the cube to hear of it.
        require_extra("deep", "A diffusion detector")
        if self.device != "cpu":
            find_device(self.device)


class Search(Protocol):
    """The search for one target. Pixels are (n, bands) float32, less `scene.centre`."""

    def scores(self, pixels: np.ndarray) -> np.ndarray:
        """(n,)."""

    def suppressed(self, pixels: np.ndarray) -> np.ndarray:
        """(n, bands), in the cube's units."""


@dataclass(frozen=True, eq=False)
class Searches(Scorer):
    """Each target purifies the background in its own way, and so has its own network."""

    searches: Sequence[Search]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return np.array([search.scores(pixels) for search in self.searches], np.float32)

    def suppressed(self, scene: Scene) -> np.ndarray:
        return scene.map(partial(_planes, self.searches[0]), len(scene.bands), "Suppressing")


def _planes(search: Search, pixels: np.ndarray) -> np.ndarray:
    return search.suppressed(pixels).T
