"""A hyperspectral image: the one place where scale, bad bands and no-data are applied."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.errors import MismatchError
from cubespot.core.georef import Georef
from cubespot.core.screening import screen
from cubespot.core.source import Source
from cubespot.core.spectrum import Quantity
from cubespot.core.validity import Limits, Validity

ALL = slice(None)
_STRIP_VALUES = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Cube:
    """A lazy (rows, cols, bands) image, as `open_cube` returns it.

    Its values are `stored * gain + offset`, with NaN in bad bands and wherever there is no data.

    Examples
    --------
    >>> stored = np.array([[[2, 4, 6, 8], [-9999, 3, 5, 7], [0, 0, 0, 0]]])
    >>> cubespot.open_cube(stored, scale=0.5)[0]
    array([[1. , 2. , 3. , 4. ],
           [nan, 1.5, 2.5, 3.5],
           [nan, nan, nan, nan]], dtype=float32)
    """

    source: Source
    bands: Bands = field(default_factory=Bands)
    gain: np.ndarray | None = None
    """(bands,), or None for 1."""
    offset: np.ndarray | None = None
    """(bands,), or None for 0."""
    nodata: float | None = None
    """The declared fill, as a stored value. Zero counts only where all bands of a pixel have it."""
    valid_range: Limits | None = None
    """The stored values that are measurements; None to judge that from a sample."""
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
    scale_given: bool = False
    """Whether the user has vouched for the gain."""
    offset_given: bool = False
    rule: Validity | None = None
    """Set by `screened`, so that every window of this cube is judged alike."""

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

    @cached_property
    def validity(self) -> Validity:
        """Which values and bands are valid. Working that out reads a few rows."""
        return self.rule or self._screen()[0]

    @property
    def usable(self) -> np.ndarray:
        """(bands,) bool: those that are not marked bad and hold data in nearly every pixel."""
        return self.validity.usable(self.shape[2])

    def screened(self, *, allow_empty: bool = False) -> tuple["Cube", np.ndarray]:
        """The cube with its rule fixed, and (n, bands) valid pixels with NaN in unusable bands."""
        rule, stored = self._screen()
        cube, pixels = replace(self, rule=rule), self.scale(stored)
        if not len(pixels) and not allow_empty:
            raise MismatchError(
                f"{self.name} has no valid pixel: each is NaN, fill, zero or masked, in some band "
                "or in all. Check the file, and any --nodata, --mask or --window. Leave out "
                "damaged bands with --drop-bands."
            )
        pixels[:, ~cube.usable] = np.nan
        return cube, pixels

    def rescaled(self, factor: float) -> "Cube":
        """The cube with every value multiplied by a factor."""
        gain = np.ones(self.shape[2]) if self.gain is None else self.gain
        offset = None if self.offset is None else self.offset * factor
        return replace(self, gain=gain * factor, offset=offset)

    def also_from(self, *paths: Path) -> "Cube":
        """Count files among the inputs, unless one would then be taken for the cube's own name."""
        more = (path.absolute() for path in paths)
        return replace(self, files=(*self.files, *more)) if self.files else self

    def corrected(self, gain: np.ndarray, offset: np.ndarray, good: np.ndarray) -> "Cube":
        """The cube in reflectance, which is `values * gain + offset` in the `good` bands."""
        cube, _ = self.screened(allow_empty=True)
        assert cube.rule is not None
        gain, offset = np.where(good, gain, 1), np.where(good, offset, 0)
        lost = {"no reflectance can be had": np.flatnonzero(cube.usable & ~good)}
        dropped = cube.rule.dropped | {why: bands for why, bands in lost.items() if bands.size}
        return replace(
            cube,
            gain=gain if cube.gain is None else gain * cube.gain,
            offset=offset if cube.offset is None else offset + gain * cube.offset,
            bands=replace(cube.bands, good=good & cube.usable),
            rule=replace(cube.rule, dropped=dropped),
            quantity="reflectance",
            scale_given=True,
            offset_given=True,
        )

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
        return self.read_and_count(rows, cols)[0]

    def strips(self) -> Iterator[tuple[slice, np.ndarray]]:
        """`read` the whole cube a few rows at a time. Yields those rows and their values."""
        (rows, cols, bands), height = self.shape, self.source.chunk[0]
        height *= max(_STRIP_VALUES // (cols * bands * height), 1)
        for top in range(0, rows, height):
            strip = slice(top, min(top + height, rows))
            yield strip, self.read(strip)

    def read_and_count(self, rows: slice = ALL, cols: slice = ALL) -> tuple[np.ndarray, int]:
        """As `read`, and how many of those pixels held extreme values."""
        stored = self.stored(rows, cols)
        values, gaps = self.scale(stored), self.validity.gaps(stored, np.flatnonzero(self.usable))
        for missing in (gaps.values, gaps.pixels):
            if missing is not None:
                values[missing] = np.nan
        if self.mask is not None:
            values[~self.mask[rows, cols]] = np.nan
        if self.bands.good is not None:
            values[..., ~self.bands.good] = np.nan
        return values, gaps.extreme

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

    def _screen(self) -> tuple[Validity, np.ndarray]:
        rule = Validity(self.nodata)
        if self.valid_range is not None:
            rule = replace(rule, limits=self.valid_range)
        if self.quantity == "score":
            rule = replace(rule, flat_fills=(0.0,) if self.nodata == 0 else ())
        good = np.ones(self.shape[2], bool) if self.bands.good is None else self.bands.good
        fit = self.valid_range is None and self.quantity != "score"
        return screen(self.source, rule, good, self.mask, fit=fit, signed=self.offset is not None)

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
