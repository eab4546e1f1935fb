"""A cube from an array and the named arrays around it, by CF and common naming habits."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.spectrum import Quantity
from cubespot.io.cubes.coordinates import X_NAMES, Y_NAMES, find_georef, nearest_first
from cubespot.io.cubes.packing import unpacked, unpacked_cube
from cubespot.io.raw import Axes
from cubespot.io.units import quantity_named, to_bands
from cubespot.io.variables import Variable

_WAVELENGTH_NAME = re.compile(
    r".*wave_?(length|number).*|(waves?|wavs?|wvl?s?|wls?|lambdas?|bands?|(band_?)?cent(er|re)s?)"
    r"(_?(nm|um))?"
)
_WIDTH_NAME = re.compile(r".*fwhm.*|band_?widths?|(.*_)?bandpass")
_GOOD_NAME = re.compile(r"good_(wavelengths|bands)|bbl")
_MANY_BANDS = 500
_SHORTEST_NM, _MOST_BANDS = 250, 400
_OCEAN_NAMES: dict[str, Quantity] = {"rho[stw]|rhorc|rrs": "reflectance", "lt": "radiance"}
SPECTRAL_DIMENSION = re.compile("band|wav|wvl|^wl|spec|chan")


def cube_axes(band_axis: int) -> Axes:
    """Row, column and band axes of a 3-D array whose rows come before its columns."""
    band_axis %= 3
    return (*(axis for axis in range(3) if axis != band_axis), band_axis)


def named_axes(dims: Sequence[str], band_axis: int | None = None) -> Axes | None:
    """Row, column and band axes, if the names of three dimensions or `band_axis` tell them."""
    names = [str(dim).lower() for dim in dims]
    if band_axis is None:
        spectral = [i for i, n in enumerate(names) if SPECTRAL_DIMENSION.search(n)]
        others = [i for i, name in enumerate(names) if name not in X_NAMES + Y_NAMES]
        found = spectral if len(spectral) == 1 else others
        if len(found) != 1:
            return None
        band_axis = found[0]
    first, second, band_axis = cube_axes(band_axis)
    if len(names) == 3 and names[first] in X_NAMES and names[second] in Y_NAMES:
        first, second = second, first
    return first, second, band_axis


def image_axes(image: Variable, like: Variable | None = None) -> Axes:
    """Row, column and band axes of one image, turned as another with the same dimensions is."""
    band_axis = 2 if len(image.shape) == 2 else image.shape.index(1)
    dims = (*image.dims, "")[:3] if image.dims else ()
    rows, cols, _ = named_axes(dims, band_axis) or cube_axes(band_axis)
    if like and dims and like.dims and dims[rows] == like.dims[image_axes(like)[1]] != dims[cols]:
        rows, cols = cols, rows
    return rows, cols, band_axis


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
        if _numbers_bands(variable):
            continue
        named = f"{variable.text('units', 'Units')} {units} {variable.leaf}".strip()
        found, said = to_bands(_numbers(variable), load(_WIDTH_NAME), named)
        if found.wavelengths is not None:
            bands, notes = found, said
            break
    if (good := load(_GOOD_NAME)) is not None and good.any():
        bands = replace(bands, good=(good != 0) & (bands.good is None or bands.good))
    return bands, notes


def _numbers(variable: Variable) -> np.ndarray | None:
    values = unpacked(variable).ravel()
    return None if np.isnan(values).all() else values


def _numbers_bands(variable: Variable) -> bool:
    """Whether a coordinate called 'band' counts them, perhaps after some were picked."""
    if variable.leaf not in ("band", "bands") or variable.text("units").strip("1"):
        return False
    values = _numbers(variable)
    if values is None or (values != values.round()).any():
        return False
    in_a_row = values.size > 1 and np.median(np.diff(values)) == 1
    return bool(values.min() < (_MOST_BANDS if in_a_row else _SHORTEST_NM))


def quantity_of(data: Variable) -> Quantity | None:
    """What a variable's units or names say that it measures."""
    stem = data.name.rpartition("/")[2].lower().partition("_")[0]
    by_stem = (found for names, found in _OCEAN_NAMES.items() if re.fullmatch(names, stem))
    texts = (data.text("units", "Unit"), data.leaf, data.text("long_name", "standard_name"))
    return quantity_named(*texts) or next(by_stem, None)


def labelled_cube(
    data: Variable,
    others: Sequence[Variable],
    attrs: Mapping[str, Any],
    band_axis: int | None = None,
    *,
    locate: bool = True,
) -> Cube:
    """A cube from a 2-D or 3-D variable, the file's other variables and its attributes."""
    # An attribute counts as lying in the variable's own group.
    group = data.name[: data.name.rfind("/") + 1]
    lists = _lists({**attrs, **data.attrs})
    listed = [Variable.of(f"{group}{key}", np.asarray(value)) for key, value in lists]
    others = nearest_first([*others, *listed], data)
    # The vector that shares a dimension with the data outranks one that is merely as long.
    dims = {dim.lower() for dim in data.dims if dim}
    others.sort(key=lambda v: not dims & {v.leaf, *map(str.lower, v.dims)})
    notes = []
    axes = named_axes(data.dims, band_axis) if len(data.shape) == 3 else (0, 1, 2)
    if axes is None:
        axes = cube_axes(_likely_band_axis(data.shape, others))
        if axes[2] != 2:
            notes.append(f"Axis {axes[2]} is taken for the bands, by its length (see --band-axis).")
    source = data.source(axes)
    units = data.text("wavelength_units", "wavelengths_units", "wavelength units")
    bands, said = find_bands(others, source.shape[2], units)
    georef = find_georef(data, axes, others, attrs) if locate else None
    return replace(
        unpacked_cube(data, source),
        bands=bands,
        georef=georef,
        quantity=quantity_of(data),
        notes=(*notes, *said),
    )


def with_position_note(cube: Cube) -> Cube:
    """Tell where the positions come from, if that is not a plain grid."""
    note = cube.georef and cube.georef.note
    return replace(cube, notes=(*cube.notes, note)) if note else cube


def _likely_band_axis(shape: tuple[int, ...], others: Sequence[Variable]) -> int:
    """The axis as long as the wavelengths, or the odd one of a large square image, or the last."""
    counts = {variable.size for variable in wavelength_variables(others)}
    if shape[2] not in counts and shape[2] == max(shape[:2]) >= _MANY_BANDS > min(shape):
        counts.add(min(shape))
    return next((axis for axis in (2, 0, 1) if shape[axis] in counts), 2)


def _lists(attrs: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(k, v) for k, v in attrs.items() if isinstance(v, np.ndarray | list | tuple)]
