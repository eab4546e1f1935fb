"""The cubes that files, folders and patterns name."""

import glob
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from cubespot.core.errors import ReadError
from cubespot.io.containers import ARRAY_SUFFIXES
from cubespot.io.envi_header import find_header
from cubespot.io.reading import split_selector

_PICTURES = {".png", ".jpg", ".jpeg"}
_CUBE_SUFFIXES = {".hdr", ".tif", ".tiff", ".jp2", *ARRAY_SUFFIXES, *_PICTURES}
_HEADERLESS = {".hdr", ".txt", ".csv", *ARRAY_SUFFIXES, *_PICTURES}


def is_many(names: Sequence[str | PathLike[str]]) -> bool:
    """Whether these ask for a batch, even if only one scene turns out to match."""
    return len(names) > 1 or Path(names[0]).is_dir() or _is_pattern(Path(names[0]))


def expand(names: Iterable[str | PathLike[str]]) -> list[Path]:
    """The cubes that some files, folders and patterns name, each once."""
    found: list[Path] = []
    for path in map(Path, names):
        if path.is_dir():
            matches = [file for file in path.iterdir() if file.suffix.lower() in _CUBE_SUFFIXES]
        elif _is_pattern(path):
            matches = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        else:
            found.append(path)
            continue
        matches = [file for file in matches if file.is_file() and not file.name.startswith(".")]
        if not matches:
            raise ReadError(f"No cube was found at {path}. Check the folder or the pattern.")
        # A picture beside a cube of the same name is its preview.
        cubes = {file.with_suffix("") for file in matches if _is_cube(file)}
        found += sorted(f for f in matches if not (_is_picture(f) and f.with_suffix("") in cubes))
    # An ENVI header and the data that it describes are one scene.
    data = [path for path in found if path.suffix.lower() not in _HEADERLESS]
    described = {*data, *(path.with_suffix("") for path in data)}
    return [
        path
        for path in dict.fromkeys(found)
        if not (path.suffix.lower() == ".hdr" and path.with_suffix("") in described)
        and not path.name.lower().endswith(".aux.xml")
    ]


def named_files(*values: object) -> list[Path]:
    """The files that some options name as FILE or FILE:NAME, each with its ENVI header."""
    names = dict.fromkeys(value for value in values if isinstance(value, str | PathLike))
    files = [path for name in names if (path := split_selector(name)[0]).is_file()]
    headers = [find_header(file) for file in files if file.suffix.lower() not in _HEADERLESS]
    return [*files, *filter(None, headers)]


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _PICTURES


def _is_cube(path: Path) -> bool:
    return path.suffix.lower() in _CUBE_SUFFIXES - _PICTURES


def _is_pattern(path: Path) -> bool:
    return not path.exists() and glob.escape(str(path)) != str(path)
