"""Cubes that the caller already holds: arrays, nested lists and xarray objects."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.source import ArraySource, Source
from cubespot.io.cubes.band_variables import Family, choose_family, family_cube
from cubespot.io.cubes.labelled import (
    cube_axes,
    image_axes,
    labelled_cube,
    named_axes,
    with_position_note,
)
from cubespot.io.cubes.packing import RANGES, scaled_range
from cubespot.io.cubes.raster_arrays import with_raster_tags
from cubespot.io.raw import Axes
from cubespot.io.reading import describe_shape, list_some
from cubespot.io.units import to_bands
from cubespot.io.variables import Variable, check_real, real_numbers

_ONE_BAND = "cubespot_band"
_PACKING = ("scale_factor", "add_offset", "_Unsigned")


@dataclass
class SlicedSource(Source):
    """Anything that slices like an array, such as a lazy DataArray. A 2-D one is one band."""

    array: Any
    axes: Axes

    def __post_init__(self) -> None:
        rows, cols, bands = ((*self.array.shape, 1)[axis] for axis in self.axes)
        self.shape = (rows, cols, bands)
        self.dtype = self.read(slice(0, 1), slice(0, 1)).dtype

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        part = self._part(rows, cols)
        if isinstance(part, np.ma.MaskedArray):
            part = np.ma.filled(part.astype(np.result_type(part.dtype, np.float32)), np.nan)
        return real_numbers(np.atleast_3d(np.asarray(part)), "The array").transpose(self.axes)

    def window(self, rows: slice, cols: slice) -> Source:
        return SlicedSource(self._part(rows, cols), self.axes)

    def _part(self, rows: slice, cols: slice) -> Any:
        spans = (rows, cols, slice(None))
        return self.array[tuple(spans[self.axes.index(axis)] for axis in range(self.array.ndim))]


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
        names = [name for name, item in array.data_vars.items() if item.ndim >= 3]
        if variable not in array.data_vars and (variable or len(names) != 1):
            raise ReadError(
                "Choose the dataset's cube with variable=, or list an image for each band, as in "
                f"variable='red,green,blue'. It has: {list_some([*map(str, names or array)])}."
            )
        array = array[variable or names[0]]
    if array.ndim > 3:
        array = array.squeeze()
    _check_array(array)
    if array.ndim == 2:
        array = array.expand_dims(_ONE_BAND, axis=2)
    return array


def _variable(name: Any, array: Any) -> Variable:
    """Slicing the bare variable skips the coordinates, and leaves a lazy array lazy."""
    bare = getattr(array, "variable", array)

    source = partial(SlicedSource, bare)
    dims = tuple(map(str, bare.dims))
    return Variable(str(name or ""), bare.shape, bare.to_numpy, source, _attributes(array), dims)


def _attributes(array: Any) -> dict[str, Any]:
    """In decoding, xarray moves some attributes aside, and leaves the valid range packed."""
    attrs, encoding = dict(array.attrs), array.encoding
    if "grid_mapping" in encoding:
        attrs["grid_mapping"] = encoding["grid_mapping"]
    if attrs.keys().isdisjoint(RANGES) or encoding.keys().isdisjoint(_PACKING):
        return attrs
    packed = Variable.of(
        "", np.zeros((1, 1), encoding.get("dtype", array.dtype)), attrs=encoding | attrs
    )
    limits = scaled_range(packed)
    attrs = {key: value for key, value in attrs.items() if key not in RANGES}
    return attrs if limits is None else attrs | {"valid_range": limits}


def _family(source: Any, variable: str | None) -> Family | None:
    images = [_variable(*item) for item in getattr(source, "data_vars", {}).items()]
    return choose_family(images, variable, "The dataset")


def _open_xarray(source: Any, variable: str | None, band_axis: int | None) -> Cube:
    beside = {**getattr(source, "data_vars", {}), **source.coords}
    others = [_variable(*item) for item in beside.items()]
    if family := _family(source, variable):
        cube = family_cube(family, others, source.attrs)
    else:
        array = _data_array(source, variable)
        cube = labelled_cube(_variable(array.name, array), others, source.attrs, band_axis)
        cube = with_raster_tags(cube, array)
    return with_position_note(replace(cube, format="xarray"))


def window_of(source: Any, variable: str | None, band_axis: int | None, cube: Cube) -> Any:
    """The (rows, cols, bands) part of an xarray that a cube was opened on."""
    if family := _family(source, variable):
        first = family.members[0]
        array, axes = _data_array(source, first.name), image_axes(first)
    else:
        array = _data_array(source, variable)
        axes = named_axes(array.dims, band_axis) or (0, 1, 2)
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
