"""An output folder: one run at a time holds it, and its files change all together or not at all."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cubespot.core.errors import OutputError
from cubespot.core.files import SCRATCH_PREFIX, check_outputs, check_writable, writing_in

_LOCK = ".cubespot-lock"
_STAGE = SCRATCH_PREFIX
_PLAN = "plan.json"


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Hold a folder against every other run, and finish what a killed one left half done."""
    check_writable(out)
    with writing_in(out):
        lock = FileLock(out / _LOCK)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise OutputError(
                f"Another cubespot run is writing in {out}. Wait for it, or choose another --out."
            ) from None
        try:
            _recover(out)
            yield
        finally:
            # Removed while it is held, so that nobody can lock a file that has gone.
            with suppress(OSError):  # Windows removes it on release
                (out / _LOCK).unlink()
            lock.release()


@contextmanager
def staged(
    out: Path,
    names: Sequence[str],
    *,
    earlier: Collection[str],
    overwrite: bool,
    inputs: Iterable[Path] = (),
) -> Iterator[Path]:
    """Yield a scratch folder whose files move into a `locked` folder if the block ends well.

    `names` are all that may be written; the last marks a finished result, so it leaves first and
    arrives last. `earlier` are the files of a result that cubespot wrote there, which all go.
    Conflicts are refused before the block starts. Other files in `out` are left alone.
    """
    inputs, ours = list(inputs), {out / name for name in earlier}
    touched = list(dict.fromkeys([*names[::-1], *earlier]))
    check_outputs((out / name for name in touched), ours=ours, overwrite=overwrite, inputs=inputs)
    stage = out / _STAGE
    (stage / "new").mkdir(parents=True)
    try:
        yield stage / "new"
        written = [file.relative_to(stage / "new").as_posix() for file in _files(stage / "new")]
        written.sort(key=lambda name: name == names[-1])
        paths = [out / name for name in dict.fromkeys([*touched, *written])]
        check_outputs(paths, ours=ours, overwrite=overwrite, inputs=inputs)
        plan = {"old": [name for name in touched if (out / name).exists()], "new": written}
        (stage / _PLAN).write_text(json.dumps(plan))
        _move_all(_moves(out, plan))
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def replacing(
    out: Path,
    names: Sequence[str],
    *,
    is_ours: bool,
    overwrite: bool,
    inputs: Iterable[Path] = (),
) -> Iterator[Path]:
    """`locked` and `staged` in one, for a fixed set of files. `is_ours` speaks for all of them."""
    earlier = names if is_ours else ()
    with locked(out), staged(out, names, earlier=earlier, overwrite=overwrite, inputs=inputs) as to:
        yield to


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _moves(out: Path, plan: dict[str, list[str]]) -> list[tuple[Path, Path]]:
    stage = out / _STAGE
    leaving = [(out / name, stage / "old" / name) for name in plan["old"]]
    return leaving + [(stage / "new" / name, out / name) for name in plan["new"]]


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or none: one may fail, as when QGIS on Windows holds a file open."""
    done = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise


def _recover(out: Path) -> None:
    """A run that was killed after its first move had all its files ready: move in the rest."""
    stage, inside = out / _STAGE, out.resolve()
    # Without a whole plan, nothing has been moved.
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        for source, destination in _moves(out, json.loads((stage / _PLAN).read_bytes())):
            within = all(path.resolve().is_relative_to(inside) for path in (source, destination))
            if within and source.exists() and not destination.exists():
                _move_all([(source, destination)])
    shutil.rmtree(stage, ignore_errors=True)
