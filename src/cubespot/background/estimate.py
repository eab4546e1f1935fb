"""The one pass over a cube that all detectors and all targets share."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cubespot.background.moments import Moments
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError
from cubespot.engine.blocks import BLOCK_PIXELS, Block, BlockReader
from cubespot.engine.executors import Executor, Threads
from cubespot.engine.scene import UNCOVERED, Scene

# Rounding of float32 products averages out only over many blocks; on fewer, float64 is cheap.
_FLOAT64_UP_TO_PIXELS = 2**18
_CONSTANT = 2e-7
_SAME_MEAN = 1e-4


def estimate_moments(
    cube: Cube,
    sample: np.ndarray,
    *,
    targets: np.ndarray | None = None,
    given: Moments | None = None,
    executor: Executor | None = None,
    block_pixels: int = BLOCK_PIXELS,
) -> tuple[Scene, Moments, bool]:
    """The scene, its moments on the scene's bands, and whether they are those of its own pixels.

    `cube` and `sample` are what `Cube.screened` returns. `targets` is (k, bands) and `given`
    moments take the place of the cube's own; both have NaN in the bands that they lack. Bands are
    dropped first and pixels masked second, so a dead band costs no pixel.
    """
    targets = np.empty((0, cube.shape[2])) if targets is None else targets
    usable, dropped = cube.usable, dict(cube.validity.dropped)
    lacking = {UNCOVERED: np.isnan(targets).any(axis=0)}
    if given is not None:
        lacking["not in the background"] = np.isnan(given.mean)
    for reason, which in lacking.items():
        if (usable & which).any():
            dropped[reason], usable = np.flatnonzero(usable & which), usable & ~which
    bands = np.flatnonzero(usable)
    if not bands.size:
        raise MismatchError(f"Every usable band of {cube.name} is {' or '.join(lacking)}.")

    centre = _rounded(sample[:, bands].mean(axis=0, dtype=np.float64))
    pixels = cube.shape[0] * cube.shape[1]
    precise = pixels <= _FLOAT64_UP_TO_PIXELS or cube.source.dtype == np.float64
    scene = Scene(cube, BlockReader(bands, centre, block_pixels), executor or Threads())
    measure = partial(_measure, centre, np.float64 if precise else np.float32, given is None)
    own, extreme = scene.reduce(measure, "Measuring the background", _merge)
    moments = own if given is None else given.select(bands)
    spread = np.sqrt(np.maximum(np.diag(moments.covariance), 0))
    is_own = bool((np.abs(own.mean - moments.mean) <= _SAME_MEAN * spread).all())

    varying = spread > _CONSTANT * np.abs(moments.mean)
    if not varying.any():
        raise MismatchError(
            f"All {moments.count} valid pixels of {cube.name} are the same, so nothing can stand "
            "out. Check the file, and any --mask or --window."
        )
    blank = varying & _blank(moments, targets[:, bands])
    for reason, which in ("constant", ~varying), ("next to no signal", blank):
        if which.any():
            dropped[reason] = bands[which]
    kept = varying & ~blank
    moments = moments.select(kept)
    reader = BlockReader(bands[kept], _rounded(moments.mean), block_pixels, own.count == pixels)
    return (
        replace(scene, reader=reader, count=own.count, extreme=extreme, dropped=dropped),
        moments,
        is_own,
    )


def _blank(moments: Moments, targets: np.ndarray) -> np.ndarray:
    """The few bands that barely vary, while the targets lie far off: blanked absorption bands.

    No pixel can hold a twentieth of the target there, so they would veto every true match.
    """
    if not len(targets):
        return np.zeros(len(moments.mean), bool)
    gap = np.median(np.abs(targets - moments.mean), axis=0)
    farthest = np.sqrt(np.maximum(np.diag(moments.scatter), 0))
    blank = (farthest < gap / 20) & (farthest / np.sqrt(moments.count) < 5e-4 * gap)
    return blank & (blank.mean() < 0.5)


def _rounded(centre: np.ndarray) -> np.ndarray:
    return centre.astype(np.float32).astype(np.float64)


def _measure(
    centre: np.ndarray, precision: type, scatter: bool, blocks: Iterator[Block]
) -> tuple[Moments, int]:
    """A window's moments, and how many of its pixels are extreme."""
    extreme = []

    def values() -> Iterator[np.ndarray]:
        for block in blocks:
            extreme.append(block.extreme)
            yield block.values.astype(precision, copy=False)

    return Moments.of_centred(values(), centre, scatter=scatter), sum(extreme)


def _merge(first: tuple[Moments, int], second: tuple[Moments, int]) -> tuple[Moments, int]:
    return first[0] + second[0], first[1] + second[1]
