"""ESRI's BIL, BIP and BSQ: raw values beside a header that is not ENVI's.

GDAL refuses the 12 and 14 bits that laboratory cameras state here, and ignores their wavelengths.
"""

import math
import re
from pathlib import Path

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.io.envi_header import MAX_HEADER_BYTES, Header
from cubespot.io.raw import INTERLEAVES, RawSource
from cubespot.io.reading import check_shape, describe_shape, read_text

_LITTLE_ENDIAN = ("i", "l")


class EsriHeader(Header):
    """Values by lower-case key."""

    def error(self, problem: str) -> ReadError:
        return ReadError(f"In the ESRI header {self.path.name}, {problem}. Correct the header.")


def read_esri_header(path: Path) -> EsriHeader | None:
    """None if the header is of another kind."""
    text = read_text(path, MAX_HEADER_BYTES).lower()
    fields = dict(re.findall(r"^[ \t]*([a-z_]+)[ \t]+([^\s=]+)", text, re.MULTILINE))
    if not fields.keys() >= {"nrows", "ncols"}:
        return None
    if listed := re.search(r"^wavelengths\s([\d\s.,e+-]*)wavelengths_end", text, re.MULTILINE):
        fields["wavelength"] = listed[1]
    return EsriHeader(path, fields)


def _layout(header: Header, suffix: str) -> tuple[tuple[int, int, int], np.dtype]:
    shape = (header.count("nrows"), header.count("ncols"), header.count("nbands", 1))
    check_shape(header.path.name, shape)
    bits = header.count("nbits", 32 if suffix == ".flt" else 8)
    kind = {"s": "i", "f": "f"}.get(header.text("pixeltype")[:1], "f" if suffix == ".flt" else "u")
    if bits not in ((32, 64) if kind == "f" else (*range(8, 17), 32)):
        raise header.error(f"NBITS is {bits}, which is not read (gdal_translate converts it)")
    if kind == "u" and "pixeltype" not in header.fields and (_nodata(header) or 0) < 0:
        kind = "i"
    order = header.text("byteorder")
    if bits > 8 and not order:
        raise header.error("BYTEORDER is missing: I for little-endian values, M for big-endian")
    return shape, np.dtype(f"{'<' if order[:1] in _LITTLE_ENDIAN else '>'}{kind}{-(-bits // 8)}")


def _nodata(header: Header) -> float | None:
    return header.number("nodata", header.number("nodata_value"))


def esri_bytes(header: Header, suffix: str = "") -> int:
    """How long a data file with this suffix should be."""
    shape, dtype = _layout(header, suffix)
    return header.count("skipbytes", 0) + math.prod(shape) * dtype.itemsize


def open_esri(header: Header, data: Path, named: Path) -> Cube:
    """The image in `data`. `named` is whichever of the two files the user gave."""
    suffix = data.suffix.lower()
    shape, dtype = _layout(header, suffix)
    if (actual := data.stat().st_size) != (expected := esri_bytes(header, suffix)):
        raise ReadError(
            f"{data.name} has {actual:,} bytes, but its header describes {expected:,} "
            f"({describe_shape(shape)} {dtype.name}, with no padding). Copy it again if it was "
            f"cut short, or check NROWS, NCOLS, NBANDS, NBITS and SKIPBYTES in {header.path.name}."
        )
    layout = header.text("layout") or (suffix[1:] if suffix[1:] in INTERLEAVES else "bil")
    if layout not in INTERLEAVES:
        raise header.error("LAYOUT must be BIL, BIP or BSQ")
    axes = INTERLEAVES[layout]
    stored = tuple(shape[axes.index(axis)] for axis in range(3))
    georef = None
    if header.fields.keys() & {"ulxmap", "xllcorner", "xllcenter"}:
        from cubespot.io.cubes.gdal import georef_of

        georef = georef_of(data, "EHdr")
    bands, notes = header.bands(shape[2])
    return Cube(
        RawSource.packed(data, header.count("skipbytes", 0), dtype, stored, axes),
        bands,
        nodata=_nodata(header),
        georef=georef,
        format=f"ESRI {layout.upper()}",
        files=tuple(dict.fromkeys((named, data, header.path))),
        notes=tuple(notes),
    )
