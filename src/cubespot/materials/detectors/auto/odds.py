"""From the network's log-odds to probabilities: the prior of a large search, and competition."""

import numpy as np

from cubespot.engine.spatial import Smoother
from cubespot.materials.maps import ScoreMaps
from cubespot.materials.thresholds import POSSIBLE

# The network was fitted to scenes of about this size, which held about so many target pixels.
_USUAL_PIXELS, _USUAL_TARGET_PIXELS = 15_000, 10
_EVIDENCE_STEPS = 4
_ROUNDS = 20
_WHITE = 1.15
# On scenes left out, the network is too sure of what a click means.
_CLICK_SHIFT = -0.25
_SOFTEST_HIGH, _SOFTEST_LOW = 4.0, 20.0
_STRIP_VALUES = 2**17


def prior_shifts(odds: ScoreMaps, pixels: int, clicked: np.ndarray, share: float = 1) -> np.ndarray:
    """(materials,) log-odds to add, for the many chances of a false match in a large search.

    This is expectation-maximisation of the prior: a material that shows all over the scene keeps
    its odds, and one that shows nowhere else must be that much clearer. `odds` may be those of a
    `share` of the scene's `pixels`. A `clicked` material is known to be there, and loses half.
    """
    looks = max(pixels / _USUAL_PIXELS, 1) * len(odds) ** 0.5
    shifts = np.zeros(len(odds))
    if looks == 1:
        return _CLICK_SHIFT * clicked
    lowest = np.log(POSSIBLE / (1 - POSSIBLE))
    levels = lowest + (np.arange(16 * _EVIDENCE_STEPS) + 0.5) / _EVIDENCE_STEPS
    counts, best = np.zeros(len(odds) * len(levels)), odds.best()
    for plane, owners in odds.slots():
        wins = (plane > lowest) & (plane == best)
        steps = ((plane[wins] - lowest) * _EVIDENCE_STEPS).clip(max=len(levels) - 1).astype(int)
        counts += np.bincount(owners[wins].astype(int) * len(levels) + steps, minlength=len(counts))
    for _ in range(_ROUNDS):
        chances = 1 / (1 + np.exp(-levels - shifts[:, None]))
        found = np.vecdot(counts.reshape(chances.shape), chances * (chances > POSSIBLE)) / share
        shifts = np.log(np.minimum((1 + found / _USUAL_TARGET_PIXELS) / looks, 1))
    return np.where(clicked, shifts / 2 + _CLICK_SHIFT, shifts)


def is_white_noise(variances: np.ndarray, pixels: int) -> bool:
    """Whether a scene's correlation eigenvalues are those of bands with nothing in common."""
    return bool(variances.max() < _WHITE * (1 + (len(variances) / pixels) ** 0.5) ** 2)


def noise_ceiling(deviations: np.ndarray) -> np.ndarray:
    """In white noise the likelihood ratio is known, and no odds can be higher.

    `deviations` is the (rows, cols) matched filter, in standard deviations; NaN is no data.
    """
    smooth, own = Smoother(~np.isnan(deviations)), np.nan_to_num(deviations)
    # At an edge fewer pixels are averaged, so a mean counts as that of half a window.
    best = np.maximum(own, np.maximum(2 * smooth.near(own), 5 * smooth.wide(own)))
    return best * np.abs(best) / 2 - np.float32(np.log(_USUAL_PIXELS))


def to_probabilities(odds: ScoreMaps, shifts: np.ndarray) -> ScoreMaps:
    """Convert in place. The best material of a pixel keeps its probability; the others get that
    probability times their odds against it.
    """
    shifts, planes = shifts.astype(np.float32), odds.planes
    height = max(_STRIP_VALUES // (len(planes) * odds.shape[1]), 1)
    for top in range(0, odds.shape[0], height):
        strip = np.s_[:, top : top + height]
        own = shifts[:, None, None] if odds.owners is None else shifts[odds.owners[strip]]
        logits = _softened(planes[strip] + own)
        best = logits.max(axis=0)
        planes[strip] = np.exp(logits - np.maximum(best, 0)) / (1 + np.exp(-np.abs(best)))
    return odds


def _softened(logits: np.ndarray) -> np.ndarray:
    """Extreme odds are never that reliable, and float32 would round them all to 0 or 1."""
    scale = np.where(logits > 0, np.float32(_SOFTEST_HIGH), np.float32(_SOFTEST_LOW))
    return scale * np.arcsinh(logits / scale)
