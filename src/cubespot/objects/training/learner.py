"""A model in training: one step at a time, with an exponential moving average of its weights."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.model.stored import place
from cubespot.objects.training.crops import Batch
from cubespot.objects.training.loss import assign, detection_loss, false_alarms
from cubespot.objects.training.optimiser import make_optimisers
from cubespot.objects.training.processes import Processes

_MAX_GRADIENT = 10.0
_AVERAGED_SHARE = 0.1


class Learner:
    """`model` holds the moving average, which is what gets validated and saved."""

    def __init__(self, model: Sdcm, processes: Processes, *, paper: bool) -> None:
        self.processes, self.paper, self.device = processes, paper, processes.device
        self.model = place(model, self.device).eval()
        self.network = copy.deepcopy(model.network).train()
        self.dtype = torch.bfloat16 if _has_bfloat16(self.device) else torch.float32
        if self.dtype == torch.bfloat16 and self.device.type == "cpu":
            _widen_depthwise(self.network)
        self._parallel = processes.in_step(self.network)
        self._averaged, self._live = (
            [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
            for network in (model.network, self.network)
        )
        self.optimisers = make_optimisers(self.network, paper=paper, dtype=self.dtype)
        self._weights = list(self.network.parameters())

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
        loss.backward()
        # Gradients are shared, so every process comes to the same verdict.
        if not torch.nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT).isfinite():
            return math.nan, []
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate
            optimiser.step()
        # The average spans a fixed share of the steps so far, however long the run.
        decay = 1 - 1 / (1 + _AVERAGED_SHARE * count)
        get_ema_multi_avg_fn(decay)(self._averaged, self._live, None)
        return loss.item(), false_alarms(cells, match)

    def fall_back(self) -> None:
        """Return to the averaged weights, and forget the momentum."""
        self.network.load_state_dict(self.model.network.state_dict())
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


class _Float32Conv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


def _widen_depthwise(network: nn.Module) -> None:
    """Keep depthwise convolutions past 3 x 3 in float32, whose gradients are 15 times as fast."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1 and layer.kernel_size[0] > 3:
            layer.__class__ = _Float32Conv


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
