"""TIFF: GeoTIFFs with their bands in one page, and stacks with a page for each band."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.source import ArraySource, Source
from cubespot.io.cubes.labelled import cube_axes
from cubespot.io.raw import RawSource
from cubespot.io.reading import MAX_BANDS, check_shape, check_size, reading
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
            return _open_stack(path, pages, dtype, band_axis, as_array=file.is_shaped)

    from cubespot.io.cubes.gdal import open_gdal

    cube = open_gdal(path, "GTiff")
    if not _is_plain(first):
        return cube
    rows, cols, count = cube.shape
    by_pixel = first.planarconfig == tifffile.PLANARCONFIG.CONTIG
    stored, axes = (cube.shape, (0, 1, 2)) if by_pixel else ((count, rows, cols), (1, 2, 0))
    return replace(cube, source=RawSource.packed(path, first.dataoffsets[0], dtype, stored, axes))


def open_jpeg2000(path: Path) -> Cube:
    """Open a JPEG 2000 image, one of the forms in which EnMAP is delivered."""
    from cubespot.io.cubes.gdal import open_gdal

    return replace(open_gdal(path, "JP2OpenJPEG"), format="JPEG 2000")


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
    stored = (len(pages), *pages[0].shape)
    notes: tuple[str, ...] = ()
    if band_axis is None and as_array and stored[0] == stored[1] != stored[2]:
        band_axis = 2
        notes = ("The pages are taken as rows, since the image is then square (see --band-axis).",)
    elif band_axis is None and as_array:
        notes = ("The pages are taken as bands. If they are rows, give --band-axis 2.",)
    axes = cube_axes(band_axis or 0)
    shape = (stored[axes[0]], stored[axes[1]], stored[axes[2]])
    check_shape(path.name, shape)
    starts = [page.dataoffsets[0] for page in pages]
    gaps = set(np.diff(starts).tolist())
    source: Source
    if all(map(_is_plain, pages)) and len(gaps) == 1 and min(gaps) > 0:
        steps = (gaps.pop(), stored[2] * dtype.itemsize, dtype.itemsize)
        strides = (steps[axes[0]], steps[axes[1]], steps[axes[2]])
        source = RawSource(path, starts[0], dtype, shape, strides)
    else:
        from cubespot.io.cubes.gdal import GdalSource

        chunk = (min(pages[0].chunks[0], stored[1]), min(pages[0].chunks[-1], stored[2]))
        offsets = tuple(page.offset for page in pages)
        by_page = (stored[1], stored[2], stored[0])
        source = GdalSource(path, "GTiff", by_page, pages[0].dtype, chunk, False, offsets)
        if band_axis:
            check_size(path.name, len(pages) * pages[0].nbytes)
            whole = source.read(slice(0, stored[1]), slice(0, stored[2]))
            source = ArraySource(whole.transpose(2, 0, 1).transpose(axes))
    nodata = float(pages[0].nodata) if "GDAL_NODATA" in pages[0].tags else None
    return Cube(source, nodata=nodata, format="multi-page TIFF", files=(path,), notes=notes)
