"""Tell a cube's format and hand it to that format's module, which is imported only then."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError, ReadError
from cubespot.io.containers import ARRAY_SUFFIXES, open_container
from cubespot.io.cubes.enmap import ENMAP_IMAGE, enmap_image, with_enmap_metadata
from cubespot.io.cubes.envi import describes_tiff, expected_bytes, open_envi, with_header
from cubespot.io.envi_header import find_data, find_header, read_header
from cubespot.io.reading import check_shape, existing_file, first_bytes, reading, split_selector

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_2000 = b"\0\0\0\x0cjP  "
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff")
_SPY_FILES = ("BilFile", "BipFile", "BsqFile")
_ENCODED = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg")


def open_source(source: Any, *, variable: str | None = None, band_axis: int | None = None) -> Cube:
    """A cube as its file or array describes it."""
    if isinstance(source, Cube):
        return source
    # Of SPy's images, these three stand for a whole file, whose header says more than SPy keeps.
    if type(source).__name__ in _SPY_FILES and find_header(Path(source.filename)):
        source = source.filename
    if isinstance(source, str | os.PathLike):
        path, selected = split_selector(source)
        path = enmap_image(path) or existing_file(path)
        with reading(path, "a cube"):
            cube = _open_file(path, variable or selected, band_axis)
        cube = replace(cube, notes=tuple(f"{cube.name}: {note}" for note in cube.notes))
    else:
        from cubespot.io.cubes.memory import open_array

        cube = open_array(source, variable, band_axis)
    check_shape(cube.name, cube.shape)
    return cube


def _open_file(path: Path, variable: str | None, band_axis: int | None) -> Cube:
    suffix = path.suffix.lower()
    is_envi = suffix == ".hdr" or (suffix not in ARRAY_SUFFIXES and find_header(path))
    if not is_envi and (container := open_container(path)):
        from cubespot.io.cubes.named import open_named

        return open_named(container, variable, band_axis)
    if variable is not None:
        raise OptionError(f"{path.name} has no named variables. Leave out '{variable}'.")
    cube = _open_image(path, band_axis)
    return with_enmap_metadata(cube) if ENMAP_IMAGE in path.name.upper() else cube


def _open_image(path: Path, band_axis: int | None) -> Cube:
    named = path
    header_path = path if path.suffix.lower() == ".hdr" else find_header(path)
    header = read_header(header_path) if header_path else None
    if header and path == header_path:
        path = find_data(header, None if describes_tiff(header) else expected_bytes(header))

    start = first_bytes(path)
    # Raw values can begin with any bytes, so beside a header the name must agree as well.
    raw = header and not describes_tiff(header) and path.suffix.lower() not in _ENCODED
    if not raw and start.startswith((*_TIFF, _JPEG_2000)):
        from cubespot.io.cubes.tiff import open_jpeg2000, open_tiff

        cube = open_tiff(path, band_axis) if start.startswith(_TIFF) else open_jpeg2000(path)
        return with_header(cube, header, named) if header else cube
    if not raw and start.startswith(_PICTURES):
        from cubespot.io.cubes.pictures import open_picture

        return open_picture(path)
    if header:
        return open_envi(header, path, named)
    raise ReadError(
        f"{path.name} is not a cube in a known format (ENVI, TIFF, MATLAB, NumPy, HDF5, NetCDF, "
        f"PNG or JPEG). If it is ENVI data, put its header {path.stem}.hdr beside it."
    )
