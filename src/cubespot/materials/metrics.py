"""How well a score map agrees with a truth mask: the diffusion paper's six figures, exactly."""

from dataclasses import dataclass

import numpy as np

from cubespot.core.errors import MismatchError


@dataclass(frozen=True, eq=False)
class Roc:
    """Rates of `score >= threshold`, at every distinct score from the highest down."""

    thresholds: np.ndarray
    """The scores, scaled to [0, 1] (the paper's tau)."""
    hits: np.ndarray
    false_alarms: np.ndarray

    @property
    def pd(self) -> np.ndarray:
        """Probability of detection (Eq. 17)."""
        return self.hits / self.hits[-1]

    @property
    def pf(self) -> np.ndarray:
        """Probability of false alarm (Eq. 17)."""
        return self.false_alarms / self.false_alarms[-1]


def roc(scores: np.ndarray, truth: np.ndarray) -> Roc:
    """The curves of a score map and a bool mask of its shape. NaN scores are left out."""
    scores, truth = np.asarray(scores), np.asarray(truth, bool)
    if scores.shape != truth.shape:
        raise MismatchError(
            f"The scores have shape {scores.shape} and the truth mask {truth.shape}. "
            "Give a mask of the same scene and window."
        )
    valid = np.isfinite(scores)
    targets, background = np.sort(scores[valid & truth]), np.sort(scores[valid & ~truth])
    if not targets.size or not background.size:
        raise MismatchError(
            f"The truth mask marks {targets.size} of the {valid.sum()} scored pixels. "
            "It needs both target (non-zero) and background (zero) pixels."
        )
    levels = np.union1d(targets, background)
    hits = targets.size - np.searchsorted(targets, levels)
    false_alarms = background.size - np.searchsorted(background, levels)
    above_lowest = levels.astype(np.float64) - float(levels[0])
    return Roc((above_lowest / (above_lowest[-1] or 1))[::-1], hits[::-1], false_alarms[::-1])


def evaluate(scores: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """ROC AUC, the two threshold areas, AUC_OA (Eq. 18), AUC_SNPR (Eq. 19) and average precision.

    Tied scores count as half right in the AUC, and enter the precision together.
    """
    curve = roc(scores, truth)
    pd, pf = curve.pd, curve.pf
    new_pd, new_pf = np.diff(pd, prepend=0), np.diff(pf, prepend=0)
    auc = float(new_pf @ (pd - new_pd / 2))
    # The area under a rate against the threshold is that class's mean scaled score.
    tau_pd, tau_pf = float(new_pd @ curve.thresholds), float(new_pf @ curve.thresholds)
    return {
        "auc": auc,
        "auc_tau_pd": tau_pd,
        "auc_tau_pf": tau_pf,
        "auc_oa": auc + tau_pd - tau_pf,
        "auc_snpr": tau_pd / tau_pf if tau_pf else float("inf") if tau_pd else 1.0,
        "ap": float(new_pd @ (curve.hits / (curve.hits + curve.false_alarms))),
    }
