"""What makes a training step quick on the hardware at hand. None of it changes the model."""

import ctypes
import platform
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def gains_from_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Stop glibc from returning each step's activations to the system, to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**30)


def speed_up_depthwise(network: nn.Module) -> None:
    """Take over the gradients of wide depthwise convolutions, for training on a CPU.

    oneDNN has no fast kernel for those past 3 x 3: two such layers took 40% of a step.
    """
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and layer.groups == layer.in_channels == layer.out_channels
            and layer.kernel_size[0] > 3
            and layer.kernel_size == tuple(2 * int(side) + 1 for side in layer.padding)
            and layer.dilation == (1, 1)
            and layer.bias is None
        ):
            layer.forward = partial(_depthwise, layer)  # type: ignore[method-assign]


def _depthwise(layer: nn.Conv2d, image: Tensor) -> Tensor:
    return _Depthwise.apply(image, layer.weight.to(image.dtype), layer.stride, layer.padding)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, stride: Any, padding: Any) -> Tensor:
        ctx.save_for_backward(image, weight)
        ctx.stride, ctx.padding = stride, padding
        return functional.conv2d(image, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        image, weight = ctx.saved_tensors
        (down, across), (above, beside) = ctx.stride, ctx.padding
        spread = torch.zeros_like(image)
        spread[..., ::down, ::across] = gradient
        of_image = functional.conv2d(
            spread, weight.flip(2, 3), None, 1, ctx.padding, 1, len(weight)
        )
        padded = functional.pad(image.permute(0, 2, 3, 1), (0, 0, beside, beside, above, above))
        padded, gradient = padded.float(), gradient.permute(0, 2, 3, 1).float().contiguous()
        rows, cols = gradient.shape[1:3]
        taps = [
            (padded[:, y::down, x::across][:, :rows, :cols] * gradient).sum((0, 1, 2))
            for y, x in product(*map(range, weight.shape[2:]))
        ]
        return of_image, torch.stack(taps, dim=1).view(weight.shape).to(weight.dtype), None, None
