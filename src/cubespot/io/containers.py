"""List the variables of a MATLAB, HDF5, NetCDF or NumPy file."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.source import Source
from cubespot.io.raw import Axes, RawSource
from cubespot.io.reading import check_size, first_bytes, reading
from cubespot.io.variables import Container, Variable, check_real

ARRAY_SUFFIXES = (".mat", ".npy", ".npz", ".nc", ".nc4", ".h5", ".hdf5", ".he5")
_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


def open_container(path: Path, suffix: str | None = None) -> Container | None:
    """List a file's variables, or give None if it is of another format."""
    start = first_bytes(path)
    suffix = suffix or path.suffix.lower()
    if b"\x89HDF" in (start[:4], start[512:516]):
        from cubespot.io.hdf5 import list_hdf5

        with reading(path, "HDF5"):
            return list_hdf5(path, matlab=start.startswith(b"MATLAB"))
    if start.startswith(b"MATLAB") or suffix == ".mat":
        kind, lister = "MATLAB", _matlab
    elif start.startswith(b"\x93NUMPY") or suffix == ".npy":
        kind, lister = "NumPy", _npy
    elif suffix == ".npz":
        kind, lister = "NumPy", _npz
    elif start[:4] in (b"CDF\x01", b"CDF\x02"):
        kind, lister = "NetCDF", _classic_netcdf
    else:
        return None
    with reading(path, f"a {kind} file"):
        return Container(path, kind, {variable.name: variable for variable in lister(path)})


def _matlab(path: Path) -> Iterator[Variable]:
    from scipy.io import loadmat, whosmat

    def load(name: str, shape: tuple[int, ...], simplify: bool = False) -> Any:
        check_size(f"{name} in {path.name}", math.prod(shape))
        with reading(path, "a MATLAB file"):
            return loadmat(path, variable_names=[name], simplify_cells=simplify)[name]

    for name, shape, kind in whosmat(path):
        if kind.startswith(_MATLAB_NUMBERS):
            yield Variable(name, shape, partial(load, name, shape))
        elif kind in ("struct", "cell", "char"):
            yield from _members(name, load(name, shape, simplify=True))


def _members(name: str, value: Any) -> Iterator[Variable]:
    """The arrays and texts in nested MATLAB structs and cells, as 'hsi.Data' or 'list.2.name'."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _members(f"{name}.{key}", member)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for number, member in enumerate(value, 1):
            yield from _members(f"{name}.{number}", member)
    elif (array := np.asarray(value)).dtype.kind in "biufU":
        yield Variable.of(name, array)


def _npy_header(file: Any, name: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Shape, Fortran order and type. Nothing is ever unpickled."""
    formats = np.lib.format
    if file.read(1) == b"\x80":
        dtype = np.dtype(object)
    else:
        file.seek(0)
        old = formats.read_magic(file) == (1, 0)
        read = formats.read_array_header_1_0 if old else formats.read_array_header_2_0
        shape, fortran, dtype = read(file)
    if dtype.hasobject:
        raise ReadError(
            f"{name} holds pickled Python objects, and loading those can run code. "
            "Save a plain numeric array with numpy.save."
        )
    return shape, fortran, dtype


def _npy(path: Path) -> Iterator[Variable]:
    with path.open("rb") as file:
        shape, fortran, dtype = _npy_header(file, path.name)
        offset = file.tell()
    check_real(dtype, path.name)

    def load() -> np.ndarray:
        check_size(path.name, math.prod(shape) * dtype.itemsize)
        with reading(path, "a NumPy file"):
            return np.load(path, allow_pickle=False)

    def source(axes: Axes) -> Source:
        stored, kind = (*shape, 1)[:3], np.dtype(np.uint8) if dtype.kind == "b" else dtype
        if fortran:
            stored, axes = stored[::-1], tuple(2 - axis for axis in axes)
        return RawSource.packed(path, offset, kind, stored, axes)

    yield Variable(path.stem, shape, load, source)


def _npz(path: Path) -> Iterator[Variable]:
    from zipfile import ZipFile

    def load(name: str, size: int) -> np.ndarray:
        check_size(f"{name} in {path.name}", size)
        with reading(path, "a NumPy file"), np.load(path, allow_pickle=False) as arrays:
            return arrays[name]

    with ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                shape, _, dtype = _npy_header(file, f"{member} in {path.name}")
            name = member.removesuffix(".npy")
            yield Variable(name, shape, partial(load, name, math.prod(shape) * dtype.itemsize))


def _classic_netcdf(path: Path) -> Iterator[Variable]:
    from scipy.io import netcdf_file

    check_size(path.name, path.stat().st_size)
    with netcdf_file(path, mmap=False) as file:
        for name, item in file.variables.items():
            yield Variable.of(name, item.data, attrs=item._attributes, dims=item.dimensions)
