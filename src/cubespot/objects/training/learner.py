"""A model in training: one step at a time, with a running average of its weights."""

import copy
import math

import torch
from accelerate import Accelerator
from torch import Tensor

from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.model.stored import place
from cubespot.objects.training.crops import Batch
from cubespot.objects.training.loss import assign, detection_loss, false_alarms
from cubespot.objects.training.optimiser import make_optimisers
from cubespot.objects.training.speed import (
    gains_from_bfloat16,
    keep_freed_memory,
    speed_up_depthwise,
)

_MAX_GRADIENT = 10.0
_AVERAGED_SHARE = 0.1


class Learner:
    """`average` is the model that gets validated and saved."""

    def __init__(self, model: Sdcm, accelerator: Accelerator, *, paper: bool) -> None:
        self.accelerator, self.paper, self.device = accelerator, paper, accelerator.device
        self.average = place(model, self.device).eval()
        self.network = copy.deepcopy(model.network).train()
        if self.device.type == "cpu":
            keep_freed_memory()
            speed_up_depthwise(self.network)
        self.dtype = torch.bfloat16 if gains_from_bfloat16(self.device) else torch.float32
        self.optimisers = make_optimisers(self.network, paper=paper, dtype=self.dtype)
        self._parallel = accelerator.prepare_model(self.network)
        self._weights = list(self.network.parameters())
        self._live, self._averaged = (
            [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
            for network in (self.network, self.average.network)
        )

    def step(self, batch: Batch, rate: float, count: int) -> tuple[float, list[list[float]]]:
        """Learn from the run's batch number `count`. Returns the loss and the false alarms.

        If the loss or its gradient is not finite, the loss is NaN and nothing is learnt.
        """
        xyxy, labels = batch.xyxy.to(self.device), batch.labels.to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
            cells = self._parallel(batch.channels.to(self.device))
        match = assign(cells, xyxy, labels)
        loss = detection_loss(cells, match, xyxy, labels, paper=self.paper).sum()
        for optimiser in self.optimisers:
            optimiser.zero_grad()
        self.accelerator.backward(loss)
        # Gradients are shared, so every process comes to the same verdict.
        if not torch.nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT).isfinite():
            return math.nan, []
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
        # The average spans a fixed share of the steps so far, however long the run.
        torch._foreach_lerp_(self._averaged, self._live, 1 / (1 + _AVERAGED_SHARE * count))
        return loss.item(), false_alarms(cells, match)

    def fall_back(self) -> None:
        """Return to the averaged weights, and forget the momentum."""
        self.network.load_state_dict(self.average.network.state_dict())
        for optimiser in self.optimisers:
            optimiser.state.clear()

    def state(self) -> dict[str, Tensor]:
        """What a resumed run needs besides the average."""
        tensors = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, slots in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}.{index}.{slot}": value for slot, value in slots.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Take up a `state`."""

        def under(prefix: str) -> dict[str, Tensor]:
            return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

        self.network.load_state_dict(under("network."))
        for number, optimiser in enumerate(self.optimisers):
            weights = [weight for group in optimiser.param_groups for weight in group["params"]]
            state: dict[int, dict[str, Tensor]] = {}
            for name, value in under(f"{number}.").items():
                index, slot = name.split(".")
                weight = weights[int(index)]
                # Fused optimisers need their state in the weight's own memory order.
                shaped = torch.empty_like(weight).copy_(value) if value.ndim else value
                state.setdefault(int(index), {})[slot] = shaped
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
