"""Masks and alpha bands that come with an image."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from cubespot.core.source import Source

_PATCH = 96


@dataclass
class MaskedSource(Source):
    """An image without its alpha band, and with NaN where that or a mask is zero."""

    image: Source
    alpha: int | None = None
    """Which band of the image is its alpha."""
    mask: Source | None = None
    """One layer for all bands, or one for each."""

    def __post_init__(self) -> None:
        rows, cols, count = self.image.shape
        self.shape = (rows, cols, count - (self.alpha is not None))
        self.dtype = np.result_type(self.image.dtype, np.float32)
        self.chunk = self.image.chunk

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        values = self.image.read(rows, cols).astype(self.dtype)
        if self.mask is not None:
            np.copyto(values, np.nan, where=self.mask.read(rows, cols) == 0)
        if self.alpha is None:
            return values
        values[values[..., self.alpha] == 0] = np.nan
        return np.delete(values, self.alpha, axis=2)


def stored_dtype(source: Source) -> np.dtype:
    """The type in the file, before a mask made floats of it."""
    return source.image.dtype if isinstance(source, MaskedSource) else source.dtype


def patches(source: Source) -> np.ndarray:
    """(n, bands) pixels from nine patches spread over an image."""
    spans = [
        [slice(at, min(at + _PATCH, size)) for at in sorted(_starts(size))]
        for size in source.shape[:2]
    ]
    return np.vstack([source.read(*at).reshape(-1, source.shape[2]) for at in product(*spans)])


def _starts(size: int) -> set[int]:
    return {max(size * sixth // 6 - _PATCH // 2, 0) for sixth in (1, 3, 5)}


def judge_alpha(image: Source, band: int) -> tuple[int | None, str]:
    """The band if it is a mask, None if it is data, and a note.

    Writers mark the fourth band of any 8-bit image as alpha, though it is often near infrared.
    """
    values = patches(image)[:, band]
    shown = values[values > 0]
    if shown.size and np.mean(shown == shown.max()) < 0.5:
        return None, f"Band {band + 1} is marked as alpha but varies like an image, so it is data."
    return band, f"Band {band + 1} is an alpha band, and is used as a mask."
