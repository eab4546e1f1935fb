"""HDF5, and so NetCDF-4 and MATLAB 7.3."""

import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cubespot.core.source import Source
from cubespot.io.raw import Axes, RawSource
from cubespot.io.reading import check_size, reading
from cubespot.io.variables import Container, Variable, as_text, check_real, real_numbers

_BOOKKEEPING = ("DIMENSION_LIST", "REFERENCE_LIST")


def list_hdf5(path: Path, *, matlab: bool) -> Container:
    """Every dataset that lies in the file itself: links to other files are not followed."""
    variables, groups, elsewhere = {}, {}, []

    def add_link(name: bytes, link: Any) -> None:
        if link.type == h5py.h5l.TYPE_EXTERNAL:
            elsewhere.append(name.decode(errors="replace"))

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Group):
            groups[name] = _attributes(item)
        if not isinstance(item, h5py.Dataset) or name.startswith("#"):
            return
        # Even asking a virtual dataset for its shape can open the files that it names.
        if item.is_virtual or item.external:
            elsewhere.append(name)
            return
        if item.shape is None:
            return
        attrs = _attributes(item)
        if item.ndim == 3:  # a cube's group may hold lists about its bands
            attrs = {k: v for k, v in _attributes(item.parent).items() if np.size(v) > 1} | attrs
        if as_text(attrs.get("NAME", "")).startswith("This is a netCDF dimension but not"):
            return
        if as_text(attrs.get("MATLAB_class", "")) in ("char", "cell"):
            return
        # MATLAB stores by column, so HDF5 shows its axes reversed.
        shape = item.shape[::-1] if matlab else item.shape
        load, source = partial(_load, path, name, matlab), partial(_source, path, name, matlab)
        shown = name.replace("/", ".") if matlab else name
        dims = _dimensions(item) if item.ndim and not matlab else ()
        variables[shown] = Variable(shown, shape, load, source, attrs, dims)

    with _open(path) as file:
        file.visititems(add)
        file.id.links.visit(add_link, info=True)
        attrs = _attributes(file)
    netcdf = "_NCProperties" in attrs or path.suffix.lower() in (".nc", ".nc4")
    kind = "MATLAB 7.3" if matlab else "NetCDF" if netcdf else "HDF5"
    return Container(path, kind, variables, attrs, groups, tuple(elsewhere))


@dataclass
class ChunkedSource(Source):
    """A dataset that is stored in chunks, which may be compressed."""

    path: Path
    name: str
    axes: Axes
    shape: tuple[int, int, int]
    dtype: np.dtype
    chunk: tuple[int, int]

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        spans = (rows, cols, slice(0, self.shape[2]))
        stored = tuple(spans[self.axes.index(axis)] for axis in range(3))
        with reading(self.path, "HDF5"), _open(self.path) as file:
            dataset = file[self.name]
            read = _inflate if _is_deflated(dataset) else h5py.Dataset.__getitem__
            values = read(dataset, stored[: dataset.ndim])
        return np.atleast_3d(real_numbers(values, self.name)).transpose(self.axes)


def _is_deflated(dataset: h5py.Dataset) -> bool:
    """Whether its chunks are filtered by nothing but shuffling and deflate."""
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
    deflate, shuffle = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE
    return filters in ([deflate], [shuffle, deflate])


def _inflate(dataset: h5py.Dataset, window: tuple[slice, ...]) -> np.ndarray:
    """Read a window, inflating its chunks here: HDF5 would let only one thread work at a time."""
    chunks, dtype, shuffled = dataset.chunks, dataset.dtype, dataset.shuffle
    size = math.prod(chunks) * dtype.itemsize
    values = np.empty([span.stop - span.start for span in window], dtype)
    starts = (range(s.start - s.start % n, s.stop, n) for s, n in zip(window, chunks, strict=True))
    for corner in product(*starts):
        part = [
            slice(max(span.start, start), min(span.stop, start + length))
            for span, start, length in zip(window, corner, chunks, strict=True)
        ]
        try:
            skipped_filters, packed = dataset.id.read_direct_chunk(corner)
        except (RuntimeError, OSError, MemoryError):  # never written, so it holds the fill value
            skipped_filters = True
        if skipped_filters:
            block = dataset[tuple(part)]
        else:
            data = np.frombuffer(zlib.decompressobj().decompress(packed, size), np.uint8)
            data = np.stack(np.split(data, dtype.itemsize), axis=1) if shuffled else data
            block = data.view(dtype).reshape(chunks)[_relative(part, corner)]
        values[_relative(part, [span.start for span in window])] = block
    return values


def _relative(spans: list[slice], origin: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(s.start - o, s.stop - o) for s, o in zip(spans, origin, strict=True))


def _open(path: Path) -> h5py.File:
    # Locks fail on many network drives, and a reader needs none.
    try:
        return h5py.File(path, "r", locking="best-effort")
    except OSError:  # the caller's program has it open, with its own locking
        return h5py.File(path, "r")


def _attributes(item: Any) -> dict[str, Any]:
    attrs = {}
    for key in item.attrs:
        if key not in _BOOKKEEPING:
            with suppress(OSError, TypeError):  # a type that h5py cannot show
                attrs[key] = item.attrs[key]
    return attrs


def _dimensions(dataset: h5py.Dataset) -> tuple[str, ...]:
    with suppress(RuntimeError, KeyError, AttributeError):  # a subset that lost its scales
        return tuple(d[0].name.rpartition("/")[2] if len(d) else d.label for d in dataset.dims)
    return ()


def _load(path: Path, name: str, matlab: bool) -> np.ndarray:
    with reading(path, "HDF5"), _open(path) as file:
        dataset = file[name]
        check_size(f"{name} in {path.name}", dataset.nbytes)
        values = np.asarray(dataset[()])
    return values.T if matlab else values


def _source(path: Path, name: str, matlab: bool, axes: Axes) -> Source:
    with reading(path, "HDF5"), _open(path) as file:
        dataset = file[name]
        check_real(dataset.dtype, name)
        if matlab:
            axes = tuple((dataset.ndim - 1 - axis) % 3 for axis in axes)
        stored = (*dataset.shape, 1)[:3]
        dtype = np.dtype(np.uint8) if dataset.dtype.kind == "b" else dataset.dtype
        if dataset.chunks is None and (offset := dataset.id.get_offset()) is not None:
            return RawSource.packed(path, offset, dtype, stored, axes)
        chunks = (*(dataset.chunks or (1, 1)), 1)
        check_size(f"One chunk of {name}", math.prod(chunks) * dtype.itemsize)
        rows, cols, bands = axes
        shape = (stored[rows], stored[cols], stored[bands])
        native = dtype.newbyteorder("=")
        return ChunkedSource(path, name, axes, shape, native, (chunks[rows], chunks[cols]))
