"""Images that GDAL decodes, with their masks and the metadata that it keeps for them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.georef import Georef
from cubespot.core.source import Source
from cubespot.io.cubes.confinement import checked, dataset
from cubespot.io.cubes.drivers import DRIVERS
from cubespot.io.cubes.gdal_tags import as_header
from cubespot.io.cubes.landsat import with_landsat_metadata
from cubespot.io.cubes.masked import MaskedSource, judge_alpha
from cubespot.io.cubes.scaling import scaling
from cubespot.io.cubes.sentinel2 import with_sentinel2_metadata
from cubespot.io.positions import georef_of_dataset
from cubespot.io.reading import check_shape, check_size, reading
from cubespot.io.units import quantity_named
from cubespot.io.variables import check_real

_SELF_CONTAINED = ("GTiff", "JP2OpenJPEG", "PNG")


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
    parts: tuple[str, ...] = ()
    """What GDAL opens in place of the path: each page of a TIFF, or the checked text of a VRT."""
    masks: bool = False
    """Whether to read the bands' masks in place of their values."""

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        height, width, count = rows.stop - rows.start, cols.stop - cols.start, self.shape[2]
        if self.by_pixel:
            layers = np.empty((height, width, count), self.dtype).transpose(2, 0, 1)
        else:
            layers = np.empty((count, height, width), self.dtype)
        names = self.parts or (str(self.path),)
        window = Window(cols.start, rows.start, width, height)
        alone = self.driver in _SELF_CONTAINED and not self.masks
        options = {"GEOREF_SOURCES": "NONE"} if self.driver == "GTiff" and alone else {}
        with reading(self.path, "an image"):
            for name, out in zip(names, np.split(layers, len(names)), strict=True):
                if out.size:
                    with dataset(name, self.driver, alone=alone, **options) as file:
                        self._fill(out, file, window)
        return layers.transpose(1, 2, 0)

    def _fill(self, out: np.ndarray, file: Any, window: Window) -> None:
        if self.masks:
            file.read_masks(file.indexes[: len(out)], window=window, out=out)
        elif len(set(file.dtypes)) == 1:
            file.read(window=window, out=out)
        else:
            for index in file.indexes:
                out[index - 1] = file.read(index, window=window)


def open_gdal(path: Path, driver: str, quicker: Source | None = None) -> Cube:
    """An image with its wavelengths, scales, masks and grid. `quicker` reads the same values."""
    with reading(path, "an image"), checked(path, driver) as file:
        source = _source(file, path, driver)
        if driver not in _SELF_CONTAINED:  # a file that is cut short fails here, not mid-run
            file.read(file.count, window=Window(file.width - 1, file.height - 1, 1, 1))
        return _cube(file, source, quicker or source, [path, *map(Path, file.files)])


def open_virtual(text: str, files: list[Path]) -> Cube:
    """The image that the checked text of a VRT describes. The VRT is the first of its `files`."""
    with reading(files[0], "a VRT"), dataset(text, "VRT") as file:
        source = replace(_source(file, files[0], "VRT"), parts=(text,))
        return _cube(file, source, source, files)


def _source(file: Any, path: Path, driver: str) -> GdalSource:
    shape = (file.height, file.width, file.count)
    check_shape(path.name, shape)
    dtype = np.result_type(*set(file.dtypes))
    check_real(dtype, path.name)
    chunk = file.block_shapes[0]
    check_size(f"One tile of {path.name}", chunk[0] * chunk[1] * dtype.itemsize)
    by_pixel = file.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL"
    return GdalSource(path, driver, shape, dtype, chunk, by_pixel)


def _cube(file: Any, decoded: GdalSource, values: Source, files: list[Path]) -> Cube:
    alpha, notes = None, []
    if ColorInterp.alpha in file.colorinterp[1:]:
        alpha, note = judge_alpha(values, file.colorinterp.index(ColorInterp.alpha, 1))
        notes.append(note)
    indexes = [index for index in file.indexes if index - 1 != alpha]
    mask = _mask(file, decoded, indexes)
    header = as_header(file, decoded.path, indexes)
    try:
        bands, said = header.bands(len(indexes))
    except ReadError:  # unlike a header, tags cannot be put right in an editor
        bands, said = Bands(), ["Its tags about bands are not numbers, so they are not used."]
    gain, offset = scaling(header, len(indexes), values.dtype)
    fills = {repr(file.nodatavals[index - 1]) for index in indexes}
    nodata = file.nodata if len(fills) == 1 else None
    georef = _georef(file)
    notes += [georef.note] if georef and georef.note else []
    name = DRIVERS[decoded.driver].name if decoded.driver in DRIVERS else decoded.driver
    cube = Cube(
        values if alpha is None and mask is None else MaskedSource(values, alpha, mask),
        bands,
        gain,
        offset,
        header.number("data ignore value") if nodata is None else nodata,
        georef=georef,
        quantity=quantity_named(file.units[0] or "") or header.quantity(),
        format="GeoTIFF" if georef and name == "TIFF" else name,
        files=tuple(dict.fromkeys(files)),
        notes=(*notes, *said),
    )
    return with_landsat_metadata(with_sentinel2_metadata(cube, header), header)


def _mask(file: Any, source: GdalSource, indexes: list[int]) -> GdalSource | None:
    """GDAL's masks, where they say more than an alpha band or one no-data value does."""
    flags = [set(file.mask_flag_enums[index - 1]) for index in indexes]
    fills = {repr(file.nodatavals[index - 1]) for index in indexes}
    plain = ({MaskFlags.all_valid}, {MaskFlags.nodata})
    if MaskFlags.alpha in flags[0] or (len(fills) == 1 and all(band in plain for band in flags)):
        return None
    shape = (file.height, file.width, 1 if MaskFlags.per_dataset in flags[0] else file.count)
    return replace(source, shape=shape, dtype=np.dtype(np.uint8), by_pixel=False, masks=True)


def _georef(file: Any) -> Georef | None:
    if file.transform.is_identity or file.transform.is_degenerate:
        return georef_of_dataset(file)
    return Georef(tuple(file.transform)[:6], _crs_text(file.crs))


def georef_of(path: Path, driver: str) -> Georef | None:
    """The grid that GDAL finds for a file."""
    with suppress(RasterioError, ValueError), checked(path, driver) as file:
        return _georef(file)
    return None


def crs_of(path: Path, driver: str) -> str | None:
    """The coordinate system that GDAL finds for a file, if it lies on the Earth."""
    georef = georef_of(path, driver)
    return None if georef is None else georef.crs


def _crs_text(crs: Any) -> str | None:
    if not crs or not (crs.is_geographic or crs.is_projected):
        return None
    wkt = crs.to_wkt()
    # The code at the end of the definition is the file's own; looking one up is slow.
    authority, _, code = wkt.rpartition('AUTHORITY["EPSG","')
    if authority and code[:-3].isdigit() and code.endswith('"]]'):
        return f"EPSG:{code[:-3]}"
    return str(wkt)
