"""cubespot convert"""

from pathlib import Path

from cubespot.cli.printing import printable
from cubespot.cli.search_flags import CubeFlags
from cubespot.converting import convert


def command(
    cube: str,
    /,
    *,
    out: Path,
    reflectance: bool = False,
    overwrite: bool = False,
    reading: CubeFlags = None,
) -> None:
    """Write a cube, scaled and calibrated, as a float32 GeoTIFF or ENVI file.

    Parameters
    ----------
    cube
        The cube.
    out
        A .tif file for GeoTIFF, or a .img file for ENVI.
    reflectance
        Correct radiance from the scene itself, as detect does for a reflectance spectrum.
    overwrite
        Replace an earlier conversion of that name.
    """
    written = convert(
        cube, out, reflectance=reflectance, overwrite=overwrite, **dict(reading or ())
    )
    for note in written.notes:
        print(printable(note))
    print(f"Saved {out}")
