"""A cube from an array and the named arrays around it, by CF and common naming habits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.georef import Georef
from cubespot.io.raw import Axes
from cubespot.io.units import quantity_named, to_bands
from cubespot.io.variables import Variable, as_text

_WAVELENGTH_NAME = re.compile(
    r".*wave_?(length|number).*|(waves?|wavs?|wvl?s?|wls?|lambdas?|bands?|(band_?)?cent(er|re)s?)"
    r"(_?(nm|um))?"
)
_WIDTH_NAME = re.compile(r".*fwhm.*|band_?widths?")
_GOOD_NAME = re.compile(r"good_(wavelengths|bands)|bbl")
_MANY_BANDS = 500
_X_NAMES = ("x", "lon", "longitude", "easting", "col", "cols", "column", "samples", "crosstrack")
_Y_NAMES = ("y", "lat", "latitude", "northing", "row", "rows", "lines", "downtrack")


def cube_axes(band_axis: int) -> Axes:
    """Row, column and band axes of a 3-D array whose rows come before its columns."""
    band_axis %= 3
    return (*(axis for axis in range(3) if axis != band_axis), band_axis)


def named_axes(dims: Sequence[str], band_axis: int | None = None) -> Axes | None:
    """Row, column and band axes, if the names of three dimensions or `band_axis` tell them."""
    names = [str(dim).lower() for dim in dims]
    if band_axis is None:
        spectral = [i for i, n in enumerate(names) if re.search("band|wav|wvl|^wl|spec|chan", n)]
        others = [i for i, name in enumerate(names) if name not in _X_NAMES + _Y_NAMES]
        found = spectral if len(spectral) == 1 else others
        if len(found) != 1:
            return None
        band_axis = found[0]
    first, second, band_axis = cube_axes(band_axis)
    if len(names) == 3 and names[first] in _X_NAMES and names[second] in _Y_NAMES:
        first, second = second, first
    return first, second, band_axis


def wavelength_variables(others: Sequence[Variable]) -> list[Variable]:
    """The vectors whose names suggest band centres, likeliest first."""
    found = [
        v
        for v in others
        if v.rank <= 1 and _WAVELENGTH_NAME.fullmatch(v.leaf)
        if not (_WIDTH_NAME.fullmatch(v.leaf) or _GOOD_NAME.fullmatch(v.leaf) or "unit" in v.leaf)
    ]
    return sorted(found, key=lambda variable: "wav" not in variable.leaf)


def is_band_fact(variable: Variable) -> bool:
    """Whether its name is that of wavelengths, widths or a list of good bands."""
    return any(
        name.fullmatch(variable.leaf) for name in (_WAVELENGTH_NAME, _WIDTH_NAME, _GOOD_NAME)
    )


def find_bands(others: Sequence[Variable], count: int, units: str = "") -> tuple[Bands, list[str]]:
    """Wavelengths, widths and bad bands from the vectors that have one value for each band."""
    fitting = [v for v in others if v.size == count and v.rank <= 1]

    def load(pattern: re.Pattern[str]) -> np.ndarray | None:
        return next((_numbers(v) for v in fitting if pattern.fullmatch(v.leaf)), None)

    bands, notes = Bands(), list[str]()
    for variable in wavelength_variables(fitting):
        named = f"{variable.text('units', 'Units')} {units} {variable.leaf}".strip()
        found, said = to_bands(_numbers(variable), load(_WIDTH_NAME), named)
        if found.wavelengths is not None:
            bands, notes = found, said
            break
    if (good := load(_GOOD_NAME)) is not None and good.any():
        bands = replace(bands, good=(good != 0) & (bands.good is None or bands.good))
    return bands, notes


def _numbers(variable: Variable) -> np.ndarray | None:
    values = variable.load()
    return values.ravel() if values.dtype.kind in "biuf" else None


def labelled_cube(
    data: Variable,
    others: Sequence[Variable],
    attrs: Mapping[str, Any],
    band_axis: int | None = None,
) -> Cube:
    """A cube from a 2-D or 3-D variable, the file's other variables and its attributes."""
    listed = [Variable.of(str(k), np.asarray(v)) for k, v in _lists({**attrs, **data.attrs})]
    group = data.name.rpartition("/")[0]
    others = sorted([*others, *listed], key=lambda variable: not variable.name.startswith(group))
    notes = []
    axes = named_axes(data.dims, band_axis) if len(data.shape) == 3 else (0, 1, 2)
    if axes is None:
        axes = cube_axes(_likely_band_axis(data.shape, others))
        if axes[2] != 2:
            notes.append(f"Axis {axes[2]} is taken for the bands, by its length (see --band-axis).")
    source = data.source(axes)
    count = source.shape[2]
    units = data.text("wavelength_units", "wavelengths_units", "wavelength units")
    bands, said = find_bands(others, count, units)

    gain, offset = data.number("scale_factor"), data.number("add_offset")
    if divisor := data.number("Scale_Factor", "reflectance_scale_factor"):
        gain = 1 / divisor
    dims = [data.dims[axis] for axis in axes[:2]] if data.dims else []
    return Cube(
        source,
        bands,
        np.full(count, gain) if gain and gain != 1 and np.isfinite(gain) else None,
        np.full(count, offset) if offset and np.isfinite(offset) else None,
        data.number("_FillValue", "missing_value", "Data_Ignore_Value", "nodata", "nodatavals"),
        georef=_grid(data, dims, {v.leaf: v for v in reversed(others)}, attrs),
        quantity=quantity_named(data.text("units"), data.leaf, data.text("long_name")),
        notes=(*notes, *said),
    )


