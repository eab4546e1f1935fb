"""Spectra in MATLAB, NumPy and HDF5 files: vectors, matrices and structs."""

from dataclasses import replace

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.cubes.labelled import find_bands, is_band_fact, wavelength_variables
from cubespot.io.spectra.axis import is_evenly_spaced_axis
from cubespot.io.spectra.measures import as_reflectance
from cubespot.io.units import quantity_named, to_bands, without_markers
from cubespot.io.variables import Container, Variable, as_text, describe_variables


def read_arrays(container: Container, wanted: str | None) -> list[Spectrum]:
    """Every variable that holds spectra, or the one called `wanted`."""
    every = list(container.variables.values())
    found = [v for v in every if v.rank in (1, 2) and not is_band_fact(v)]
    if named := [v for v in found if v.name.lower() == (wanted or "").lower()]:
        found = named
    elif cubes := [v for v in every if v.rank == 3]:
        # Beside a cube, spectra have as many values as it has bands, and images are not spectra.
        shape = max(cubes, key=lambda cube: cube.size).shape
        found = [v for v in found if shape[-1] in v.shape and v.shape != shape[:2]]
    spectra = [
        as_reflectance(spectrum, variable.leaf, container.path.name)
        for variable in found
        for spectrum in _spectra(variable, every)
    ]
    if not spectra:
        raise ReadError(
            f"{container.path.name} holds no spectrum. It has: {describe_variables(every)}."
        )
    return spectra


def _spectra(variable: Variable, every: list[Variable]) -> list[Spectrum]:
    stored = variable.load()
    if stored.dtype.kind not in "iuf":
        return []
    values = np.atleast_2d(without_markers(stored).squeeze())
    record = variable.name[: -len(variable.leaf)]
    members = [v for v in every if record and v.name[: -len(v.leaf)] == record]
    others = members if wavelength_variables(members) else every
    lengths = [v.size for v in wavelength_variables(others)]
    lengths += [v.shape[-1] for v in every if v.rank == 3]
    count = next((n for n in lengths if n in values.shape), None)
    if count is None:  # spectra are longer than their list, unless there are very many
        count = max(values.shape)
    values = values if values.shape[1] == count else values.T
    bands, notes = find_bands(others, count)
    if bands.wavelengths is None and len(values) > 1 and is_evenly_spaced_axis(values[0]):
        (bands, notes), values = to_bands(values[0]), values[1:]
    title = next((as_text(v.load()) for v in members if v.leaf == "name"), variable.name)
    first = Spectrum(values[0], bands.wavelengths, title, quantity_named(variable.leaf))
    first = replace(first, notes=(*notes,))
    if len(values) == 1:
        return [first]
    return [replace(first, values=row, name=f"{title} {i}") for i, row in enumerate(values, 1)]
