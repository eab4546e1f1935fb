"""Scores as tail probabilities of the scene's own background, and the thresholds that follow."""

from dataclasses import dataclass

import numpy as np

_HIGHEST_DEFAULT_RATE = 1e-4
_FALSE_ALARMS_PER_SCENE = 0.3
_PIXELS_IN_DEEPEST_TAIL = 30
_STEP = 4.0
_MOST_GROWTH = 2.0
_KNOTS = np.array([0.999, 0.99, 0.9, 0.75, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02])


def default_false_alarm_rate(valid_pixels: int) -> float:
    """A rate at which background alone usually gives no detection in the whole scene."""
    return min(_HIGHEST_DEFAULT_RATE, _FALSE_ALARMS_PER_SCENE / valid_pixels)


def fit_threshold(background: np.ndarray, rate: float, ceiling: float | None = None) -> float:
    """The score that a share `rate` of the (n,) background scores would exceed.

    The tail is read off as deep as 30 pixels support, and continued from there as an exponential.
    Its last stretch may be at most twice as wide as the one before, so a few targets that are left
    among the background cannot lift the threshold over themselves. Scores with a `ceiling` are
    fitted by the logarithm of their distance from it.
    """
    scores = background.astype(np.float64)
    if ceiling is not None:
        scores = -np.log(np.maximum(ceiling - scores, 1e-7))
    deepest = min(max(rate, _PIXELS_IN_DEEPEST_TAIL / len(scores)), 0.05)
    outer, inner, last = np.quantile(scores, 1 - deepest * _STEP ** np.array([2, 1, 0]))
    stretch = last - inner
    if inner > outer:
        stretch = min(stretch, _MOST_GROWTH * (inner - outer))
    threshold = inner + stretch * (1 + np.log(deepest / rate) / np.log(_STEP))
    return float(threshold if ceiling is None else ceiling - max(np.exp(-threshold), 2e-7))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Turns any score into -ln(the share of background that scores higher).

    Past the top 2% the scale continues in a straight line, so strong scores keep their order.
    """

    scores: np.ndarray
    slope: float

    @classmethod
    def fit(cls, background: np.ndarray) -> "Evidence":
        scores = np.quantile(background, 1 - _KNOTS)
        width = scores[-1] - scores[-3] or scores[-1] - scores[0] or 1.0
        return cls(scores, float(np.log(_KNOTS[-3] / _KNOTS[-1]) / width))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """float32 evidence of the same shape; NaN stays NaN."""
        # A sum of ramps, which is several times faster than np.interp on large images.
        evidence = np.maximum(scores - np.float32(self.scores[-1]), np.float32(0))
        evidence *= np.float32(self.slope)
        rises = np.diff(-np.log(_KNOTS))
        for low, high, rise in zip(self.scores[:-1], self.scores[1:], rises, strict=True):
            if high > low:
                ramp = np.clip(scores, np.float32(low), np.float32(high))
                ramp -= np.float32(low)
                ramp *= np.float32(rise / (high - low))
                evidence += ramp
        return evidence
