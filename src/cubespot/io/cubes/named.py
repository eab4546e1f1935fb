"""Choose the cube among the variables of a MATLAB, HDF5, NetCDF or NumPy file."""

from dataclasses import replace

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.io.cubes.band_variables import choose_family, families, family_cube
from cubespot.io.cubes.emit import is_emit, with_emit_grid
from cubespot.io.cubes.hdfeos import eos_grid, is_tanager
from cubespot.io.cubes.labelled import labelled_cube, with_position_note
from cubespot.io.cubes.neon import is_neon, with_neon_grid
from cubespot.io.cubes.pace import open_pace, pace_detectors
from cubespot.io.cubes.prisma import open_prisma, prisma_detectors
from cubespot.io.reading import describe_shape, list_some
from cubespot.io.variables import Container, Variable, describe_variables, real_numbers

_MAIN_NAMES = (
    *("reflectance", "radiance", "reflectance_data", "surface_reflectance"),
    *("toa_radiance", "rhos", "rrs"),
)
_SIZE_NAMES = (("lines", "cols"), ("nrow", "ncol"), ("h", "w"), ("rows", "cols"), ("nl", "nc"))
# Abundance maps and class masks lie beside many scenes; they have far fewer layers.
_DOMINANCE = 8


def open_named(container: Container, name: str | None, band_axis: int | None) -> Cube:
    """The named variable, or the one that is plainly the cube."""
    every = list(container.variables.values())
    _check_links(container, name)
    if detectors := prisma_detectors(container, name):
        cube = open_prisma(container, detectors)
    elif detectors := pace_detectors(container, name):
        cube = open_pace(container, detectors)
    elif family := choose_family(every, name, container.path.name):
        cube = replace(family_cube(family, every, container.attrs), format=container.format)
    else:
        cube = _open_variable(container, name, band_axis)
    if container.elsewhere:
        note = f"Not read, since their values lie in other files: {list_some(container.elsewhere)}."
        cube = replace(cube, notes=(*cube.notes, note))
    return with_position_note(replace(cube, files=(container.path,)))


def _check_links(container: Container, name: str | None) -> None:
    """Refuse a file whose cube may be one of the names that point into other files."""
    every = list(container.variables.values())
    wanted = (name or "").strip("/").lower()
    asked = [n for n in container.elsewhere if wanted in (n.lower(), n.lower().split("/")[-1])]
    lacks_cube = not name and not any(variable.rank >= 3 for variable in every)
    if names := asked or (lacks_cube and container.elsewhere):
        raise ReadError(
            f"The values of {list_some(names)} in {container.path.name} lie in other files, "
            "which are not opened. Name the file that holds the cube, or save all in one file."
        )


def _open_variable(container: Container, name: str | None, band_axis: int | None) -> Cube:
    every = list(container.variables.values())
    data = container.named(name) if name else _main_variable(container)
    notes = []
    if not name and sum(variable.rank >= 3 for variable in every) > (data.rank >= 3):
        notes.append(f"The cube is the variable '{data.name}'; --variable picks another.")
    if size := _image_size(container, data):
        notes.append(f"'{data.name}' lists the pixels of a {size[0]} x {size[1]} image.")
        data, band_axis = _folded(data, *size), None
    elif len(data.shape) > 3 and data.rank <= 3:
        kept = [axis for axis, length in enumerate(data.shape) if length > 1]
        dims = tuple(data.dims[axis] for axis in kept) if data.dims else ()
        data = Variable.of(data.name, data.load().squeeze(), attrs=data.attrs, dims=dims)
    if len(data.shape) not in (2, 3):
        raise ReadError(
            f"'{data.name}' in {container.path.name} has shape {describe_shape(data.shape) or 1}, "
            "but a cube has rows, columns and bands."
        )
    if band_axis is None and is_tanager(data):
        band_axis = 0
    cube = labelled_cube(data, every, container.attrs, band_axis, locate=not is_emit(container))
    cube = replace(
        cube,
        georef=eos_grid(container, data, cube.shape) or cube.georef,
        format="Tanager" if is_tanager(data) else container.format,
        files=(container.path,),
        notes=(*notes, *cube.notes),
    )
    if is_emit(container):
        return with_emit_grid(cube, container, data)
    return with_neon_grid(cube, container, data) if is_neon(data) else cube


def could_be_cube(container: Container, variable: Variable) -> bool:
    """Whether it is a cube or a lone image, as against a vector or a list of spectra."""
    lone_image = len(container.variables) == 1 and variable.rank == 2 and min(variable.shape) > 16
    if (
        container.elsewhere
        or lone_image
        or len(variable.shape) >= 3
        or _image_size(container, variable)
    ):
        return True
    alike = [v for v in container.variables.values() if v.shape == variable.shape]
    return variable is alike[0] and bool(families(alike))


def _main_variable(container: Container) -> Variable:
    every = list(container.variables.values())
    cubes = [v for v in every if len(v.shape) >= 3 or _image_size(container, v)]
    cubes = [v for v in cubes if v.leaf in _MAIN_NAMES] or cubes
    if is_emit(container):
        cubes = [v for v in cubes if v.leaf in (*_MAIN_NAMES, "mask")] or cubes
    cubes = sorted(cubes or [v for v in every if v.rank == 2], key=lambda v: -v.size)
    if len(cubes) == 1 or (cubes and cubes[0].size >= _DOMINANCE * cubes[1].size):
        return cubes[0]
    if cubes:
        raise ReadError(
            f"{container.path.name} holds several arrays that could be the cube: "
            f"{describe_variables(cubes)}. Choose one with --variable (variable=)."
        )
    raise ReadError(f"{container.path.name} holds no cube. It has: {describe_variables(every)}.")


def _image_size(container: Container, data: Variable) -> tuple[int, int] | None:
    """Rows and columns, if `data` is bands x pixels as in unmixing sets."""
    if len(data.shape) != 2 or data.rank != 2:
        return None
    scalars = {v.leaf: v for v in container.variables.values() if v.size == 1}
    for names in _SIZE_NAMES:
        if all(name in scalars for name in names):
            rows, cols = (int(scalars[name].load().item()) for name in names)
            if min(rows, cols) > 1 and rows * cols in data.shape:
                return rows, cols
    return None


def _folded(data: Variable, rows: int, cols: int) -> Variable:
    """MATLAB lists pixels by column and NumPy by row; the wrong order tears an oblong image."""
    values = real_numbers(data.load(), data.name)
    pixels = values.T if values.shape[1] == rows * cols else values
    image = np.reshape(pixels, (cols, rows, -1)).transpose(1, 0, 2)
    if (
        rows != cols
        and _roughness(by_row := pixels.reshape(rows, cols, -1)) < _roughness(image) / 1.3
    ):
        image = by_row
    return Variable.of(data.name, image, attrs=data.attrs)


def _roughness(image: np.ndarray) -> float:
    band = np.nan_to_num(image[..., image.shape[2] // 2].astype(float), posinf=0, neginf=0)
    return float(np.abs(np.diff(band, axis=0)).mean() + np.abs(np.diff(band, axis=1)).mean())
