"""Files that hold named arrays: MATLAB, HDF5, NetCDF and NumPy."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.source import ArraySource, Source
from cubespot.io.raw import Axes, RawSource
from cubespot.io.reading import check_size, describe_shape, first_bytes, list_some, reading

ARRAY_SUFFIXES = (".mat", ".npy", ".npz", ".nc", ".nc4", ".h5", ".hdf5", ".he5")
_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


@dataclass(frozen=True, eq=False)
class Variable:
    """A numeric array, or a piece of text, that is read only when asked for."""

    name: str
    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    window_source: Callable[[Axes], Source] | None = None
    """Given where the format can be read by window. A 2-D array has a third axis of one."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    dims: tuple[str, ...] = ()
    """The names of its axes, if it has any."""

    @classmethod
    def of(cls, name: str, array: np.ndarray, **more: Any) -> "Variable":
        """A variable for an array in memory."""
        return cls(name, array.shape, lambda: array, **more)

    @property
    def leaf(self) -> str:
        """The last part of its name, in lower case."""
        return self.name.replace(".", "/").rpartition("/")[2].lower()

    @property
    def size(self) -> int:
        """How many values it has."""
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        """How many of its axes are longer than one."""
        return sum(size > 1 for size in self.shape)

    def text(self, *keys: str) -> str:
        """The text of whichever attributes are present, joined."""
        return " ".join(as_text(self.attrs[key]) for key in keys if key in self.attrs)

    def number(self, *keys: str) -> float | None:
        """The first of these attributes that is present, as a number."""
        values = [np.ravel(self.attrs[key]) for key in keys if key in self.attrs]
        return next((float(value[0]) for value in values if value.size), None)

    def source(self, axes: Axes = (0, 1, 2)) -> Source:
        """A source for a 2-D or 3-D variable."""
        if self.window_source is not None:
            return self.window_source(axes)
        return ArraySource(np.atleast_3d(real_numbers(self.load(), self.name)).transpose(axes))


@dataclass(frozen=True, eq=False)
class Container:
    """A file's variables by full name."""

    path: Path
    format: str
    variables: dict[str, Variable]
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def named(self, name: str) -> Variable:
        """The variable with this full name or, failing that, this last part, in any case."""
        wanted = name.strip("/")
        every = list(self.variables.values())
        found = (
            [v for v in every if v.name == wanted]
            or [v for v in every if v.name.lower() == wanted.lower()]
            or [v for v in every if v.leaf == wanted.lower()]
        )
        if len(found) != 1:
            raise ReadError(
                f"{self.path.name} has {'more than one' if found else 'no'} variable '{name}'. "
                f"Choose from: {describe_variables(found or every)}."
            )
        return found[0]


def describe_variables(variables: list[Variable]) -> str:
    """Names and shapes for a message, largest first."""
    ordered = sorted(variables, key=lambda variable: -variable.size)
    return list_some([f"{v.name} ({describe_shape(v.shape) or 1})" for v in ordered]) or "none"


def as_text(value: Any) -> str:
    """An attribute as text, however it is wrapped."""
    items = np.ravel(value).tolist()
    return " ".join(i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in items)


def check_real(dtype: np.dtype, name: str) -> None:
    """Refuse complex numbers, text and objects."""
    if dtype.kind not in "biuf":
        raise ReadError(f"{name} holds {dtype.name} values. Only real numbers can be used.")


def real_numbers(array: np.ndarray, name: str) -> np.ndarray:
    """The array as native real numbers, copied only if it must be."""
    check_real(array.dtype, name)
    kind = np.uint8 if array.dtype.kind == "b" else array.dtype.newbyteorder("=")
    return array.astype(kind, copy=False)


def open_container(path: Path) -> Container | None:
    """List a file's variables, or give None if it is of another format."""
    start = first_bytes(path)
    suffix = path.suffix.lower()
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
