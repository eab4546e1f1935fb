"""NEON airborne reflectance: HDF5 with ENVI's map info inside."""

from dataclasses import replace

import numpy as np

from cubespot.core.cube import Cube
from cubespot.io.envi_map import parse_map_info
from cubespot.io.variables import Container, Variable, as_text


def is_neon(data: Variable) -> bool:
    """Whether the variable is /SITE/Reflectance/Reflectance_Data."""
    return data.leaf == "reflectance_data"


def with_neon_grid(cube: Cube, container: Container, data: Variable) -> Cube:
    """Attach the grid. Wavelengths, scale and no-data follow common names and are set already."""
    group = data.name.rpartition("/")[0] + "/Metadata/Coordinate_System/"
    texts = {
        variable.leaf.replace("_", " "): as_text(variable.load())
        for name, variable in container.variables.items()
        if name.startswith(group)
    }
    cube = replace(cube, format="NEON", quantity="reflectance")
    if cube.wavelengths is not None:
        # The file names the ranges in which water vapour leaves only noise.
        good = np.ones(cube.shape[2], bool)
        for low, high in (
            np.ravel(ends)
            for key, ends in data.attrs.items()
            if "Band_Window" in key and np.size(ends) == 2
        ):
            good &= (cube.wavelengths < low) | (cube.wavelengths > high)
        cube = replace(cube, bands=replace(cube.bands, good=good))
    if "map info" not in texts:
        return cube
    georef = parse_map_info(texts["map info"], texts.get("coordinate system string", ""))
    if (code := texts.get("epsg code", "").strip()).isdigit():
        georef = replace(georef, crs=f"EPSG:{code}")
    return replace(cube, georef=georef)
