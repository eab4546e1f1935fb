"""Fit the network to rows of features."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from cubespot.materials.detectors.auto.network import Network

_BATCH = 2048
_KINDS = {
    "real click": 0.35,
    "real spectrum": 3,
    "click": 1.5,
    "objects": 3.5,
    "traces": 2.2,
    "specks": 4,
    "areas": 5.5,
    "minerals": 6,
    "absent": 4.2,
}


@dataclass(frozen=True)
class Recipe:
    members: int = 4
    widths: tuple = (64, 32)
    steps: int = 9000
    rate: float = 6e-3
    decay: float = 0.35
    ranking: float = 2.7
    """The weight of a second loss, in which each task has a free bias: it asks only for order."""
    by_size: float = 0.2
    """A pixel's weight falls with its task's size by this power, and with its rank by the rest."""
    kinds: dict = field(default_factory=_KINDS.copy)
    """The weights of those kinds of task that do not count once."""
    without: tuple = ()
    """Features to leave out."""
    seed: int = 0


class Table:
    """The rows of all tasks, end to end."""

    def __init__(self, tasks):
        self.names = tasks[0].names
        self.features = torch.from_numpy(np.concatenate([rows.features for rows in tasks]))
        self.answers = torch.from_numpy(np.concatenate([rows.answers for rows in tasks])).float()
        self.stands_for = np.concatenate([rows.stands_for for rows in tasks])
        self.ranks = np.concatenate([rows.ranks for rows in tasks])
        self.task = np.repeat(np.arange(len(tasks)), [len(rows.answers) for rows in tasks])
        self.kinds, self.scenes = ([getattr(r, name) for r in tasks] for name in ("kind", "scene"))
        self.sizes = np.array([rows.targets + 8 if rows.targets else 30 for rows in tasks])

    def weights(self, recipe, left_out):
        """So that a lake does not outvote a car, nor the plain background its look-alikes."""
        tasks = np.array([recipe.kinds.get(kind, 1) for kind in self.kinds], float)
        tasks *= ~np.isin(self.scenes, left_out) * self.sizes**-recipe.by_size
        return tasks[self.task] * self.stands_for * (self.ranks + 30.0) ** (recipe.by_size - 1)


def fit(table, recipe, left_out=()):
    """The arrays of a `Network`, from the tasks that do not draw on those scenes."""
    torch.set_num_threads(1)
    columns = [n for n, name in enumerate(table.names) if name not in recipe.without]
    features, weights = table.features[:, columns], table.weights(recipe, list(left_out))
    some = features[np.flatnonzero(weights)[::20]].float()
    mean, scale = (part.half().float() for part in (some.mean(0), some.std(0) + 1e-3))
    seeds = np.random.default_rng(recipe.seed).integers(2**31, size=recipe.members)
    members = [_member(table, features, mean, scale, weights, recipe, seed) for seed in seeds]
    first, second, last = (np.array(layers) for layers in zip(*members, strict=True))
    last = np.append(last[:, :-1] / len(members), last[:, -1].mean())
    arrays = {"mean": mean.numpy(), "scale": scale.numpy(), "first": np.hstack(first)}
    arrays |= {"second": second, "last": last}
    inputs = np.array([table.names[column] for column in columns])
    return {name: array.astype(np.float16) for name, array in arrays.items()} | {"inputs": inputs}


def loss_on(table, recipe, arrays, scenes):
    """The weighted cross-entropy of a fitted network on the tasks that draw on some scenes."""
    weights = table.weights(recipe, []) - table.weights(recipe, list(scenes))
    rows = np.flatnonzero(weights)
    features = dict(zip(table.names, table.features[rows].numpy().T, strict=True))
    network = Network.of(arrays).given({})
    odds = torch.from_numpy(network(features, 0))
    losses = cross_entropy(odds, table.answers[rows], reduction="none")
    return float(losses.numpy() @ weights[rows])


def _member(table, features, mean, scale, weights, recipe, seed):
    """Each layer as (inputs + 1, outputs), with its bias last."""
    torch.manual_seed(seed)
    wide, narrow = recipe.widths
    layers = nn.Linear(len(mean), wide), nn.Linear(wide, narrow), nn.Linear(narrow, 1)
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    nn.init.constant_(layers[2].bias, -4)
    biases, task = torch.zeros(len(table.kinds), requires_grad=True), torch.from_numpy(table.task)
    adam = torch.optim.AdamW(network.parameters(), weight_decay=recipe.decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, recipe.rate, recipe.steps, pct_start=0.1)
    optimisers = adam, torch.optim.Adam([biases], 0.1)
    for rows, weight in _batches(weights, recipe.steps, np.random.default_rng(seed)):
        odds, answers = network((features[rows].float() - mean) / scale)[:, 0], table.answers[rows]
        loss = cross_entropy(odds, answers, weight)
        loss += recipe.ranking * cross_entropy(odds + biases[task[rows]], answers, weight)
        (100 * loss).backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        schedule.step()
    return [torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in layers]


def _batches(weights, steps, rng):
    """Rows drawn roughly by weight, each with what is left of its weight."""
    chances = np.sqrt(weights * np.minimum(weights, np.median(weights[weights > 0])))
    chances /= chances.sum()
    rows = rng.permutation(
        np.repeat(np.arange(len(weights)), rng.multinomial(steps * _BATCH, chances))
    )
    left = (weights[rows] / weights.sum() / chances[rows]).astype(np.float32)
    return zip(*(torch.from_numpy(part).view(steps, _BATCH) for part in (rows, left)), strict=True)
