"""Score a saved or in-memory score map against a truth mask."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.errors import OptionError
from cubespot.io.masks import read_image, read_mask
from cubespot.materials import metrics


def evaluate(scores: Any, truth: Any, *, layer: int | None = None) -> dict[str, float]:
    """The metrics `auc`, `auc_tau_pd`, `auc_tau_pf`, `auc_oa`, `auc_snpr` and `ap`.

    `scores` is a `Result`, an array, a score file or a result folder; `truth` is an array or a
    file that is non-zero on the target. `layer`, from 1, picks one of several materials.
    """
    if not isinstance(scores, str | PathLike):
        scores = np.asarray(scores)
    elif Path(scores).is_dir():
        envi = Path(scores, "scores.img")
        scores = envi if envi.exists() else Path(scores, "scores.tif")
    # A float64 array keeps its digits: rounding would make ties.
    image = np.atleast_3d(scores) if isinstance(scores, np.ndarray) else read_image(scores)
    layers = image.shape[2]
    if (layer is None and layers > 1) or not 1 <= (layer or 1) <= layers:
        raise OptionError(f"The scores have {layers} layers. Pick one with --layer 1 to {layers}.")
    return metrics.evaluate(image[..., (layer or 1) - 1], read_mask(truth, image.shape[:2]))
