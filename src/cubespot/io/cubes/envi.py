"""ENVI images: raw values beside a text header."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.georef import Georef
from cubespot.io.cubes.masked import stored_dtype
from cubespot.io.cubes.scaling import scaling
from cubespot.io.envi_header import Header
from cubespot.io.envi_map import georef_of_header
from cubespot.io.raw import INTERLEAVES, RawSource
from cubespot.io.reading import check_shape, describe_shape

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}


def describes_tiff(header: Header) -> bool:
    """Whether the header only adds facts to a TIFF."""
    return "tif" in header.text("file type", "interleave").lower()


def is_library(header: Header) -> bool:
    """Whether the file holds one spectrum a line."""
    return "library" in header.text("file type").lower() or "spectra names" in header.fields


def open_envi(header: Header, data: Path, named: Path) -> Cube:
    """The image in `data`. `named` is whichever of the two files the user gave."""
    if is_library(header) and header.count("bands") == 1:
        raise ReadError(f"{named.name} is a spectral library, not a cube. Give it as --target.")
    files = tuple(dict.fromkeys((named, data, header.path)))
    cube = _described(Cube(envi_source(header, data), format="ENVI", files=files), header)
    # When GDAL converts to ENVI, it leaves the wavelengths in a sidecar of its own.
    if cube.wavelengths is None and (sidecar := Path(f"{data}.aux.xml")).is_file():
        from cubespot.io.cubes.gdal import open_gdal

        with suppress(ReadError):
            bands = open_gdal(data, "ENVI").bands
            if bands.wavelengths is not None:
                cube = replace(cube, bands=bands, files=(*files, sidecar))
    return cube


def _layout(header: Header) -> tuple[tuple[int, int, int], np.dtype, int]:
    """Shape, type and the offset of the first value."""
    if not header.fields.keys() & {"lines", "samples", "bands"}:
        raise ReadError(f"{header.path.name} is not an ENVI header: it gives no lines or samples.")
    shape = (header.count("lines"), header.count("samples"), header.count("bands"))
    check_shape(header.path.name, shape)
    code, order = header.count("data type"), header.count("byte order", 0)
    if code not in DATA_TYPES:
        raise header.error(f"data type {code} is not one of the real types {[*DATA_TYPES]}")
    if order > 1:
        raise header.error(f"byte order must be 0 or 1, not {order}")
    if header.count("file compression", 0):
        raise ReadError(
            f"The data of {header.path.name} is compressed. Unpack it with gunzip and remove "
            "'file compression' from the header."
        )
    return shape, np.dtype("<>"[order] + DATA_TYPES[code]), header.count("header offset", 0)


def _frame_offsets(header: Header, kind: str) -> tuple[int, int]:
    """Bytes before and after each major or minor frame: a step on the first or second axis."""
    sizes = header.numbers(f"{kind} frame offsets")
    if sizes is None:
        return 0, 0
    if sizes.size != 2 or not ((sizes >= 0) & (sizes < 2**31)).all() or (sizes % 1).any():
        raise header.error(f"'{kind} frame offsets' must be two counts of bytes")
    return int(sizes[0]), int(sizes[1])


def expected_bytes(header: Header) -> int:
    """How long the data file should be."""
    shape, dtype, offset = _layout(header)
    axes = INTERLEAVES.get(_interleave(header), INTERLEAVES["bil"])
    first, second, third = (shape[axes.index(axis)] for axis in range(3))
    major, minor = (sum(_frame_offsets(header, kind)) for kind in ("major", "minor"))
    return offset + first * (major + second * (minor + third * dtype.itemsize))


def _interleave(header: Header) -> str:
    return header.text("interleave").lower().strip("\"'")[:3]


def envi_source(header: Header, data: Path) -> RawSource:
    """The stored values, once the file's length is known to match the header."""
    shape, dtype, offset = _layout(header)
    interleave = _interleave(header) or ("bsq" if shape[2] == 1 else data.suffix.lower()[1:])
    if interleave not in INTERLEAVES:
        raise header.error("'interleave' must be bsq, bil or bip")
    expected = expected_bytes(replace(header, fields=header.fields | {"interleave": interleave}))
    actual = data.stat().st_size
    # A wrong count is out by at least one line, sample or band.
    least = math.prod(shape) // max(shape) * dtype.itemsize
    if actual != expected and not (0 < actual - expected < least and _is_padding(data, expected)):
        raise ReadError(
            f"{data.name} has {actual:,} bytes, but its header describes {expected:,} "
            f"({describe_shape(shape)} {dtype.name}). "
            + ("Copy it again if it was cut short, or check" if actual < expected else "Check")
            + f" lines, samples, bands, data type and header offset in {header.path.name}."
        )
    axes = INTERLEAVES[interleave]
    stored = tuple(shape[axes.index(axis)] for axis in range(3))
    major, minor = (_frame_offsets(header, kind) for kind in ("major", "minor"))
    start = offset + major[0] + minor[0]
    return RawSource.packed(data, start, dtype, stored, axes, (sum(major), sum(minor)))


def _is_padding(data: Path, start: int) -> bool:
    """Whether a file's end is blank. If it holds values, the header offset must be wrong."""
    with data.open("rb") as file:
        file.seek(start)
        return not file.read(2**20).strip(b"\0\r\n \x1a")


def with_header(cube: Cube, header: Header, named: Path) -> Cube:
    """Add what a header says to the TIFF beside it, unless it is about another image."""
    if (header.number("lines"), header.number("samples"), header.number("bands")) != cube.shape:
        if describes_tiff(header):
            raise header.error(f"the size is not that of the TIFF, {describe_shape(cube.shape)}")
        return cube
    if not describes_tiff(header) and header.number("data type") != _code(
        stored_dtype(cube.source)
    ):
        return cube
    files = tuple(dict.fromkeys((named, *cube.files, header.path)))
    return _described(replace(cube, files=files), header)


def _code(dtype: np.dtype) -> int | None:
    return next((code for code, name in DATA_TYPES.items() if np.dtype(name) == dtype), None)


def _described(cube: Cube, header: Header) -> Cube:
    """Fill in from the header whatever the cube does not yet know."""
    bands, notes = header.bands(cube.shape[2])
    if cube.wavelengths is not None:
        same = bands.wavelengths is not None and np.allclose(bands.wavelengths, cube.wavelengths)
        notes = []
        fwhm = bands.fwhm if same and cube.bands.fwhm is None else cube.bands.fwhm
        bands = Bands(cube.wavelengths, fwhm, bands.good)
    if cube.bands.good is not None:
        bands = replace(bands, good=cube.bands.good & (bands.good is None or bands.good))
    gain, offset = cube.gain, cube.offset
    if gain is None and offset is None:
        gain, offset = scaling(header, cube.shape[2], stored_dtype(cube.source))
    return replace(
        cube,
        bands=bands,
        gain=gain,
        offset=offset,
        nodata=header.number("data ignore value") if cube.nodata is None else cube.nodata,
        georef=cube.georef or _georef(header, cube, notes),
        quantity=header.quantity() or cube.quantity,
        notes=(*cube.notes, *notes),
    )


def _georef(header: Header, cube: Cube, notes: list[str]) -> Georef | None:
    georef, said = georef_of_header(header.text, cube.shape[:2])
    notes += said
    arbitrary = header.text("map info").lower().startswith("arbitrary")
    if georef and georef.crs is None and not arbitrary:
        # State planes, Albers and other datums need GDAL's tables.
        from cubespot.io.cubes.gdal import crs_of

        data = next(path for path in cube.files if path != header.path)
        georef = replace(georef, crs=crs_of(data, "ENVI"))
    return georef
