"""Cubes that the caller already holds: arrays, nested lists and xarray objects."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.source import ArraySource, Source
from cubespot.io.cubes.labelled import cube_axes, labelled_cube, named_axes
from cubespot.io.raw import Axes
from cubespot.io.reading import describe_shape
from cubespot.io.units import to_bands
from cubespot.io.variables import Variable, check_real, real_numbers


@dataclass
class SlicedSource(Source):
    """Anything that slices like an array, such as a lazy DataArray or a masked array."""

    array: Any
    axes: Axes

    def __post_init__(self) -> None:
        rows, cols, bands = (self.array.shape[axis] for axis in self.axes)
        self.shape = (rows, cols, bands)
        self.dtype = self.read(slice(0, 1), slice(0, 1)).dtype

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        part = self._part(rows, cols)
        if isinstance(part, np.ma.MaskedArray):
            part = np.ma.filled(part.astype(np.result_type(part.dtype, np.float32)), np.nan)
        return real_numbers(np.asarray(part), "The array").transpose(self.axes)

    def window(self, rows: slice, cols: slice) -> Source:
        return SlicedSource(self._part(rows, cols), self.axes)

    def _part(self, rows: slice, cols: slice) -> Any:
        spans = (rows, cols, slice(None))
        return self.array[tuple(spans[self.axes.index(axis)] for axis in range(3))]


def is_xarray(source: Any) -> bool:
    """Whether it is a DataArray or Dataset. Imports nothing."""
    return hasattr(source, "dims") and hasattr(source, "coords")


def open_array(source: Any, variable: str | None, band_axis: int | None) -> Cube:
    """Wrap an array without copying it. A 2-D array is one band."""
    if is_xarray(source):
        return _open_xarray(source, variable, band_axis)
    if hasattr(source, "read_subregion"):  # any of SPy's images
        values = np.asarray(source if isinstance(source, np.ndarray) else source[:, :, :])
        about = getattr(source, "bands", None)
        bands, notes = to_bands(getattr(about, "centers", None), getattr(about, "bandwidths", None))
        return replace(open_array(values, variable, band_axis), bands=bands, notes=tuple(notes))
    if not isinstance(source, np.ma.MaskedArray):
        try:
            source = np.asarray(source)
        except (ValueError, TypeError) as error:
            raise ReadError(f"The cube is not a regular array: {error}") from None
    _check_array(source)
    axes = cube_axes(2 if band_axis is None or source.ndim == 2 else band_axis)
    array = source if source.ndim == 3 else source[..., None]
    if np.ma.is_masked(array) or not array.dtype.isnative:
        return Cube(SlicedSource(array, axes))
    return Cube(ArraySource(real_numbers(np.asarray(array), "The array").transpose(axes)))


def _check_array(array: Any) -> None:
    if array.ndim not in (2, 3):
        raise ReadError(
            "A cube is a path or an array of shape (rows, cols, bands), but this has shape "
            f"({describe_shape(array.shape)})."
        )
    check_real(array.dtype, "The array")


def _data_array(array: Any, variable: str | None) -> Any:
    """The three-dimensional DataArray that a Dataset or DataArray stands for."""
    if hasattr(array, "data_vars"):
        names = [name for name, item in array.data_vars.items() if item.ndim == 3]
        if variable not in array.data_vars and (variable or len(names) != 1):
            raise ReadError(f"Choose one of the dataset's cubes with variable=: {names}.")
        array = array[variable or names[0]]
    if array.ndim > 3:
        array = array.squeeze()
    _check_array(array)
    if array.ndim == 2:
        array = array.expand_dims("cubespot_band", axis=2)
    return array


def _open_xarray(source: Any, variable: str | None, band_axis: int | None) -> Cube:
    array = _data_array(source, variable)
    others = [
        Variable(str(name), coord.shape, coord.to_numpy, attrs=coord.attrs)
        for name, coord in array.coords.items()
    ]
    # Slicing the bare variable skips the coordinates, and leaves a lazy array lazy.
    data = Variable(
        str(array.name or ""),
        array.shape,
        array.to_numpy,
        lambda axes: SlicedSource(array.variable, axes),
        array.attrs,
        tuple(map(str, array.dims)),
    )
    return replace(labelled_cube(data, others, {}, band_axis), format="xarray")


def window_of(source: Any, variable: str | None, band_axis: int | None, cube: Cube) -> Any:
    """The (rows, cols, bands) part of an xarray that a cube was opened on."""
    array = _data_array(source, variable)
    axes = (named_axes(array.dims) or (0, 1, 2)) if band_axis is None else cube_axes(band_axis)
    (top, left), (rows, cols, _) = cube.origin, cube.shape
    array = array.transpose(*(array.dims[axis] for axis in axes))
    return array[top : top + rows, left : left + cols]


def like_input(result: np.ndarray, source: Any, names: list[str] | None = None) -> Any:
    """A (rows, cols) or (rows, cols, k) result as a DataArray with the coordinates of `source`.

    `source` is the (rows, cols, bands) DataArray that was searched; `names` label the k layers.
    """
    import xarray

    dims = list(source.dims[:2])
    coords = {name: coord for name, coord in source.coords.items() if {*coord.dims} <= {*dims}}
    if result.ndim == 3:
        dims.append("target")
        coords |= {"target": list(names)} if names else {}
    kept = {key: source.attrs[key] for key in ("crs", "grid_mapping") if key in source.attrs}
    return xarray.DataArray(result, dims=dims, coords=coords, name="score", attrs=kept)
