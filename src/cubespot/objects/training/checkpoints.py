"""Save a run as it goes, so that a kill at any moment leaves models that open."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from torch import Tensor

from cubespot import __version__
from cubespot.core.errors import CubespotError
from cubespot.core.files import atomic_file
from cubespot.core.progress import log
from cubespot.objects.description import Description, damaged
from cubespot.objects.model.sdcm import Sdcm
from cubespot.objects.model.stored import RESUME, read_model, write_model
from cubespot.objects.training.options import TrainOptions
from cubespot.objects.training.run import BEST, LAST, RECORD, RECORD_FORMAT

_FOR_RESUMING = {"validated", "losses", "hard_negatives"}


class Score(BaseModel):
    """One validation."""

    step: int
    loss: float
    views: int
    map50: float
    map50_95: float
    min_score: float

    @property
    def merit(self) -> float:
        return self.map50 + self.map50_95


class State(BaseModel):
    """How far a run has come. It travels in each checkpoint's description."""

    cubespot: str = __version__
    options: TrainOptions
    data: int
    """A checksum of the training labels, so that a run is resumed on the same set."""
    steps: int = 0
    seconds: float = 0.0
    done: float = 0.0
    """The share of the schedule that has passed."""
    setbacks: int = 0
    """How often the loss has not been finite. Each time halves the learning rate."""
    validated: float = 0.0
    """The share of the schedule that had passed at the last validation."""
    losses: list[float] = Field(default_factory=list)
    """Of the most recent steps."""
    hard_negatives: list[tuple[int, float, float]] = Field(default_factory=list)
    """Where the model has lately seen objects that are not there."""
    history: list[Score] = Field(default_factory=list)
    best: Score | None = None
    finished: bool = False


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    state: State
    writes: bool
    """False in all processes but the first."""

    def save_last(self, model: Sdcm, resumable: dict[str, Tensor]) -> None:
        """Save all that a resumed run needs. Until one is validated, it is the best too."""
        if self.writes:
            (self.folder / RECORD).unlink(missing_ok=True)
        extra = {RESUME + name: tensor for name, tensor in resumable.items()}
        self._write(LAST, model.description, model.state_dict() | extra)
        if self.state.best is None:
            self.save_best(model)

    def save_best(self, model: Sdcm) -> None:
        description, best = model.description, self.state.best
        if best is not None:
            chosen = {"views": best.views, "min_score": best.min_score}
            description = description.model_copy(update=chosen)
        self._write(BEST, description, model.state_dict())

    def finish(self) -> None:
        """Write the record, whose presence marks a finished run."""
        state = self.state
        if self.writes:
            record = {
                "format": RECORD_FORMAT,
                **state.model_dump(mode="json", exclude=_FOR_RESUMING),
            }
            with atomic_file(self.folder / RECORD) as scratch:
                scratch.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    def _write(self, name: str, description: Description, tensors: dict[str, Tensor]) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise self.diverged()
        if self.writes:
            # A model gets shared; the path of a file on this machine should not go with it.
            hidden: Any = {"options": {"encoder_weights"}}
            hidden |= dict.fromkeys(_FOR_RESUMING if name == BEST else (), True)
            training = self.state.model_dump(mode="json", exclude=hidden)
            write_model(
                self.folder / name, description.model_copy(update={"training": training}), tensors
            )

    def diverged(self) -> CubespotError:
        """The error for a run that cannot be rescued."""
        return CubespotError(
            f"The loss keeps turning NaN (step {self.state.steps}), so training has stopped. "
            f"{self.folder / LAST} and {BEST} keep the last sound weights. Start again with a "
            "lower --learning-rate, and check the cubes for extreme values."
        )


def read_last(folder: Path) -> tuple[Sdcm, State, dict[str, Tensor]]:
    """The averaged model, the state and the learner's tensors of the run in `folder`."""
    model, tensors = read_model(folder / LAST)
    try:
        state = State.model_validate(model.description.training)
    except ValidationError as error:
        raise damaged(folder / LAST, "it has no training state") from error
    if not tensors:
        raise damaged(folder / LAST, "it has no optimiser state")
    # A kill between the two writes leaves the best model newer than the last.
    try:
        state.best = State.model_validate(read_model(folder / BEST)[0].description.training).best
    except (CubespotError, OSError, ValidationError):
        log.warning("%s is missing or damaged, and will be written anew.", folder / BEST)
        state.best, state.finished = None, False
    return model, state, tensors
