"""The evidence for a target at a pixel. None of it depends on the sensor or on the units.

Each feature is squashed to a scale on which equal steps mean about as much.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubespot.engine.spatial import Smoother, dilate, neighbours, top_hat
from cubespot.materials.detectors.auto.filters import Filters, Likeness
from cubespot.materials.detectors.auto.spaces import Planes, Spaces

HALO = 6
"""How many pixels far the features look."""
Features = dict[str, np.ndarray]
Chosen = int | np.ndarray
"""Which target: one for the whole image, or (rows, cols) with one for each pixel."""


@dataclass(frozen=True, eq=False)
class Surroundings:
    """An image's planes, their local means, and the features that need no target."""

    spaces: Spaces
    typical: np.ndarray
    """(3,): the scene's median squared distance at each loading."""
    planes: Planes
    """0 where there is no data."""
    smooth: Smoother

    @cached_property
    def mnf_near(self) -> "Vectors":
        return Vectors(self.smooth.near(self.planes.mnf))

    @cached_property
    def mnf_wide(self) -> "Vectors":
        """Scaled halfway to white: weak components are clean once so many pixels are averaged."""
        return Vectors(self.smooth.wide(self.mnf_near.values)).scaled(self.halfway)

    @cached_property
    def halfway(self) -> np.ndarray:
        return self.spaces.mnf_spreads**-0.5

    @cached_property
    def mnf(self) -> "Vectors":
        return Vectors(self.planes.mnf)

    @cached_property
    def mnf_near_halfway(self) -> "Vectors":
        return self.mnf_near.scaled(self.halfway)

    @cached_property
    def fine(self) -> "Vectors":
        return Vectors(self.planes.principal)

    @cached_property
    def coarse(self) -> "Vectors":
        return self.fine.scaled(self.spaces.coarsening)

    @cached_property
    def coarse_wide(self) -> "Vectors":
        return Vectors(self.smooth.wide(self.coarse.unit.values))

    @cached_property
    def coarse_near(self) -> "Vectors":
        return Vectors(self.smooth.near(self.coarse.values))

    @cached_property
    def features(self) -> Features:
        """How unusual each pixel is, and how much it stands out."""
        sharp, fine, coarse = self.planes.distances
        near, wide = self.smooth.near, self.smooth.wide
        distance = np.sqrt(fine / self.typical[1])
        with_gaps = np.where(self.smooth.valid, distance, np.float32(np.nan))
        speck, spot = (np.fmax(top_hat(with_gaps, radius), 0) for radius in (1, 2))
        spot = np.log1p(near(spot))
        edge = np.log1p(Vectors(self.planes.mnf - self.mnf_near.values).length)
        return {
            "rx": np.log(sharp / len(self.spaces.basis.variances) + 1e-2),
            "rx_coarse": np.log(coarse / self.typical[2] + 1e-2),
            "rx_wide": wide(np.log1p(distance)),
            "speck": np.log1p(speck),
            "spot": spot,
            "spot_nearby": dilate(spot),
            "edge": edge,
            "texture": wide(near(edge * self.smooth.valid)),
        }


@dataclass(frozen=True, eq=False)
class Vectors:
    """A vector for each pixel or target, or a single one: (components, ...)."""

    values: np.ndarray

    @cached_property
    def length(self) -> np.ndarray:
        return np.sqrt(self.dot(self)) + np.float32(1e-6)

    @cached_property
    def unit(self) -> "Vectors":
        return Vectors(self.values / self.length)

    def scaled(self, factors: np.ndarray) -> "Vectors":
        return Vectors(self.values * factors.reshape(-1, *[1] * (self.values.ndim - 1)))

    def dot(self, other: "Vectors") -> np.ndarray:
        if other.values.ndim == 1:
            return np.tensordot(other.values, self.values, 1)
        return np.einsum("i...,i...->...", self.values, other.values)

    def cosine(self, other: "Vectors") -> np.ndarray:
        return self.dot(other) / (self.length * other.length)

    def distance(self, other: "Vectors") -> np.ndarray:
        return np.sqrt(np.maximum(self.length**2 - 2 * self.dot(other) + other.length**2, 0))

    def best_cosine_nearby(self, other: "Vectors") -> np.ndarray:
        """The highest cosine within one pixel, or 0, which is what no data gives."""
        if other.values.ndim == 1:
            return dilate(np.maximum(self.cosine(other), 0))
        best = np.max([seen.dot(other) for seen in self._neighbours], axis=0, initial=0)
        return best / other.length

    @cached_property
    def _neighbours(self) -> list["Vectors"]:
        return [Vectors(seen) for seen in neighbours(self.unit.values)]


