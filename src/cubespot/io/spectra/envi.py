"""ENVI spectral libraries, and spectra saved as an ENVI image of one pixel."""

import re
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.cubes.envi import envi_source, expected_bytes, is_library
from cubespot.io.cubes.scaling import scaling
from cubespot.io.envi_header import Header, find_data
from cubespot.io.reading import check_size, describe_shape
from cubespot.io.spectra.measures import as_reflectance
from cubespot.io.units import without_markers

# The USGS libraries keep their axis, widths and error bars as records among the spectra.
_NO_MATERIAL = re.compile(r"(wavelengths?|bandpass|resolution|wavenumbers?|error bars)[ _(]", re.I)


def read_envi_library(header: Header, data: Path | None) -> list[Spectrum]:
    """`data` is the data file, if the user named that."""
    lines, samples, bands = (header.count(key) for key in ("lines", "samples", "bands"))
    library = is_library(header) or (data is not None and data.suffix.lower() == ".sli")
    if not library and lines * samples > 1:
        raise ReadError(
            f"{(data or header.path).name} is an image of {describe_shape((lines, samples, bands))}"
            ", not a spectrum. To search for one of its pixels, use --target-pixel."
        )
    source = envi_source(header, data or find_data(header, expected_bytes(header)))
    check_size(source.path.name, 8 * lines * samples * bands)
    stored = source.read(slice(0, lines), slice(0, samples))
    stored = stored.reshape(-1, samples if bands == 1 else bands)
    count = stored.shape[1]

    axis, notes = header.bands(count)
    values = without_markers(stored)
    if ignored := header.number("data ignore value"):
        values[np.isclose(values, ignored, rtol=1e-6, atol=0)] = np.nan
    if axis.good is not None:
        values[:, ~axis.good] = np.nan
    gain, offset = scaling(header, count, stored.dtype)
    if gain is not None:
        values *= gain
        notes.append(f"The values are multiplied by {gain[0]:g}, as the header declares.")
    if offset is not None:
        values += offset

    names = [" ".join(name.split()) for name in header.text("spectra names").split(",")]
    names = names if len(names) == len(values) else header.items("spectra names")
    if len(names) != len(values) or not any(names):
        if any(names):
            notes.append(f"The header lists {len(names)} names for {len(values)} spectra.")
        names = [""] * len(values)
    if others := sum(bool(_NO_MATERIAL.match(name)) for name in names):
        notes.append(f"{others} of {len(names)} records are wavelengths, widths or error bars.")
    stem, quantity = source.path.stem, header.quantity()
    spectra = [
        Spectrum(
            row, axis.wavelengths, name or _numbered(stem, i, len(names)), quantity, None, (*notes,)
        )
        for i, (name, row) in enumerate(zip(names, values, strict=True))
        if not _NO_MATERIAL.match(name)
    ]
    y_title = "".join(header.items("z plot titles")[1:2])
    return [as_reflectance(spectrum, y_title, source.path.name) for spectrum in spectra]


def _numbered(stem: str, index: int, count: int) -> str:
    return stem if count == 1 else f"{stem} {index + 1}"
