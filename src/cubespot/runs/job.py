"""One result of either job: refuse conflicts, skip what is done, do the work, and record it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubespot import __version__
from cubespot.core.errors import ReadError
from cubespot.core.files import check_outputs
from cubespot.io.rasters import SIDECAR
from cubespot.runs.folder import locked, staged
from cubespot.runs.record import (
    RECORD_NAME,
    Record,
    as_json,
    describe_files,
    read_run,
    stamp,
    write_run,
)

# What QGIS and ENVI keep beside a raster they have opened. It would outlive the values it shows.
_CACHES = (SIDECAR, ".ovr", ".enp")


@dataclass(frozen=True)
class Job:
    """Work that fills a folder."""

    command: str
    request: Mapping[str, Any]
    """All that decides the result, besides the inputs."""
    inputs: Sequence[Path]
    """Every file that it reads, the cube's first."""
    outputs: Sequence[str]
    """Every file that it may write."""
    work: Callable[[Path], Mapping[str, Any]]
    """Writes in a scratch folder, and returns its part of the record."""


def run_job(job: Job, out: Path, *, overwrite: bool, renew: bool = False) -> tuple[Record, bool]:
    """Do a job in a folder. Returns the folder's record, and whether the work was needed.

    With `renew`, the same result is left as it is, and one of the same cube is replaced unless
    somebody has edited it.
    """
    with locked(out):
        earlier, inputs = Earlier.read(out), describe_files(job.inputs)
        if renew and not overwrite:
            if earlier.is_result_of(job, inputs):
                return earlier.record, False
            overwrite = earlier.is_about(inputs) and earlier.is_untouched()
        names, replaced = [*job.outputs, RECORD_NAME], earlier.files()
        with staged(out, names, earlier=replaced, overwrite=overwrite, inputs=job.inputs) as stage:
            asked = {"inputs": inputs, "request": job.request}
            return write_run(stage, job.command, {**asked, **job.work(stage)}), True


@dataclass(frozen=True)
class Earlier:
    """The result that a folder already holds. Its record is empty if there is none."""

    folder: Path
    record: Record

    @classmethod
    def read(cls, folder: Path) -> "Earlier":
        with suppress(ReadError):
            return cls(folder, read_run(folder))
        return cls(folder, {})

    @property
    def outputs(self) -> list[str]:
        """The files that the record lists, as far as they are plain names within the folder."""
        listed = self.record.get("outputs", self.record.get("totals"))  # version 1's joint tables
        names = listed if isinstance(listed, list | dict) else ()
        return [name for name in names if isinstance(name, str) and Path(name).name == name != ".."]

    def files(self) -> list[str]:
        """All that goes when it is replaced."""
        caches = [name + suffix for name in self.outputs for suffix in _CACHES]
        return [*self.outputs, *caches, RECORD_NAME] if self.record else []

    def check(self, outputs: Sequence[str], *, overwrite: bool) -> None:
        """Refuse now what `run_job` would refuse of a job with these outputs."""
        ours = [self.folder / name for name in self.files()]
        paths = [self.folder / name for name in (*outputs, RECORD_NAME)]
        check_outputs([*paths, *ours], ours=ours, overwrite=overwrite)

    def is_result_of(self, job: Job, inputs: list[dict[str, Any]]) -> bool:
        """Whether it is the whole result of this very job, by this release."""
        wanted = {"version": __version__, "request": as_json(job.request), "inputs": inputs}
        same = all(self.record.get(key) == value for key, value in wanted.items())
        return same and all((self.folder / name).is_file() for name in self.outputs)

    def is_about(self, inputs: list[dict[str, Any]]) -> bool:
        """Whether its cube is among these files."""
        match self.record.get("inputs"):
            case [{"path": path}, *_]:
                return any(file["path"] == path for file in inputs)
        return False

    def is_untouched(self) -> bool:
        """Whether each of its files that is still there is as cubespot left it."""
        stamps = self.record.get("stamps", self.record.get("totals"))
        own = [name for name in self.outputs if not name.endswith(_CACHES)]
        present = {name: found for name in own if (found := stamp(self.folder / name))}
        if isinstance(stamps, dict):
            return all(stamps.get(name) == found for name, found in present.items())
        # Version 1 kept no stamps, but wrote its record last.
        finished = stamp(self.folder / RECORD_NAME) or [0, 0]
        return all(modified <= finished[1] for _, modified in present.values())
