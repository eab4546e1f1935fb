"""Uncompressed values at known places in a file: ENVI, NPY, and plain TIFF and HDF5."""

import mmap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.source import Source
from cubespot.io.reading import reading

Axes = tuple[int, ...]
"""Which stored axes are the rows, the columns and the bands."""
INTERLEAVES = {"bsq": (1, 2, 0), "bil": (0, 2, 1), "bip": (0, 1, 2)}


@dataclass
class RawSource(Source):
    """Each window is a fresh memory map, so only the windows in use are resident."""

    path: Path
    offset: int
    stored_dtype: np.dtype
    shape: tuple[int, int, int]
    strides: tuple[int, int, int]
    """Bytes from one row, column and band to the next."""

    def __post_init__(self) -> None:
        self.dtype = self.stored_dtype.newbyteorder("=")

    @classmethod
    def packed(
        cls,
        path: Path,
        offset: int,
        dtype: np.dtype,
        stored_shape: tuple[int, ...],
        axes: Axes,
        gaps: tuple[int, int] = (0, 0),
    ) -> "RawSource":
        """A source for a 3-D array in C order. `gaps` are bytes added along its first two axes."""
        line = stored_shape[2] * dtype.itemsize + gaps[1]
        steps = (stored_shape[1] * line + gaps[0], line, dtype.itemsize)
        rows, cols, bands = axes
        shape = (stored_shape[rows], stored_shape[cols], stored_shape[bands])
        source = cls(path, offset, dtype, shape, (steps[rows], steps[cols], steps[bands]))
        source.check_length()
        return source

    def check_length(self) -> None:
        """Refuse a file that ends before its values do."""
        needed, actual = self.offset + self._span(self.shape), self.path.stat().st_size
        if actual < needed:
            raise ReadError(
                f"{self.path.name} is cut short: it should have {needed:,} bytes but has "
                f"{actual:,}. Copy or export it again."
            )

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        shape = (rows.stop - rows.start, cols.stop - cols.start, self.shape[2])
        if 0 in shape:
            return np.empty(shape, self.dtype)
        start = self.offset + rows.start * self.strides[0] + cols.start * self.strides[1]
        lead = start % mmap.ALLOCATIONGRANULARITY
        with reading(self.path, "an image"), self.path.open("rb") as file:
            self.check_length()
            mapped = mmap.mmap(
                file.fileno(),
                lead + self._span(shape),
                access=mmap.ACCESS_READ,
                offset=start - lead,
            )
        window: np.ndarray = np.ndarray(shape, self.stored_dtype, mapped, lead, self.strides)
        return window.astype(self.dtype, copy=not window.flags.aligned)

    def _span(self, shape: tuple[int, int, int]) -> int:
        last = sum((size - 1) * step for size, step in zip(shape, self.strides, strict=True))
        return last + self.dtype.itemsize
