"""What a user can say about a cube that its file does not."""

import os
import re
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator

from cubespot.core.options import FileOrObject, Options

_NUMBER = r"\d{1,9}(?:\.\d*)?"
_RANGE = re.compile(rf"({_NUMBER})(?:\s*[-:]\s*({_NUMBER}))?")
_WINDOW = re.compile(r"(\d{0,12}):(\d{0,12}),(\d{0,12}):(\d{0,12})")


class CubeOptions(Options):
    """How to read a cube. From Python, lists, arrays and slices may stand for the texts."""

    variable: str | None = None
    """The array to use in a MATLAB, HDF5, NetCDF or NPZ file."""
    band_axis: int | None = Field(default=None, ge=-1, le=2)
    """The axis of a plain array that holds the bands: 0 for (bands, rows, cols)."""
    wavelengths: str | None = None
    """Band centres in nm or micrometres: a list (450,550,650), the first and last of evenly
    spaced bands (400:1000), or a file that lists them."""
    scale: float | None = Field(default=None, gt=1e-30, lt=1e30)
    """Multiply stored values by this, such as 0.0001, in place of the file's own scale."""
    offset: float | None = Field(default=None, gt=-1e30, lt=1e30)
    """Then add this, such as -0.1, in place of the file's own offset."""
    white: FileOrObject = None
    """The white reference of raw counts: a scan, a spectrum, or a white panel in the scene as
    ROW,COL, as 10:20,30:40 or as a mask. One beside the cube is found, unless this is none."""
    dark: FileOrObject = None
    """The dark reference of raw counts, given in the same ways."""
    surface: tuple[str, ...] | None = None
    """Calibrate by the empirical line: PIXELS=REFLECTANCE, such as 10:20,30:40=tarp.csv or
    5,7=0.04. Give it for two or more surfaces."""
    nodata: float | None = None
    """The stored value that marks missing data, in place of the file's own."""
    valid_range: str | None = None
    """The lowest and highest stored values that are measurements, such as 0:10000. By default,
    only values far beyond the rest of the scene are taken for no-data."""
    quantity: Literal["reflectance", "radiance"] | None = None
    """What the values measure, where the file does not say or is wrong."""
    drop_bands: str | None = None
    """Bands to leave out, counted from 1: 1-4,108-112,224."""
    drop_wavelengths: str | None = None
    """Ranges to leave out, in nm: 1340-1460,1790-1960."""
    mask: FileOrObject = None
    """An image (FILE or FILE:VARIABLE) that is zero at the pixels to leave out."""
    window: str | None = None
    """The rows and columns to use, counted from 0, ends excluded: 0:100,50:200."""
    mosaic: int | None = Field(default=None, ge=2, le=16)
    """The cell size of a snapshot camera's mosaic: 4 makes 16 bands of each 4 x 4 cell."""
    mosaic_offset: str | None = None
    """The row and column at which the first whole mosaic cell starts: 0,2."""

    @field_validator("surface", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value or None

    @field_validator("nodata", mode="before")
    @classmethod
    def _nan_is_always_missing(cls, value: Any) -> Any:
        return None if isinstance(value, float | np.floating) and np.isnan(value) else value

    @field_validator("wavelengths", "mosaic_offset", mode="before")
    @classmethod
    def _list_as_text(cls, value: Any) -> Any:
        if value is None or isinstance(value, str | os.PathLike):
            return value and os.fspath(value)
        return ",".join(map(str, np.ravel(value).tolist()))

    @field_validator("drop_bands", "drop_wavelengths", mode="before")
    @classmethod
    def _ranges_as_text(cls, value: Any) -> Any:
        if value is not None and not isinstance(value, str):
            items = value if np.iterable(value) else [value]
            value = ",".join("-".join(map(str, np.ravel(item))) for item in items)
        parse_ranges(value or "")
        return value or None

    @field_validator("window", mode="before")
    @classmethod
    def _window_as_text(cls, value: Any) -> Any:
        if isinstance(value, tuple | list):
            ends = [(s.start, s.stop) if isinstance(s, slice) else np.ravel(s) for s in value]
            value = ",".join(":".join("" if e is None else str(e) for e in pair) for pair in ends)
        if isinstance(value, str):
            parse_window(value)
        return value

    @field_validator("valid_range", mode="before")
    @classmethod
    def _limits_as_text(cls, value: Any) -> Any:
        if value is not None and not isinstance(value, str):
            value = ":".join(map(str, np.ravel(value).tolist()))
        if value is not None:
            parse_limits(value)
        return value

    @field_validator("mosaic_offset")
    @classmethod
    def _row_and_column(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"\d{1,4}, ?\d{1,4}", value):
            raise ValueError("give a row and a column, such as 0,2.")
        return value


def parse_ranges(text: str) -> list[tuple[float, float]]:
    """'1-4,108' as [(1, 4), (108, 108)]."""
    ranges = []
    for item in filter(str.strip, text.split(",")):
        if (found := _RANGE.fullmatch(item.strip())) is None:
            raise ValueError("give numbers and ranges, such as 1-4,108.")
        low, high = sorted((float(found[1]), float(found[2] or found[1])))
        ranges.append((low, high))
    return ranges


def parse_limits(text: str) -> tuple[float, float]:
    """'0:10000' as two numbers. An end that is left out is open."""
    with suppress(ValueError):
        first, last = text.replace(",", ":").split(":")
        low, high = max(float(first or "-inf"), -1e30), min(float(last or "inf"), 1e30)
        if low < high:
            return low, high
    raise ValueError("give the lowest and the highest value, such as 0:10000.")


def parse_window(text: str) -> tuple[slice, slice]:
    """'0:100,50:' as slices of rows and columns."""
    if (found := _WINDOW.fullmatch(text.replace(" ", ""))) is None:
        raise ValueError("give rows and then columns, such as 0:100,50:200.")
    top, bottom, left, right = (int(end) if end else None for end in found.groups())
    return slice(top, bottom), slice(left, right)
