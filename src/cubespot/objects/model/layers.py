"""Small pieces that several blocks share."""

import math

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    """ResNet's basic block, with half the channels in the middle."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width // 2, 3), conv(width // 2, width, 3))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.body(features)


def feed_forward(width: int, expansion: int) -> nn.Sequential:
    """FFN(LN(x)) of a transformer layer."""
    hidden = width * expansion
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
    )


class Attention(nn.Module):
    """Multi-head attention in which each query keeps the best `top_k` share of keys (Eq. 3-5)."""

    def __init__(self, width: int, heads: int, top_k: float = 1.0) -> None:
        super().__init__()
        self.heads, self.top_k = heads, top_k
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, queries: Tensor, context: Tensor) -> Tensor:
        """(n, q, width) queries and (n, k, width) context give (n, q, width)."""
        query, key, value = (
            tokens.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for tokens in (self.query(queries), self.key(context), self.value(context))
        )
        similarity = query @ key.transpose(-1, -2) / math.sqrt(query.shape[-1])
        if self.top_k < 1:
            kept = math.ceil(self.top_k * context.shape[1])
            weakest = similarity.detach().topk(kept, dim=-1).values[..., -1:]
            similarity = similarity.masked_fill(similarity < weakest, -torch.inf)
        return self.output((similarity.softmax(dim=-1) @ value).transpose(1, 2).flatten(2))


def to_tokens(features: Tensor, side: int) -> Tensor:
    """Cut (n, c, h, w) into square windows of tokens: (n * windows, side * side, c)."""
    count, width, rows, _ = features.shape
    grid = features.permute(0, 2, 3, 1).reshape(count, rows // side, side, -1, side, width)
    return grid.transpose(2, 3).reshape(-1, side * side, width)


def from_tokens(tokens: Tensor, side: int, like: Tensor) -> Tensor:
    """Undo `to_tokens`, giving the shape of `like`."""
    count, width, rows, cols = like.shape
    grid = tokens.reshape(count, rows // side, -1, side, side, width).transpose(2, 3)
    return grid.reshape(count, rows, cols, width).permute(0, 3, 1, 2)
