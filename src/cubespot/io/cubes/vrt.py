"""GDAL's virtual rasters. GDAL is given a copy in which every source has been checked."""

import os
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.io.cubes.confinement import checked, outside
from cubespot.io.cubes.drivers import CONVERT, driver_for
from cubespot.io.cubes.envi import envi_source
from cubespot.io.cubes.gdal import open_virtual
from cubespot.io.envi_header import find_header, read_header
from cubespot.io.reading import check_size, is_within, read_xml

_ELEMENTS = """VRTDataset SRS GeoTransform GCPList GCP Metadata MDI VRTRasterBand MaskBand
    Description UnitType Offset Scale NoDataValue NodataValue HideNoDataValue ColorInterp
    ColorTable Entry SimpleSource ComplexSource AveragedSource NoDataFromMaskSource SourceFilename
    SourceBand SourceProperties SrcRect DstRect NODATA UseMaskBand ScaleOffset ScaleRatio LUT
    Exponent SrcMin SrcMax DstMin DstMax ColorTableComponent MaskValueThreshold RemappedValue
    ImageOffset PixelOffset LineOffset ByteOrder"""
_ATTRIBUTES = """rasterXSize rasterYSize dataAxisToSRSAxisMapping coordinateEpoch Projection Id
    Info Pixel Line X Y Z domain key dataType band blockXSize blockYSize c1 c2 c3 c4 resampling
    relativeToVRT shared xOff yOff xSize ySize subClass"""
_UNUSED = """Overview OverviewList Histograms CategoryNames GDALRasterAttributeTable OpenOptions"""
# GDAL ignores case, and takes an attribute for an element of the same name.
_KNOWN, _KNOWN_ATTRIBUTES, _DROPPED = (
    set(names.lower().split()) for names in (_ELEMENTS, _ATTRIBUTES, _UNUSED)
)
_DOMAINS = ("", "ENVI", "IMAGERY", "IMAGE_STRUCTURE", "RPC")
_RAW = "VRTRawRasterBand"
_DEEPEST = 4
_MAX_BYTES = 64 * 2**20


def open_vrt(path: Path) -> Cube:
    """A stack or mosaic of files in the VRT's own folder."""
    return open_virtual(*_checked_text(path, 0))


def _checked_text(path: Path, depth: int) -> tuple[str, list[Path]]:
    """XML in which each source has an absolute path and a listed driver, and all the files."""
    if depth > _DEEPEST:
        raise ReadError(f"{path.name} is nested in itself or too deeply. {_convert(path)}.")
    root, files, size = read_xml(path, "a VRT"), [path], 0
    _prune(root, path)
    names: dict[Path, str] = {}
    for parent in root.iter():
        for link in (child for child in parent if child.tag.lower() == "sourcefilename"):
            source = _located(link.text or "", path)
            if parent.get("subClass") == _RAW and parent.tag == "VRTRasterBand":
                link.text = str(source)
                files.append(source)
            else:
                if source not in names:
                    names[source], more = _pinned(source, path, depth)
                    files += more
                link.text = names[source]
            link.attrib = {"relativeToVRT": "0"}
            size += len(link.text)
            check_size(path.name, size, _MAX_BYTES)
    return tostring(root, encoding="unicode"), list(dict.fromkeys(files))


def _prune(element: Element, path: Path) -> None:
    """Drop what reading does not need, and refuse what could compute or fetch values."""
    attributes = {key.lower(): value for key, value in element.attrib.items()}
    kind = attributes.get("subclass", _RAW)
    unknown = [
        *([kind] if kind not in (_RAW, "VRTSourcedRasterBand") else []),
        *([element.tag] if element.tag.lower() not in _KNOWN else []),
        *(attributes.keys() - _KNOWN_ATTRIBUTES),
        *(["a repeated attribute"] if len(attributes) < len(element.attrib) else []),
    ]
    if unknown:
        raise ReadError(
            f"{path.name} is a VRT that uses {unknown[0][:60]}; only stacks and mosaics are read. "
            f"{_convert(path)}."
        )
    for child in list(element):
        about = {key.lower(): value for key, value in child.attrib.items()}
        unused = about.get("domain", "") not in _DOMAINS or "format" in about
        if unused or child.tag.lower() in _DROPPED:
            element.remove(child)
        else:
            _prune(child, path)


def _located(name: str, vrt: Path) -> Path:
    """Relative names count from the VRT, never from the working folder."""
    source = Path(os.path.normpath(vrt.parent / name.strip()))
    if "://" in name or not is_within(source, vrt.parent):
        raise outside(vrt, name)
    if not source.is_file():
        raise ReadError(f"{vrt.name} needs {name[:200]}, which is missing. Put it in its folder.")
    return source


def _pinned(source: Path, vrt: Path, depth: int) -> tuple[str, list[Path]]:
    """A name that makes GDAL open a source with the driver that it was checked for."""
    driver = driver_for(source)
    if driver is None and (header := find_header(source)):
        envi_source(read_header(header), source)  # GDAL would pad a short file with zeros
        driver = "ENVI"
    if driver == "VRT":
        return _checked_text(source, depth + 1)
    if driver is None or "?" in str(source):
        raise ReadError(f"{source.name} cannot be read as a source of a VRT. {_convert(vrt)}.")
    with checked(source, driver) as file:
        return f"vrt://{source}?if={driver}", list(map(Path, file.files))


def _convert(path: Path) -> str:
    return CONVERT.format(name=path.name)
