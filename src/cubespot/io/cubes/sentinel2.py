"""Sentinel-2: wavelengths by band name, and the scale and offset from tags or the MTD file."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.io.cubes.scaling import as_reflectance, factors
from cubespot.io.envi_header import Header
from cubespot.io.reading import read_xml

METADATA_NAMES = ("MTD_MSIL2A.xml", "MTD_MSIL1C.xml")
# Nominal centres and widths in nm, in the order of the metadata's band_id.
_BANDS = {
    "1": (443, 21), "2": (492, 66), "3": (560, 36), "4": (665, 31), "5": (704, 15), "6": (740, 15),
    "7": (783, 20), "8": (833, 106), "8A": (865, 21), "9": (945, 20), "10": (1374, 31),
    "11": (1614, 91), "12": (2202, 175),
}  # fmt: skip
_PRODUCT = re.compile(r"T\d\d[A-Z]{3}_\d{8}T\d{6}_|^S2[A-D]_")
_BAND = re.compile(r"(?<![A-Z\d])B0?(8A|1[0-2]|[1-9])(?![A-Z\d])")
_OFFSETS = ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
_DIVISORS = ("BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE")
_DIVISOR = 10000.0
_UNKNOWN_OFFSET = (
    "Sentinel-2 counts since 2022 hold an offset of 1000, but none is declared. Keep the "
    "product's MTD file beside the image, or give --scale and --offset."
)


def with_sentinel2_metadata(cube: Cube, header: Header) -> Cube:
    """Any other image is returned as it is."""
    path, count = cube.files[0], cube.shape[2]
    offsets, divisors = (
        [key for name in names if (key := name.lower().replace("_", " ")) in header.fields]
        for names in (_OFFSETS, _DIVISORS)
    )
    names = [band[1] for band in header.named_bands(_BAND, path, count)]
    metadata = _metadata_for(path) if names else None
    known = offsets or divisors or metadata or "8A" in names or _PRODUCT.search(path.name)
    if not known:
        return cube
    if names and cube.wavelengths is None:
        centres, widths = np.array([_BANDS[name] for name in names], float).T
        cube = replace(cube, bands=Bands(centres, widths, cube.bands.good))
    if metadata and not offsets:
        divisor, shifts = _read_metadata(metadata, names)
        cube, origin = replace(cube, files=(*cube.files, metadata)), metadata.name
    elif offsets or (divisors and cube.gain is None):
        divisor = (header.number(divisors[0]) if divisors else None) or _DIVISOR
        stated = factors(header, offsets[0], count) if offsets else None
        shifts, origin = np.zeros(count) if stated is None else stated, "its Sentinel-2 tags"
        if not offsets and header.text("processing baseline") >= "04":
            cube = replace(cube, notes=(*cube.notes, _UNKNOWN_OFFSET))
    else:
        undeclared = names and cube.gain is None and cube.source.dtype.kind != "f"
        return replace(cube, notes=(*cube.notes, _UNKNOWN_OFFSET)) if undeclared else cube
    return as_reflectance(cube, np.full(count, 1 / divisor), shifts / divisor, origin)


def _metadata_for(image: Path) -> Path | None:
    """The product's metadata: beside the image, or at the top of the SAFE folder that holds it."""
    tops = [
        folder.parents[2]
        for folder in image.parents[:2]
        if folder.name == "IMG_DATA" and folder.parent.parent.name == "GRANULE"
    ]
    paths = (folder / name for folder in (image.parent, *tops) for name in METADATA_NAMES)
    return next((path for path in paths if path.is_file()), None)


def _read_metadata(path: Path, names: list[str]) -> tuple[float, np.ndarray]:
    """The divisor and these bands' offsets. Products from before 2022 have no offsets."""
    root = read_xml(path, "Sentinel-2 metadata")
    divisors = [text for tag in _DIVISORS if (text := root.findtext(f".//{{*}}{tag}"))]
    stated = {
        item.get("band_id"): float(item.text or 0)
        for tag in _OFFSETS
        for item in root.iterfind(f".//{{*}}{tag}")
    }
    ids = [str(list(_BANDS).index(name)) for name in names]
    shifts = np.array([stated[band] if stated else 0.0 for band in ids])
    return float(divisors[0]) if divisors else _DIVISOR, shifts
