"""A path aggregation neck: coarse features flow down to the fine level, then back up."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cubespot.objects.description import Architecture
from cubespot.objects.model.layers import Residual, conv


class Neck(nn.Module):
    def __init__(self, design: Architecture) -> None:
        super().__init__()
        fine, middle, coarse = design.widths

        def merge(inputs: int, width: int) -> nn.Sequential:
            return nn.Sequential(
                conv(inputs, width), *(Residual(width) for _ in range(design.depth))
            )

        self.down_to_middle = merge(coarse + middle, middle)
        self.down_to_fine = merge(middle + fine, fine)
        self.halve_fine = conv(fine, fine, 3, 2)
        self.up_to_middle = merge(fine + middle, middle)
        self.halve_middle = conv(middle, middle, 3, 2)
        self.up_to_coarse = merge(middle + coarse, coarse)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> list[Tensor]:
        """Three maps in and out, each half the size of the one before."""
        middle = self.down_to_middle(torch.cat([_doubled(coarse), middle], dim=1))
        fine = self.down_to_fine(torch.cat([_doubled(middle), fine], dim=1))
        middle = self.up_to_middle(torch.cat([self.halve_fine(fine), middle], dim=1))
        coarse = self.up_to_coarse(torch.cat([self.halve_middle(middle), coarse], dim=1))
        return [fine, middle, coarse]


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2)
