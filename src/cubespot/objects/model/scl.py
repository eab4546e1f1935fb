"""Semantic consistency learning (section III-B): the two streams attend to each other."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cubespot.objects.description import Architecture
from cubespot.objects.model.layers import Attention, feed_forward, from_tokens, to_tokens


class CrossModalBlock(nn.Module):
    """Eq. 1-2. With shared weights, each stream querying both is self-attention over both."""

    def __init__(self, width: int, design: Architecture) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, design.heads, design.top_k)
        self.feed_forward = feed_forward(width, design.expansion)

    def forward(self, tokens: Tensor) -> Tensor:
        """(n, visible tokens + infrared tokens, width) in and out."""
        normed = self.norm(tokens)
        tokens = tokens + self.attention(normed, normed)
        return tokens + self.feed_forward(tokens)


class SemanticConsistency(nn.Module):
    """SCL at one stride: pool each window to tokens, attend, and add the change back."""

    def __init__(self, width: int, side: int, design: Architecture) -> None:
        """`side` is that of a window, in cells of this stride."""
        super().__init__()
        self.grid, self.pool = design.scl_grid, side // design.scl_grid
        self.position = nn.Parameter(0.02 * torch.randn(2 * self.grid**2, width))
        self.blocks = nn.Sequential(
            *(CrossModalBlock(width, design) for _ in range(design.scl_blocks))
        )

    def forward(self, visible: Tensor, infrared: Tensor) -> list[Tensor]:
        """Two (n, width, h, w) maps in and out."""
        streams = (visible, infrared)
        pooled = [functional.avg_pool2d(stream, self.pool) for stream in streams]
        tokens = torch.cat([to_tokens(stream, self.grid) for stream in pooled], dim=1)
        changes = (self.blocks(tokens + self.position) - tokens).to(visible.dtype).chunk(2, dim=1)
        maps = (from_tokens(change, self.grid, pooled[0]) for change in changes)
        return [
            stream + functional.interpolate(change, scale_factor=self.pool)
            for stream, change in zip(streams, maps, strict=True)
        ]
