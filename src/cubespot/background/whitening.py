"""Inverse covariances that survive real data, and the fast quadratic form built on them."""

from dataclasses import dataclass

import numpy as np

# Real scenes reach 1e-9 of the largest eigenvalue; duplicated or interpolated bands give less.
_NULL = 1e-12
# On products this small, OpenBLAS with AVX-512 skips its packing step, and saves a fifth.
_STACK, _PANEL = 64, 32


@dataclass(frozen=True, eq=False)
class Basis:
    """The principal axes of bands that have each been divided by a scale."""

    axes: np.ndarray
    """(bands, rank): `x @ axes` has uncorrelated components."""
    variances: np.ndarray
    """(rank,), of those components."""

    @classmethod
    def of(cls, matrix: np.ndarray, count: int) -> "Basis":
        """For a covariance or correlation of `count` pixels, scaling each band by its spread.

        Directions in which no pixel varies (duplicate bands) are left out: they would turn the
        slightest error in the target into the whole score. A matrix from no more pixels than bands
        is first shrunk towards its diagonal.
        """
        scale = np.sqrt(np.maximum(np.diag(matrix), 0))
        scale[scale == 0] = np.inf
        variances, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
        if count <= len(matrix) + 1:
            # Unseen directions get as much variance as the weaker of the seen ones.
            variances = np.maximum(variances, 0) + np.median(variances[-max(count - 1, 1) :])
        # A negative eigenvalue is rounding, and shows how large rounding is.
        kept = variances > max(_NULL * variances[-1], -2 * variances[0])
        return cls(axes[:, kept] / scale[:, None], variances[kept])

    @classmethod
    def principal(cls, covariance: np.ndarray) -> "Basis":
        """Every axis, widest first, scaling all bands alike by the spread along the widest."""
        variances, axes = np.linalg.eigh(covariance)
        # An axis may come with either sign; a network that is fed with it must not see that.
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        widest = variances[-1]
        return cls(axes[:, ::-1] / np.sqrt(widest), np.maximum(variances[::-1], 0) / widest)

    def whitener(self, loading: float = 0.0) -> np.ndarray:
        """W, of shape (bands, rank), with W W' the inverse of the matrix.

        `loading` is first added to the diagonal, as a share of each band's squared scale.
        """
        return self.axes / np.sqrt(self.variances + loading)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1; a row of zeros stays so."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def unit_gain_filters(whiten: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(k, bands) filters of least output variance that answer 1 to each of (k, bands) targets."""
    white = targets @ whiten
    energy = np.sum(white**2, axis=1, keepdims=True)
    return white @ whiten.T / np.where(energy > 0, energy, np.inf)


@dataclass(frozen=True, eq=False)
class SquaredDistance:
    """|x W|^2 for blocks of pixels. W is rotated to a triangle, whose zeros are skipped."""

    panels: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, whiten: np.ndarray) -> "SquaredDistance":
        lower = np.asarray(np.linalg.qr(whiten.T, mode="r"), np.float32).T
        starts = range(0, lower.shape[1], _PANEL)
        return cls(tuple(np.ascontiguousarray(lower[at:, at : at + _PANEL]) for at in starts))

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """(n, bands) float32 to (n,)."""
        whole = len(pixels) - len(pixels) % _STACK
        stacks = pixels[:whole].reshape(-1, _STACK, pixels.shape[1]), pixels[None, whole:]
        return np.concatenate([self._of_stacks(part).ravel() for part in stacks])

    def _of_stacks(self, stacks: np.ndarray) -> np.ndarray:
        white = np.empty((*stacks.shape[:2], sum(p.shape[1] for p in self.panels)), np.float32)
        for index, panel in enumerate(self.panels):
            out = white[..., index * _PANEL : (index + 1) * _PANEL]
            np.matmul(stacks[..., -len(panel) :], panel, out=out)
        return np.vecdot(white, white)
