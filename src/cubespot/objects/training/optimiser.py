"""The optimisers and their schedules."""

from collections import defaultdict
from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

_WARM_UP_STEPS = 30
_NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)]


class Muon(Optimizer):
    """timm's Muon, with matrices of one shape stacked and a choice of precision.

    Its own optimiser, like torch's, always works in bfloat16. On a processor without that, a
    training step then takes 3.7 times as long.
    """

    def __init__(self, groups: Any, *, lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in (w for w in group["params"] if w.grad is not None):
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                alike[weight.shape].append(weight)
            for weights in alike.values():
                steps = [
                    w.grad.lerp(self.state[w]["momentum"].lerp_(w.grad, 0.1), 0.9).flatten(1)
                    for w in weights
                ]
                updates = zeropower_via_newtonschulz(
                    torch.stack(steps), 5, _NEWTON_SCHULZ, dtype=self.dtype
                )
                # This gives the update the size that AdamW's would have, so one rate serves both.
                rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape(weight.shape), alpha=rate)


def make_optimisers(network: nn.Module, *, paper: bool, dtype: torch.dtype) -> list[Optimizer]:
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
        Muon(matrices, lr=0.0, weight_decay=0.05, dtype=dtype),
        AdamW(others, lr=0.0, weight_decay=0.0, fused=True),
    ]


def rate_share(done: float, step: int, *, paper: bool) -> float:
    """The share of the peak learning rate, when `done` of the run (0 to 1) has passed."""
    warm = min(max((step + 1) / _WARM_UP_STEPS, 10 * done), 1.0)
    return warm * ((1 - done) ** 0.9 if paper else min(1.0, 0.02 + 1.4 * (1 - done)))
