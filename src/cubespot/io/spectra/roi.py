"""ENVI's text and CSV exports of regions of interest: one pixel a line, region after region."""

import re
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.spectra.cells import parse_cells
from cubespot.io.spectra.series import Series, to_spectrum
from cubespot.io.units import without_markers

ROI_EXPORT = re.compile(
    r'^[ \t;,"]{0,20}(ENVI\WOutput\Wof\WROIs|ROI\Wname ?:.*\n(.*\n){0,4}\W{0,20}ROI\W(npts|rgb)'
    r"|(ID\W{1,20})?File[ _]X\W{1,20}File[ _]Y)",
    re.M | re.I,
)
_NAME = re.compile(r"\bROI\Wname ?:(.*)", re.I)
_COUNT = re.compile(r"\bROI\Wnpts ?:\W*(\d{1,12})", re.I)
_POSITION = re.compile(
    r"\W*(id|addr|(file|map|image)?[ _]?[xy]|lat(itude)?|lon(gitude)?)(?!\w)", re.I
)
_BAND = re.compile(r"(?<!\w)b(?:and)?[ _]?\d+(?!\w)", re.I)
_WAVELENGTH = re.compile(r"(?<![\w.])(\d+\.\d+|\d+(?= ?nm))")


def read_rois(path: Path, text: str) -> list[Spectrum]:
    """The mean of each region's pixels."""
    lines = text.split("\n")
    heading = next((i for i, line in enumerate(lines) if _is_heading(line)), None)
    if heading is None:
        raise ReadError(
            f"{path.name} is an ENVI ROI export without its line of column titles. Export it again."
        )
    # Other lines are blanked, so that messages give the line numbers of the file.
    table = [s if i > heading and _is_pixel(s) else "" for i, s in enumerate(lines)]
    pixels, axis = _band_values("\n".join(table), lines[heading], path.name)

    names = [name.strip(' \t,;"') for name in _NAME.findall(text)] or [path.stem]
    counts = [int(count) for count in _COUNT.findall(text)] or [len(pixels)]
    if len(counts) != len(names) or sum(counts) != len(pixels):
        raise ReadError(
            f"{path.name} has {len(pixels)} pixels, which is not what its 'ROI npts' lines add up "
            f"to for its {len(names)} ROI(s). It is cut short or edited: export it again."
        )
    regions = zip(names, np.split(pixels, np.cumsum(counts)[:-1]), strict=True)
    return [to_spectrum(_mean(rows, axis, name or path.stem), path.name) for name, rows in regions]


def _is_heading(line: str) -> bool:
    starts_well = _POSITION.match(line) or _BAND.match(line.lstrip(' \t;,"'))
    return bool(starts_well) and not re.match(r"[^,;\t(]*: ", line.lstrip("; "))


def _is_pixel(line: str) -> bool:
    return bool(re.match(r'[\s",;]*([-+.\d]|nan)', line, re.I))


def _band_values(table: str, heading: str, file: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The (pixels, bands) values after the columns of positions, and any wavelengths."""
    positions = 0
    while found := _POSITION.match(heading):
        positions, heading = positions + 1, heading[found.end() :]
    if not re.search(r"\w", heading):
        raise ReadError(
            f"{file} is an ENVI ROI export with positions but no band values. "
            "Export the ROIs again, with the bands of the cube selected."
        )
    cells = parse_cells(table, file)
    filled = np.flatnonzero(cells.is_value.any(axis=0))
    rows, columns = np.arange(len(cells.rows)), np.arange(filled[0] + positions, filled[-1] + 1)
    cells.check_numbers(rows, columns)
    centres = np.array(_WAVELENGTH.findall(heading), dtype=float)
    titled = len(_BAND.findall(heading)) or centres.size or columns.size
    widths = cells.is_value[:, filled[0] :].cumsum(axis=1).argmax(axis=1) + 1
    for row in np.flatnonzero(widths != positions + titled)[:1]:
        raise ReadError(
            f"Line {cells.line_numbers[row]} of {file} has {widths[row]} numbers under "
            f"{positions + titled} column titles. Export the ROIs again."
        )
    return without_markers(cells.numbers[:, columns]), centres if centres.size == titled else None


def _mean(pixels: np.ndarray, axis: np.ndarray | None, name: str) -> Series:
    pixels = pixels[np.nan_to_num(pixels).any(axis=1)]  # a pixel of zeros is fill
    counts = np.isfinite(pixels).sum(axis=0)
    mean = np.nansum(pixels, axis=0) / np.where(counts, counts, np.nan)
    note = f"'{name}' is the mean of the ROI's {len(pixels):,} pixel(s)."
    return Series(mean, axis, name=name, notes=(note,))
