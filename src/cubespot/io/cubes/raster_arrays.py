"""The bands of an array from rioxarray, which numbers them and keeps only some of their tags."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.io.cubes.joined import pick_bands
from cubespot.io.envi_header import Header
from cubespot.io.variables import as_text

_TAGS = {"long_name": "band names", "wavelength_units": "wavelength units"}
_TAGS |= {key: key for key in ("wavelength", "wavelengths", "fwhm", "bbl")}


def with_raster_tags(cube: Cube, array: Any) -> Cube:
    """Add what the file of a DataArray says of the bands that the array has kept."""
    from_raster = "spatial_ref" in array.coords or "rasterio_dtype" in array.encoding
    if not from_raster or "band" not in array.dims or array["band"].dtype.kind not in "iu":
        return cube
    picked = array["band"].to_numpy() - 1
    bands, notes = _of_attributes(array.attrs)
    if cube.wavelengths is None:
        of_file = _of_file(array.encoding.get("source"))
        bands, notes = (bands, notes) if of_file.wavelengths is None else (of_file, [])
    if bands.wavelengths is None or not 0 <= picked.min() <= picked.max() < len(bands.wavelengths):
        return cube
    if cube.wavelengths is not None:
        good = pick_bands(bands, picked).good
        return cube if good is None else replace(cube, bands=replace(cube.bands, good=good))
    return replace(cube, bands=pick_bands(bands, picked), notes=(*cube.notes, *notes))


def _of_file(source: Any) -> Bands:
    is_tiff = str(source).lower().endswith((".tif", ".tiff"))
    if not is_tiff or not os.path.isfile(source):  # noqa: PTH113 (it may be an address)
        return Bands()
    from cubespot.io.cubes.tiff import open_tiff

    return open_tiff(Path(source).absolute(), None).bands


def _of_attributes(attrs: dict[str, Any]) -> tuple[Bands, list[str]]:
    fields = {
        name: ",".join(as_text(item) for item in np.ravel(attrs[key])).strip("{}[] ")
        for key, name in _TAGS.items()
        if key in attrs
    }
    # A lone wavelength is the first band's own tag.
    fields = {name: text for name, text in fields.items() if "," in text or "unit" in name}
    header = Header(Path("the array"), fields)
    count = max(len(header.items(key)) for key in ("wavelength", "wavelengths", "band names"))
    with suppress(ReadError):  # they are free text
        return header.bands(count)
    return Bands(), []
