"""The diffusion paper's denoiser (Section 2.3.2): a residual network that sees one pixel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from cubespot.engine.devices import find_device

# Once the skip has multiplied a pixel by this, float32 cannot hold what the layers add to it.
_UNSEEN_GAIN = 1e8


class Denoiser(nn.Module):
    """An embedding of `widths[0]` channels, then a residual layer through each other width.

    t is fixed, so it is no input. The first weights come from `rng`, the same on any device.
    """

    def __init__(
        self, bands: int, widths: Sequence[int], rng: np.random.Generator, device: str = "cpu"
    ) -> None:
        super().__init__()
        self.device = find_device(device)
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.no_grad():
            self.embed = _layer(bands, widths[0])
            self.branches = nn.ModuleList(
                _layer(widths[0], width).append(nn.Linear(width, widths[0])) for width in widths[1:]
            )
            self.output = nn.Linear(widths[0], bands)
            for layer in (layer for layer in self.modules() if isinstance(layer, nn.Linear)):
                bound = layer.in_features**-0.5
                for weight in layer.parameters():
                    weight.copy_(torch.from_numpy(rng.uniform(-bound, bound, weight.shape)))
            self.to(self.device)

    def forward(self, pixels: Tensor) -> Tensor:
        """Epsilon of Eq. 13, from (n, bands) to (n, bands)."""
        hidden = self.embed(pixels)
        for branch in self.branches:
            hidden = hidden + branch(hidden)
        return pixels + self.output(hidden)

    def tensor(self, array: np.ndarray) -> Tensor:
        """A float32 copy of an array on the network's device."""
        return torch.from_numpy(np.array(array, np.float32, order="C")).to(self.device)

    def noise(self, pixels: np.ndarray) -> np.ndarray:
        """The noise that it sees in (n, bands) pixels."""
        with one_torch_thread(), torch.inference_mode():
            return self(self.tensor(pixels)).cpu().numpy()

    def suppress(self, pixels: np.ndarray, signal: float, noise: float, repeats: int) -> np.ndarray:
        """Apply `x <- (x - noise * net(x)) / signal` to (n, bands) pixels, `repeats` times.

        Through the skip, each repeat multiplies x by (1 - noise) / signal: -59 at t = 500. Where
        that makes x grow, it is divided out of the result, which changes no Mahalanobis distance.
        """
        growth, gain = (1 - noise) / signal, 1.0
        with one_torch_thread(), torch.inference_mode():
            state = self.tensor(pixels)
            for _ in range(repeats):
                state = (state - noise * self(state)) / signal
                gain *= growth if abs(growth) > 1 else 1
                if abs(gain) > _UNSEEN_GAIN:
                    break
            return (state / gain).cpu().numpy()


def _layer(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.Tanh())


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Keep torch from starting a pool inside the engine's.

    OpenMP's limit belongs to the calling thread; `torch.set_num_threads` would affect others.
    """
    # Torch sets a thread's limit at its first use, which must not come after ours.
    torch.get_num_threads()
    with _openmp().limit(limits=1):
        yield
