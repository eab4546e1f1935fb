"""Score maps of any size and number, reduced to one small picture of slider positions.

Materials are compared by margin: (score - threshold) / (threshold - median), which is -1 for
typical background and 0 at each material's own threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubespot.core.images import each_layer, release
from cubespot.report.palette import NO_DATA, heat

_BACKGROUND_STOPS, _CANDIDATE_STOPS, _DETECTION_STOPS = 34, 80, 140
FLOOR = _BACKGROUND_STOPS
"""The lowest stop that the slider reaches."""
FITTED = _BACKGROUND_STOPS + _CANDIDATE_STOPS
"""The stop of the fitted thresholds."""

_CANDIDATE_SHARE = 0.01
_CANDIDATE_PIXELS = (10, 1000)
_SAMPLE_PIXELS = 20_000
_STRIP_PIXELS = 2**18
_LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True, eq=False)
class Overlay:
    """A pixel is above stop `i` if its level is greater than `i`. Level 0 is no-data."""

    levels: np.ndarray
    """(rows, cols) uint8: of the best material, at the best of `step` x `step` scene pixels."""
    materials: np.ndarray
    """(rows, cols) uint16: which material that is; 0 below the floor."""
    stops: np.ndarray
    """(255,) ascending margins."""
    thresholds: np.ndarray
    """(materials,) scores at margin 0."""
    spans: np.ndarray
    """(materials,) the difference in score that one unit of margin stands for."""
    step: int = 1

    def scores_at(self, stop: int) -> np.ndarray:
        """Each material's score at a stop."""
        return self.thresholds + float(self.stops[stop]) * self.spans

    def pooled(self, factor: int) -> "Overlay":
        """A coarser overlay. Each cell keeps its best pixel, so that no detection is lost."""
        if factor == 1:
            return self
        keys = self.levels.astype(np.uint32) << 16 | self.materials
        best = keys[::factor, ::factor].copy()
        for down, across in np.ndindex(factor, factor):
            part = keys[down::factor, across::factor]
            area = best[: part.shape[0], : part.shape[1]]
            np.maximum(area, part, out=area)
        levels, materials = (best >> 16).astype(np.uint8), best.astype(np.uint16)
        return replace(self, levels=levels, materials=materials, step=self.step * factor)

    @property
    def brightness(self) -> np.ndarray:
        """(255,) from 0 to 1 for each stop. The threshold is never darker than the middle."""
        knee = max(1 / (1 + float(self.stops[-1])), 0.5)
        return np.interp(self.stops, [-1, 0, self.stops[-1]], [0, knee, 1])

    @property
    def colours(self) -> np.ndarray:
        """(256, 3) uint8: the colour of each level on a score map."""
        return np.vstack([NO_DATA, heat(self.brightness)]).astype(np.uint8)


def make_overlay(
    layers: np.ndarray, thresholds: Sequence[float], owners: np.ndarray | None = None
) -> Overlay:
    """Reduce (materials, rows, cols) scores, a strip at a time.

    With `owners`, of the same shape, each score is the probability of the material named there.
    """
    count, rows, cols = layers.shape
    if owners is None:
        pairs = zip(each_layer(layers), thresholds, strict=True)
        limits, spans = np.array([_scale(*pair) for pair in pairs], np.float32).T
    else:
        limits = spans = np.array(thresholds, np.float32).clip(_LEAST_PROBABILITY)
    margins = np.full((rows, cols), -np.inf, np.float32)
    materials = np.zeros((rows, cols), np.uint16)
    height = max(_STRIP_PIXELS // cols, 1)
    strips = [slice(top, top + height) for top in range(0, rows, height)]
    for strip, index in ((strip, index) for strip in strips for index in range(count)):
        own = np.uint16(index) if owners is None else owners[index, strip]
        with np.errstate(over="ignore"):
            margin = (layers[index, strip] - limits[own]) / spans[own]
        np.copyto(materials[strip], own, where=margin > margins[strip])
        np.fmax(margins[strip], margin, out=margins[strip])
        release(layers)
    stops = _stops(margins)
    levels = np.empty((rows, cols), np.uint8)
    for strip in strips:
        levels[strip] = _levels(margins[strip], stops)
    materials[levels <= FLOOR] = 0
    return Overlay(levels, materials, stops, limits.astype(float), spans.astype(float))


def _scale(layer: np.ndarray, threshold: float) -> tuple[float, float]:
    """A finite threshold, and how far it lies above the median."""
    sample = layer.ravel()[:: layer.size // _SAMPLE_PIXELS + 1]
    sample = sample[np.isfinite(sample)]
    if not sample.size or not np.isfinite(threshold):
        sample = layer[np.isfinite(layer)]
        sample = sample if sample.size else np.zeros(1)
        threshold = threshold if np.isfinite(threshold) else float(sample.max())
    limit = np.float32(threshold)
    span = float(limit - np.median(sample))
    return float(limit), span if span > 0 else float(np.ptp(sample)) or 1.0


def _stops(margins: np.ndarray) -> np.ndarray:
    """Margins from typical background to the best pixel. The floor admits a few candidates."""
    below = margins[(margins <= 0) & (margins > -1)]
    wanted = int(np.clip(_CANDIDATE_SHARE * margins.size, *_CANDIDATE_PIXELS))
    floor = -0.99
    if below.size > wanted:
        below.partition(below.size - wanted - 1)
        floor = float(np.clip(below[-wanted - 1], floor, -1e-3))
    top = float(np.clip(margins.max() * 1.001, 0.05, 1e12))
    parts = (
        [-np.inf],
        np.linspace(-1, floor, _BACKGROUND_STOPS, endpoint=False)[1:],
        np.linspace(floor, 0, _CANDIDATE_STOPS, endpoint=False),
        np.geomspace(1, 1 + top, _DETECTION_STOPS + 1) - 1,
    )
    return np.concatenate(parts).astype(np.float32)


def _levels(margins: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`searchsorted(stops, margins)`, with arithmetic for the evenly spaced background stops."""
    floor = float(stops[FLOOR])
    with np.errstate(over="ignore"):
        levels = np.ceil((margins + 1) * (FLOOR / (floor + 1))).clip(1, FLOOR).astype(np.uint8)
    high = margins > floor
    levels[high] = np.searchsorted(stops, margins[high])
    levels[margins == -np.inf] = 0
    return levels
