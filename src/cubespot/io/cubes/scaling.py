"""The gains and offsets that an ENVI header, or tags in its terms, declare."""

import numpy as np

from cubespot.io.envi_header import Header


def scaling(
    header: Header, count: int, dtype: np.dtype
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Gain and offset for each band, with each declared scale applied once."""
    gain, offset = (_factors(header, f"data {key} values", count) for key in ("gain", "offset"))
    if gain is not None and np.abs(gain).min() < 1e-20:
        raise header.error("'data gain values' holds a zero")
    gain = None if gain is None or (gain == 1).all() else gain
    offset = offset if offset is not None and offset.any() else None
    divisor = header.divisor()
    # Titles outlive a conversion to fractions, so only whole numbers are trusted to follow them.
    if divisor == 1 and gain is None and dtype.kind in "iu":
        divisor = header.titled_divisor()
    # Converters often state the one scale both as a gain and as a scale factor.
    if divisor == 1 or (gain is not None and np.allclose(gain * divisor, 1, rtol=1e-3)):
        return gain, offset
    gain = np.ones(count) if gain is None else gain
    return gain / divisor, None if offset is None else offset / divisor


def _factors(header: Header, key: str, count: int) -> np.ndarray | None:
    values = header.numbers(key)
    if values is None:
        return None
    if values.size not in (1, count) or not (np.abs(values) < 1e15).all():
        raise header.error(f"'{key}' must list one finite number for each of {count} bands")
    return np.broadcast_to(values, count).copy()
