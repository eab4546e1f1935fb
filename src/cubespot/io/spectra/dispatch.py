"""Tell the format of a file of spectra and hand it to that format's module."""

import re
from pathlib import Path

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.containers import open_container
from cubespot.io.envi_header import find_header, read_header
from cubespot.io.reading import first_bytes, read_text
from cubespot.io.spectra.arrays import read_arrays
from cubespot.io.spectra.asd import ASD_SIGNATURE, read_asd
from cubespot.io.spectra.envi import read_envi_library
from cubespot.io.spectra.foreign import refuse_foreign_file
from cubespot.io.spectra.profiles import SQLITE_START, read_geopackage
from cubespot.io.spectra.text_formats import read_any_text
from cubespot.io.spectra.workbook import is_workbook, read_workbook

_TEXT = (
    ".txt",
    ".csv",
    ".tsv",
    ".sig",
    ".sed",
    ".asc",
    ".dpt",
    ".jdx",
    ".dx",
    ".jcamp",
    ".geojson",
)
_NEVER_ENVI_DATA = (".json", ".xml", ".vrt", ".lbl", ".log")
_MEMBERS = (*_TEXT, ".sli", ".spec", ".asd", ".dat", ".npy", ".npz", ".mat", ".xlsx", ".gpkg")
_NOT_SPECTRA = re.compile(
    r"^(\.|~\$)|readme|licen[sc]e|ancillary|_(wavelengths|bandpass|wavenumber)_"
)


def library_members(names: list[str]) -> list[str]:
    """Those of a folder's files that may hold spectra: not notes, axes or a library's sidecar."""
    sidecars = {name[:-4] + ".csv" for name in names if name.endswith(".sli")}
    members = (name for name in names if name.lower().endswith(_MEMBERS) and name not in sidecars)
    return [name for name in members if not _NOT_SPECTRA.search(name.lower())]


def read_file(path: Path, name: str | None) -> list[Spectrum]:
    """The spectra in one file. `name` is the one wanted, which may be a variable."""
    suffix, start = path.suffix.lower(), first_bytes(path)
    if suffix == ".hdr":
        return read_envi_library(read_header(path), None)
    if (container := open_container(path)) is not None:
        return read_arrays(container, name)
    if start.startswith(SQLITE_START):
        return read_geopackage(path)
    if start.startswith(b"PK\x03\x04") and is_workbook(path):
        return read_workbook(path)
    refuse_foreign_file(path, start)
    if suffix not in (*_TEXT, *_NEVER_ENVI_DATA) and (header := find_header(path)):
        return read_envi_library(read_header(header), path)
    if suffix == ".sli":
        raise ReadError(f"{path.name} needs its header {path.stem}.hdr. Put the two in one folder.")
    if ASD_SIGNATURE.match(start) and b"\0" in start:
        return [read_asd(path)]
    return read_any_text(path, read_text(path))
