"""Sources give windows of stored values and know nothing of what they mean."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_STRIP_VALUES = 2**24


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

    def lines(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each of some ascending rows with its (cols, bands) values."""
        (_, cols, bands), (height, width) = self.shape, self.chunk
        width *= max(_STRIP_VALUES // (height * width * bands), 1)
        spans = [slice(left, min(left + width, cols)) for left in range(0, cols, width)]
        for group in self.by_chunk(rows) if cols else ():
            strip = slice(group[0], group[-1] + 1)
            parts = [self.read(strip, span)[group - group[0]] for span in spans]
            lines = parts[0] if len(parts) == 1 else np.hstack(parts)
            yield from zip(group.tolist(), lines, strict=True)

    def by_chunk(self, rows: np.ndarray) -> list[np.ndarray]:
        """Split ascending rows into the groups that are decoded together."""
        breaks = np.flatnonzero(np.diff(rows // self.chunk[0])) + 1
        return np.split(rows, breaks) if len(rows) else []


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
