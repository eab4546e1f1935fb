"""Images that GDAL decodes, and the metadata that it keeps for them."""

import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.georef import Georef
from cubespot.core.source import Source
from cubespot.io.cubes.scaling import scaling
from cubespot.io.envi_header import Header
from cubespot.io.reading import check_shape, check_size, reading
from cubespot.io.units import quantity_named
from cubespot.io.variables import check_real

_OPENING = threading.Lock()
_PER_BAND = {
    "wavelength": ("wavelength", "central wavelength", "center wavelength", "wavelength nm"),
    "fwhm": ("fwhm", "bandwidth"),
    "bbl": ("bbl",),
}


@dataclass
class GdalSource(Source):
    """Each read opens the file anew: threads share nothing, and GDAL's cache stays small."""

    path: Path
    driver: str
    shape: tuple[int, int, int]
    dtype: np.dtype
    chunk: tuple[int, int]
    by_pixel: bool = False
    """Whether the bands of a pixel are stored together."""
    pages: tuple[int, ...] = ()
    """For a TIFF with a page for each band: where each page starts in the file."""

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        height, width, count = rows.stop - rows.start, cols.stop - cols.start, self.shape[2]
        if self.by_pixel:
            layers = np.empty((height, width, count), self.dtype).transpose(2, 0, 1)
        else:
            layers = np.empty((count, height, width), self.dtype)
        names = [f"GTIFF_DIR:off:{start}:{self.path}" for start in self.pages] or [str(self.path)]
        window = Window(cols.start, rows.start, width, height)
        with reading(self.path, "an image"), rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
            for name, out in zip(names, np.split(layers, len(names)), strict=True):
                if out.size:
                    with _open(name, self.driver, GEOREF_SOURCES="NONE") as file:
                        file.read(window=window, out=out)
        return layers.transpose(1, 2, 0)


def _open(name: str | Path, driver: str, **options: str) -> Any:
    """Naming the driver keeps GDAL from following a file that points to other files or hosts."""
    # Most laboratory images are on no map. The lock is there because warning filters are global.
    with _OPENING, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(name, driver=driver, **options)


def gdal_source(path: Path, driver: str) -> GdalSource:
    """The stored values of an image."""
    with reading(path, "an image"), _open(path, driver) as file:
        return _source(file, path, driver)


def _source(file: Any, path: Path, driver: str) -> GdalSource:
    shape, dtype = (file.height, file.width, file.count), np.dtype(file.dtypes[0])
    check_shape(path.name, shape)
    check_real(dtype, path.name)
    chunk = file.block_shapes[0]
    check_size(f"One tile of {path.name}", chunk[0] * chunk[1] * dtype.itemsize)
    by_pixel = file.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL"
    return GdalSource(path, driver, shape, dtype, chunk, by_pixel)


def open_gdal(path: Path, driver: str) -> Cube:
    """An image with its wavelengths, scales, no-data value and grid."""
    with reading(path, "an image"), _open(path, driver) as file:
        source = _source(file, path, driver)
        header = _as_header(file, path)
        try:
            bands, notes = header.bands(file.count)
        except ReadError:  # unlike a header, tags cannot be put right in an editor
            bands, notes = Bands(), ["Its tags about bands are not numbers, so they are not used."]
        gain, offset = scaling(header, file.count, source.dtype)
        georef = None
        if not file.transform.is_identity and not file.transform.is_degenerate:
            georef = Georef(tuple(file.transform)[:6], _crs_text(file.crs))
        return Cube(
            source,
            bands,
            gain,
            offset,
            header.number("data ignore value") if file.nodata is None else file.nodata,
            georef=georef,
            quantity=quantity_named(file.units[0] or "") or header.quantity(),
            format="GeoTIFF" if georef else "TIFF",
            files=tuple(dict.fromkeys([path, *map(Path, file.files)])),
            notes=tuple(notes),
        )


def crs_of(path: Path, driver: str) -> str | None:
    """The coordinate system that GDAL finds for a file, if it lies on the Earth."""
    try:
        with _open(path, driver) as file:
            return _crs_text(file.crs)
    except (RasterioError, ValueError):
        return None


def _crs_text(crs: Any) -> str | None:
    if not crs or not (crs.is_geographic or crs.is_projected):
        return None
    wkt = crs.to_wkt()
    # The code at the end of the definition is the file's own; looking one up is slow.
    authority, _, code = wkt.rpartition('AUTHORITY["EPSG","')
    if authority and code[:-3].isdigit() and code.endswith('"]]'):
        return f"EPSG:{code[:-3]}"
    return str(wkt)


def _as_header(file: Any, path: Path) -> Header:
    """Gather the tags of every convention under the keys that an ENVI header would use."""
    fields = _tags(file, 0)
    per_band = [_tags(file, index) for index in file.indexes]
    fields |= {key: value for key, value in per_band[0].items() if "unit" in key}
    for key, spellings in _PER_BAND.items():
        for spelling in spellings:
            if all(spelling in tags for tags in per_band):
                words = [[*tags[spelling].split(), ""] for tags in per_band]
                fields[key] = ",".join(word[0].replace(",", ".") for word in words)
                break
    if "wavelength" not in fields:
        imagery = [file.tags(index, ns="IMAGERY") for index in file.indexes]
        for key, tag in (("wavelength", "CENTRAL_WAVELENGTH_UM"), ("fwhm", "FWHM_UM")):
            if all(tag in tags for tags in imagery):
                fields |= {key: ",".join(tags[tag] for tags in imagery), "wavelength units": "um"}
    if all(file.descriptions):
        fields["band names"] = ",".join(name.replace(",", " ") for name in file.descriptions)
    if set(file.scales) != {1} or any(file.offsets):
        fields["data gain values"] = ",".join(map(repr, file.scales))
        fields["data offset values"] = ",".join(map(repr, file.offsets))
    fields.setdefault("description", fields.get("tifftag imagedescription", ""))
    return Header(path, fields)


def _tags(file: Any, index: int) -> dict[str, str]:
    tags = file.tags(index) | file.tags(index, ns="ENVI")
    return {key.lower().replace("_", " "): value.strip("{}[]() ") for key, value in tags.items()}
