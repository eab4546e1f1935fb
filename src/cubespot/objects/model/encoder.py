"""One stream's encoder: any timm architecture that has features at the three strides."""

from typing import Any

import timm
import torch
from torch import nn

from cubespot.core.errors import OptionError


def make_encoder(name: str, inputs: int, strides: tuple[int, ...], **loading: Any) -> nn.Module:
    """A module that turns (n, inputs, h, w) into a map at each stride, without the later stages.

    `loading` goes to `timm.create_model`, to start from trained weights.
    """
    if not timm.is_model(name):
        raise OptionError(f"timm has no encoder '{name}'. See timm.list_models().")
    with torch.device("meta"):
        outline = timm.create_model(name.partition(".")[0])
    stages = [stage["reduction"] for stage in getattr(outline, "feature_info", [])]
    if not set(strides) <= set(stages):
        raise OptionError(
            f"The encoder '{name}' has no features at strides {strides}. "
            "Choose a convolutional one, such as resnet18."
        )
    picks = tuple(len(stages) - 1 - stages[::-1].index(stride) for stride in strides)
    if hasattr(outline, "prune_intermediate_layers"):
        loading["feature_cls"] = "getter"
    return timm.create_model(
        name, in_chans=inputs, features_only=True, out_indices=picks, **loading
    )


def feature_widths(encoder: Any) -> list[int]:
    """The channels of each map that an encoder gives."""
    return encoder.feature_info.channels()
