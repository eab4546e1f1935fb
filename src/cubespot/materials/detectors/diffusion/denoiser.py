"""The diffusion paper's denoiser (Section 2.3.2): a residual network that sees one pixel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn import functional

from cubespot.engine.devices import find_device

# Once the skip has multiplied a pixel by this, float32 cannot hold what the layers add to it.
_UNSEEN_GAIN = 1e8


@dataclass(frozen=True, eq=False)
class Denoiser:
    """The network's weights, as arrays: it pickles, and any thread may run it."""

    weights: tuple[np.ndarray, ...]
    """In order of use: a matrix and a bias for each product, a gain and a bias for each norm."""
    device: str = "cpu"
    """cpu, cuda or auto, looked up by the process that runs it."""

    @classmethod
    def untrained(
        cls, bands: int, widths: Sequence[int], rng: np.random.Generator, device: str = "cpu"
    ) -> "Denoiser":
        """An embedding of `widths[0]` channels, then a residual layer through each other width."""

        def linear(inputs: int, outputs: int) -> list[np.ndarray]:
            bound = inputs**-0.5
            return [rng.uniform(-bound, bound, shape) for shape in ((outputs, inputs), outputs)]

        weights = [*linear(bands, widths[0]), np.ones(widths[0]), np.zeros(widths[0])]
        for width in widths[1:]:
            weights += [*linear(widths[0], width), np.ones(width), np.zeros(width)]
            weights += linear(width, widths[0])
        weights += linear(widths[0], bands)
        return cls(tuple(array.astype(np.float32) for array in weights), device)

    def tensors(self, *arrays: np.ndarray) -> list[Tensor]:
        """Float32 copies of arrays on the network's device."""
        device = find_device(self.device)
        return [torch.from_numpy(np.array(a, np.float32, order="C")).to(device) for a in arrays]

    def noise(self, pixels: np.ndarray) -> np.ndarray:
        """The noise that it sees in (n, bands) pixels."""
        with one_torch_thread(), torch.inference_mode():
            state, *weights = self.tensors(pixels, *self.weights)
            return predict_noise(weights, state).cpu().numpy()

    def suppress(self, pixels: np.ndarray, signal: float, noise: float, repeats: int) -> np.ndarray:
        """Apply `x <- (x - noise * net(x)) / signal` to (n, bands) pixels, `repeats` times.

        Through the skip, each repeat multiplies x by (1 - noise) / signal: -59 at t = 500. Where
        that makes x grow, it is divided out of the result, which changes no Mahalanobis distance.
        """
        growth, gain = (1 - noise) / signal, 1.0
        with one_torch_thread(), torch.inference_mode():
            state, *weights = self.tensors(pixels, *self.weights)
            for _ in range(repeats):
                state = (state - noise * predict_noise(weights, state)) / signal
                gain *= growth if abs(growth) > 1 else 1
                if abs(gain) > _UNSEEN_GAIN:
                    break
            return (state / gain).cpu().numpy()


def predict_noise(weights: Sequence[Tensor], pixels: Tensor) -> Tensor:
    """Epsilon of Eq. 13, from (n, bands) to (n, bands). t is fixed, so it is no input."""
    hidden = _layer(pixels, *weights[:4])
    for at in range(4, len(weights) - 2, 6):
        branch = _layer(hidden, *weights[at : at + 4])
        hidden = hidden + functional.linear(branch, weights[at + 4], weights[at + 5])
    return pixels + functional.linear(hidden, weights[-2], weights[-1])


def _layer(inputs: Tensor, matrix: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    hidden = functional.linear(inputs, matrix, bias)
    return torch.tanh(functional.layer_norm(hidden, gain.shape, gain, shift))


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
