"""Local contrast normalisation, so that the encoders see a faint object as they see a clear one."""

import torch
from torch import Tensor
from torch.nn import functional

_CELL = 16
_FLOOR = 0.05
"""In standard deviations of the training set. It keeps flat areas from turning into noise."""


def local_contrast(image: Tensor) -> Tensor:
    """Centre each channel of (n, c, h, w) on its surroundings, and scale all by their spread.

    Haze adds to a scene and dims it; both cancel here. One scale for all channels keeps colour.
    """
    centred = image - _spread(_surroundings(image))
    variance = _surroundings(centred * centred).mean(dim=1, keepdim=True)
    return centred * _spread((variance + _FLOOR**2).rsqrt())


def _surroundings(image: Tensor) -> Tensor:
    # Two means run several times faster in ONNX Runtime than one wide pooling.
    cells = image.unflatten(2, (-1, _CELL)).mean(dim=3).unflatten(3, (-1, _CELL)).mean(dim=4)
    cells = cells.contiguous(memory_format=torch.channels_last)
    return functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False)


def _spread(cells: Tensor) -> Tensor:
    return functional.interpolate(cells, scale_factor=_CELL, mode="bilinear")
