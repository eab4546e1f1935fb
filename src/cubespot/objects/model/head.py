"""The dense head: a box, a confidence and class scores for each cell of three grids."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cubespot.objects.description import Architecture
from cubespot.objects.model.layers import conv

_PRIOR_CELLS = 3.0
_PRIOR_CONFIDENCE_LOGIT = -4.6
_MAX_LOG_SIZE = 5.0


class Cells(NamedTuple):
    """The head's output over the cells of all grids."""

    offsets: Tensor
    """(n, cells, 4): the centre's shift in strides, and the log of the size over the prior's."""
    confidence: Tensor
    """(n, cells) logits."""
    classes: Tensor
    """(n, cells, classes) logits."""
    centres: Tensor
    """(cells, 2): x and y in network pixels."""
    strides: Tensor
    """(cells, 1)."""

    def boxes(self) -> Tensor:
        """(n, cells, 4) xyxy in network pixels."""
        centre = self.centres + self.offsets[..., :2] * self.strides
        size = self.offsets[..., 2:].clamp(max=_MAX_LOG_SIZE).exp() * _PRIOR_CELLS * self.strides
        return torch.cat([centre - size / 2, centre + size / 2], dim=-1)


def encode(xyxy: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """The offsets with which these cells would give these boxes: the t of Eq. 12."""
    shift = ((xyxy[..., :2] + xyxy[..., 2:]) / 2 - centres) / strides
    size = (xyxy[..., 2:] - xyxy[..., :2]) / (_PRIOR_CELLS * strides)
    return torch.cat([shift, size.log()], dim=-1)


class Head(nn.Module):
    def __init__(self, classes: int, design: Architecture) -> None:
        super().__init__()
        self.strides = design.strides
        self.towers = nn.ModuleList(conv(width, width, 3) for width in design.widths)
        outputs = [nn.Conv2d(width, 5 + classes, 1) for width in design.widths]
        for output in outputs:
            assert output.bias is not None
            nn.init.normal_(output.weight, std=0.01)
            nn.init.zeros_(output.bias)
            nn.init.constant_(output.bias[4], _PRIOR_CONFIDENCE_LOGIT)
        self.outputs = nn.ModuleList(outputs)

    def forward(self, levels: list[Tensor]) -> Cells:
        values, places = [], []
        for level, tower, output, stride in zip(
            levels, self.towers, self.outputs, self.strides, strict=True
        ):
            values.append(output(tower(level)).flatten(2).transpose(1, 2))
            rows, cols = (torch.arange(size, device=level.device) for size in level.shape[2:])
            y, x = torch.meshgrid(rows + 0.5, cols + 0.5, indexing="ij")
            places.append(torch.stack([x, y, torch.ones_like(x)], dim=-1).flatten(0, 1) * stride)
        value, place = torch.cat(values, dim=1).float(), torch.cat(places)
        return Cells(value[..., :4], value[..., 4], value[..., 5:], place[:, :2], place[:, 2:])
