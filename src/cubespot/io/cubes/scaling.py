"""The gains and offsets that an ENVI header, or tags in its terms, declare."""

from dataclasses import replace

import numpy as np

from cubespot.core.cube import Cube
from cubespot.io.cubes.masked import patches, stored_dtype
from cubespot.io.envi_header import Header

# With a smaller gain, counts become fractions, which no scale factor can be meant for.
_GAIN_TO_FRACTIONS = 0.01
_LARGEST_FRACTION = 20


def scaling(
    header: Header, count: int, dtype: np.dtype
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Gain and offset for each band, with each declared scale applied once."""
    # Where both are given, the plain gains lead to radiance.
    calibrated = header.has_reflectance_gains()
    kind = "data reflectance" if calibrated else "data"
    gain, offset = (factors(header, f"{kind} {key} values", count) for key in ("gain", "offset"))
    if calibrated and gain is not None:
        gain[gain == 0] = gain.max()  # thermal bands, which `Header.bands` marks as bad
    if gain is not None and np.abs(gain).min() < 1e-20:
        raise header.error(f"'{kind} gain values' holds a zero")
    gain = None if gain is None or (gain == 1).all() else gain
    offset = offset if offset is not None and offset.any() else None
    divisor = header.divisor()
    # Titles outlive a conversion to fractions, so only whole numbers are trusted to follow them.
    if divisor == 1 and gain is None and dtype.kind in "iu":
        divisor = header.titled_divisor()
    if calibrated and gain is not None and gain.max() < _GAIN_TO_FRACTIONS:
        divisor = 1
    # Converters often state the one scale both as a gain and as a scale factor.
    if divisor == 1 or (gain is not None and np.allclose(gain * divisor, 1, rtol=1e-3)):
        return gain, offset
    gain = np.ones(count) if gain is None else gain
    return gain / divisor, None if offset is None else offset / divisor


def factors(header: Header, key: str, count: int) -> np.ndarray | None:
    """A number for each band, from a key that gives one for each or one for all."""
    values = header.numbers(key)
    if values is None:
        return None
    if values.size not in (1, count) or not (np.abs(values) < 1e15).all():
        raise header.error(f"'{key}' must list one finite number for each of {count} bands")
    return np.broadcast_to(values, count).copy()


def as_reflectance(cube: Cube, gain: np.ndarray, offset: np.ndarray, origin: str) -> Cube:
    """A satellite product's counts as reflectance, by the scale that `origin` gives.

    Names and tags outlive a conversion, so an image with fractions or an offset of its own is kept.
    """
    if cube.offset is not None:
        return replace(cube, quantity=cube.quantity or "reflectance")
    if stored_dtype(cube.source).kind == "f":
        values = patches(cube.source)
        values = values[(values > 0) & (values != cube.nodata)]
        if not values.size or np.median(values) < _LARGEST_FRACTION:
            return cube
    return replace(
        cube,
        gain=gain,
        offset=offset if offset.any() else None,
        nodata=0.0 if cube.nodata is None else cube.nodata,
        quantity="reflectance",
        notes=(*cube.notes, f"The scale and offset to reflectance are from {origin}."),
    )