def _likely_band_axis(shape: tuple[int, ...], others: Sequence[Variable]) -> int:
    """The axis as long as the wavelengths, or the odd one of a large square image, or the last."""
    counts = {variable.size for variable in wavelength_variables(others)}
    if shape[2] not in counts and shape[2] == max(shape[:2]) >= _MANY_BANDS > min(shape):
        counts.add(min(shape))
    return next((axis for axis in (2, 0, 1) if shape[axis] in counts), 2)


def _lists(attrs: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(k, v) for k, v in attrs.items() if isinstance(v, np.ndarray | list | tuple)]


def _grid(
    data: Variable, dims: list[str], others: dict[str, Variable], attrs: Mapping[str, Any]
) -> Georef | None:
    """The map grid, from evenly spaced coordinates of pixel centres."""
    mapping = others.get(data.text("grid_mapping").lower()) or others.get("spatial_ref")
    mapping = mapping or others.get("crs")
    known = {**attrs, **data.attrs, **(mapping.attrs if mapping else {})}
    crs = next((as_text(known[k]) for k in ("crs_wkt", "spatial_ref", "crs") if k in known), None)
    stated = [float(word) for word in as_text(known.get("GeoTransform", "")).split()]
    if len(stated) == 6 and (stated[2] or stated[4]):  # a rotated grid has no such coordinates
        c, a, b, f, d, e = stated
        return Georef((a, b, c, d, e, f), crs)
    y, x = (_even_axis(others.get(dim.lower())) for dim in dims or ("", ""))
    if x is None or y is None:
        return None
    if crs is None and dims[1].lower() in ("lon", "longitude"):
        crs = "EPSG:4326"
    if crs is None and abs(x[1]) == 1 and abs(x[0]) <= 1:  # mere pixel numbers
        return None
    return Georef((x[1], 0.0, x[0] - x[1] / 2, 0.0, y[1], y[0] - y[1] / 2), crs)


def _even_axis(variable: Variable | None) -> tuple[float, float] | None:
    """First value and step."""
    values = _numbers(variable) if variable and len(variable.shape) == 1 else None
    if values is None or values.size < 2 or not np.isfinite(values).all():
        return None
    step = (float(values[-1]) - float(values[0])) / (values.size - 1)
    error = np.abs(values - (float(values[0]) + step * np.arange(values.size))).max()
    return (float(values[0]), step) if error < abs(step) / 4 else None
