"""The one rule for which stored values are measurements."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

# Files often use these without declaring them. No measurement takes such a value.
FILL_MARKERS = (-9999.0, -32767.0, -32768.0)
_HUGE = 1e30
# These can be measurements, so they are fill only where every band of a pixel has one of them.
_FLAT_FILLS = (0.0, -1.0, -99.0, -999.0, 9999.0, 32767.0, 65535.0)
FEWEST_BANDS = 3
"""With fewer, a pixel has no shape by which fill could be told from a measurement."""
# In multiples of the median pixel's peak. Ships in a calm sea reach 36.
_EXTREME, _ORDINARY = 300.0, 30.0
# Light is not negative: noisy bands dip below zero, but not by thrice the brightest pixel.
_MOST_NEGATIVE, _NEGATIVE_THROUGHOUT = 3.0, 0.1

Limits = tuple[float, float]


class Gaps(NamedTuple):
    """What is missing from stored (..., bands) values. None stands for nothing."""

    values: np.ndarray | None
    """(..., bands): NaN, infinite, a fill marker or extreme."""
    pixels: np.ndarray | None
    """(...): fill throughout."""
    extreme: int
    """How many pixels lie beyond the limits."""

    def incomplete(self) -> np.ndarray | None:
        """(...): the pixels that lack any band."""
        if self.values is None:
            return self.pixels
        patchy = np.asarray(self.values.any(axis=-1))
        return patchy if self.pixels is None else patchy | self.pixels


@dataclass(frozen=True, eq=False)
class Validity:
    """The rule for one cube. Every number in it is a stored value."""

    nodata: float | None = None
    """The declared fill. Zero counts only where all bands of a pixel have it."""
    limits: Limits = (-_HUGE, _HUGE)
    """A value beyond these is extreme."""
    pixel_limits: Limits = (-_HUGE, _HUGE)
    """A pixel is fill if all its bands are below the first, or are equal and above the second."""
    flat_fills: tuple[float, ...] = _FLAT_FILLS
    fill_values: tuple[float, ...] = ()
    """Those of a fill that differs from band to band. A pixel is fill if it holds no others."""
    dropped: dict[str, np.ndarray] = field(default_factory=dict)
    """Band indices that statistics leave out, by the reason."""
    undeclared: tuple[float, ...] = ()
    """Fill values that were seen although the file does not declare them."""

    def limited_by(self, pixels: np.ndarray, *, signed: bool) -> "Validity":
        """The rule with the limits that (n, bands) pixels, NaN where missing, bear out.

        `signed` says that a negative stored value may stand for a positive one.
        """
        lows, highs = np.fmin.reduce(pixels, axis=1), np.fmax.reduce(pixels, axis=1)
        shaped = highs > lows
        if pixels.shape[1] < FEWEST_BANDS or not shaped.any():
            return self
        peaks = np.maximum(highs, -lows)
        typical = float(np.median(peaks[shaped]))
        ordinary = shaped & (peaks <= _ORDINARY * typical)
        high, flat_high = _EXTREME * typical, _ORDINARY * typical
        low, pixel_low = -high, -high
        if not signed and np.nansum(pixels[ordinary]) > np.nansum(np.abs(pixels[ordinary])) / 2:
            low = -_MOST_NEGATIVE * float(np.quantile(peaks[ordinary], 0.99))
            pixel_low = -_NEGATIVE_THROUGHOUT * typical
        limits = (max(low, -_HUGE), min(high, _HUGE))
        return replace(self, limits=limits, pixel_limits=(pixel_low, flat_high))

    def usable(self, bands: int) -> np.ndarray:
        """(bands,) bool: those that are not dropped."""
        usable = np.ones(bands, bool)
        for indices in self.dropped.values():
            usable[indices] = False
        return usable

    def gaps(self, stored: np.ndarray, bands: np.ndarray | None = None) -> Gaps:
        """Check stored (..., bands) values. Whole pixels are judged by `bands`, or by all."""
        if stored.size == 0:
            return Gaps(None, None, 0)
        low, high = float(stored.min()), float(stored.max())
        values = self._markers(stored, low, high)
        pixels, extreme = self._fill(
            stored, np.arange(stored.shape[-1]) if bands is None else bands
        )
        if not self.limits[0] <= low <= high <= self.limits[1]:
            floor, ceiling = np.asarray(self.limits, np.result_type(stored.dtype, np.float32))
            beyond = (stored < floor) | (stored > ceiling)
            if values is not None:
                beyond &= ~values
            if beyond.any():
                values = beyond if values is None else values | beyond
                wild = (beyond if bands is None else beyond[..., bands]).any(axis=-1)
                extreme += int(np.count_nonzero(wild if pixels is None else wild & ~pixels))
        return Gaps(values, pixels, extreme)

    def extreme_note(self, which: str) -> str:
        """The line that tells of extreme values in some pixels."""
        low, high = self.limits
        return (
            f"Took extreme values in {which} for no-data: beyond {low:.3g} to {high:.3g}, or far "
            "out in every band. If they are real, give their range with --valid-range."
        )

    def _markers(self, stored: np.ndarray, low: float, high: float) -> np.ndarray | None:
        wild = not -_HUGE < low <= high < _HUGE
        found = ~(np.abs(stored) < np.float32(_HUGE)) if wild else None
        for marker in {*FILL_MARKERS, *([float(self.nodata)] if self.nodata else [])}:
            if stored.dtype == np.float32 and abs(marker) < _HUGE:
                marker = float(np.float32(marker))
            if abs(marker) < _HUGE and (wild or low <= marker <= high):
                found = stored == marker if found is None else found | (stored == marker)
        return found if found is not None and found.any() else None

    def _fill(self, stored: np.ndarray, bands: np.ndarray) -> tuple[np.ndarray | None, int]:
        """Which pixels are fill, and how many of those only by lying beyond `pixel_limits`."""
        if not len(bands) or (len(bands) < FEWEST_BANDS and self.nodata != 0):
            return None, 0
        # Three bands clear nearly every pixel.
        first, middle, last = (stored[..., bands[at]] for at in (0, len(bands) // 2, -1))
        low, high = np.asarray(self.pixel_limits, np.float64)
        suspect = np.asarray(((first == middle) & (first == last)) | (middle < low))
        if self.fill_values:
            suspect |= np.isin(middle, self.fill_values)
        if not suspect.any():
            return None, 0
        pixels = stored[suspect][:, bands]
        lows, highs = pixels.min(axis=1), pixels.max(axis=1)
        flat = lows == highs
        known = flat & np.isin(highs, self.flat_fills if len(bands) >= FEWEST_BANDS else 0)
        known |= flat & np.isin(highs, (*FILL_MARKERS, self.nodata or np.nan))
        if self.fill_values:
            known |= np.isin(pixels, self.fill_values).all(axis=1)
        far = (highs < low) | (flat & (highs > high))
        far &= ~known & (np.abs(highs) < np.float32(_HUGE))
        suspect[suspect] = known | far
        return (suspect if suspect.any() else None), int(far.sum())
