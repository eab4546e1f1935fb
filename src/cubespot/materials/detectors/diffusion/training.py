"""Teach the denoiser to predict background noise (Eq. 14-15 of the diffusion paper)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cubespot.core.progress import progress
from cubespot.materials.detectors.diffusion.denoiser import (
    Denoiser,
    one_torch_thread,
)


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
        optimiser = torch.optim.Adam(denoiser.parameters(), fused=True)
        for rate in rates:
            optimiser.param_groups[0]["lr"] = rate
            order = torch.from_numpy(rng.permutation(len(noisy))).to(noisy.device)
            batches = zip(*(rows[order].split(batch_size) for rows in (noisy, noise)), strict=True)
            for inputs, wanted in batches:
                weighted_loss(denoiser(inputs), wanted, whiten).backward()
                optimiser.step()
                optimiser.zero_grad()
            advance(1)
    return denoiser
