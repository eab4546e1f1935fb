"""What "nothing found" means: how small a target a search would have listed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cubespot.core.errors import OptionError
from cubespot.core.progress import progress
from cubespot.materials.implanting import implanted
from cubespot.materials.regions import Regions
from cubespot.materials.scores import Scores

FILLS = (0.001, 0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1)
RELIABLE = 0.9
_MOST_MATERIALS = 20
# Implants in one pass stay too few and too far apart to help or hide each other.
_MOST_IMPLANTED_SHARE = 0.003
_SPACING = 6


@dataclass(frozen=True)
class Sensitivity:
    """For one material, the share of implants that was found at each fill fraction."""

    material: str
    false_alarm_rate: float | None
    """If one was asked for."""
    trials: int
    fills: tuple[float, ...]
    above_threshold: tuple[float, ...]
    listed: tuple[float, ...]
    """Those that would be in the list of detections."""

    @property
    def smallest_fill(self) -> float | None:
        """The smallest fill from which 90% are listed; None if not even whole pixels are."""
        smallest = None
        for fill, share in zip(self.fills[::-1], self.listed[::-1], strict=True):
            if share < RELIABLE:
                break
            smallest = fill
        return smallest


def sensitivity(result: Scores, trials: int = 100, seed: int = 0) -> list[Sensitivity]:
    """Implant each target of a search into its own scene, to learn what would be listed.

    The fitted detector and its threshold are kept, and the implanted scene is listed as the real
    one was. Each implant is one pixel, mixed linearly with exactly the spectrum that was given:
    a real sample that differs from it needs more.

    Parameters
    ----------
    result
        What `detect` returned.
    trials
        Implants at each fill.
    seed
        Fixes their places.

    Returns
    -------
    list of Sensitivity
        For each material: `.smallest_fill`, and the share `.listed` at each of `.fills`.

    Examples
    --------
    >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (80, 80, 8))
    >>> result = cubespot.detect(cube, np.linspace(0.1, 0.6, 8), "mf")
    >>> (found,) = cubespot.sensitivity(result, trials=10)
    >>> 0.1 < found.smallest_fill < 1
    True
    """
    result.check_unchanged()
    if not result.detector.needs_target or len(result.names) > _MOST_MATERIALS:
        raise OptionError(
            f"Sensitivity needs 1 to {_MOST_MATERIALS} targets and a method that uses them; this "
            f"search has {len(set(result.query.materials))}. Pick one with FILE:NAME."
        )
    if trials < 10 or seed < 0:
        raise OptionError("Sensitivity needs at least 10 trials and a seed of 0 or more.")
    rng = np.random.default_rng(seed)
    with progress("Implanting", len(result.names) * len(FILLS) * trials) as advance:
        found = []
        for index, name in enumerate(result.names):
            counts = np.zeros((2, len(FILLS)))
            for levels, *outcomes in _passes(result, index, trials, rng):
                counts += [np.bincount(levels, outcome, len(FILLS)) for outcome in outcomes]
                advance(len(levels))
            above, listed = map(tuple, (counts / trials).tolist())
            found.append(Sensitivity(name, result.false_alarm_rate, trials, FILLS, above, listed))
    return found


def _passes(
    result: Scores, index: int, trials: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield, for each implant of a pass: its fill's index, above the threshold, and listed."""
    scene, sample, threshold = result.scene, result.scene.sample, result.thresholds[index]
    free = np.flatnonzero(sample.clear_of(sample.of(result.maps[index]) > threshold))
    spectra = result.query.targets[result.query.materials == index]
    # Implants must not compete with each other for the top places.
    listing = result.listing.model_copy(update={"top": None})
    room = max(int(_MOST_IMPLANTED_SHARE * scene.count), 2)
    pending = rng.permutation(np.repeat(np.arange(len(FILLS)), trials))
    while pending.size:
        order = rng.permutation(free)
        rows, cols = _apart(sample.rows[order], sample.cols[order], min(room, len(pending)))
        levels, pending = pending[: len(rows)], pending[len(rows) :]
        mixed = implanted(scene, rows, cols, rng.choice(spectra, len(rows)), np.take(FILLS, levels))
        maps, _ = result.scorer.score(mixed, result.query)
        regions = result.judged(Regions.above(maps, result.thresholds), maps, mixed)
        listed = result.select(regions, listing).mask[rows, cols] == index + 1
        yield levels, maps.at(index, rows, cols) > threshold, listed


def _apart(rows: np.ndarray, cols: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `most` of some positions that keep their distance from those before."""
    kept: list[int] = []
    for at in range(min(len(rows), 20 * most)):
        gaps = np.maximum(abs(rows[kept] - rows[at]), abs(cols[kept] - cols[at]))
        if gaps.min(initial=_SPACING) >= _SPACING:
            kept.append(at)
            if len(kept) == most:
                break
    return rows[kept], cols[kept]
