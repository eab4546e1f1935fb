"""Scores as tail probabilities of the scene's own background, and the thresholds that follow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

Tail = Literal["plain", "cosine", "distance"]
"""The kind of a score: unbounded, at most 1, or positive with a power-law tail."""

# For each kind, to and from a scale on which the tail is roughly exponential.
_STRAIGHTENED: dict[Tail, tuple[Callable, Callable]] = {
    "plain": (np.positive, np.positive),
    "cosine": (lambda s: -np.log(np.maximum(1 - s, 1e-7)), lambda x: 1 - max(np.exp(-x), 2e-7)),
    "distance": (lambda s: np.log(np.maximum(s, 1e-30)), np.exp),
}
_HIGHEST_DEFAULT_RATE = 1e-4
_FALSE_ALARMS_PER_SCENE = 0.3
_PIXELS_IN_DEEPEST_TAIL = 20
_STEP = 4.0
_MOST_GROWTH = 2.0
_FEW = 0.009
_KNOTS = np.array([0.999, 0.99, 0.9, 0.75, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02])


def default_false_alarm_rate(valid_pixels: int) -> float:
    """A rate at which background alone usually gives no detection in the whole scene."""
    return min(_HIGHEST_DEFAULT_RATE, _FALSE_ALARMS_PER_SCENE / valid_pixels)


def fit_threshold(background: np.ndarray, rate: float, tail: Tail = "plain") -> float:
    """The score that a share `rate` of the (n,) background scores would exceed.

    The tail is read off in steps of four, as deep as 20 pixels support, and continued from there
    as an exponential with its typical step. Within the top 1%, no step may be more than twice the
    one before, so a few targets among the background cannot lift the threshold over themselves.
    """
    forward, back = _STRAIGHTENED[tail]
    deepest = min(max(rate, _PIXELS_IN_DEEPEST_TAIL / len(background)), 0.05)
    shares = deepest * _STEP ** np.arange(4, -1, -1)
    shares = shares[shares < 0.81]
    levels = np.quantile(forward(background.astype(np.float64)), 1 - shares)
    steps = np.diff(levels)
    for at in range(1, len(steps)):
        if shares[at + 1] < _FEW and steps[at - 1] > 0:
            steps[at] = min(steps[at], _MOST_GROWTH * steps[at - 1])
    further = np.log(deepest / rate) / np.log(_STEP)
    typical = min(np.median(steps), steps[-1]) or steps[-1]
    return float(back(levels[0] + steps.sum() + further * typical))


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
