"""Read spectra and spectral libraries of any format."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.containers import ARRAY_SUFFIXES
from cubespot.io.reading import existing_file, list_some, reading, split_selector
from cubespot.io.spectra.dispatch import library_members, read_file
from cubespot.io.spectra.names import pick

__all__ = ["read_library", "read_spectrum", "read_targets"]

MAX_LIBRARY_FILES = 50_000


def read_spectrum(path: str | os.PathLike[str], name: str | None = None) -> Spectrum:
    """Read one spectrum.

    Parameters
    ----------
    path
        A file or folder of any format in docs/spectra.md, or "FILE:NAME".
    name
        Picks from a library, by exact name or a unique part of it, in any case.

    Returns
    -------
    Spectrum
        With wavelengths in nm, and percent as a fraction.

    Examples
    --------
    >>> _ = Path("paints.csv").write_text("nm,Red paint,Blue paint\\n450,0.1,0.6\\n650,0.7,0.1")
    >>> cubespot.read_spectrum("paints.csv", "blue").values
    array([0.6, 0.1])
    """
    file, selected = split_selector(path)
    name = name or selected
    spectra = _read(file, name)
    if len(spectra) > 1:
        some = list_some([spectrum.name for spectrum in spectra])
        raise ReadError(
            f"'{name}' fits {len(spectra)} spectra in {file.name}: {some}. Give more of the name."
            if name
            else f"{file.name} holds {len(spectra)} spectra: {some}. Pick one with name=, or use "
            "read_library."
        )
    return spectra[0]


def read_targets(text: str | os.PathLike[str]) -> list[Spectrum]:
    """The spectra that 'FILE' (all of them) or 'FILE:NAME' stands for."""
    return _read(*split_selector(text))


def read_library(path: str | os.PathLike[str]) -> list[Spectrum]:
    """Read every spectrum in a file, or in a folder and the folders within it.

    Parameters
    ----------
    path
        A file or folder of any format in docs/spectra.md.

    Returns
    -------
    list of Spectrum
        Each with a name of its own.

    Examples
    --------
    >>> _ = Path("paints.csv").write_text("nm,Red paint,Blue paint\\n450,0.1,0.6\\n650,0.7,0.1")
    >>> [spectrum.name for spectrum in cubespot.read_library("paints.csv")]
    ['Red paint', 'Blue paint']
    """
    return _read(Path(path).expanduser(), None)


def _read(path: Path, name: str | None) -> list[Spectrum]:
    spectra = _read_folder(path) if os.path.isdir(path) else _read_file(existing_file(path), name)  # noqa: PTH112
    spectra = _with_unique_names(spectra)
    if name is None:
        return spectra
    # A MATLAB variable stands for all the spectra in it.
    if path.suffix.lower() in ARRAY_SUFFIXES and all(
        re.fullmatch(rf"{re.escape(name)} \d+", spectrum.name, re.I) for spectrum in spectra
    ):
        return spectra
    return pick(spectra, name, path.name)


def _read_file(path: Path, name: str | None = None) -> list[Spectrum]:
    with reading(path, "spectra"):
        spectra = read_file(path, name)
    spectra = [replace(s, path=path) for s in spectra if not np.isnan(s.values).all()]
    if not spectra:
        raise ReadError(f"{path.name} holds no spectrum: every value is missing.")
    return spectra


def _read_folder(folder: Path) -> list[Spectrum]:
    files = []
    for parent, folders, names in os.walk(folder.absolute()):
        folders[:] = [name for name in folders if name[0] != "." and name != "errorbars"]
        files += [Path(parent, name) for name in library_members(names)]
        if len(files) > MAX_LIBRARY_FILES:
            raise ReadError(f"{folder} has over {MAX_LIBRARY_FILES:,} files. Name a smaller one.")
    spectra, problems = [], []
    for file in sorted(files):
        try:
            spectra += _read_file(existing_file(file))
        except ReadError as error:
            problems.append(str(error))
    if not spectra:
        raise ReadError(f"The folder {folder} holds no spectra. {' '.join(problems[:1])}".strip())
    if problems:
        note = f"{len(problems)} file(s) in {folder.name} were passed over. First: {problems[0]}"
        spectra = [replace(s, notes=(*s.notes, note)) for s in spectra]
    return spectra


def _with_unique_names(spectra: list[Spectrum]) -> list[Spectrum]:
    """Number the spectra that share a name, so that each can be picked: 'grass #2'."""
    total, seen = Counter(spectrum.name for spectrum in spectra), Counter[str]()
    named = []
    for spectrum in spectra:
        name = spectrum.name
        while total[spectrum.name] > 1 and name in total:
            seen[spectrum.name] += 1
            name = f"{spectrum.name} #{seen[spectrum.name]}"
        named.append(replace(spectrum, name=name))
    return named
