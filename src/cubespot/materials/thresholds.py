"""The thresholds that turn scores into lists."""

from collections.abc import Callable
from typing import Literal

import numpy as np

POSSIBLE, PROBABLE = 0.15, 0.6
"""An object is the touching pixels over the first probability, if one is over the second."""
BORNE_OUT = 0.35
"""The probability that is enough where another method's score stands out too."""
SURE = 0.9
"""An object that is less probable than this may be one of the false alarms that a rate counts."""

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
_COMMON_SHARE, _MOST_OF_IT = 0.003, 0.85


def default_false_alarm_rate(valid_pixels: int) -> float:
    """A rate at which background alone usually gives no detection in the whole scene."""
    return min(_HIGHEST_DEFAULT_RATE, _FALSE_ALARMS_PER_SCENE / valid_pixels)


def counted_threshold(background: np.ndarray, rate: float) -> float:
    """The lowest score that no more than a share `rate` of the (n,) background scores exceed."""
    place = len(background) - 1 - int(rate * len(background))
    return float(np.partition(background, place)[place])


def surviving_threshold(fitted: float, likely: np.ndarray, share: float) -> float:
    """The threshold, lowered if it would lose a material that covers a `share` of the scene.

    Such a material is part of the statistics that it is scored against, and scores low.
    `likely` are the scores of its pixels.
    """
    if share < _COMMON_SHARE or np.mean(likely > fitted) > _MOST_OF_IT:
        return fitted
    low, middle = np.quantile(likely.astype(np.float64), [0.02, 0.5])
    return float(np.nextafter(np.float32(low - (middle - low) / 4), np.float32(-np.inf)))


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
