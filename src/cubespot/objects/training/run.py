"""A training run's folder: its checkpoints and its record."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cubespot.core.errors import OptionError, OutputError, ReadError
from cubespot.core.files import check_outputs, is_signed
from cubespot.objects.description import SIGNATURE
from cubespot.runs.folder import staged

BEST, LAST, RECORD = "best.safetensors", "last.safetensors", "training.json"
RECORD_FORMAT = 1
_NAMES = (BEST, LAST, RECORD)
_REPLACEMENT = "replacement"


@dataclass(frozen=True)
class Run:
    """A finished training run."""

    best: Path
    """The weights that scored best on the validation set; without one, the final weights."""
    last: Path
    """The final weights, with what is needed to resume."""
    map50: float | None
    """The best weights' score on the validation set."""
    map50_95: float | None
    steps: int
    minutes: float


@dataclass(frozen=True)
class RunFolder:
    """Where a run ends up, and where it keeps its checkpoints until then."""

    out: Path
    work: Path
    """`out`, unless that holds an earlier run, which stays whole until this one has finished."""

    @classmethod
    def claim(cls, out: Path, *, resume: bool, overwrite: bool) -> "RunFolder":
        """Refuse a folder that this run cannot have."""
        if resume and overwrite:
            raise OptionError("Choose one of --resume and --overwrite.")
        replacing = (out / _REPLACEMENT / LAST).is_file()
        if resume and not (replacing or (out / LAST).is_file()):
            raise ReadError(
                f"There is no {out / LAST} to resume. Leave out --resume to start a run."
            )
        unfinished = replacing or ((out / LAST).exists() and not (out / RECORD).exists())
        if unfinished and not (resume or overwrite):
            raise OutputError(
                f"{out} holds a run that has not finished. Pass --resume to go on with it, "
                "--overwrite to replace it, or another --out."
            )
        work = out / _REPLACEMENT if replacing or (overwrite and _own(out)) else out
        for folder in {out, work}:
            # A resumed run reads its checkpoints, and says so if one is damaged.
            ours = [
                folder / name for name in (_NAMES if resume and folder == work else _own(folder))
            ]
            check_outputs(
                (folder / name for name in _NAMES), ours=ours, overwrite=resume or overwrite
            )
        return cls(out, work)

    def publish(self) -> None:
        """Put a finished run in the place of the earlier one. `out` must be locked."""
        if self.work == self.out:
            return
        with staged(self.out, _NAMES, earlier=_own(self.out), overwrite=True) as stage:
            for name in _NAMES:
                shutil.copyfile(self.work / name, stage / name)
        for name in (LAST, BEST, RECORD):
            (self.work / name).unlink()
        with suppress(OSError):  # somebody has put other files there
            self.work.rmdir()


def _own(folder: Path) -> list[str]:
    """The files of a run that cubespot wrote there."""
    signatures = {BEST: SIGNATURE, LAST: SIGNATURE, RECORD: b'"cubespot"'}
    return [name for name, signature in signatures.items() if is_signed(folder / name, signature)]