@dataclass(frozen=True, eq=False)
class Examples:
    """What local means are compared with: those round a clicked pixel, or else the target."""

    mnf_near: np.ndarray
    """(components, k)."""
    mnf_wide: np.ndarray


def pair_features(
    around: Surroundings, filters: Filters, examples: Examples, answers: np.ndarray, chosen: Chosen
) -> Features:
    """The features of every pixel of an image for its target, from (ANSWERS, rows, cols)."""
    planes, like = around.planes, Likeness.of(around.planes, answers)
    far, along = filters.distances[2][chosen], answers[2]
    apart = np.maximum(planes.distances[2] + far * (far - 2 * along), 0)
    mnf, fine = Vectors(filters.mnf[:, chosen]), Vectors(filters.principal[:, chosen])
    near, wide = Vectors(examples.mnf_near[:, chosen]), Vectors(examples.mnf_wide[:, chosen])
    coarse, rank = fine.scaled(around.spaces.coarsening), len(around.spaces.basis.variances)
    return {
        "ace": np.arcsinh(fisher(like.sharp) * np.float32(rank**0.5 / 3)),
        "matched_filter": np.arcsinh(answers[0] / 3),
        "ace_fine": fisher(like.fine),
        "ace_coarse": fisher(like.coarse),
        "fill": np.arcsinh(3 * along / far),
        "distance": np.log(apart / around.typical[2] + 1e-2),
        "angle": closeness(like.angle),
        "brightness": np.log(np.sqrt(planes.energy) / filters.length[chosen] + 1e-3),
        "shape": fisher(like.shape),
        "shape_depth": np.log(like.shape_depth / filters.shape_depth[chosen] + 1e-2),
        "absorption": fisher(like.absorption),
        "absorption_depth": np.log(like.absorption_depth / filters.absorption_depth[chosen] + 1e-2),
        "mnf": fisher(around.mnf.cosine(mnf)),
        "mnf_near": fisher(around.mnf_near_halfway.cosine(near.scaled(around.halfway))),
        "mnf_near_distance": np.log(around.mnf_near.distance(near) + 0.3),
        "mnf_wide": fisher(around.mnf_wide.cosine(wide)),
        "mnf_wide_distance": np.log(around.mnf_wide.distance(wide) + 0.1),
        "fine_nearby": fisher(around.fine.best_cosine_nearby(fine)),
        "coarse_nearby": fisher(around.coarse.best_cosine_nearby(coarse)),
        "coarse_wide": fisher(around.coarse_wide.dot(coarse) / coarse.length),
        "fill_near": np.arcsinh(3 * around.coarse_near.dot(coarse) / coarse.length**2),
        "mnf_nearby": fisher(around.mnf.best_cosine_nearby(mnf)),
    }


def fisher(cosine: np.ndarray) -> np.ndarray:
    """Fisher's z, which spreads out the cosines near 1."""
    return np.arctanh(np.clip(cosine, -0.9995, 0.9995))


def closeness(cosine: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the angle, down to half a degree."""
    return -0.5 * np.log(np.maximum(2 - 2 * cosine, 0) + 1e-4)
