"""Products in zip and tar files. Compressed data cannot be read by window, so it is unpacked."""

import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.source import Source
from cubespot.io.reading import is_within, reading

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_MAX_MEMBERS = 200_000
_UNPACKING = threading.Lock()

Opener = Callable[[Path], Cube]
"""Opens the cube in the folder that an archive was unpacked into."""


def is_archive(path: Path) -> bool:
    """Whether the name is that of a zip or tar file."""
    return path.name.lower().endswith(_SUFFIXES)


@dataclass
class UnpackedSource(Source):
    """Keeps the unpacked files for as long as it lives. Another process unpacks its own."""

    path: Path
    opener: Opener

    def __post_init__(self) -> None:
        with _UNPACKING:
            self.folder = _unpacked(self.path, self.path.stat().st_mtime_ns)
        self.cube = self.opener(Path(self.folder.name, self.path.name))
        inner = self.cube.source
        self.shape, self.dtype, self.chunk = inner.shape, inner.dtype, inner.chunk

    def __reduce__(self) -> tuple[Any, ...]:
        return UnpackedSource, (self.path, self.opener)

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        return self.cube.source.read(rows, cols)


def open_archive(path: Path, opener: Opener) -> Cube:
    """The cube in an archive."""
    source = UnpackedSource(path, opener)
    cube = source.cube
    note = f"Unpacked into a temporary folder, to read {cube.name}."
    return replace(cube, source=source, files=(path,), notes=(note, *cube.notes))


@lru_cache(maxsize=1)
def _unpacked(path: Path, modified: int) -> TemporaryDirectory[str]:
    """The last archive is kept, unless it is `modified`: each task of a worker opens it again."""
    folder = TemporaryDirectory(prefix="cubespot-", ignore_cleanup_errors=True)
    top = Path(folder.name, path.name)
    top.mkdir()
    room = shutil.disk_usage(top).free // 2
    with reading(path, "an archive"):
        for count, (name, size, open_member) in enumerate(_members(path)):
            room -= size
            if room < 0 or count > _MAX_MEMBERS:
                raise ReadError(
                    f"{path.name} is too large to unpack in {top.parents[1]}. Unpack it yourself, "
                    "or set TMPDIR to a larger disk."
                )
            if not is_within(target := top / name, top):
                raise ReadError(
                    f"{path.name} holds {name[:200]}, which would lie outside its folder. "
                    "Get the original file."
                )
            target.parent.mkdir(parents=True, exist_ok=True)
            with open_member() as packed, target.open("wb") as file:
                shutil.copyfileobj(packed, file)
    return folder


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | Any]]]:
    """Name, size and opener of each regular file. Links are never made."""
    import tarfile
    import zipfile

    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for item in zipped.infolist():
                if not item.is_dir() and not item.filename.startswith("__MACOSX"):
                    yield item.filename, item.file_size, partial(zipped.open, item)
    else:
        with tarfile.open(path) as tarred:
            for member in filter(tarfile.TarInfo.isreg, tarred):
                yield member.name, member.size, partial(tarred.extractfile, member)
