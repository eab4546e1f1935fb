"""EnMAP and DESIS products: an image whose bands are described in the METADATA.XML beside it."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.io.cubes.masked import stored_dtype
from cubespot.io.reading import list_some, read_xml, reading, siblings
from cubespot.io.units import to_bands

ENMAP_IMAGE = "-SPECTRAL_IMAGE"
_METADATA = "-METADATA.XML"
_IMAGE_SUFFIXES = (".tif", ".tiff", ".bsq", ".bil", ".bip", ".jp2")
# The element for a band, and in it the centre, width, gain and offset.
_FIELDS = {
    "EnMAP": ("bandID", "wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand"),
    "DESIS": (
        "band",
        "wavelengthCenterOfBand",
        "wavelengthWidthOfBand",
        "gainOfBand",
        "offsetOfBand",
    ),
}
_FILL = -32768.0


def enmap_image(path: Path) -> Path | None:
    """The image of the product that a folder or a metadata file stands for, else None."""
    if path.name.upper().endswith(_METADATA) and os.path.isfile(path):  # noqa: PTH113
        product, beside = path.name[: -len(_METADATA)].lower(), siblings(path.absolute())
    elif os.path.isdir(path):  # noqa: PTH112
        product, beside = "", siblings(path.absolute() / _METADATA)
    else:
        return None
    images = [
        file
        for name, file in beside.items()
        if name.startswith(product) and ENMAP_IMAGE in name.upper()
        if name.endswith(_IMAGE_SUFFIXES)
    ]
    if len(images) > 1 or (product and not images):
        found = list_some([image.name for image in images]) or "none"
        raise ReadError(f"Name one SPECTRAL_IMAGE file of {path.name}. Found: {found}.")
    return images[0] if images else None


def with_enmap_metadata(cube: Cube) -> Cube:
    """Take wavelengths, widths, gains and offsets from the metadata, if it is there."""
    name = cube.files[0].name.upper()
    product, _, part = name.partition(ENMAP_IMAGE)
    path = siblings(cube.files[0]).get((product + _METADATA).lower())
    if path is None:
        return cube
    table, level, mission = _band_table(path)
    count = cube.shape[2]
    # Level 1B keeps each detector's bands in a file of its own.
    if "_VNIR" in part or "_SWIR" in part:
        table = table[:count] if "_VNIR" in part else table[-count:]
    if len(table) != count or not np.isfinite(table).all() or not table[:, 2].all():
        raise ReadError(
            f"{path.name} fully describes {len(table)} bands, but {cube.name} has {count}. "
            "If the image was cut or converted, rename it or move the XML away."
        )
    bands, notes = to_bands(table[:, 0], table[:, 1], "nm")
    radiance = "L1" in (level or product)
    # An image that was converted to floats has had its gains applied already.
    if stored_dtype(cube.source).kind != "f" and (table[:, 2] != 1).any():
        cube = replace(cube, gain=table[:, 2], offset=table[:, 3] if table[:, 3].any() else None)
    return replace(
        cube,
        bands=replace(bands, good=cube.bands.good),
        nodata=(0.0 if radiance else _FILL) if cube.nodata is None else cube.nodata,
        quantity="radiance" if radiance else "reflectance",
        format=mission,
        files=(*cube.files, path),
        notes=tuple(notes),
    )


def _band_table(path: Path) -> tuple[np.ndarray, str, str]:
    """(bands, 4) centres, widths, gains and offsets; the processing level; and the mission."""
    root = read_xml(path, "product metadata")
    mission = "EnMAP" if root.find(".//{*}bandCharacterisation/{*}band") is None else "DESIS"
    element, *fields = _FIELDS[mission]
    defaults = ("nan", "0", "1", "0")
    with reading(path, f"{mission} metadata"):
        table = [
            [float(band.findtext("{*}" + f, d)) for f, d in zip(fields, defaults, strict=True)]
            for band in root.findall(".//{*}bandCharacterisation/{*}" + element)
        ]
    return np.reshape(table, (-1, 4)), root.findtext("{*}base/{*}level", "").upper(), mission
