"""Each block against its equations, worked out separately in NumPy."""

from itertools import combinations, product

import numpy as np
import pytest
import timm.optim
import torch
from scipy.special import erf, expit, log_softmax, softmax
from sklearn.decomposition import PCA
from squares import TINY

from cubespot.background.moments import Moments
from cubespot.objects.description import Architecture, Description
from cubespot.objects.model.bands import SpectralFilter, select_bands, split_bands
from cubespot.objects.model.head import Head, encode
from cubespot.objects.model.neck import Neck
from cubespot.objects.model.scl import CrossModalBlock, SemanticConsistency
from cubespot.objects.model.sda import SpectralDiscrepancy
from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.model.sgg import SpectralGate
from cubespot.objects.training.loss import assign, detection_loss
from cubespot.objects.training.optimiser import Muon, rate_share
from cubespot.objects.training.options import TrainOptions


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def array(tensor):
    return tensor.detach().double().numpy()


def linear(layer, x):
    return x @ array(layer.weight).reshape(len(layer.weight), -1).T + array(layer.bias)


def normed(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def ffn(layers, x):
    hidden = linear(layers[1], normed(x))
    return linear(layers[3], hidden * (1 + erf(hidden / 2**0.5)) / 2)


def attend(layer, queries, context, keep=None):
    """Eq. 3-5, one head and one query at a time."""
    q, k, v = linear(layer.query, queries), linear(layer.key, context), linear(layer.value, context)
    result = np.zeros_like(q)
    for head, row in product(np.split(np.arange(q.shape[1]), layer.heads), range(len(q))):
        similarity = k[:, head] @ q[row, head]
        best = np.argsort(-similarity)[:keep]
        result[row, head] = softmax(similarity[best] / len(head) ** 0.5) @ v[best][:, head]
    return linear(layer.output, result)


@pytest.mark.parametrize(("share", "keep"), [(0.25, 3), (0.5, 6), (1.0, 12)])
def test_scl_block_follows_equations_1_to_5(share, keep):
    block = CrossModalBlock(8, Architecture(heads=2, top_k=share))
    tokens = torch.randn(1, 12, 8)
    both, expected = array(tokens[0]), []
    for stream in (both[:6], both[6:]):
        starred = stream + attend(block.attention, normed(stream), normed(both), keep)
        expected.append(starred + ffn(block.feed_forward, starred))
    np.testing.assert_allclose(array(block(tokens)[0]), np.vstack(expected), atol=1e-5)


def test_scl_passes_information_between_streams_within_a_window_only():
    scl = SemanticConsistency(8, 8, Architecture(heads=2))
    visible, infrared = torch.randn(2, 1, 8, 16, 24)
    changed = infrared.clone()
    changed[..., 8:, 16:] = torch.randn(8, 8, 8)
    moved = (scl(visible, changed)[0] - scl(visible, infrared)[0]).abs().amax(dim=(0, 1)) > 1e-6
    assert moved[8:, 16:].all()
    assert moved.sum() == 64


@pytest.mark.parametrize("cols", [4, 8])
def test_sgg_follows_equations_6_to_8(cols):
    gate, features = SpectralGate(3, 4), torch.randn(2, 3, 4, cols)
    gate.norm.weight.data = torch.tensor([2.0, -1.0, 0.5])
    x, gamma = array(features), array(gate.norm.weight)[:, None, None]
    standard = (x - x.mean((0, 2, 3), keepdims=True)) / np.sqrt(
        x.var((0, 2, 3), keepdims=True) + 1e-5
    )
    expected = x * expit(abs(gamma) / abs(gamma).sum() * gamma * standard)
    for t in np.split(expected, cols // 4, axis=3):
        mean, variance = t.mean((2, 3), keepdims=True), t.var((2, 3), keepdims=True)
        energy = 4 * (variance + 1e-4) / ((t - mean) ** 2 + 2 * variance + 2e-4)
        t *= expit(1 / energy)
    np.testing.assert_allclose(array(gate(features)), expected, atol=1e-5)


def test_sda_follows_equations_10_and_11():
    sda = SpectralDiscrepancy(2, Architecture(widths=(8, 8, 8), sda_widths=(4, 4, 4), sgg=False))
    spectral, spatial = torch.randn(1, 4, 2, 2), torch.randn(1, 8, 2, 2)
    queries = linear(sda.embed, array(spectral).reshape(4, 4).T)
    context = array(spatial).reshape(8, 4).T
    refined = queries + context + attend(sda.cross_attention, normed(queries), normed(context))
    placed = normed(refined) + array(sda.position)
    decoded = refined + attend(sda.self_attention, placed, placed)
    expected = decoded + ffn(sda.feed_forward, decoded)
    np.testing.assert_allclose(array(sda(spectral, spatial)).reshape(8, 4).T, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_band_selection_equals_an_exhaustive_search_on_the_pixels(seed):
    pixels = np.random.default_rng(seed).normal(size=(60, 9)).cumsum(axis=1)

    def error(kept):
        total = 0
        for band in set(range(9)) - set(kept):
            near = [k for k in kept if k < band][-1:] + [k for k in kept if k > band][:1]
            total += np.linalg.lstsq(pixels[:, near], pixels[:, band])[1][0]
        return total

    assert tuple(select_bands(pixels.T @ pixels)) == min(combinations(range(9), 3), key=error)


@pytest.mark.parametrize(
    ("wavelengths", "expected"),
    [
        ([900, 450, 550, 650], [[1, 2, 3], [0]]),
        ([470, 520, 570, 620], [[0, 1], [2, 3]]),
        (None, [[0, 1], [2, 3]]),
    ],
)
def test_streams_split_at_760_nm_or_in_halves(wavelengths, expected):
    found = split_bands(np.arange(4), wavelengths and np.array(wavelengths))
    assert [bands.tolist() for bands in found] == expected


def test_the_filter_gives_standard_bands_and_the_principal_components(rng):
    pixels = rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6)) + 40
    spectral = SpectralFilter(6, Architecture(components=2))
    spectral.fit(Moments.of(pixels), np.arange(6), None)
    channels = array(spectral(torch.tensor(pixels).float()[None, None]))[0, :, 0].T
    standard = (pixels - pixels.mean(0)) / pixels.std(0, ddof=1)
    np.testing.assert_allclose(channels[:, :6], standard[:, [2, 1, 0, 5, 4, 3]], atol=1e-4)
    for ours, theirs in zip(channels[:, 6:].T, PCA(2).fit_transform(standard).T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.99999


@pytest.mark.parametrize("bands", [1, 2, 3, 200])
def test_the_filter_takes_any_band_count(bands, rng):
    spectral = SpectralFilter(bands, Architecture())
    spectral.fit(Moments.of(rng.normal(size=(300, bands))), np.arange(bands), None)
    assert spectral.projection.isfinite().all()
    assert spectral.projection[:, :6].sum(dim=0).tolist() == [1] * 6


def test_each_level_of_the_neck_hears_from_every_other():
    levels = [
        torch.randn(2, w, s, s, requires_grad=True)
        for w, s in zip(TINY.widths, (8, 4, 2), strict=True)
    ]
    for before, after in zip(levels, Neck(TINY)(*levels), strict=True):
        assert after.shape == before.shape
        assert all(
            g.any() for g in torch.autograd.grad(after.square().sum(), levels, retain_graph=True)
        )


def head_cells():
    cells = Head(3, TINY)(
        [torch.randn(1, w, s, s) for w, s in zip(TINY.widths, (8, 4, 2), strict=True)]
    )
    return cells._replace(
        offsets=torch.randn_like(cells.offsets) / 2, classes=torch.randn(1, 84, 3)
    )


def test_the_head_decodes_a_cell_about_its_centre():
    cells = head_cells()
    cells.offsets[0, 64 + 6] = torch.tensor([0.5, -1, 0, np.log(2)])  # stride 8, row 1, column 2
    assert cells.boxes()[0, 70].tolist() == pytest.approx([24 - 12, 4 - 24, 24 + 12, 4 + 24])
    torch.testing.assert_close(encode(cells.boxes(), cells.centres, cells.strides), cells.offsets)


def test_the_papers_loss_follows_equation_12():
    cells, xyxy, labels = head_cells(), torch.tensor([[[4.0, 6, 24, 20]]]), torch.tensor([[2]])
    match = assign(cells, xyxy, labels)
    chosen = match.positive[0].numpy()
    centres, strides = array(cells.centres)[chosen], array(cells.strides)[chosen]
    t = np.hstack([([14, 13] - centres) / strides, np.log([20, 14] / (3 * strides))])
    gap, confidence = abs(t - array(cells.offsets[0])[chosen]), expit(array(cells.confidence[0]))
    expected = [
        -log_softmax(array(cells.classes[0]), axis=1)[chosen, 2].sum(),
        np.where(gap < 1, gap**2 / 2, gap - 0.5).sum(),
        -np.log(np.where(chosen, confidence, 1 - confidence)).sum(),
    ]
    found = detection_loss(cells, match, xyxy, labels, paper=True)
    np.testing.assert_allclose(array(found), np.array(expected) / chosen.sum(), rtol=1e-5)


def test_a_box_smaller_than_a_cell_is_assigned_and_padding_is_not():
    xyxy = torch.tensor([[[0, 0, 1, 1], [7.6, 7.6, 8.2, 8.2]]])
    match = assign(head_cells(), xyxy, torch.tensor([[-1, 0]]))
    assert set(match.box[match.positive].tolist()) == {1}


def describe(architecture, window=64):
    return Description(
        architecture=architecture, classes=("a", "b"), bands=16, window=window, span=32
    )


@pytest.mark.parametrize(
    "off", [{}, {"scl": False}, {"sgg": False}, {"sda": False}, {"streams": 1}, {"top_k": 1.0}]
)
def test_every_weight_learns_whichever_modules_are_on(off):
    model = Sdcm(describe(TINY.model_copy(update=off)))
    model.filter.projection.normal_()
    xyxy, scores = model(torch.randn(2, 32, 64, 16))
    (xyxy.square().mean() + scores.square().mean()).backward()
    assert scores.shape == (2, 2 * (256 + 64 + 16), 2)
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []
    kinds = {type(module) for module in model.modules()}
    assert (SemanticConsistency in kinds) == ("scl" not in off and "streams" not in off)
    assert (SpectralGate in kinds) == ("sgg" not in off)
    assert (SpectralDiscrepancy in kinds) == ("sda" not in off)


@pytest.mark.parametrize(
    ("preset", "low", "high"), [("default", 0, 8e6), ("paper", 0.85 * 53.9e6, 1.15 * 53.9e6)]
)
def test_presets_have_their_stated_size(preset, low, high):
    with torch.device("meta"):
        model = Sdcm(describe(TrainOptions(preset=preset).architecture(), 640))
    assert low < sum(weight.numel() for weight in model.parameters()) < high


def test_muon_steps_as_timms_does():
    ours, theirs = (torch.nn.Parameter(torch.zeros(8, 6, 2, 2)) for _ in range(2))
    optimisers = [
        Muon([ours], lr=0.1, weight_decay=0.1, dtype=torch.float32),
        timm.optim.Muon([theirs], 0.1, 0.1, 0.9, nesterov=True, ns_coefficients="original"),
    ]
    for gradient in torch.randn(3, 8, 6, 2, 2, generator=torch.Generator().manual_seed(0)):
        for weight, optimiser in zip((ours, theirs), optimisers, strict=True):
            weight.grad = gradient.clone()
            optimiser.step()
    torch.testing.assert_close(ours, theirs, atol=3e-3, rtol=0)


def test_the_papers_schedule_is_polynomial():
    assert rate_share(0.6, 1000, paper=True) == pytest.approx(0.4**0.9)
