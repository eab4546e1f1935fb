"""The formats that GDAL may open for cubespot, and those that are refused by name.

A driver is listed only if it reads local files alone, or `confinement` holds it to them.
"""

import re
from pathlib import Path
from typing import NamedTuple

from cubespot.core.errors import ReadError
from cubespot.io.reading import first_bytes


class Format(NamedTuple):
    """Known by a pattern at the start of the file or, if it has none, by its suffix."""

    name: str
    start: bytes = b""
    suffixes: tuple[str, ...] = ()


TIFF_START = rb"II[*+]\0|MM\0[*+]"
_PVL = rb"[^\0]*?(?:PDS_VERSION_ID|ODL_VERSION_ID|CCSD3ZF)"
DRIVERS = {
    "GTiff": Format("TIFF", TIFF_START, (".tif", ".tiff")),
    "JP2OpenJPEG": Format("JPEG 2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", (".jp2", ".j2k")),
    "PNG": Format("PNG", rb"\x89PNG"),
    "JPEG": Format("JPEG", rb"\xff\xd8\xff"),
    "VRT": Format("VRT", rb"[^\0]*?<VRTDataset", (".vrt",)),
    "HFA": Format("ERDAS Imagine", rb"EHFA_HEADER_TAG\0"),
    "LAN": Format("ERDAS LAN", rb"HEAD(?:74|ER)[\x00-\x02]{2}", (".lan",)),
    "ISIS3": Format("ISIS3", rb"[^\0]*?Object\s*=\s*IsisCube", (".cub",)),
    "ISIS2": Format("ISIS2", _PVL + rb"[^\0]*?\^QUBE", (".qub",)),
    "PDS": Format("PDS3", _PVL, (".lbl",)),
    "PDS4": Format("PDS4", rb"[^\0]*?<(?:\w+:)?Product_(?:Observational|Ancillary)"),
    "VICAR": Format("VICAR", rb"LBLSIZE\s*=", (".vic",)),
    "PCIDSK": Format("PCIDSK", rb"PCIDSK  ", (".pix",)),
    "NITF": Format("NITF", rb"N[IS][TI]F0", (".ntf", ".nitf")),
    "ERS": Format("ER Mapper", rb"\s*DatasetHeader\s+Begin", (".ers",)),
    "RRASTER": Format("R raster", rb"\[general\][^\0]*?nrows", (".grd",)),
    "AAIGrid": Format("ESRI ASCII grid", rb"(?i:ncols\s+\d+\s+nrows)"),
    "GSAG": Format("Surfer grid", rb"DSAA\s"),
    "GSBG": Format("Surfer grid", rb"DSBB"),
    "GS7BG": Format("Surfer grid", rb"DSRB"),
    "GRIB": Format("GRIB", rb"GRIB(?s:...)[\x01\x02]"),
    "PCRaster": Format("PCRaster", rb"RUU CROSS SYSTEM"),
    "KRO": Format("KRO", rb"KRO\x01"),
    "BMP": Format("BMP", rb"BM(?s:....)\0\0\0\0"),
    "GIF": Format("GIF", rb"GIF8[79]a"),
    "WEBP": Format("WebP", rb"RIFF(?s:....)WEBP"),
    "PNM": Format("PNM", rb"P[56]\s+[#\d]"),
    "RST": Format("Idrisi", suffixes=(".rst",)),
    "SAGA": Format("SAGA", suffixes=(".sdat",)),
}
_LABELS = {".lbl": ("PDS", "ISIS2", "ISIS3"), ".xml": ("PDS4",), ".ers": ("ERS",)}
_LABELS[".grd"] = ("RRASTER",)

CONVERT = "Convert it with GDAL: gdal_translate {name} cube.tif"
_SERVICE = "cubespot does not use the network. Download the image first"
_UNPACK = "Unpack it first"
_REFUSED = (
    ("a web service's description", rb"[^\0]*?<(GDAL_WM|WCS_GDAL|WM[ST]_|TileMap)", _SERVICE),
    ("a web service's description", rb"[^\0]*?<(\w+:)?Capabilities", _SERVICE),
    ("a STAC catalogue", rb'[^\0]*?"stac_version"', _SERVICE),
    ("an MRF raster", rb"\s*<MRF_META", CONVERT),
    ("a GDAL tile index", rb"[^\0]*?<GDALTileIndexDataset", CONVERT),
    ("a DIMAP product", rb"[^\0]*?<Dimap_Document", CONVERT),
    ("a GeoPackage or MBTiles file", rb"SQLite format 3", CONVERT),
    ("HDF4", rb"\x0e\x03\x13\x01", "Convert it with h4toh5 or gdal_translate"),
    ("FITS", rb"SIMPLE  =", CONVERT),
    ("MrSID", rb"msid", CONVERT),
    ("a PDF", rb"%PDF", CONVERT),
    ("a 7-Zip or RAR archive", rb"7z\xbc\xaf|Rar!", _UNPACK),
    ("compressed with gzip, bzip2 or xz", rb"\x1f\x8b\x08|BZh\d|\xfd7zXZ", _UNPACK),
)
_SNIFFED_BYTES = 4096


def driver_for(path: Path) -> str | None:
    """The listed driver that reads a file."""
    start = first_bytes(path, _SNIFFED_BYTES)
    for driver, kind in DRIVERS.items():
        if re.match(kind.start, start) if kind.start else path.suffix.lower() in kind.suffixes:
            return driver
    return None


def label_beside(data: Path) -> tuple[Path, str] | None:
    """The detached label of a data file, and its driver."""
    for suffix, drivers in _LABELS.items():
        for stem in (data.stem, data.name):
            for label in (data.with_name(stem + suffix), data.with_name(stem + suffix.upper())):
                if label.is_file() and (driver := driver_for(label)) in drivers:
                    return label, driver
    return None


def refusal(path: Path) -> ReadError | None:
    """The error for a format that is known but not read."""
    start = first_bytes(path, _SNIFFED_BYTES)
    for name, pattern, remedy in _REFUSED:
        if re.match(pattern, start):
            advice = remedy.format(name=path.name)
            return ReadError(f"{path.name} is {name}, which is not read as a cube. {advice}.")
    return None
