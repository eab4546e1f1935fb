"""Safe output: nothing half-written stands under a finished name, and no stranger's file goes."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cubespot.core.errors import OutputError

SCRATCH_PREFIX = ".unfinished"
_SIGNED_WITHIN = 2**20


def check_outputs(
    paths: Iterable[Path], *, ours: Collection[Path], overwrite: bool, inputs: Iterable[Path] = ()
) -> None:
    """Refuse outputs that cannot be written or would destroy a file.

    `ours` are those that cubespot wrote. Only they can be replaced, and only with `overwrite`.
    """
    paths = list(paths)
    taken = [path for path in paths if path.exists()]
    sources = [source for source in inputs if source.exists()] if taken else []
    for path in taken:
        if any(path.samefile(source) for source in sources):
            raise OutputError(f"{path} is an input of this run. Choose another --out.")
    for path in taken:
        if path.is_dir() or path not in ours:
            raise OutputError(
                f"{path} already exists and cubespot has no record of writing it, so not even "
                "--overwrite replaces it. Move it, or choose another --out."
            )
    if taken and not overwrite:
        raise OutputError(
            f"{taken[0]} already exists. Choose another --out, or pass --overwrite "
            "(overwrite=True) to replace it."
        )
    for folder in {path.parent for path in paths}:
        check_writable(folder)


def check_writable(folder: Path) -> None:
    """Refuse a folder that can be neither written in nor made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise OutputError(f"{nearest} is not a folder you can write in. Choose another --out.")


def is_signed(path: Path, signature: bytes) -> bool:
    """Whether a file has some bytes near its start or its end, by which cubespot knows its own."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_SIGNED_WITHIN)
        file.seek(max(path.stat().st_size - _SIGNED_WITHIN, 0))
        return signature in start or signature in file.read()


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Make a folder for a block, explain its failures to write, and leave no empty folder."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write in {folder}: {error.strerror or error}. "
            "Check its free space and permissions, or choose another --out."
        ) from error
    finally:
        for path in created:
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends without an error."""
    with (
        writing_in(path.parent),
        tempfile.TemporaryDirectory(prefix=f"{SCRATCH_PREFIX}-", dir=path.parent) as stage,
    ):
        yield Path(stage, path.name)
        Path(stage, path.name).replace(path)
