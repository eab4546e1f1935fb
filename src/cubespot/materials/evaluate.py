"""Score a saved or in-memory score map against a truth mask."""

from os import PathLike
from pathlib import Path

import numpy as np

from cubespot.core.errors import OptionError
from cubespot.io.cubes.dispatch import open_source
from cubespot.io.masks import read_image, read_mask
from cubespot.io.opening import Image
from cubespot.io.rasters import saved_raster
from cubespot.materials import metrics


def evaluate(scores: Image, truth: Image, layer: int | None = None) -> dict[str, float]:
    """Score a score map against a truth mask.

    Parameters
    ----------
    scores
        A `Result`, an array, a score file or a result's folder.
    truth
        An array or a file that is non-zero on the target.
    layer
        Picks one of several materials, from 1.

    Returns
    -------
    dict
        `auc`, `ap`, `auc_tau_pd`, `auc_tau_pf`, `auc_oa` and `auc_snpr`.

    Examples
    --------
    >>> cubespot.evaluate(np.array([[0.9, 0.8], [0.7, 0.1]]), np.array([[1, 0], [1, 0]]))["auc"]
    0.75
    """
    if not isinstance(scores, str | PathLike):
        scores = np.asarray(scores)
    elif Path(scores).is_dir():
        scores = saved_raster(Path(scores), "scores")
    # A float64 array keeps its digits: rounding would make ties.
    image = np.atleast_3d(scores) if isinstance(scores, np.ndarray) else read_image(scores)
    layers = image.shape[2]
    if (layer is None and layers > 1) or not 1 <= (layer or 1) <= layers:
        raise OptionError(f"The scores have {layers} layers. Pick one with --layer 1 to {layers}.")
    georef = None if isinstance(scores, np.ndarray) else open_source(scores).georef
    return metrics.evaluate(image[..., (layer or 1) - 1], read_mask(truth, image.shape, georef))
