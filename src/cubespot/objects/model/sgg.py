"""The spectral gated generator (section III-C): gates that damp redundant channels."""

from torch import Tensor, nn
from torch.nn import functional

_LAMBDA = 1e-4


class SpectralGate(nn.Module):
    """A gate from batch normalisation's scales (Eq. 6), then one from energy (Eq. 7-8)."""

    def __init__(self, width: int, side: int) -> None:
        """Energy is measured within windows of `side` cells."""
        super().__init__()
        self.side = side
        self.norm = nn.BatchNorm2d(width)

    def forward(self, features: Tensor) -> Tensor:
        """(n, width, h, w) in and out."""
        scales = self.norm.weight.abs()
        shares = (scales / scales.sum()).to(features.dtype)[:, None, None]
        gated = features * (self.norm(features) * shares).sigmoid()

        centred = gated - self._spread(self._mean(gated))
        squared = centred * centred
        inverse_energy = squared * self._spread(0.25 / (self._mean(squared) + _LAMBDA)) + 0.5
        return gated * inverse_energy.sigmoid()

    def _mean(self, features: Tensor) -> Tensor:
        if self.training and features.shape[2:] == (self.side, self.side):
            return features.mean((2, 3), keepdim=True)
        return functional.avg_pool2d(features, self.side)

    def _spread(self, means: Tensor) -> Tensor:
        # A training crop is one window, which broadcasts at no cost.
        if self.training and means.shape[2:] == (1, 1):
            return means
        return functional.interpolate(means, scale_factor=self.side)
