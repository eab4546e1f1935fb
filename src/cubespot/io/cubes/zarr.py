"""Zarr stores: their arrays are listed from the JSON files, and GDAL decodes the chunks."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.source import Source
from cubespot.io.raw import Axes
from cubespot.io.reading import check_size, read_text, reading
from cubespot.io.variables import Container, Variable

_MARKERS = (".zgroup", ".zarray", "zarr.json")
_DEEPEST = 6


def is_zarr(path: Path) -> bool:
    """Whether a folder is a Zarr group or array."""
    return any(os.path.isfile(path / name) for name in _MARKERS)  # noqa: PTH113


@dataclass
class ZarrSource(Source):
    """An array of three axes, which GDAL shows as bands, rows and columns in stored order."""

    folder: Path
    stored_shape: tuple[int, ...]
    stored_chunk: tuple[int, ...]
    dtype: np.dtype
    axes: Axes

    def __post_init__(self) -> None:
        rows, cols, bands = (self.stored_shape[axis] for axis in self.axes)
        self.shape = (rows, cols, bands)
        height, width, _ = (self.stored_chunk[axis] for axis in self.axes)
        self.chunk = (min(height, rows), min(width, cols))

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        from rasterio.errors import RasterioError

        from cubespot.io.cubes.confinement import dataset

        wanted = (rows, cols, slice(0, self.shape[2]))
        spans = [wanted[self.axes.index(axis)] for axis in range(3)]
        values = np.empty([span.stop - span.start for span in spans], self.dtype)
        try:
            with dataset(self.folder, "Zarr") as file:
                # GDAL keeps only the last chunk that it decoded, so each is finished in turn.
                for cut in product(*map(_by_chunk, spans, self.stored_chunk)):
                    place = [
                        slice(start - span.start, stop - span.start)
                        for (start, stop), span in zip(cut, spans, strict=True)
                    ]
                    layers = list(range(cut[0][0] + 1, cut[0][1] + 1))
                    values[*place] = file.read(layers, window=cut[1:])
        except RasterioError as error:
            raise ReadError(
                f"GDAL cannot decode the Zarr array {self.folder.name}: "
                f"{str(error.__cause__ or error)[:160].rstrip('.')}. In Python, pass "
                "xarray.open_zarr(path) as the cube, or save it with .to_netcdf()."
            ) from error
        return values.transpose(self.axes)


def _by_chunk(span: slice, size: int) -> list[tuple[int, int]]:
    starts = range(span.start // size * size, span.stop, size) if span.stop > span.start else ()
    return [(max(start, span.start), min(start + size, span.stop)) for start in starts]


def list_zarr(path: Path) -> Container:
    """The numeric arrays of a store, of version 2 or 3."""
    with reading(path, "Zarr"):
        variables = {variable.name: variable for variable in _arrays(path, path)}
        return Container(path, "Zarr", variables, _node(path)[1])


def zarr_files(path: Path) -> list[Path]:
    """A store's metadata, and of its many chunks the newest, which shows any change."""
    files = [file for file in path.rglob("*") if file.is_file()]
    about = sorted(file for file in files if file.name in (*_MARKERS, ".zattrs"))
    return list(dict.fromkeys([*about, max(files, key=lambda file: (file.stat().st_mtime, file))]))


def _node(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """How a folder's array is stored (nothing for a group), and its attributes."""

    def load(name: str) -> dict[str, Any]:
        return json.loads(read_text(folder / name)) if (folder / name).is_file() else {}

    if about := load("zarr.json"):
        return about if "shape" in about else {}, about.get("attributes", {})
    return load(".zarray"), load(".zattrs")


def _arrays(folder: Path, top: Path) -> Iterator[Variable]:
    about, attrs = _node(folder)
    if about:
        name = top.stem if folder == top else folder.relative_to(top).as_posix()
        yield from _variable(name, folder, about, attrs)
    elif len(folder.relative_to(top).parts) < _DEEPEST:
        for child in sorted(filter(is_zarr, folder.iterdir())):
            yield from _arrays(child, top)


def _variable(
    name: str, folder: Path, about: dict[str, Any], attrs: dict[str, Any]
) -> Iterator[Variable]:
    try:
        dtype = np.dtype(about.get("dtype") or about["data_type"]).newbyteorder("=")
    except (TypeError, ValueError):  # text, or a type of an extension
        return
    shape = tuple(about["shape"])
    chunk = tuple(
        about.get("chunks")
        or about.get("chunk_grid", {}).get("configuration", {}).get("chunk_shape", ())
    )
    dims = tuple(attrs.get("_ARRAY_DIMENSIONS") or about.get("dimension_names") or ())
    while len(shape) > 3 and shape[0] == 1:
        shape, chunk, dims = shape[1:], chunk[1:], dims[1:]
    if dtype.kind not in "biuf" or len(shape) > 3:
        return
    # Version 2 has one field for unwritten chunks and for no-data.
    if "dtype" in about and isinstance(about.get("fill_value"), int | float):
        attrs = {"_FillValue": about["fill_value"], **attrs}
    attrs = {k: v for k, v in attrs.items() if k != "_FillValue" or isinstance(v, int | float)}
    pad = (1,) * (3 - len(shape))
    source = partial(ZarrSource, folder, pad + shape, pad + chunk, dtype)

    def load() -> np.ndarray:
        check_size(f"{name} in Zarr", math.prod(shape) * dtype.itemsize)
        if not shape:  # a scalar is there for its attributes, as a grid mapping is
            return np.zeros(())
        whole = source((0, 1, 2))
        return whole.read(slice(0, whole.shape[0]), slice(0, whole.shape[1])).reshape(shape)

    def windows(axes: Axes) -> Source:
        check_size(f"One chunk of {name}", math.prod(chunk) * dtype.itemsize)
        return source(tuple((axis + len(pad)) % 3 for axis in axes))

    yield Variable(name, shape, load, windows, attrs, dims)
