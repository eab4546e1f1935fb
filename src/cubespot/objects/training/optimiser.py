"""The optimisers and their schedules."""

from typing import Any

from timm.optim import Muon
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

_WARM_UP_STEPS = 30


def make_optimisers(network: nn.Module, *, paper: bool) -> list[Optimizer]:
    """Optimisers that together cover the network. The loop sets their rate at each step."""
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for name, weight in network.named_parameters():
        hidden = weight.ndim > 1 and weight.shape[1] > 1 and "outputs" not in name
        (matrices if hidden and "position" not in name else others).append(weight)
    if paper:
        groups: Any = [{"params": matrices, "weight_decay": 5e-4}, {"params": others}]
        return [SGD(groups, lr=0.0, momentum=0.9, nesterov=True)]
    return [
        # Its updates have the size of AdamW's, so one rate serves both.
        Muon(
            [{"params": matrices, "use_muon": True}],
            0.0,
            0.05,
            0.9,
            True,
            ns_coefficients="original",
        ),
        AdamW(others, lr=0.0, weight_decay=0.0, fused=True),
    ]


def rate_share(done: float, step: int, *, paper: bool) -> float:
    """The share of the peak learning rate, when `done` of the run (0 to 1) has passed."""
    warm = min(max((step + 1) / _WARM_UP_STEPS, 10 * done), 1.0)
    return warm * ((1 - done) ** 0.9 if paper else min(1.0, 0.02 + 1.4 * (1 - done)))
