"""The spaces in which a pixel is compared with a target. They are fitted to the scene alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cubespot.background.background import Background
from cubespot.background.whitening import Basis
from cubespot.engine.scene import Scene
from cubespot.spectral.continuum import continuum

LOADINGS = (0.0, 0.03, 2.0)
"""Sharp, fine and coarse whitening, as shares of each band's variance."""
_PRINCIPAL, _MNF = 16, 12
_SAMPLE_PIXELS = 8192
# The largest steps between neighbours are edges, not noise.
_QUIET_SHARE = 0.8
_BANDS_PER_TREND = 25


class Planes(NamedTuple):
    """What is measured of each pixel, whatever the target. The pixels are on the last axes."""

    distances: np.ndarray
    """(3, ...): the squared Mahalanobis distance from the mean at each loading."""
    energy: np.ndarray
    """The spectrum's squared length."""
    trend_energy: np.ndarray
    """The part of it that a smooth curve explains."""
    principal: np.ndarray
    """(16 or fewer, ...): the leading components, finely whitened."""
    mnf: np.ndarray
    """(12 or fewer, ...): the leading minimum noise fractions, in units of the noise."""


@dataclass(frozen=True, eq=False)
class Spaces:
    """Whitening at three loadings, the noise-whitened components, and the spectrum's own shape."""

    centre: np.ndarray
    mean: np.ndarray
    basis: Basis
    to_mnf: np.ndarray
    """(rank, components), from the basis."""
    signal_to_noise: float
    order: np.ndarray
    """(bands,): each band's place among the wavelengths."""
    hull: np.ndarray
    """(bands,): the continuum of the mean, which stands in for each pixel's own."""

    @classmethod
    def of(cls, scene: Scene, background: Background) -> "Spaces":
        wavelengths = scene.cube.wavelengths
        places = scene.bands if wavelengths is None else wavelengths[scene.bands]
        order = np.argsort(np.argsort(places, kind="stable"))
        mean, basis = background.mean, background.basis
        hull = continuum(mean[None], order)[0] + 0.1 * np.sqrt(np.diag(background.covariance))
        to_mnf, ratio = _minimum_noise_fraction(basis, scene.sample.steps)
        return cls(scene.centre, mean, basis, to_mnf, ratio, order, hull)

    @cached_property
    def precisions(self) -> np.ndarray:
        """(3, rank): the inverse variance along each axis, at each loading."""
        return 1 / (self.basis.variances + np.array(LOADINGS)[:, None])

    @cached_property
    def level(self) -> float:
        """A typical value. Dividing by it makes float32 safe in any units."""
        return float(self.hull.mean())

    @cached_property
    def trend(self) -> np.ndarray:
        """(bands, curves): an orthonormal basis of smooth spectra."""
        bands = len(self.order)
        curves = max(min(1 + bands // _BANDS_PER_TREND + (bands > 8), bands - 3), 0)
        places = np.linspace(-1, 1, bands)[self.order]
        return np.linalg.qr(np.polynomial.legendre.legvander(places, curves))[0][:, :curves]

    @cached_property
    def to_principal(self) -> np.ndarray:
        """(rank, components), from the basis."""
        return np.diag(np.sqrt(self.precisions[1]))[:, -_PRINCIPAL:]

    @cached_property
    def coarsening(self) -> np.ndarray:
        """(components,): the factors from fine to coarse whitening."""
        return np.sqrt(self.precisions[2] / self.precisions[1])[-_PRINCIPAL:].astype(np.float32)

    @cached_property
    def mnf_spreads(self) -> np.ndarray:
        """(components,): their standard deviations over the scene."""
        return np.sqrt(self.basis.variances @ self.to_mnf**2).astype(np.float32)

    @property
    def layers(self) -> int:
        """How many planes `measure` gives."""
        return len(LOADINGS) + 2 + self.to_principal.shape[1] + self.to_mnf.shape[1]

    def measure(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(layers, n) planes for centred pixels, and their (n, bands) squares over the hull."""
        axes, shift, precisions, linear, bias, centre, per_hull, hull_squares = self._arrays
        rotated = pixels @ axes
        if shift.any():
            rotated += shift
        rotated *= rotated
        squares = pixels + centre
        squares *= per_hull
        squares *= squares
        projected = linear @ pixels.T + bias
        trend, components = np.split(projected, [self.trend.shape[1]])
        energies = squares @ hull_squares, np.einsum("ij,ij->j", trend, trend)
        return np.vstack([(rotated @ precisions).T, *energies, components]), squares

    def split(self, planes: np.ndarray) -> Planes:
        """Name the first `layers` planes of an image."""
        first = len(LOADINGS) + 2
        last = first + self.to_principal.shape[1]
        components = planes[first:last], planes[last : self.layers]
        return Planes(planes[: first - 2], planes[first - 2], planes[first - 1], *components)

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        axes, offset = self.basis.axes, self.centre - self.mean
        components = axes @ np.hstack([self.to_principal, self.to_mnf])
        linear = np.hstack([self.trend / self.level, components]).T
        bias = np.concatenate([self.centre @ self.trend / self.level, offset @ components])
        # The centre is the mean but for rounding, unless the background is another scene's.
        shift = offset @ axes
        shift *= shift**2 @ self.precisions[0] > 1e-4
        arrays = [axes, shift, self.precisions.T, linear, bias[:, None], self.centre]
        arrays += [1 / self.hull, (self.hull / self.level) ** 2]
        return [np.ascontiguousarray(array, np.float32) for array in arrays]


def some_pixels(scene: Scene) -> np.ndarray:
    """Enough of the scene's sample for its quantiles."""
    values = scene.sample.values
    return np.ascontiguousarray(values[:: len(values) // _SAMPLE_PIXELS + 1])


def _minimum_noise_fraction(basis: Basis, steps: np.ndarray) -> tuple[np.ndarray, float]:
    """The directions that change least between neighbours, and the best one's variance."""
    steps = steps @ basis.axes
    sizes = steps**2 @ (1 / (basis.variances + LOADINGS[1]))
    steps, sizes = steps[sizes > 0], sizes[sizes > 0]
    if len(steps):
        steps = steps[sizes <= np.quantile(sizes, _QUIET_SHARE, method="higher")]
    # In the basis' own spread, so that the floor holds along every axis alike.
    spreads = np.sqrt(basis.variances)
    steps /= spreads
    floor = 1e-4 + 1e-9 / basis.variances + len(spreads) / (len(steps) + 1) ** 1.5
    noise, axes = np.linalg.eigh(steps.T @ steps / (2 * len(steps) + 1) + np.diag(floor))
    ratios = 1 / noise[:_MNF]
    # A component that is nearly all noise counts for little.
    gains = np.sqrt(ratios * np.clip(1 - 1 / ratios, 0.05, 1))
    return axes[:, :_MNF] / spreads[:, None] * gains, float(ratios[0])
