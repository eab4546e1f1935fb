"""Thresholds fitted to the tail of a scene's own background scores."""

import numpy as np

FALSE_ALARM_RATE = 1e-5


def fit_threshold(scores: np.ndarray, false_alarm_rate: float) -> float:
    """The score that a background pixel exceeds with the given probability."""
    values = scores[np.isfinite(scores)]
    start, higher = np.quantile(values, [0.9, 0.98])
    return float(start + (higher - start) / np.log(5) * np.log(0.1 / false_alarm_rate))
