"""A cube's wavelengths from a file of their own."""

from pathlib import Path

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.errors import ReadError
from cubespot.io.containers import open_container
from cubespot.io.cubes.labelled import wavelength_variables
from cubespot.io.envi_header import read_header
from cubespot.io.reading import existing_file, read_text, reading
from cubespot.io.spectra.axis import is_axis
from cubespot.io.spectra.cells import parse_cells
from cubespot.io.units import counts_bands, to_bands
from cubespot.io.variables import real_numbers


def read_axis(path: Path, variable: str | None) -> tuple[Bands, list[str]]:
    """Centres, and widths if given, from an ENVI header, a vector, or a row or column of text."""
    path = existing_file(path)
    with reading(path, "wavelengths"):
        if path.suffix.lower() == ".hdr":
            header = read_header(path)
            return header.bands(header.count("bands"))
        if (container := open_container(path)) is None:
            return _from_text(path)
        every = list(container.variables.values())
        found = [container.named(variable)] if variable else wavelength_variables(every) or every
        if not found or found[0].rank > 1:
            raise ReadError(f"Name the wavelengths in {path.name}, as in {path.name}:VARIABLE.")
        return to_bands(real_numbers(found[0].load(), path.name), units=found[0].text("units"))


def _from_text(path: Path) -> tuple[Bands, list[str]]:
    cells = parse_cells(read_text(path), path.name)
    numbers = cells.numbers[np.isfinite(cells.numbers).any(axis=1)]
    columns = [c for c in (numbers if len(numbers) == 1 else numbers.T) if np.isfinite(c).any()]
    columns = [c[np.isfinite(c)] for c in columns]
    columns = [column for column in columns if not counts_bands(column)]
    if not columns or (columns[0].size > 1 and not is_axis(columns[0])):
        raise ReadError(f"{path.name} has no row or column of wavelengths. List one for each band.")
    titles = " ".join(cells.rows[0]).lower()
    widths = columns[1] if len(columns) > 1 and "fwhm" in titles else None
    return to_bands(columns[0], widths, titles)
