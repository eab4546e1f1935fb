"""Landsat: wavelengths by band number, and the scale and offset from tags or the MTL file."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.io.cubes.masked import patches
from cubespot.io.cubes.scaling import as_reflectance
from cubespot.io.envi_header import Header
from cubespot.io.reading import read_text

# Centres and widths in nm, of the bands that measure reflected light at 30 m.
_OLI = {
    1: (443, 16), 2: (482, 60), 3: (561, 57), 4: (655, 37), 5: (865, 28), 6: (1609, 85),
    7: (2201, 187), 9: (1373, 20),
}  # fmt: skip
_TM = {1: (485, 70), 2: (560, 80), 3: (660, 60), 4: (835, 130), 5: (1650, 200), 7: (2215, 270)}
_PRODUCT = re.compile(r"L(?:[CO]0[89]|[TE]0[457])_L[12]\w\w_\d{6}_\d{8}_\d{8}_0[12]_\w\w")
_BAND = re.compile(r"(?<![A-Z\d])(SR_)?B(\d\d?)(?![A-Z\d])")
# Every Collection 2 surface reflectance product has this gain and offset.
_SURFACE = (2.75e-5, -0.2)
_ENTRY = re.compile(r'(REFLECTANCE_(?:MULT|ADD)_BAND_\d+|SUN_ELEVATION)[\s"=:>]+([-+.\dEe]+)')


def is_other_band(path: Path) -> bool:
    """Whether a file is a Landsat product's thermal or panchromatic band."""
    product, band = _PRODUCT.match(path.name.upper()), _BAND.search(path.stem.upper())
    return bool(product and band and int(band[2]) not in _sensor(product[0]))


def with_landsat_metadata(cube: Cube, header: Header) -> Cube:
    """Any other image is returned as it is."""
    path, count = cube.files[0], cube.shape[2]
    named = _PRODUCT.match(path.name.upper()) or _PRODUCT.match(header.text("landsat product id"))
    bands = header.named_bands(_BAND, path, count)
    if not bands:
        return cube
    numbers, surface = [int(band[2]) for band in bands], all(band[1] for band in bands)
    if named and not set(numbers) <= _sensor(named[0]).keys():
        return cube
    if named and cube.wavelengths is None:
        centres, widths = np.array([_sensor(named[0])[number] for number in numbers], float).T
        cube = replace(cube, bands=Bands(centres, widths, cube.bands.good))
    metadata = _metadata_for(path, named[0]) if named else None
    tags = " ".join(f"{k.replace(' ', '_')}={v}" for k, v in header.fields.items()).upper()
    # A Level 2 file lists its own factors first, and then those of the Level 1 that it came from.
    stated = dict(reversed(_ENTRY.findall(read_text(metadata) if metadata else tags)))
    keys = [[f"REFLECTANCE_{kind}_BAND_{number}" for number in numbers] for kind in ("MULT", "ADD")]
    if all(key in stated for some in keys for key in some):
        gain, offset = np.array([[float(stated[key]) for key in some] for some in keys])
        level_1 = "_L1" in named[0] if named else not surface and gain[0] != _SURFACE[0]
        # Level 1 factors leave out the height of the sun.
        elevation = float(stated.get("SUN_ELEVATION", 90)) if level_1 else 90
        sun = np.sin(np.radians(elevation)) if elevation > 0 else 1
        cube = replace(cube, files=(*cube.files, metadata)) if metadata else cube
        return as_reflectance(cube, gain / sun, offset / sun, metadata.name if metadata else "tags")
    if surface and cube.gain is None and (named or _could_be_surface_counts(cube)):
        gain, offset = (np.full(count, value) for value in _SURFACE)
        return as_reflectance(cube, gain, offset, "Landsat Collection 2, whose band names it has")
    return cube


def _could_be_surface_counts(cube: Cube) -> bool:
    """Exports keep the bands' names after rescaling, and would then come out negative."""
    values = patches(cube.source)
    values = values[values > 0]
    return bool(values.size and np.median(values) * _SURFACE[0] + _SURFACE[1] > -0.03)


def _sensor(product: str) -> dict[int, tuple[int, int]]:
    return _OLI if product[1] in "CO" else _TM


def _metadata_for(image: Path, product: str) -> Path | None:
    paths = (image.with_name(f"{product}_MTL.{kind}") for kind in ("txt", "TXT", "xml", "json"))
    return next((path for path in paths if path.is_file()), None)
