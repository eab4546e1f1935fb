"""TIFF: GeoTIFFs with their bands in one page, and stacks with a page for each band."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.source import ArraySource, Source
from cubespot.io.cubes.band_axis import is_plainly_less, unexplained_by_axis
from cubespot.io.cubes.labelled import cube_axes
from cubespot.io.envi_header import wavelengths_in_names
from cubespot.io.raw import RawSource
from cubespot.io.reading import MAX_BANDS, check_size, reading
from cubespot.io.units import to_bands
from cubespot.io.variables import check_real

# It logs every tag that it finds odd; what matters is raised.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(path: Path, band_axis: int | None) -> Cube:
    """Open a TIFF. Uncompressed values are mapped directly, which is several times quicker."""
    with reading(path, "a TIFF"), tifffile.TiffFile(path) as file:
        pages = _image_pages(file, path)
        first = pages[0]
        check_real(first.dtype or np.dtype(object), path.name)
        dtype = first.dtype.newbyteorder(file.byteorder)
        _check_complete(pages, path)
        if len(pages) > 1:
            cube = _open_stack(path, pages, dtype, band_axis, as_array=file.is_shaped)
            return _with_channels(cube, file)

    from cubespot.io.cubes.gdal import open_gdal

    if not _is_plain(first):
        return open_gdal(path, "GTiff")
    shape = rows, cols, count = first.imagelength, first.imagewidth, first.samplesperpixel
    by_pixel = first.planarconfig == tifffile.PLANARCONFIG.CONTIG
    stored, axes = (shape, (0, 1, 2)) if by_pixel else ((count, rows, cols), (1, 2, 0))
    return open_gdal(
        path, "GTiff", RawSource.packed(path, first.dataoffsets[0], dtype, stored, axes)
    )


def _with_channels(cube: Cube, file: tifffile.TiffFile) -> Cube:
    """Take wavelengths from the channels of an OME-TIFF, or the slice labels of ImageJ."""
    ome = " ".join(re.findall(r"<(?:\w+:)?Channel\s[^>]*>", file.ome_metadata or ""))
    labels = (file.imagej_metadata or {}).get("Labels", [])
    for names in (
        re.findall(r'\sName="([^"]*)"', ome),
        re.findall(r'\sEmissionWavelength="([^"]*)"', ome),
        labels if isinstance(labels, list) else [],
    ):
        centres, units = wavelengths_in_names(names)
        if centres is not None and len(centres) == cube.shape[2]:
            bands, notes = to_bands(centres, None, units)
            return replace(cube, bands=bands, notes=(*cube.notes, *notes))
    return cube


def _image_pages(file: tifffile.TiffFile, path: Path) -> list[Any]:
    """The pages that hold bands: not overviews, thumbnails or masks."""
    pages: list[Any] = []
    page: Any
    for count, page in enumerate(file.pages):
        if count > MAX_BANDS:
            raise ReadError(f"{path.name} has more than {MAX_BANDS:,} pages, the limit for bands.")
        if not page.is_reduced and not page.is_mask:
            pages.append(page)
    # Each page points to the next, and the last to none. tifffile stops quietly at a broken link.
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if not pages or file.filehandle.read(4) != bytes(4):
        raise ReadError(f"{path.name} is cut short after {len(pages)} page(s). Copy it again.")
    grey = [page for page in pages if page.samplesperpixel == 1]
    # Some cameras put a colour preview before the bands.
    pages = grey if len(grey) > 1 else pages
    same = [p for p in pages if (p.shape, p.dtype) == (pages[0].shape, pages[0].dtype)]
    if len(same) > 1 and len(grey) <= 1:
        raise ReadError(
            f"{path.name} has {len(same)} pages of {same[0].samplesperpixel} bands each. "
            "Save one page, or one band a page."
        )
    return same


def _check_complete(pages: list[Any], path: Path) -> None:
    needed = max(int(np.add(page.dataoffsets, page.databytecounts).max()) for page in pages)
    if (actual := path.stat().st_size) < needed:
        raise ReadError(
            f"{path.name} is cut short: it should have {needed:,} bytes but has {actual:,}. "
            "Copy or export it again."
        )


def _is_plain(page: Any) -> bool:
    """Whether the page is one run of values, exactly as NumPy would hold them."""
    whole = page.is_final and not page.is_tiled and sum(page.databytecounts) >= page.nbytes
    return bool(whole and page.bitspersample == 8 * page.dtype.itemsize and min(page.dataoffsets))


def _open_stack(
    path: Path, pages: list[Any], dtype: np.dtype, band_axis: int | None, *, as_array: bool
) -> Cube:
    """`as_array` marks a saved NumPy array, whose pages are its first axis, whatever that is."""
    source = _stack_source(path, pages, dtype)
    notes = []
    if band_axis is None and as_array and _pages_are_rows(source):
        band_axis = 2
        notes.append("The pages are taken as rows, not bands (see --band-axis).")
    if band_axis:
        # The source has its pages last.
        rows, cols, bands = ((axis - 1) % 3 for axis in cube_axes(band_axis))
        if isinstance(source, RawSource):
            shape, steps = source.shape, source.strides
            source = replace(
                source,
                shape=(shape[rows], shape[cols], shape[bands]),
                strides=(steps[rows], steps[cols], steps[bands]),
            )
        else:
            check_size(path.name, len(pages) * pages[0].nbytes)
            source = ArraySource(_whole(source).transpose(rows, cols, bands))
    nodata = float(pages[0].nodata) if "GDAL_NODATA" in pages[0].tags else None
    return Cube(source, nodata=nodata, format="multi-page TIFF", files=(path,), notes=(*notes,))


def _stack_source(path: Path, pages: list[Any], dtype: np.dtype) -> Source:
    """A source with one band for each page."""
    first = pages[0]
    shape = (first.imagelength, first.imagewidth, len(pages))
    gaps = set(np.diff([page.dataoffsets[0] for page in pages]).tolist())
    if all(map(_is_plain, pages)) and len(gaps) == 1 and min(gaps) > 0:
        strides = (shape[1] * dtype.itemsize, dtype.itemsize, gaps.pop())
        return RawSource(path, first.dataoffsets[0], dtype, shape, strides)

    from cubespot.io.cubes.gdal import GdalSource

    chunk = (min(first.chunks[0], shape[0]), min(first.chunks[-1], shape[1]))
    parts = tuple(f"GTIFF_DIR:off:{page.offset}:{path}" for page in pages)
    return GdalSource(path, "GTiff", shape, first.dtype, chunk, parts=parts)


def _whole(source: Source) -> np.ndarray:
    return source.read(slice(0, source.shape[0]), slice(0, source.shape[1]))


def _pages_are_rows(source: Source) -> bool:
    """Whether a saved array is (rows, cols, bands), not (bands, rows, cols).

    Where the values do not tell, the image is taken to be square if it can be.
    """
    height, width, pages = source.shape
    if isinstance(source, RawSource) and (shares := unexplained_by_axis(source)):
        _, by_width, by_page = shares
        if is_plainly_less(*sorted((by_width, by_page))):
            return by_width < by_page
    return pages == height != width
