"""How CF packs a variable: its scale, its sign, and which stored values are missing."""

from dataclasses import dataclass

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.source import ArraySource, Source
from cubespot.core.validity import Limits
from cubespot.io.variables import Variable

_FILLS = ("_FillValue", "missing_value", "Data_Ignore_Value", "nodata", "nodatavals")
_NO_LIMIT = 1e30
RANGES = ("valid_range", "valid_min", "valid_max")


@dataclass
class RecodedSource(Source):
    """Another source's values as another type, with some of them replaced by one fill."""

    parent: Source
    dtype: np.dtype
    missing: tuple[float, ...] = ()
    limits: Limits | None = None
    fill: float = np.nan

    def __post_init__(self) -> None:
        self.shape, self.chunk = self.parent.shape, self.parent.chunk

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        values = self.parent.read(rows, cols).astype(self.dtype)
        if self.missing:
            values[np.isin(values, np.array(self.missing, self.dtype))] = self.fill
        if self.limits:
            values[(values < self.limits[0]) | (values > self.limits[1])] = self.fill
        return values


def unpacked_cube(data: Variable, source: Source) -> Cube:
    """A cube over a variable's source, with the scale, fill and range that it declares."""
    stored, count = source.dtype, source.shape[2]
    kind = {"true": "u", "false": "i"}.get(data.text("_Unsigned").lower())
    dtype = np.dtype(f"{kind}{stored.itemsize}") if kind and stored.kind in "iu" else stored

    def stated(*keys: str) -> np.ndarray:
        """Attributes have the stored type, so they change their sign with the values."""
        values = data.numbers(*keys)
        span = 2.0 ** (8 * dtype.itemsize)
        if dtype.kind == stored.kind:
            return values
        return values % span if dtype.kind == "u" else (values + span / 2) % span - span / 2

    gain = _per_band(data, count, "scales", "scale_factor")
    if divisor := data.number("Scale_Factor", "reflectance_scale_factor"):
        gain = np.full(count, 1 / divisor)
    gain = gain if gain is not None and gain.all() and (gain != 1).any() else None
    offset = _per_band(data, count, "offsets", "add_offset")
    offset = offset if offset is not None and offset.any() else None

    fills = list(dict.fromkeys(stated(*_FILLS).tolist()))
    possible = [fill for fill in fills if _holds(dtype, fill)]
    # A fill of zero counts only where all bands have it, so it cannot stand in for the others.
    nodata = next(iter(sorted(possible, key=lambda fill: fill == 0) or fills), None)
    if len(possible) > 1 and nodata is not None:
        source = RecodedSource(source, dtype, tuple(possible), fill=nodata)
    elif dtype != stored:
        source = RecodedSource(source, dtype)

    limits = stated("valid_range")
    if limits.size != 2:
        limits = np.array([[*stated("valid_min"), -np.inf][0], [*stated("valid_max"), np.inf][0]])
    if dtype.kind in "iu" and gain is not None and _has_fractional_range(data):
        limits = _stored_limits(limits, dtype, gain[0], 0 if offset is None else offset[0])
    low, high = limits.clip(-_NO_LIMIT, _NO_LIMIT).tolist()
    valid_range = (low, high) if low < high and np.isfinite(limits).any() else None
    return Cube(source, gain=gain, offset=offset, nodata=nodata, valid_range=valid_range)


def unpacked(variable: Variable) -> np.ndarray:
    """All values of a variable such as a coordinate, as float64 with NaN where missing."""
    values = variable.load()
    if values.dtype.kind not in "biuf":
        return np.full(values.shape, np.nan)
    flat = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(1, -1, 1)
    cube = unpacked_cube(variable, ArraySource(flat))
    stored = cube.stored().reshape(values.shape)
    low, high = cube.valid_range or (-_NO_LIMIT, _NO_LIMIT)
    numbers = stored.astype(np.float64)
    # Writers give coordinates a fill of zero by default, though zero is a place.
    numbers[(numbers == (cube.nodata or np.nan)) | (numbers < low) | (numbers > high)] = np.nan
    return _scaled(numbers, cube)


def scaled_range(variable: Variable) -> np.ndarray | None:
    """The valid range of a packed image, in the units of its unpacked values."""
    cube = unpacked_cube(variable, variable.source())
    if cube.valid_range is None:
        return None
    # Half a step outwards, so that rounding loses no value on a limit.
    slack = np.array([-0.5, 0.5]) * (cube.source.dtype.kind in "iu")
    return np.sort(_scaled(cube.valid_range + slack, cube))


def _scaled(stored: np.ndarray, cube: Cube) -> np.ndarray:
    gain = 1 if cube.gain is None else cube.gain[0]
    return np.asarray(stored * gain + (0 if cube.offset is None else cube.offset[0]))


def _per_band(data: Variable, count: int, *keys: str) -> np.ndarray | None:
    key = next((key for key in keys if key in data.attrs), "")
    values = data.numbers(key)
    if not values.size or not np.isfinite(values).all():
        return None
    if values.size not in (1, count) and np.ptp(values):
        raise ReadError(
            f"'{key}' of {data.name or 'the array'} has {values.size} values for {count} bands. "
            "Give it one value, or one for each band."
        )
    return np.resize(values, count)


def _holds(dtype: np.dtype, value: float) -> bool:
    if dtype.kind == "f":
        return abs(value) <= float(np.finfo(dtype).max)
    whole = dtype.kind in "iu" and value.is_integer()
    return whole and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _has_fractional_range(data: Variable) -> bool:
    return any(np.asarray(data.attrs[key]).dtype.kind == "f" for key in data.attrs.keys() & RANGES)


def _stored_limits(limits: np.ndarray, dtype: np.dtype, gain: float, offset: float) -> np.ndarray:
    """Against CF, many writers give the range of packed integers in scaled units, as floats."""
    stored = np.sort((limits - offset) / gain).round()
    fits = np.abs(stored[np.isfinite(stored)]) <= 2.0 ** (8 * dtype.itemsize)
    return stored if fits.all() else limits
