"""Tell a file's format and hand it to that format's module, which is imported only then."""

from dataclasses import replace
from pathlib import Path

from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError, ReadError
from cubespot.io.containers import ARRAY_SUFFIXES, open_container
from cubespot.io.cubes.band_axis import has_bands_first
from cubespot.io.cubes.drivers import driver_for, label_beside, refusal
from cubespot.io.cubes.enmap import ENMAP_IMAGE, with_enmap_metadata
from cubespot.io.cubes.envi import describes_tiff, expected_bytes, open_envi, with_header
from cubespot.io.cubes.esri import esri_bytes, open_esri, read_esri_header
from cubespot.io.envi_header import find_data, find_header, read_header
from cubespot.io.reading import reading
from cubespot.io.variables import Container

# Raw values can begin with any bytes, so beside a header the name must agree as well.
_ENCODED = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".vrt", ".lbl", ".ntf", ".pix")


def open_file(path: Path, variable: str | None = None, band_axis: int | None = None) -> Cube:
    """The cube in a file that exists."""
    suffix = path.suffix.lower()
    with reading(path, "a cube"):
        is_envi = suffix == ".hdr" or (suffix not in ARRAY_SUFFIXES and find_header(path))
        if not is_envi and (container := open_container(path)):
            return open_variable(container, variable, band_axis)
        if variable is not None:
            raise OptionError(f"{path.name} has no named variables. Leave out '{variable}'.")
        cube = _open_image(path, band_axis)
        return with_enmap_metadata(cube) if ENMAP_IMAGE in path.name.upper() else cube


def open_variable(container: Container, variable: str | None, band_axis: int | None) -> Cube:
    """The cube among named arrays. Where nothing else tells its band axis, its values may."""
    from cubespot.io.cubes.named import open_named

    cube = open_named(container, variable, band_axis)
    plain = cube.wavelengths is None and cube.georef is None and cube.source.chunk == (1, 1)
    undecided = band_axis is None and not any("--band-axis" in note for note in cube.notes)
    labelled = any(item.dims for item in container.variables.values())
    if plain and undecided and not labelled and has_bands_first(cube.source):
        cube = open_named(container, variable, 0)
        note = "Axis 0 is taken for the bands, by its values (see --band-axis)."
        return replace(cube, notes=(*cube.notes, note))
    return cube


def _open_image(named: Path, band_axis: int | None) -> Cube:
    is_header = named.suffix.lower() == ".hdr"
    header_path = named if is_header else find_header(named)
    if header_path is None:
        return _open_encoded(named, band_axis)
    esri = read_esri_header(header_path)
    header, path = esri or read_header(header_path), named
    if is_header:
        size = (
            esri_bytes(esri) if esri else None if describes_tiff(header) else expected_bytes(header)
        )
        path = find_data(header, size)
    driver = driver_for(path)
    agrees = describes_tiff(header) or path.suffix.lower() in _ENCODED or driver == "HFA"
    if driver and agrees:
        cube = _open_encoded(path, band_axis)
        return with_header(cube, header, named) if driver in ("GTiff", "JP2OpenJPEG") else cube
    return open_esri(esri, path, named) if esri else open_envi(header, path, named)


def _open_encoded(path: Path, band_axis: int | None) -> Cube:
    driver = driver_for(path)
    if driver == "GTiff":
        from cubespot.io.cubes.tiff import open_tiff

        return open_tiff(path, band_axis)
    if driver in ("PNG", "JPEG"):
        from cubespot.io.cubes.pictures import open_picture

        return open_picture(path)
    if driver == "VRT":
        from cubespot.io.cubes.vrt import open_vrt

        return open_vrt(path)
    from cubespot.io.cubes.gdal import open_gdal

    if driver is not None:
        return open_gdal(path, driver)
    if (label := label_beside(path)) and path in (cube := open_gdal(*label)).files:
        return replace(cube, files=tuple(dict.fromkeys((path, *cube.files))))
    raise refusal(path) or ReadError(
        f"{path.name} is not a cube in a known format (see docs/formats.md). If it is raw data, "
        f"put its header {path.stem}.hdr or its label beside it. If GDAL reads it, convert it: "
        f"gdal_translate {path.name} cube.tif."
    )
