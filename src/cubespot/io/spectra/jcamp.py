"""JCAMP-DX: blocks of labelled records, each block with one spectrum."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.spectra.cells import to_number
from cubespot.io.spectra.jcamp_numbers import MAX_POINTS, read_pairs, read_runs
from cubespot.io.spectra.measures import ABSORBANCE
from cubespot.io.spectra.series import Series, to_spectrum

JCAMP_RECORD = re.compile(r'^[ \t"]{0,20}## ?(JCAMP.?DX|XY ?DATA|XY ?POINTS) ?=', re.M | re.I)
_LABEL = re.compile(r'^[ \t"]{0,20}##([^=\n]{0,80})=', re.M)
_OTHER_METHODS = re.compile(r"raman|nmr|mass|chromat|mobility|interferogram", re.I)
_SEEN_THROUGH = re.compile(r"\b(gas|vapou?r|solution)\b", re.I)

Block = dict[str, str]


def read_jcamp(path: Path, text: str) -> list[Spectrum]:
    """Every block with a spectrum. Blocks that cannot be used are named in a note."""
    spectra, problems, room = [], [], MAX_POINTS
    for block in list(_blocks(text, path.name)):
        if not block.keys() & {"XYDATA", "XYPOINTS"}:
            continue
        series = _series(block, path, room)
        room -= series.values.size
        try:
            _check_method(block, path.name)
            spectra.append(to_spectrum(series, path.name))
        except ReadError as error:
            problems.append(error)
    if not spectra:
        raise (problems or [_no_curve(path)])[0]
    notes = [f"{len(problems)} block(s) were passed over. First: {p}" for p in problems[:1]]
    return [replace(spectrum, notes=(*spectrum.notes, *notes)) for spectrum in spectra]


def _blocks(text: str, file: str) -> Iterator[Block]:
    """A block runs from TITLE to END, and may hold others."""
    parts = _LABEL.split(re.sub(r"\$\$.*", "", text))
    unfinished: list[Block] = []
    for written, value in zip(parts[1::2], parts[2::2], strict=True):
        label = re.sub(r"[\s/_-]", "", written).upper()
        if label == "TITLE" or not unfinished:
            unfinished.append({})
        unfinished[-1][label] = value.strip(' \t\n,;"')
        if label == "END":
            yield unfinished.pop()
    if any(block.keys() & {"XYDATA", "XYPOINTS", "BLOCKS"} for block in unfinished):
        raise ReadError(f"{file} is cut short: a JCAMP-DX block has no ##END=. Copy it again.")


def _check_method(block: Block, file: str) -> None:
    if _OTHER_METHODS.search(kind := block.get("DATATYPE", "")):
        raise ReadError(f"{file} is JCAMP-DX of the type '{kind}'. Use a reflectance spectrum.")
    state = _SEEN_THROUGH.search(block.get("STATE", ""))
    if state and ABSORBANCE.search(block.get("YUNITS", "")):
        raise ReadError(
            f"{file} holds the absorbance of a {state[0].lower()}, which gives no reflectance. "
            "Use a spectrum of a surface."
        )


def _series(block: Block, path: Path, room: int) -> Series:
    file = path.name
    form, _, table = (block.get("XYDATA") or block.get("XYPOINTS", "")).partition("\n")
    if "++" in form:
        axis, values = read_runs(table, file, room)
    elif re.sub(r"[^A-Z]", "", form.upper()) in ("XYXY", "XY"):
        axis, values = read_pairs(table, file)
    else:
        raise _no_curve(path)
    if values.size < 2 or values.size != _number(block, "NPOINTS", values.size, file):
        raise ReadError(
            f"{file} has {values.size} values, but ##NPOINTS= is {block.get('NPOINTS', 'absent')}. "
            "It is cut short or damaged: export it again."
        )
    x_factor = _number(block, "XFACTOR", 1, file)
    return Series(
        values * _number(block, "YFACTOR", 1, file),
        _even_axis(block, axis, x_factor, file) if "++" in form else axis * x_factor,
        axis_title=block.get("XUNITS", ""),
        name=block.get("TITLE") or path.stem,
        units=block.get("YUNITS", ""),
    )


def _even_axis(block: Block, written: np.ndarray, x_factor: float, file: str) -> np.ndarray:
    """The axis that the records give, checked against the x that starts each line."""
    first = _number(block, "FIRSTX", written[0] * x_factor, file)
    by_steps = first + _number(block, "DELTAX", np.nan, file) * (written.size - 1)
    axis = np.linspace(first, _number(block, "LASTX", by_steps, file), written.size)
    # Writers round that x, and differ by one on which value it belongs to.
    slack = 1.5 * abs(axis[1] - axis[0]) + abs(x_factor) * (written == np.round(written))
    if np.isnan(axis).any() or (np.abs(written * x_factor - axis) > slack).any():
        raise ReadError(
            f"The x values in {file} do not run evenly from ##FIRSTX= to ##LASTX=. "
            "Export it again, or as two columns of text."
        )
    return axis


def _number(block: Block, label: str, default: float, file: str) -> float:
    if not (written := block.get(label)):
        return default
    value = to_number(written, "," if "," in written else ".")
    if value is None or not abs(value) < 1e30:
        raise ReadError(f"##{label}= in {file} is '{written[:40]}'. Write a number there.")
    return value


def _no_curve(path: Path) -> ReadError:
    return ReadError(
        f"{path.name} is JCAMP-DX without an XYDATA or XYPOINTS curve; peak tables and NTUPLES "
        "are not read. Export the spectrum as XYDATA, or as CSV."
    )
