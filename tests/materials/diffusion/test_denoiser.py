"""The network, its loss and its training, against plain NumPy."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cubespot.materials.detectors.diffusion.forward import ForwardProcess

torch = pytest.importorskip("torch")

from cubespot.materials.detectors.diffusion import training  # noqa: E402
from cubespot.materials.detectors.diffusion.denoiser import Denoiser, one_torch_thread  # noqa: E402


@pytest.fixture
def denoiser(rng):
    denoiser = Denoiser(6, (16, 12, 8, 4), rng)
    for weight in denoiser.parameters():
        weight.detach().add_(torch.from_numpy(0.1 * rng.standard_normal(weight.shape)))
    return denoiser


def by_hand(denoiser, x):
    def activate(h, gain, bias):
        return np.tanh((h - h.mean()) / np.sqrt(h.var() + 1e-5) * gain + bias)

    w = [weight.detach().double().numpy() for weight in denoiser.parameters()]
    h = activate(w[0] @ x + w[1], w[2], w[3])
    for narrow, bias, gain, shift, widen, offset in (w[4:10], w[10:16], w[16:22]):
        h = h + widen @ activate(narrow @ h + bias, gain, shift) + offset
    return x + w[22] @ h + w[23]


def test_the_network_is_an_embedding_three_residual_layers_and_a_skip(denoiser, rng):
    pixels = rng.random((5, 6))
    expected = [by_hand(denoiser, pixel) for pixel in pixels]
    np.testing.assert_allclose(denoiser.noise(pixels), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("timestep", "mode", "repeats"),
    [
        (500, "gamma", 5),
        (500, "gamma", 1),
        (1000, "gamma", 30),
        (30, "gamma", 5),
        (200, "alpha", 3),
    ],
)
def test_suppression_repeats_the_update_and_never_overflows(denoiser, rng, timestep, mode, repeats):
    process, pixel = ForwardProcess.at(timestep, mode), rng.random(6)
    state = pixel
    for _ in range(repeats):
        state = (state - process.noise * by_hand(denoiser, state)) / process.signal
    growth = (1 - process.noise) / process.signal
    expected = state / growth**repeats if abs(growth) > 1 else state
    found = denoiser.suppress(pixel[None], process.signal, process.noise, repeats)
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_the_loss_is_equation_15(rng):
    predicted, noise = rng.normal(size=(2, 10, 4))
    inverse = np.linalg.inv(np.cov(rng.normal(size=(4, 30))))
    expected = np.mean([error @ inverse @ error for error in predicted - noise])
    tensors = map(torch.tensor, (predicted, noise, np.linalg.cholesky(inverse)))
    assert training.weighted_loss(*tensors).item() == pytest.approx(expected)


def test_training_matches_torchs_own_adam(denoiser, rng):
    pairs = training.TrainingPairs(*rng.normal(size=(2, 32, 6)), rng.normal(size=(6, 6)))
    rates, theirs = [1e-2, 5e-3, 1e-3], copy.deepcopy(denoiser)
    noisy, noise, whiten = map(denoiser.tensor, vars(pairs).values())
    optimiser = torch.optim.Adam(theirs.parameters(), foreach=False)
    for optimiser.param_groups[0]["lr"] in rates:
        optimiser.zero_grad()
        training.weighted_loss(theirs(noisy), noise, whiten).backward()
        optimiser.step()
    ours = training.train(denoiser, pairs, rates=rates, batch_size=32, rng=rng)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=0)


def test_training_nears_the_best_possible_denoiser(rng):
    """Where the background is +1 or -1, the best guess at the noise in x is x - tanh(x)."""
    noise = rng.standard_normal((4096, 1))
    pairs = training.TrainingPairs(rng.choice([-1, 1], (4096, 1)) + noise, noise, np.eye(1))
    with torch.inference_mode():  # as a caller may have set
        start, rates = Denoiser(1, (16, 16), rng), [1e-2] * 4 + [1e-3] * 2
        trained = training.train(start, pairs, rates=rates, batch_size=128, rng=rng)
    x = np.linspace(-2.5, 2.5, 21)[:, None]
    np.testing.assert_allclose(trained.noise(x), x - np.tanh(x), atol=0.12)


def test_the_thread_limit_is_local_and_undone():
    def counts():
        before = torch.get_num_threads()
        with one_torch_thread():
            inside = torch.get_num_threads()
        return before, inside, torch.get_num_threads()

    original = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with one_torch_thread(), ThreadPoolExecutor(1) as pool:
            assert pool.submit(counts).result() == (3, 1, 3)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(original)
