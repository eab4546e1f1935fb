"""Write any cube, as cubespot reads and calibrates it, for other programs."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError
from cubespot.core.files import is_signed
from cubespot.core.georef import Georef
from cubespot.core.images import by_band
from cubespot.core.progress import progress
from cubespot.io.cube_options import CubeOptions
from cubespot.io.opening import CubeLike, Image, Numbers, Ranges, Spans, open_cube
from cubespot.io.rasters import Format, raster_names, write_raster, written_georef
from cubespot.runs.folder import replacing
from cubespot.spectral.atmosphere import to_reflectance

_SIGNATURE = "converted by cubespot"


def convert(
    cube: CubeLike,
    out: str | PathLike[str],
    *,
    reflectance: bool = False,
    overwrite: bool = False,
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: Numbers | None = None,
    scale: float | None = None,
    offset: float | None = None,
    white: CubeLike | None = None,
    dark: CubeLike | None = None,
    surface: str | Sequence[str] | None = None,
    nodata: float | None = None,
    valid_range: Numbers | None = None,
    quantity: Literal["reflectance", "radiance"] | None = None,
    drop_bands: Ranges | None = None,
    drop_wavelengths: Ranges | None = None,
    mask: Image | None = None,
    window: Spans | None = None,
    mosaic: int | None = None,
    mosaic_offset: Numbers | None = None,
) -> Cube:
    """Write a cube as float32, scaled and calibrated, with NaN wherever it has no data.

    Parameters
    ----------
    cube
        Whatever `open_cube` takes.
    out
        A .tif file for GeoTIFF, or a .img or .hdr file for ENVI.
    reflectance
        Correct radiance from the scene itself, as `detect` does for a reflectance spectrum.
    overwrite
        Replace an earlier conversion of that name.
    variable, band_axis, wavelengths, scale, offset, white, dark, surface, nodata, valid_range, \
quantity, drop_bands, drop_wavelengths, mask, window, mosaic, mosaic_offset
        As for `open_cube`.

    Returns
    -------
    Cube
        What was written, with the notes on how it was read.

    Examples
    --------
    >>> counts = np.arange(1, 25).reshape(2, 4, 3)
    >>> _ = cubespot.convert(counts, "scaled.tif", wavelengths="450:650", scale=0.01)
    >>> cubespot.open_cube("scaled.tif")[0, 0]
    array([0.01, 0.02, 0.03], dtype=float32)
    """
    reading, path = CubeOptions.pick(locals()), Path(out)
    if path.suffix not in (".tif", ".img", ".hdr"):
        raise OptionError(f"Cannot write {path.name}: use .tif for GeoTIFF or .img for ENVI.")
    format: Format = "tif" if path.suffix == ".tif" else "envi"
    names = raster_names(path.stem, format)
    opened, _ = open_cube(cube, **dict(reading)).screened()
    if reflectance and opened.quantity != "reflectance":
        opened = to_reflectance(opened)
    is_ours = is_signed(path.parent / names[-1], _SIGNATURE.encode())
    with replacing(
        path.parent, names, is_ours=is_ours, overwrite=overwrite, inputs=opened.files
    ) as stage:
        with progress("Converting", opened.shape[0]) as advance:
            layers = by_band(opened, advance)
        write_raster(
            stage / names[0],
            layers,
            georef=opened.georef,
            wavelengths=opened.wavelengths,
            fwhm=opened.bands.fwhm,
            description=f"{opened.quantity or 'values'}, {_SIGNATURE}",
        )
    georef = written_georef(opened.georef, opened.shape, format)
    if georef is None or type(georef) is Georef:
        return opened
    note = "The pixels are resampled onto a map grid, by nearest neighbour."
    return replace(opened, notes=(*opened.notes, note))
