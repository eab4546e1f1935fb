"""USGS splib07 text: a title and one column, with the wavelengths in a file of their own."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.reading import read_text, siblings
from cubespot.io.spectra.cells import parse_cells
from cubespot.io.units import to_bands, without_markers

RECORD_TITLE = re.compile(r'[\s"]{0,40}\w+\sRecord=\d+:(.*)', re.I)
_ASD_CHANNELS = 2151
_INSTRUMENTS = ("ASD", "BECK", "NIC4", "AVIRIS")


def read_usgs(path: Path, text: str) -> Spectrum:
    """The axis is looked for beside the spectrum, and then one folder up, where the USGS has it."""
    title, values = _record(path, text)
    if re.match(r"Wavelengths|Bandpass|Wavenumber|Resolution", title):
        raise ReadError(f"{path.name} lists an instrument's channels, not a material's spectrum.")
    instrument = next((name for name in _INSTRUMENTS if name in title[-16:]), "")
    for folder in (path.parent, path.parent.parent):
        axes = [a for a in _axes(folder, folder.stat().st_mtime_ns) if a[1].size == values.size]
        axes = [axis for axis in axes if instrument in axis[0]] or axes
        if axes:
            note = f"The wavelengths are those of {axes[0][0]}."
            return Spectrum(values, axes[0][1], title, "reflectance", notes=(note,))
    if instrument == "ASD" and values.size == _ASD_CHANNELS:
        note = "With no Wavelengths file beside it, the ASD's own 350-2500 nm axis is used."
        return Spectrum(values, np.arange(350.0, 2501), title, "reflectance", notes=(note,))
    raise ReadError(
        f"{path.name} has no wavelengths of its own. Put the library's Wavelengths file with "
        f"{values.size} channels in the same folder or the one above."
    )


def _record(path: Path, text: str) -> tuple[str, np.ndarray]:
    found = RECORD_TITLE.match(text)
    title, body = (found[1], text[found.end() :]) if found else ("", text)
    try:
        values = np.array(body.split(), dtype=float)
    except ValueError:  # resaved by a spreadsheet
        values = parse_cells(body, path.name).numbers[:, 0]
    return " ".join(title.split()).strip('",;'), without_markers(values)


@lru_cache(maxsize=8)
def _axes(folder: Path, modified: int) -> list[tuple[str, np.ndarray]]:
    """A folder's axis files, read once for its thousands of spectra unless it is `modified`."""
    axes = []
    for name, path in siblings(folder / "any").items():
        if "wavelength" in name and name.endswith(".txt"):
            text = read_text(path)
            centres = to_bands(_record(path, text)[1])[0] if RECORD_TITLE.match(text) else None
            if centres is not None and centres.wavelengths is not None:
                axes.append((path.name, centres.wavelengths))
    return axes
