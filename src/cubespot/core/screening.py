"""A quick look at a cube: which bands are usable, and roughly where its values lie."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from cubespot.core.cube import FILL_MARKERS, Cube
from cubespot.core.errors import MismatchError
from cubespot.engine.windows import stored_rows

_SAMPLE_PIXELS = 4096
_SAMPLE_ROWS = 24
_SAMPLE_CHUNKS = 6
_ENOUGH_PIXELS = 256
# A band missing from more of the pixels than this is dropped, so that those pixels stay.
_MOST_MISSING = 0.1


@dataclass(frozen=True, eq=False)
class Screening:
    """What a sample of a cube shows."""

    pixels: np.ndarray
    """(n, bands) float32 valid pixels, with NaN in the dropped bands."""
    dropped: dict[str, np.ndarray]
    """Band indices, by the reason for dropping them."""
    undeclared: tuple[float, ...]
    """Fill values that were seen although the file does not declare them."""

    @property
    def usable(self) -> np.ndarray:
        """(bands,) bool."""
        return ~np.isnan(self.pixels[0])


def screen(cube: Cube) -> Screening:
    """Sample the cube's rows, more of them if they are mostly empty."""
    good = np.ones(cube.shape[2], bool) if cube.bands.good is None else cube.bands.good
    if not good.any():
        raise MismatchError(f"Every band of {cube.name} is marked bad or left out. Keep some.")
    stored, undeclared = _sample(cube, good)
    missing = _missing(cube, stored)
    share = missing.mean(axis=0)
    # Where most bands are patchy it is the pixels that are damaged, not the bands.
    empty = good & (share > max(_MOST_MISSING, 2 * float(np.median(share[good & (share < 1)]))))
    empty |= good & (share == 1)
    usable = good & ~empty
    pixels = cube.scale(stored[~missing[:, usable].any(axis=1)])
    if not len(pixels):
        raise MismatchError(
            f"No pixel of {cube.name} has data in all its bands. "
            "Leave out the damaged bands with --drop-bands."
        )
    pixels[:, ~usable] = np.nan
    reasons = {"marked bad or left out": ~good, "no data": empty}
    dropped = {reason: np.flatnonzero(bands) for reason, bands in reasons.items() if bands.any()}
    return Screening(pixels, dropped, undeclared)


def _sample(cube: Cube, good: np.ndarray) -> tuple[np.ndarray, tuple[float, ...]]:
    """Stored pixels that have data in some band, and the undeclared fills met on the way."""
    rows, cols, _ = cube.shape
    wanted = min(rows, max(_SAMPLE_ROWS, _SAMPLE_PIXELS // cols))
    spread = ((np.arange(wanted) + 0.5) * rows / wanted).astype(int)
    if rows > _SAMPLE_CHUNKS * cube.source.chunk[0] > wanted:
        # One row costs as much to decode as its whole chunk, so take neighbours.
        each = -(-wanted // _SAMPLE_CHUNKS)
        spread = np.unique(np.minimum(spread[::each, None] + np.arange(each), rows - 1))
    rest = np.setdiff1d(np.arange(rows), spread)
    kept: list[np.ndarray] = []
    fills: set[float] = set()
    count = 0
    for visited, (row, line) in enumerate(
        chain(*(stored_rows(cube, r) for r in (spread, rest))), 1
    ):
        line = np.ascontiguousarray(line if cube.mask is None else line[cube.mask[row]])
        values = line if good.all() else line[:, good]
        missing = _missing(cube, values)
        empty = missing.all(axis=1)
        if missing.any():
            values = values[:, ~missing.all(axis=0)] if not empty.all() else values
            fills.update(set(FILL_MARKERS) & set(np.unique(line[:, good][missing]).tolist()))
        if (flat := cube.flat_fill(values)) is not None:
            fills.update(values[flat, 0].tolist())
            empty |= flat
        chosen = np.flatnonzero(~empty)
        kept.append(line[chosen[:: max(len(chosen) * wanted // _SAMPLE_PIXELS, 1)]])
        count += len(kept[-1])
        if visited >= wanted and count >= _ENOUGH_PIXELS:
            break
    if not count:
        raise MismatchError(
            f"{cube.name} has no valid pixel: all are NaN, fill, zero or masked. "
            "Check the file, and any --nodata, --mask or --window."
        )
    return np.concatenate(kept), tuple(sorted(fills - {cube.nodata}))


def _missing(cube: Cube, stored: np.ndarray) -> np.ndarray:
    found = cube.missing(stored)
    return np.zeros(stored.shape, bool) if found is None else found
