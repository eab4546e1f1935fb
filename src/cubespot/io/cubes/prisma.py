"""PRISMA products: two detectors, each (rows, bands, cols), described by the file's attributes."""

from dataclasses import replace

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.georef import Georef
from cubespot.io.cubes.coordinates import find_georef
from cubespot.io.cubes.joined import join_bands
from cubespot.io.variables import Container, Variable

_DETECTORS = {"vnir_cube": "Vnir", "swir_cube": "Swir"}
_AXES = (0, 2, 1)
_FULL_SCALE, _PIXEL_METRES = 65535, 30.0


def prisma_detectors(container: Container, name: str | None) -> list[Variable]:
    """The coregistered detectors, or the one that is named; none for another file or variable."""
    found = [v for v in container.variables.values() if v.leaf in _DETECTORS and "PRS_L" in v.name]
    found = sorted(found, key=lambda variable: variable.leaf, reverse=True)
    coregistered = [variable for variable in found if "_HCO/" in variable.name]
    if name and found:
        named = [variable for variable in coregistered if variable.leaf == name.lower()]
        return named or [variable for variable in found if variable is container.named(name)]
    return coregistered or found


def open_prisma(container: Container, detectors: list[Variable]) -> Cube:
    """Their real bands, by wavelength."""
    first = detectors[0]
    parts = [_detector(container, variable) for variable in detectors]
    real = np.concatenate([np.asarray(part.bands.good) for part in parts])
    cube = join_bands(parts, real)
    names = " and ".join(_DETECTORS[variable.leaf].upper() for variable in detectors)
    note = f"The cube is the {real.sum()} bands in use of {names}, in order of wavelength."
    georef = _grid(container, cube) if "PRS_L2D" in first.name else None
    return replace(
        cube,
        bands=replace(cube.bands, good=None),
        georef=georef or find_georef(first, _AXES, list(container.variables.values()), {}),
        quantity="reflectance"
        if "PRS_L2C" in first.name or "PRS_L2D" in first.name
        else "radiance",
        format="PRISMA",
        notes=(note,),
    )


def _detector(container: Container, data: Variable) -> Cube:
    source, name = data.source(_AXES), _DETECTORS[data.leaf]
    count = source.shape[2]

    def stated(key: str, size: int = 1) -> np.ndarray:
        values = container.numbers(key)
        if values.size != size:
            raise ReadError(
                f"{container.path.name} is a PRISMA product, but its attribute {key} is missing "
                "or does not fit the cube. Use the file as it was downloaded."
            )
        return np.resize(values, count)

    centres = stated(f"List_Cw_{name}", count)
    real = centres > 0
    if (flags := f"List_Cw_{name}_Flags") in container.attrs:
        real &= stated(flags, count) != 0
    widths = stated(key, count) if (key := f"List_Fwhm_{name}") in container.attrs else None
    if "PRS_L1" in data.name:
        gain, offset = 1 / stated(f"ScaleFactor_{name}"), -stated(f"Offset_{name}")
    else:
        offset = stated(f"L2Scale{name}Min")
        gain = (stated(f"L2Scale{name}Max") - offset) / _FULL_SCALE
    return Cube(source, Bands(centres, widths, real), gain, offset if offset.any() else None, 0.0)


def _grid(container: Container, cube: Cube) -> Georef | None:
    """The corners that the file gives are the centres of the corner pixels."""
    code = container.numbers("Epsg_Code")
    first, last = (
        container.numbers(f"Product_{corner}corner_easting", f"Product_{corner}corner_northing")
        for corner in ("UL", "LR")
    )
    if code.size != 1 or first.size != 2:
        return None
    width, height = _PIXEL_METRES, -_PIXEL_METRES
    if last.size == 2 and min(cube.shape[:2]) > 1:
        # The corners are float32, and so a quarter of a metre off.
        width, height = ((last - first) / (np.array(cube.shape[1::-1]) - 1)).round(1).tolist()
    left, top = (first - (width / 2, height / 2)).tolist()
    return Georef((width, 0.0, left, 0.0, height, top), f"EPSG:{code[0]:.0f}")
