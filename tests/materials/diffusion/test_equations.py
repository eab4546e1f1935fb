"""Each equation of the paper, against a separate working."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.mixture import GaussianMixture

from cubespot.materials.detectors.diffusion.forward import ForwardProcess
from cubespot.materials.detectors.diffusion.gaussians import (
    Mixture,
    draw,
    fit_gaussian,
    squared_distances,
)
from cubespot.materials.detectors.diffusion.patches import Patches
from cubespot.materials.detectors.diffusion.superpixels import Superpixels, segment

BETA = np.linspace(1e-4, 0.02, 1000)


@pytest.mark.parametrize("timestep", [1, 20, 500, 1000])
def test_gamma_mode_is_the_chain_with_one_noise(timestep):
    x, z = 0.7, -0.2
    state = x
    for beta in BETA[:timestep]:
        state = np.sqrt(1 - beta) * (state + np.sqrt(beta) * z)
    assert ForwardProcess.at(timestep)(x, z) == pytest.approx(state)


def test_gamma_has_its_published_values():
    assert ForwardProcess.at(100).noise == pytest.approx(3.054, abs=1e-3)
    assert ForwardProcess.at(500).noise == pytest.approx(17.495, abs=1e-3)


@pytest.mark.parametrize("timestep", [1, 300])
def test_alpha_mode_is_the_chain_with_fresh_noise(timestep):
    mean, variance = 1.0, 0.0
    for beta in BETA[:timestep]:
        mean, variance = np.sqrt(1 - beta) * mean, (1 - beta) * variance + beta
    process = ForwardProcess.at(timestep, "alpha")
    assert (process.signal, process.noise**2) == pytest.approx((mean, variance))


def test_centre_weighted_spectra_follow_equations_4_to_7(rng):
    pixels, labels = rng.random((60, 5)), rng.permutation(np.arange(60) % 6)
    regions = Superpixels.of(pixels, labels)
    for label in range(6):
        members = pixels[labels == label]
        g = np.linalg.norm(members - members.mean(axis=0), axis=1)
        f = 0.5 * (1 - (g / g.max()) ** 2) ** 2
        np.testing.assert_allclose(regions.weights[labels == label], f, atol=1e-12)
        np.testing.assert_allclose(regions.spectra[label], f @ members / f.sum())


def test_regions_whose_weights_all_vanish_take_the_plain_mean(rng):
    pixels = rng.random((6, 4)).astype(np.float32)
    pixels[4:] = pixels[3]
    spectra = Superpixels.of(pixels, np.array([0, 1, 1, 2, 2, 2])).spectra
    np.testing.assert_allclose(spectra, [pixels[0], pixels[1:3].mean(0), pixels[3]], rtol=1e-5)


def test_purification_drops_the_top_fifth_by_equation_8(rng):
    spectra, target = rng.random((100, 8)), rng.random(8)
    inverse = np.linalg.inv(spectra.T @ spectra / 100)
    scores = spectra @ inverse @ target / (target @ inverse @ target)
    kept = Superpixels.of(spectra - 0.4, np.arange(100)).background(target, 0.4)
    np.testing.assert_array_equal(kept, scores < np.sort(scores)[80])


def test_superpixels_follow_edges_and_skip_no_data(rng):
    right = np.broadcast_to(np.arange(30) > 13, (30, 30))
    image = (right[..., None] + 0.01 * rng.random((30, 30, 6))).astype(np.float32)
    valid = np.ones((30, 30), bool)
    valid[:7] = False
    labels = segment(Patches(image[valid], valid), 30)
    assert 15 <= labels.max() + 1 == len(set(labels)) <= 60
    assert not set(labels[right[valid]]) & set(labels[~right[valid]])


def test_the_gaussian_has_the_weighted_moments_and_draws_from_them(rng):
    points, weights = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) + 3, rng.random(200)
    covariance = np.cov(points.T, aweights=weights, bias=True)
    gaussian = fit_gaussian(points, weights, np.zeros((4, 4)))
    np.testing.assert_allclose(gaussian.mean, np.average(points, axis=0, weights=weights))
    np.testing.assert_allclose(gaussian.covariance, covariance)
    distances = cdist(points, [gaussian.mean], "mahalanobis", VI=np.linalg.inv(covariance))
    np.testing.assert_allclose(squared_distances(gaussian, points), distances[:, 0] ** 2)
    drawn = draw(gaussian, 40_000, rng)
    np.testing.assert_allclose(drawn.mean(axis=0), gaussian.mean, atol=0.05)
    np.testing.assert_allclose(np.cov(drawn.T), covariance, atol=0.03 * covariance.max())
    loaded = covariance + 0.1 * np.linalg.eigvalsh(covariance)[-1] * np.eye(4)
    whiten = gaussian.principal.whitener(0.1)
    np.testing.assert_allclose(whiten @ whiten.T, np.linalg.inv(loaded))


def test_the_mixture_agrees_with_scikit_learn(rng):
    points = np.vstack([rng.normal(-2, 0.5, (900, 3)), rng.normal(2, 1, (300, 3))])
    ours, theirs = Mixture.of(points, 2, rng), GaussianMixture(2, random_state=0).fit(points)
    for mine, other in zip(np.argsort(ours.shares), np.argsort(theirs.weights_), strict=True):
        assert ours.shares[mine] == pytest.approx(theirs.weights_[other], abs=0.005)
        np.testing.assert_allclose(ours.components[mine].mean, theirs.means_[other], atol=0.02)
        spread = theirs.covariances_[other] + 0.02 * np.cov(points.T)
        np.testing.assert_allclose(ours.components[mine].covariance, spread, atol=0.03)
    assert np.mean(ours.draw(8000, rng).sum(axis=1) > 0) == pytest.approx(0.25, abs=0.02)
    between = np.full((1, 3), -0.7)
    single = Mixture.of(points, 1, rng)
    assert ours.squared_distances(between) > 10 * single.squared_distances(between)
