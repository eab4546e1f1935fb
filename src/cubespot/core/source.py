"""Sources give windows of stored values and know nothing of what they mean."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


class Source(ABC):
    """Stored values. Safe to read from several threads, and pickles without handles or maps."""

    shape: tuple[int, int, int]
    """(rows, cols, bands)."""
    dtype: np.dtype
    chunk: tuple[int, int] = (1, 1)
    """Rows and columns that the file decodes as one unit; reads follow this grid."""

    @abstractmethod
    def read(self, rows: slice, cols: slice) -> np.ndarray:
        """A (rows, cols, bands) window, in any memory order. Callers never write to it.

        Both slices have a start and a stop inside the shape, and no step.
        """

    def window(self, rows: slice, cols: slice) -> "Source":
        """A source for part of this one."""
        return _Window(self, rows, cols)


class ArraySource(Source):
    """A (rows, cols, bands) array in memory."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.shape = (array.shape[0], array.shape[1], array.shape[2])
        self.dtype = array.dtype

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        return self.array[rows, cols]

    def window(self, rows: slice, cols: slice) -> Source:
        # A worker process then receives only its own part.
        return ArraySource(self.array[rows, cols])


@dataclass
class _Window(Source):
    parent: Source
    rows: slice
    cols: slice

    def __post_init__(self) -> None:
        height, width = self.rows.stop - self.rows.start, self.cols.stop - self.cols.start
        self.shape = (height, width, self.parent.shape[2])
        self.dtype = self.parent.dtype
        self.chunk = self.parent.chunk

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        top, left = self.rows.start, self.cols.start
        return self.parent.read(
            slice(top + rows.start, top + rows.stop), slice(left + cols.start, left + cols.stop)
        )
