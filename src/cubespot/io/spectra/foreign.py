"""Name the formats that are not read as spectra, with the way to convert each."""

import re
from pathlib import Path

from cubespot.core.errors import ReadError

_TO_CSV = "Save the spectra as CSV: a column of wavelengths beside columns of values."
_TO_XLSX = "Save it as .xlsx or CSV."
_EXPORT = "Export it as JCAMP-DX or CSV from the instrument's software."
_AS_CUBE = "Give it as the cube, and pick a pixel of it with --target-pixel."
_ROI = "In ENVI, export the ROIs to CSV or ASCII, with their band values."

# What a binary file is, the remedy, its suffixes, and how its bytes start.
_BINARIES: tuple[tuple[str, str, str, bytes], ...] = (
    ("an OpenDocument spreadsheet", _TO_XLSX, ".ods", b""),
    ("a binary Excel workbook", _TO_XLSX, ".xlsb", b""),
    ("an Apple Numbers spreadsheet", _TO_XLSX, ".numbers", b""),
    ("a document", _TO_CSV, ".pdf .doc .docx .odt .rtf .pptx", rb"%PDF-|\{\\rtf"),
    ("a Galactic or Shimadzu SPC file", _EXPORT, ".spc", b""),
    ("a Bruker OPUS file", _EXPORT, "", rb"\n\n\xfe\xfe"),
    ("a Thermo OMNIC file", _EXPORT, ".spa .spg", rb"Spectral (Data|Exte) File"),
    ("a PerkinElmer file", _EXPORT, "", rb"PEPE2D"),
    ("an Ocean Optics archive", _EXPORT, ".procspec", b""),
    ("an Avantes binary file", _EXPORT, ".raw8 .rfl8 .abs8 .trm8 .roh", rb"AVS8\d"),
    ("an old Excel (.xls) or a password-protected workbook", _TO_XLSX, "", rb"\xd0\xcf\x11\xe0"),
    ("an archive", "Unpack it, and name a file in it.", "",
     rb"PK\x03\x04|\x1f\x8b|7z\xbc|\xfd7zXZ|BZh\d1AY|Rar!"),
    ("a Python pickle", _TO_CSV, ".pkl .pickle", rb"\x80[\x02-\x05]"),
    ("an R data file", _TO_CSV, ".rds .rda .rdata", b""),
    ("a Parquet or Arrow table", _TO_CSV, "", rb"PAR1\x15|ARROW1"),
    ("a shapefile", _TO_CSV, ".shp .dbf .shx", b""),
    ("an ENVI file of ROI outlines", _ROI, ".roi .evf", b""),
    ("an image", "To use it as a mask: --target-mask.", "",
     rb"II[*+]\0|MM\0[*+]|\x89PNG|\xff\xd8\xff"),
)  # fmt: skip
_TEXT_SUFFIXES = {
    "a world or projection file": ".tfw .wld .pgw .jgw .prj",
    "source code": ".py .c .h .cpp .cu .cuh .js .java .m .r .pl .pro .sh .f90 .ipynb",
    "a file of settings": ".yaml .yml .toml .ini .cfg",
}
# What it is, the remedy, and how its text starts.
_TEXTS = (
    ("a PDS or ISIS label", "Give an image's label as the cube; for a table, name its data file.",
     r"(CCSD.*\s+)?(PDS_VERSION_ID|ODL_VERSION_ID|LBLSIZE) *=|Object *= *IsisCube"),
    ("a GDAL VRT", _AS_CUBE, r"(<\?xml.*\s*)?<VRTDataset"),
    ("an ENVI file of ROI outlines", _ROI, r"(<\?xml.*\s*)?<RegionsOfInterest"),
    ("XML or HTML", _TO_CSV, r"<[?!]|<[a-z][\w:.-]*(\s[^<>]*)?>\s*<"),
    ("JSON", _TO_CSV, r'\{\s*["}]|\[\s*([\[{"]|-?[\d.]+(e[-+]?\d+)?(\s*,|\s+-?\d))'),
    ("an ENVI header", "Name it .hdr and put it beside its data file.", r"ENVI *\n(.*\n){0,9}.*="),
    ("an ESRI grid or header", _AS_CUBE, r"(ncols|nrows|byteorder)[ \t]+\w+\s"),
    ("a picture or point cloud", _TO_CSV, r"(?-i:P[1-3] *\n(#.*\n)*\d+ \d+ *\n|ply *\nformat )"),
    ("source code", _TO_CSV, r"#!/|#include ?[<\"]|(from [\w.]+ )?import [\w., ]+\n"),
    ("a table of EnMAP-Box profiles", "Export it as GeoPackage or GeoJSON.",
     r'.*\n.*\{ ?""[xy]"": ?\['),
)  # fmt: skip


def refuse_foreign_file(path: Path, start: bytes) -> None:
    """Refuse a file by its suffix or its first bytes."""
    suffix = path.suffix.lower()
    for kind, remedy, suffixes, signature in _BINARIES:
        # Users give their text exports these suffixes too.
        by_suffix = suffix in suffixes.split() and b"\0" in start
        if by_suffix or (signature and re.match(signature, start)):
            raise _refusal(path.name, kind, remedy)
    for kind, suffixes in _TEXT_SUFFIXES.items():
        if suffix in suffixes.split():
            raise _refusal(path.name, kind, _TO_CSV)


def refuse_foreign_text(file: str, head: str) -> None:
    """Refuse a text by how it starts, whatever the file is called."""
    for kind, remedy, start in _TEXTS:
        if re.match(start, head.lstrip(), re.I):
            raise _refusal(file, kind, remedy)


def _refusal(file: str, kind: str, remedy: str) -> ReadError:
    return ReadError(f"{file} is {kind}, and is not read as spectra. {remedy}")
