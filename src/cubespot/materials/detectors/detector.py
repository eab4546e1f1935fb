"""The interface that every detector has."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cubespot.background.background import Background
from cubespot.core.cube import Cube
from cubespot.core.options import Options
from cubespot.engine.scene import Scene, Spatial
from cubespot.materials.maps import ScoreMaps
from cubespot.materials.thresholds import Tail


@dataclass(frozen=True, eq=False)
class Query:
    """What to look for, on the scene's bands and in its units."""

    targets: np.ndarray
    """(k, bands) float64; k is 0 for a detector that needs no target."""
    rejects: np.ndarray
    """(m, bands) spectra that must not be found."""
    materials: np.ndarray
    """(k,): the material that each target stands for. A family shares one."""
    places: tuple[tuple[int, int] | None, ...]
    """For each target, the pixel of the scene that has exactly its spectrum, if it is known."""
    picked: bool = False
    """Whether the targets came on the cube's own bands, and so may be pixels of it."""


class Scorer:
    """A fitted detector. It holds only arrays, so it travels to threads and to workers."""

    spatial: ClassVar[Spatial | None] = None
    """A step that follows, on the maps. The engine supplies its halo."""

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """From (n, bands) float32 pixels, less `scene.centre`, to (k, n) scores.

        The pixels are left as they are.
        """
        raise NotImplementedError

    def score(self, scene: Scene, query: Query) -> tuple[ScoreMaps, "Scorer"]:
        """The maps, and the scorer with whatever it has learnt of the scene in making them."""
        layers = scene.map(self, max(len(query.targets), 1), "Scoring", self.spatial)
        return ScoreMaps.of(layers).by_family(query.materials), self

    def suppressed(self, scene: Scene) -> np.ndarray:
        """The (bands, rows, cols) cube with its background suppressed, if the method makes one."""
        raise NotImplementedError


class Detector(Options):
    """The options of one method. Higher scores are more target-like."""

    needs_target: ClassVar[bool] = True
    takes_rejects: ClassVar[bool] = False
    suppresses: ClassVar[bool] = False
    tail: ClassVar[Tail] = "plain"
    gives_probability: ClassVar[bool] = False
    """Whether a score is the probability that the pixel holds the material."""

    def check(self, cube: Cube) -> None:
        """Refuse, before any of it is read, a cube that this method cannot take."""

    @abstractmethod
    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        """The scorer for a scene. The background and the query are on its bands."""
