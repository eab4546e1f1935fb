"""Which cells answer for which box, and the three-part loss (Eq. 12)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou, generalized_box_iou_loss

from cubespot.objects.model.head import Cells, encode

_CELLS_PER_BOX = 10
_OVERLAP_POWER = 4
_BOX_WEIGHT = 2.0
_FALSE_ALARM_SCORE, _FALSE_ALARM_OVERLAP = 0.15, 0.05


class Assignment(NamedTuple):
    """Each is (n, cells)."""

    box: Tensor
    """The index of the cell's box; meaningful where `positive`."""
    positive: Tensor
    quality: Tensor
    """The confidence that the cell should give: for a box's best cell, its best IoU."""
    overlap: Tensor
    """The IoU of the cell's own box with the nearest true one."""


@torch.no_grad()
def assign(cells: Cells, xyxy: Tensor, labels: Tensor) -> Assignment:
    """Give each of the (n, boxes) true boxes the cells in it that already find it best.

    This is the task-aligned assignment of TOOD (Feng et al., 2021).
    """
    real = (labels >= 0)[..., None]
    overlap = box_iou(xyxy, cells.boxes()) * real
    x, y = cells.centres.T
    left, top, right, bottom = xyxy[..., None].unbind(dim=-2)
    # A box thinner than a cell still takes the cells that it passes through.
    reach = cells.strides.min() / 2
    inside = (x > left - reach) & (x < right + reach) & (y > top - reach) & (y < bottom + reach)
    fitness = cells.confidence.sigmoid().sqrt()[:, None] * (overlap + 1e-3) ** _OVERLAP_POWER
    fitness = fitness * (inside & real)
    best = fitness.topk(_CELLS_PER_BOX, dim=-1)
    chosen = torch.zeros_like(inside).scatter_(-1, best.indices, best.values > 0)

    claim, box = torch.where(chosen, overlap, -1.0).max(dim=1)
    ceiling = (overlap * chosen).amax(dim=-1) / best.values[..., 0].clamp(min=1e-30)
    quality = fitness.gather(1, box[:, None])[:, 0] * ceiling.gather(1, box)
    return Assignment(box, claim >= 0, quality * (claim >= 0), overlap.amax(dim=1))


def detection_loss(
    cells: Cells, match: Assignment, xyxy: Tensor, labels: Tensor, *, paper: bool
) -> Tensor:
    """The class, box and confidence terms, as (3,).

    With `paper` they are Eq. 12: cross-entropy, smooth L1 and binary cross-entropy. Otherwise the
    box term is GIoU and the confidence learns how well the box fits.
    """
    crop, cell = match.positive.nonzero(as_tuple=True)
    box = match.box[crop, cell]
    truth = xyxy[crop, box]
    wanted = match.positive.float() if paper else match.quality
    weights = wanted[crop, cell]

    classes = functional.cross_entropy(
        cells.classes[crop, cell], labels[crop, box], reduction="none"
    )
    confidence = functional.binary_cross_entropy_with_logits(
        cells.confidence, wanted, reduction="none"
    )
    if paper:
        offsets = encode(truth, cells.centres[cell], cells.strides[cell])
        boxes = functional.smooth_l1_loss(cells.offsets[crop, cell], offsets, reduction="none").sum(
            1
        )
    else:
        boxes = _BOX_WEIGHT * generalized_box_iou_loss(cells.boxes()[crop, cell], truth)
    terms = [(classes * weights).sum(), (boxes * weights).sum(), confidence.sum()]
    return torch.stack(terms) / weights.sum().clamp(min=len(xyxy))


@torch.no_grad()
def false_alarms(cells: Cells, match: Assignment) -> list[list[float]]:
    """(crop, x, y) of each crop's most confident box on nothing, if it is confident at all."""
    score, cell = (cells.confidence.sigmoid() * (match.overlap < _FALSE_ALARM_OVERLAP)).max(dim=1)
    crop = (score > _FALSE_ALARM_SCORE).nonzero()
    return torch.cat([crop, cells.centres[cell[crop[:, 0]]]], dim=1).tolist()
