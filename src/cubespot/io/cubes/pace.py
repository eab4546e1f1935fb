"""PACE OCI level 1B, whose three detectors have a variable each. Level 2 follows CF."""

from dataclasses import replace

from cubespot.core.cube import Cube
from cubespot.io.cubes.joined import join_bands
from cubespot.io.cubes.labelled import labelled_cube
from cubespot.io.variables import Container, Variable

_DETECTORS = ("blue", "red", "swir")


def pace_detectors(container: Container, name: str | None) -> list[Variable]:
    """All detectors, or the one that is named; none for another file or variable."""
    found = [
        variable
        for detector in _DETECTORS
        for variable in container.variables.values()
        if variable.leaf in (f"rhot_{detector}", f"lt_{detector}") and len(variable.shape) == 3
    ]
    return [v for v in found if v is container.named(name)] if name and found else found


def open_pace(container: Container, detectors: list[Variable]) -> Cube:
    """Their bands, by wavelength."""
    every, parts = list(container.variables.values()), list[Cube]()
    for data in detectors:
        prefix = data.leaf.partition("_")[2] + "_"
        # The positions are read once, for the first.
        own = [v for v in every if v.leaf.startswith(prefix) or (v.rank == 2 and not parts)]
        parts.append(labelled_cube(data, own, {}, band_axis=0))
    cube = join_bands(parts)
    note = f"The cube is {', '.join(data.leaf for data in detectors)}, in order of wavelength."
    return replace(cube, format="PACE", notes=(note, *cube.notes))
