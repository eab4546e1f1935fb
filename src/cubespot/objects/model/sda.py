"""The spectral discrepancy aware module (section III-D): all bands guide the coarsest features."""

import torch
from torch import Tensor, nn

from cubespot.objects.description import Architecture
from cubespot.objects.model.layers import (
    Attention,
    Residual,
    conv,
    feed_forward,
    from_tokens,
    to_tokens,
)
from cubespot.objects.model.sgg import SpectralGate


class SpectralExtractor(nn.Module):
    """Eq. 9: a small ResNet over the principal components, with an output at each stride."""

    def __init__(self, design: Architecture) -> None:
        super().__init__()
        fine, middle, coarse = design.sda_widths
        halvings = design.strides[0].bit_length() - 1
        stem = [conv(fine if step else design.components, fine, 3, 2) for step in range(halvings)]
        self.stages = nn.ModuleList(
            [
                nn.Sequential(*stem),
                nn.Sequential(conv(fine, middle, 3, 2), Residual(middle)),
                nn.Sequential(conv(middle, coarse, 3, 2), Residual(coarse)),
            ]
        )

    def forward(self, components: Tensor) -> list[Tensor]:
        levels = [components]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:]


class SpectralDiscrepancy(nn.Module):
    """SGG, cross-attention (Eq. 10) and the decoder (Eq. 11), within windows of `side` cells."""

    def __init__(self, side: int, design: Architecture) -> None:
        super().__init__()
        spectral, width = design.sda_widths[-1], design.widths[-1]
        self.side = side
        self.gate = SpectralGate(spectral, side) if design.sgg else nn.Identity()
        self.embed = nn.Conv2d(spectral, width, 1)
        self.position = nn.Parameter(0.02 * torch.randn(side * side, width))
        self.query_norm, self.context_norm, self.decoder_norm = (
            nn.LayerNorm(width) for _ in range(3)
        )
        self.cross_attention = Attention(width, design.heads)
        self.self_attention = Attention(width, design.heads)
        self.feed_forward = feed_forward(width, design.expansion)

    def forward(self, spectral: Tensor, spatial: Tensor) -> Tensor:
        """Refine the (n, width, h, w) spatial features with spectral ones of the same stride."""
        queries = to_tokens(self.embed(self.gate(spectral)), self.side)
        context = to_tokens(spatial, self.side)
        attended = self.cross_attention(self.query_norm(queries), self.context_norm(context))
        tokens = queries + context + attended
        placed = self.decoder_norm(tokens) + self.position
        tokens = tokens + self.self_attention(placed, placed)
        return from_tokens(tokens + self.feed_forward(tokens), self.side, spatial)
