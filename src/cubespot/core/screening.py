"""A quick look at a cube's rows: the limits of its values, and which bands are usable."""

from collections import Counter
from dataclasses import replace
from itertools import chain

import numpy as np

from cubespot.core.source import Source
from cubespot.core.validity import FEWEST_BANDS, FILL_MARKERS, Validity

_SAMPLE_PIXELS = 4096
_SAMPLE_ROWS = 24
_SAMPLE_CHUNKS = 6
_ENOUGH_PIXELS = 256
_PIXELS_FOR_LIMITS = 512
# A band that fails in more of the pixels than this is dropped, so that those pixels stay.
_MOST_MISSING, _MOST_EXTREME = 0.1, 0.01
# With fewer bands, or fewer copies, measurements can be identical by chance.
_MANY_BANDS, _MANY_COPIES = 8, 8


def screen(
    source: Source,
    rule: Validity,
    good: np.ndarray,
    mask: np.ndarray | None,
    *,
    fit: bool,
    signed: bool,
) -> tuple[Validity, np.ndarray]:
    """Complete a rule from a sample. Also returns its (n, bands) stored pixels that are valid.

    With `fit`, the limits come from the sample too; `signed` is as for `Validity.limited_by`.
    """
    stored, ends, undeclared = _sample(source, rule, good, mask)
    if fit and (fill := _shaped_fill(stored[:, good], ends[:, good], signed=signed)):
        rule = replace(rule, fill_values=fill)
        stored, _, undeclared = _sample(source, rule, good, mask)
    dropped = {"marked bad or left out": ~good}
    if len(stored):
        missing = _missing(rule, stored)
        dropped["no data"] = _failing(missing, good, _MOST_MISSING)
        usable = good & ~dropped["no data"]
        if fit:
            some = slice(None, None, len(stored) // _PIXELS_FOR_LIMITS + 1)
            pixels = np.where(missing[some], np.nan, stored[some])[:, usable]
            rule = rule.limited_by(pixels, signed=signed)
        gaps = rule.gaps(stored, np.flatnonzero(usable))
        valid = np.ones(len(stored), bool) if gaps.pixels is None else ~gaps.pixels
        if gaps.values is not None and valid.any():
            extreme = (gaps.values & ~missing)[valid]
            dropped["extreme values"] = _failing(extreme, usable, _MOST_EXTREME)
            valid &= ~gaps.values[:, usable & ~dropped["extreme values"]].any(axis=1)
        stored = stored if valid.all() else stored[valid]
    indices = {reason: np.flatnonzero(bands) for reason, bands in dropped.items() if bands.any()}
    return replace(rule, dropped=indices, undeclared=undeclared), stored


def _shaped_fill(pixels: np.ndarray, ends: np.ndarray, *, signed: bool) -> tuple[float, ...]:
    """The values of a fill that a gain or an offset for each band has given a shape, if any.

    It is one spectrum with many exact copies in a scene that otherwise has noise. It either ends
    half of the rows, or is nowhere positive where the scene is. `ends` has both ends of each row.
    """
    if pixels.shape[1] < FEWEST_BANDS or len(pixels) < _ENOUGH_PIXELS:
        return ()
    peaks = np.fmax.reduce(pixels, axis=1)
    candidates = [] if signed or np.mean(peaks > 0) < 0.1 else [_commonest(pixels[peaks <= 0])]
    if pixels.shape[1] >= _MANY_BANDS:
        candidates.append(_commonest(ends, len(ends) // 4))
    for spectrum in candidates:
        known = np.isfinite(spectrum)
        values = np.unique(spectrum[known])
        if len(values) < 2:  # flat fill has its own rule, and saturation is not fill
            continue
        like = np.isin(pixels[:, known], values).all(axis=1)
        copies, others = (pixels[:, known] == spectrum[known]).all(axis=1), pixels[~like]
        distinct = len({pixel.tobytes() for pixel in others})
        noisy = distinct >= max(len(others) // 4, _ENOUGH_PIXELS // 4)
        if noisy and copies.sum() >= _MANY_COPIES and (like == copies).all():
            return tuple(values.tolist())
    return ()


def _commonest(pixels: np.ndarray, least: int = 0) -> np.ndarray:
    """The spectrum with the most copies among (n, bands) pixels; empty if it has too few."""
    counts = Counter(pixel.tobytes() for pixel in pixels).most_common(1)
    enough = counts and counts[0][1] >= max(least, _MANY_COPIES)
    return np.frombuffer(counts[0][0] if enough else b"", pixels.dtype)


def _failing(failed: np.ndarray, bands: np.ndarray, most: float) -> np.ndarray:
    """Which of some bands fail too often in an (n, bands) table."""
    share = np.count_nonzero(failed, axis=0) / len(failed)
    working = bands & (share < 1)
    if not working.any():
        return np.zeros_like(bands)
    # Where most bands are patchy it is the pixels that are damaged, not the bands.
    return bands & (~working | (share > max(most, 2 * float(np.median(share[working])))))


def _sample(
    source: Source, rule: Validity, good: np.ndarray, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, tuple[float, ...]]:
    """Stored pixels that have data in some band, the rows' ends, and the undeclared fills met.

    More rows are read if the first are mostly empty.
    """
    rows, cols, bands = source.shape
    wanted = min(rows, max(_SAMPLE_ROWS, _SAMPLE_PIXELS // max(cols, 1)))
    spread = ((np.arange(wanted) + 0.5) * rows / wanted).astype(int)
    if rows > _SAMPLE_CHUNKS * source.chunk[0] > wanted:
        # One row costs as much to decode as its whole chunk, so take neighbours.
        each = -(-wanted // _SAMPLE_CHUNKS)
        spread = np.unique(np.minimum(spread[::each, None] + np.arange(each), rows - 1))
    rest = np.setdiff1d(np.arange(rows), spread)
    kept = [np.empty((0, bands), source.dtype)]
    ends = kept.copy()
    fills: set[float] = set()
    count = 0
    lines = chain(source.lines(spread), source.lines(rest)) if good.any() else ()
    for visited, (row, line) in enumerate(lines, 1):
        ends.append(line[[0, -1]])
        line = np.ascontiguousarray(line if mask is None else line[mask[row]])
        values = line if good.all() else line[:, good]
        gaps = rule.gaps(values)
        empty = np.zeros(len(line), bool)
        if gaps.values is not None:
            fills.update(set(FILL_MARKERS) & set(np.unique(values[gaps.values]).tolist()))
            empty |= gaps.values.all(axis=1)
            values = values[:, ~gaps.values.all(axis=0)]
            gaps = rule.gaps(values)
        if gaps.pixels is not None:
            fills.update(values[gaps.pixels, 0].tolist())
            empty |= gaps.pixels
        chosen = np.flatnonzero(~empty)
        chosen = chosen[:: max(len(chosen) * wanted // _SAMPLE_PIXELS, 1)]
        kept.append(line[chosen])
        # A flat pixel may yet prove to be fill.
        few_bands = values.shape[1] < FEWEST_BANDS
        count += len(chosen) if few_bands else (values[chosen] != values[chosen, :1]).any(1).sum()
        if visited >= wanted and count >= _ENOUGH_PIXELS:
            break
    return np.concatenate(kept), np.concatenate(ends), tuple(sorted(fills - {rule.nodata}))


def _missing(rule: Validity, stored: np.ndarray) -> np.ndarray:
    found = rule.gaps(stored).values
    return np.zeros(stored.shape, bool) if found is None else found
