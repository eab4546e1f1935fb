"""Features of a whole search: how the scene answers each target, and what lies round a click."""

from collections.abc import Callable, Sequence

import numpy as np

from cubespot.materials.detectors.auto.features import (
    Examples,
    Features,
    Surroundings,
    Vectors,
    closeness,
    fisher,
)
from cubespot.materials.detectors.auto.filters import Filters, Likeness
from cubespot.materials.detectors.auto.spaces import Spaces

_QUANTILES = {
    "sharp": (0.999,),
    "fine": (0.5, 0.999),
    "coarse": (0.5, 0.99),
    "angle": (0.05, 0.5, 0.9),
    "shape": (0.05, 0.5),
    "absorption": (0.5, 0.99),
    "mnf": (0.05, 0.5, 0.99),
}
_TARGETS_AT_ONCE = 16
_ROUND_A_CLICK = ("edge", "texture", "spot")
Click = tuple[Surroundings, tuple[int, int]]
"""A small image round a clicked pixel, and the pixel's place in it."""


def scene_context(
    spaces: Spaces, filters: Filters, pixels: np.ndarray
) -> tuple[Features, np.ndarray]:
    """(k,) features from a sample of the scene, and its median squared distance at each loading."""
    measured, squares = spaces.measure(pixels)
    planes = spaces.split(measured)
    typical = np.median(planes.distances, axis=1) + 1e-4 * planes.distances.mean(axis=1) + 1e-12
    directions, targets = Vectors(planes.mnf).unit.values, Vectors(filters.mnf).unit.values.T
    alone = planes._replace(distances=planes.distances[:, None])
    parts = []
    for start in range(0, len(filters), _TARGETS_AT_ONCE):
        some = slice(start, start + _TARGETS_AT_ONCE)
        like = Likeness.of(alone, filters.answers(pixels, squares, some).transpose(1, 0, 2))
        parts.append(_quantiles(like._asdict() | {"mnf": targets[some] @ directions}))
    features = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    ordered = spaces.mean[np.argsort(spaces.order)]
    jaggedness = np.abs(np.diff(ordered, 2)).sum() / len(ordered) / spaces.level
    rarity = np.log(filters.distances**2 / typical[:, None] + 1e-3)
    return features | {
        "target_rarity": rarity[0],
        "target_rarity_coarse": rarity[2],
        "target_shape_depth": np.log(filters.shape_depth),
        "target_absorption_depth": np.log(filters.absorption_depth),
        "scene_signal_to_noise": np.full(len(filters), np.log(spaces.signal_to_noise)),
        "scene_jaggedness": np.full(len(filters), np.log(jaggedness + 1e-3)),
    }, typical


def click_context(
    spaces: Spaces, filters: Filters, clicks: Sequence[Click | None]
) -> tuple[Features, Examples]:
    """(k,) features that tell a click on a small object from one on a field; 0 without a click."""
    names = ("click", *(f"click_{name}" for name in (*_ROUND_A_CLICK, "evenness")))
    values = np.zeros((len(names), len(filters)), np.float32)
    examples = Examples(filters.mnf.copy(), filters.mnf * spaces.mnf_spreads[:, None] ** -0.5)
    for index, click in enumerate(clicks):
        if click is None:
            continue
        around, place = click
        alike = around.smooth.wide(around.fine.cosine(Vectors(filters.principal[:, index])))
        own = [around.features[name][place] for name in _ROUND_A_CLICK]
        values[:, index] = 1, *own, fisher(alike[place])
        examples.mnf_near[:, index] = around.mnf_near.values[:, *place]
        examples.mnf_wide[:, index] = around.mnf_wide.values[:, *place]
    return dict(zip(names, values, strict=True)), examples


def _quantiles(cosines: Features) -> Features:
    found = {}
    for name, shares in _QUANTILES.items():
        squash: Callable[[np.ndarray], np.ndarray] = closeness if name == "angle" else fisher
        ordered = np.sort(cosines[name], axis=1)
        for share in shares:
            place = round(share * (ordered.shape[1] - 1))
            found[f"scene_{name}_{share:g}"] = squash(ordered[:, place])
    return found
