"""A hyperspectral image: the one place where scale, bad bands and no-data are applied."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.georef import Georef
from cubespot.core.source import Source
from cubespot.core.spectrum import Quantity

ALL = slice(None)

# Files often use these without declaring them. No measurement takes such a value.
FILL_MARKERS = (-9999.0, -32767.0, -32768.0)
_HUGE = 1e30
# These can be measurements, so they are fill only where every band of a pixel has one of them.
FLAT_FILLS = (0.0, -1.0, -99.0, -999.0, 9999.0, 32767.0, 65535.0)
_FLAT_FILL_MIN_BANDS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Cube:
    """A lazy (rows, cols, bands) image. Its values are `stored * gain + offset`."""

    source: Source
    bands: Bands = field(default_factory=Bands)
    gain: np.ndarray | None = None
    """(bands,), or None for 1."""
    offset: np.ndarray | None = None
    """(bands,), or None for 0."""
    nodata: float | None = None
    """The declared fill, as a stored value. Zero counts only where all bands of a pixel have it."""
    mask: np.ndarray | None = None
    """(rows, cols), False for pixels to leave out."""
    georef: Georef | None = None
    quantity: Quantity | None = None
    """What the values measure, if the file says."""
    format: str = "array"
    files: tuple[Path, ...] = ()
    """Every file that it is read from; the one that names it comes first."""
    origin: tuple[int, int] = (0, 0)
    """Row and column in the file of this cube's first pixel."""
    file_shape: tuple[int, int] | None = None
    """Rows and columns of the whole file, if this cube is a window of it."""
    notes: tuple[str, ...] = ()
    """One line for each decision made while opening it."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """(rows, cols, bands)."""
        return self.source.shape

    @property
    def wavelengths(self) -> np.ndarray | None:
        """Band centres in nm, in stored order, or None."""
        return self.bands.wavelengths

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.files[0].name if self.files else "the cube"

    def __repr__(self) -> str:
        return f"<Cube {self.name}: {' x '.join(map(str, self.shape))}, {self.source.dtype}>"

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.read(), dtype=dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        """Read with integers and slices, as from an array: `cube[10, 20]` is one spectrum."""
        rows, cols, *bands = (*index, ALL)[:3] if isinstance(index, tuple) else (index, ALL)
        (rows, row_pick), (cols, col_pick) = _span(rows, self.shape[0]), _span(cols, self.shape[1])
        return self.read(rows, cols)[row_pick, col_pick, *bands]

    def window(self, rows: slice, cols: slice) -> "Cube":
        """A lazy cube for part of this one."""
        rows, cols = self._bounded(rows, cols)
        return replace(
            self,
            source=self.source.window(rows, cols),
            mask=None if self.mask is None else self.mask[rows, cols],
            georef=None if self.georef is None else self.georef.window(rows, cols),
            origin=(self.origin[0] + rows.start, self.origin[1] + cols.start),
            file_shape=self.file_shape or self.shape[:2],
        )

    def stored(self, rows: slice = ALL, cols: slice = ALL) -> np.ndarray:
        """A window of the values as the file holds them."""
        return self.source.read(*self._bounded(rows, cols))

    def read(self, rows: slice = ALL, cols: slice = ALL) -> np.ndarray:
        """A (rows, cols, bands) float32 window of all bands, scaled, with NaN for no data."""
        stored = self.stored(rows, cols)
        values = self.scale(stored)
        if (missing := self.missing(stored)) is not None:
            values[missing] = np.nan
        if self.nodata == 0:
            values[~stored.any(axis=-1)] = np.nan
        if self.mask is not None:
            values[~self.mask[rows, cols]] = np.nan
        return values

    def scale(
        self,
        stored: np.ndarray,
        bands: np.ndarray | slice = ALL,
        centre: np.ndarray | None = None,
    ) -> np.ndarray:
        """Turn stored (..., bands) values into new float32 ones, less `centre`.

        The memory order is kept, so no interleave is ever transposed.
        """
        gain = None if self.gain is None else self.gain[bands]
        shift = np.zeros(stored.shape[-1]) if centre is None else centre
        if self.offset is not None:
            shift = shift - self.offset[bands]
        if gain is not None:
            shift = shift / gain
        values = np.empty_like(stored, dtype=np.float32)
        # Centring before the cast keeps the digits of float64 and 32-bit integer data.
        working = np.result_type(stored.dtype, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            np.subtract(stored, shift.astype(working), out=values, casting="same_kind")
            if gain is not None:
                values *= gain.astype(np.float32)
        return values

    def missing(self, stored: np.ndarray) -> np.ndarray | None:
        """Which stored values are NaN, infinite or a fill marker; None if there is none."""
        if stored.size == 0:
            return None
        low, high = float(stored.min()), float(stored.max())
        wild = not -_HUGE < low <= high < _HUGE
        found = ~(np.abs(stored) < np.float32(_HUGE)) if wild else None
        for marker in {*FILL_MARKERS, *([float(self.nodata)] if self.nodata else [])}:
            if stored.dtype == np.float32 and abs(marker) < _HUGE:
                marker = float(np.float32(marker))
            if abs(marker) < _HUGE and (wild or low <= marker <= high):
                found = stored == marker if found is None else found | (stored == marker)
        return found if found is not None and found.any() else None

    def flat_fill(self, stored: np.ndarray) -> np.ndarray | None:
        """Which pixels of stored (..., bands) values hold one fill value throughout, or None."""
        if stored.shape[-1] < _FLAT_FILL_MIN_BANDS and self.nodata != 0:
            return None
        first = stored[..., 0]
        flat = (first == stored[..., -1]) & (first == stored[..., stored.shape[-1] // 2])
        if not flat.any():
            return None
        suspects = stored[flat]
        flat[flat] = np.isin(suspects[:, 0], FLAT_FILLS) & (suspects == suspects[:, :1]).all(axis=1)
        return flat

    def _bounded(self, rows: slice, cols: slice) -> tuple[slice, slice]:
        spans = (range(self.shape[0])[rows], range(self.shape[1])[cols])
        if any(span.step != 1 for span in spans):
            raise IndexError("A window has no step. Index the cube instead: cube[::2, ::2].")
        first, second = (slice(span.start, max(span.start, span.stop)) for span in spans)
        return first, second


def _span(index: int | slice, size: int) -> tuple[slice, int | slice]:
    """The window that covers an index, and the index within that window."""
    chosen = range(size)[index]
    if isinstance(chosen, int):
        return slice(chosen, chosen + 1), 0
    if not chosen:
        return slice(0, 0), ALL
    return slice(min(chosen), max(chosen) + 1), slice(None, None, chosen.step)
