"""Teach the denoiser to predict background noise (Eq. 14-15 of the diffusion paper)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from cubespot.core.progress import progress
from cubespot.materials.detectors.diffusion.denoiser import (
    Denoiser,
    one_torch_thread,
    predict_noise,
)


@dataclass(frozen=True, eq=False)
class Lessons:
    """What the network learns from. The noise is drawn once and reused in every epoch."""

    noisy: np.ndarray
    """(n, bands): x_t."""
    noise: np.ndarray
    """(n, bands): z less its mean."""
    whiten: np.ndarray
    """(bands, bands) W, with W W' the inverse of the noise's covariance."""


def weighted_loss(predicted: Tensor, noise: Tensor, whiten: Tensor) -> Tensor:
    """Eq. 15: the mean over (n, bands) rows of e' W W' e, e being the error."""
    return ((predicted - noise) @ whiten).square().sum() / len(noise)


def train(
    start: Denoiser,
    lessons: Lessons,
    *,
    rates: Sequence[float],
    batch_size: int,
    rng: np.random.Generator,
) -> Denoiser:
    """Run one epoch of Adam for each learning rate in `rates`.

    One thread does it: batches are too small to share, and the result is then the same on any
    number of cores.
    """
    with (
        one_torch_thread(),
        torch.inference_mode(False),
        torch.enable_grad(),
        progress("Training the denoiser", len(rates)) as advance,
    ):
        noisy, noise, whiten = start.tensors(lessons.noisy, lessons.noise, lessons.whiten)
        weights = [tensor.requires_grad_() for tensor in start.tensors(*start.weights)]
        optimiser = _Adam(weights)
        for rate in rates:
            order = torch.from_numpy(rng.permutation(len(noisy))).to(noisy.device)
            batches = zip(*(rows[order].split(batch_size) for rows in (noisy, noise)), strict=True)
            for inputs, wanted in batches:
                loss = weighted_loss(predict_noise(weights, inputs), wanted, whiten)
                optimiser.step(torch.autograd.grad(loss, weights), rate)
            advance(1)
    return replace(start, weights=tuple(tensor.detach().cpu().numpy() for tensor in weights))


class _Adam:
    """Torch's fused Adam. `torch.optim.Adam` imports the compiler, which takes over a second."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = [tensor.detach() for tensor in weights]
        self.means = [torch.zeros_like(tensor) for tensor in self.weights]
        self.squares = [torch.zeros_like(tensor) for tensor in self.weights]
        self.steps = [tensor.new_zeros(()) for tensor in self.weights]

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        # The fused kernel reads memory in order, whatever the strides say.
        dense = [gradient.contiguous() for gradient in gradients]
        adam(
            self.weights,
            dense,
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
