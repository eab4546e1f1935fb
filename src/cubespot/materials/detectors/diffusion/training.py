"""Teach the denoiser to predict background noise (Eq. 14-15 of the diffusion paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from cubespot.core.progress import progress
from cubespot.materials.detectors.diffusion.denoiser import (
    Denoiser,
    one_torch_thread,
)

_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
_ADAM |= {"fused": True, "amsgrad": False, "maximize": False}


@dataclass(frozen=True, eq=False)
class TrainingPairs:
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
    denoiser: Denoiser,
    pairs: TrainingPairs,
    *,
    rates: Sequence[float],
    batch_size: int,
    rng: np.random.Generator,
) -> Denoiser:
    """Run one epoch of Adam for each learning rate in `rates`, and return the denoiser.

    One thread does it: batches are too small to share, and the result is then the same on any
    number of cores.
    """
    with (
        one_torch_thread(),
        torch.inference_mode(False),
        torch.enable_grad(),
        progress("Training the denoiser", len(rates)) as advance,
    ):
        noisy, noise, whiten = map(denoiser.tensor, (pairs.noisy, pairs.noise, pairs.whiten))
        weights = list(denoiser.parameters())
        # torch.optim.Adam imports the compiler, which takes longer than a whole search.
        means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        steps = [weight.new_zeros(()) for weight in weights]
        for rate in rates:
            order = torch.from_numpy(rng.permutation(len(noisy))).to(noisy.device)
            batches = zip(*(rows[order].split(batch_size) for rows in (noisy, noise)), strict=True)
            for inputs, wanted in batches:
                loss = weighted_loss(denoiser(inputs), wanted, whiten)
                # The fused kernel reads memory in order, whatever the strides say.
                gradients = [part.contiguous() for part in torch.autograd.grad(loss, weights)]
                with torch.no_grad():
                    adam(list(weights), gradients, means, squares, [], steps, lr=rate, **_ADAM)
            advance(1)
    return denoiser
