"""A training run's folder: its checkpoints and its record."""

from dataclasses import dataclass
from pathlib import Path

BEST, LAST, RECORD = "best.safetensors", "last.safetensors", "training.json"
RECORD_FORMAT = 1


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
