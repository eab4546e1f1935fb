"""The small networks that turn features into log-odds. NumPy runs them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from cubespot.materials.detectors.auto.features import Chosen, Features

_PIXELS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Network:
    """The mean of a few perceptrons with two hidden layers. Their first layers lie side by side."""

    inputs: tuple[str, ...]
    """The features' names."""
    mean: np.ndarray
    scale: np.ndarray
    first: np.ndarray
    """(inputs + 1, members * width); the last row of each layer is its bias."""
    second: np.ndarray
    """(members, width + 1, narrower)."""
    last: np.ndarray
    """(members * narrower + 1,)."""

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], prefix: str = "") -> "Network":
        numbers = ("mean", "scale", "first", "second", "last")
        weights = (arrays[prefix + name].astype(np.float32) for name in numbers)
        return cls(tuple(arrays[f"{prefix}inputs"].tolist()), *weights)

    def given(self, context: Features) -> "Conditioned":
        """The network with (k,) features of the whole search folded into its first bias."""
        weights = self.first[:-1] / self.scale[:, None]
        fixed = np.isin(self.inputs, list(context))
        known = np.array([context[name] for name in self.inputs if name in context])
        bias = self.first[-1] - self.mean @ weights + known.T @ weights[fixed]
        names = tuple(name for name in self.inputs if name not in context)
        return Conditioned(self, names, weights[~fixed], np.atleast_2d(bias).astype(np.float32))


@dataclass(frozen=True, eq=False)
class Conditioned:
    """A network for one search."""

    network: Network
    inputs: tuple[str, ...]
    weights: np.ndarray
    bias: np.ndarray
    """(k, members * width)."""

    def __call__(self, features: Features, chosen: Chosen) -> np.ndarray:
        """(rows, cols) log-odds."""
        planes = np.array([features[name] for name in self.inputs], np.float32)
        columns = planes.reshape(len(planes), -1)
        second, last = self.network.second, self.network.last
        odds = np.empty(columns.shape[1], np.float32)
        for start in range(0, len(odds), _PIXELS_AT_ONCE):
            some = slice(start, start + _PIXELS_AT_ONCE)
            hidden = self.weights.T @ columns[:, some]
            targets = [chosen] if isinstance(chosen, int) else chosen.ravel()[some]
            hidden += self.bias[targets].T
            hidden = hidden.clip(0, np.inf, out=hidden).reshape(len(second), -1, hidden.shape[1])
            hidden = second[:, :-1].transpose(0, 2, 1) @ hidden
            hidden += second[:, -1, :, None]
            odds[some] = last[:-1] @ hidden.clip(0, np.inf, out=hidden).reshape(len(last) - 1, -1)
        return odds.reshape(planes.shape[1:]) + last[-1]


@cache
def shipped_network() -> Network:
    """The one that is fitted on every scene; docs/auto.md has the command and the credits."""
    with files(__package__).joinpath("weights.npz").open("rb") as file:
        return Network.of(np.load(file))
