"""Hierarchical CEM (Zou and Shi, 2016): each layer fades the pixels that the last one rejected."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydantic import Field

from cubespot.background.background import Background
from cubespot.engine.blocks import Block
from cubespot.engine.scene import Scene
from cubespot.materials.detectors.detector import Detector, Query, Scorer

_STEEPNESS = 200.0
_LOADING = 1e-4
_SETTLED = 1e-6


@dataclass(frozen=True, eq=False)
class _Layers:
    """One target's filters so far. A pixel's weight follows from them, so none is stored."""

    shift: np.ndarray
    span: float
    filters: np.ndarray

    def faded(self, pixels: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Which pixels survive the first `depth` layers, and their faded spectra on [0, 1]."""
        spectra = (pixels + self.shift) / self.span
        alive, weight = np.arange(len(pixels)), np.ones(len(pixels))
        for layer in self.filters[:depth]:
            weight = weight * -np.expm1(-_STEEPNESS * np.maximum(weight * (spectra @ layer), 0))
            if not (kept := weight > 1e-100).all():
                alive, weight, spectra = alive[kept], weight[kept], spectra[kept]
        return alive, spectra * weight[:, None]

    def products(self, blocks: Iterator[Block]) -> np.ndarray:
        total = np.zeros((len(self.shift), len(self.shift)))
        for block in blocks:
            _, spectra = self.faded(block.values, len(self.filters))
            total += spectra.T @ spectra
        return total


@dataclass(frozen=True, eq=False)
class _LastLayer(Scorer):
    targets: list[_Layers]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        scores = np.zeros((len(self.targets), len(pixels)), np.float32)
        for row, layers in zip(scores, self.targets, strict=True):
            alive, spectra = layers.faded(pixels, len(layers.filters) - 1)
            row[alive] = spectra @ layers.filters[-1]
        return scores


class HierarchicalEnergy(Detector):
    """hCEM: layers of loaded CEM on data scaled to [0, 1]. One pass over the cube per layer."""

    layers: int = Field(default=100, ge=1)
    """hcem: the most layers to run; it stops earlier once the output settles."""

    def fit(self, scene: Scene, background: Background, query: Query) -> Scorer:
        low, high = value_range(scene)
        return _LastLayer(
            [self._stack(scene, background, target, low, high - low) for target in query.targets]
        )

    def _stack(
        self, scene: Scene, background: Background, target: np.ndarray, low: float, span: float
    ) -> _Layers:
        target = (target - low) / span
        mean = (background.mean - low) / span
        correlation = background.moments.scatter / background.count / span**2 + np.outer(mean, mean)
        stack = _Layers(scene.centre - low, span, np.empty((0, len(target))))
        previous = np.inf
        for depth in range(self.layers):
            if depth:
                correlation = scene.reduce(stack.products, f"hCEM layer {depth + 1}") / scene.count
            layer = np.linalg.solve(correlation + _LOADING * np.eye(len(target)), target)
            layer /= max(layer @ target, 1e-300)
            stack = _Layers(stack.shift, span, np.vstack([stack.filters, layer]))
            energy = layer @ correlation @ layer
            if abs(energy - previous) < _SETTLED:
                break
            previous = energy
        return stack


def value_range(scene: Scene) -> tuple[float, float]:
    """The lowest and highest valid value. One pass."""
    extremes = partial(_extremes, scene.centre)
    negated_low, high = scene.reduce(extremes, "Measuring the range", np.maximum)
    return -float(negated_low), float(high)


def _extremes(centre: np.ndarray, blocks: Iterator[Block]) -> np.ndarray:
    found = np.full(2, -np.inf)
    for block in (block for block in blocks if len(block.values)):
        low, high = block.values.min(axis=0) + centre, block.values.max(axis=0) + centre
        found = np.maximum(found, [-low.min(), high.max()])
    return found
