"""Atomic output: nothing half-written ever stands under a finished name."""

import glob
import os
import platform
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cubespot.core.errors import OutputError

_STAGE_PREFIX = f".unfinished-{platform.node()}-"


def check_outputs(paths: Iterable[Path], *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy a file."""
    sources = [source for source in inputs if source.exists()]
    for path in paths:
        if path.exists():
            if any(path.samefile(source) for source in sources):
                raise OutputError(f"{path} is an input of this run. Choose another --out.")
            if path.is_dir():
                raise OutputError(f"{path} is a folder. Move it, or choose another --out.")
            if not overwrite:
                raise OutputError(
                    f"{path} already exists. Choose another --out, or pass --overwrite "
                    "(overwrite=True) to replace it."
                )
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise OutputError(f"{folder} is not a folder you can write in. Choose another --out.")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends without an error."""
    with _staging(path.parent) as stage:
        yield stage / path.name
        (stage / path.name).replace(path)


@contextmanager
def atomic_folder(
    out: Path, names: Sequence[str], *, overwrite: bool, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `out` once the block ends without an error.

    `names` lists every file that such a result may hold, so that none of an earlier result is left
    among the new ones. The last name marks a finished result: it goes first and arrives last.
    Other files in `out` are left alone.
    """
    inputs = list(inputs)
    check_outputs((out / name for name in names), overwrite=overwrite, inputs=inputs)
    with _staging(out) as stage:
        yield stage
        written = sorted((file.name for file in stage.iterdir()), key=lambda n: n == names[-1])
        check_outputs((out / n for n in {*names, *written}), overwrite=overwrite, inputs=inputs)
        earlier = [
            name for name in dict.fromkeys([*names[::-1], *written]) if (out / name).exists()
        ]
        (stage / ".earlier").mkdir()
        _move_all(
            [(out / name, stage / ".earlier" / name) for name in earlier]
            + [(stage / name, out / name) for name in written]
        )


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or none: one may fail, as when QGIS on Windows holds a file open."""
    done = []
    try:
        for source, destination in moves:
            source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise


def _sweep(folder: Path) -> None:
    """Remove the scratch folders of processes on this machine that were killed."""
    if os.name != "posix":  # elsewhere, asking whether a process lives would end it
        return
    for stage in folder.glob(f"{glob.escape(_STAGE_PREFIX)}*"):
        owner = stage.name.removeprefix(_STAGE_PREFIX).partition("-")[0]
        # One killed in mid-swap holds part of an earlier result.
        if owner.isdigit() and not any(stage.glob(".earlier/*")):
            try:
                os.kill(int(owner), 0)
            except ProcessLookupError:
                shutil.rmtree(stage, ignore_errors=True)
            except PermissionError:
                continue


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder on the destination's file system, so that renames are atomic."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    stage = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _sweep(folder)
        stage = Path(tempfile.mkdtemp(prefix=f"{_STAGE_PREFIX}{os.getpid()}-", dir=folder))
        yield stage
    except OSError as error:
        raise OutputError(
            f"Cannot write in {folder}: {error.strerror or error}. "
            "Check its free space and permissions, or choose another --out."
        ) from error
    finally:
        if stage is not None:
            shutil.rmtree(stage, ignore_errors=True)
        for path in created:
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()
