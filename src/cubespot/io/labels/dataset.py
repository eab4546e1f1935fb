"""Labelled cubes, whatever format their labels came in."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError
from cubespot.io.labels.images import fold


@dataclass(frozen=True, eq=False)
class Sample:
    """One cube and its boxes."""

    path: Path
    cube: Cube = field(repr=False)
    xyxy: np.ndarray
    """(n, 4) float32 left, top, right and bottom pixel edges, inside the image."""
    labels: np.ndarray
    """(n,) int64 positions in the dataset's classes."""
    label_file: Path
    crowd_xyxy: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """(m, 4) regions of uncounted objects: a detection there is neither right nor wrong."""
    crowd_labels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    def open(self) -> Cube:
        """The lazy cube."""
        return self.cube


@dataclass(frozen=True, eq=False)
class Dataset:
    """Cubes with the same number of bands, and their boxes."""

    path: Path
    classes: tuple[str, ...]
    samples: list[Sample] = field(repr=False)
    notes: tuple[str, ...] = ()
    """One line for each decision made while reading it."""
    format: str = "COCO"
    named: bool = True
    """False where the files give class numbers only."""
    split: str | None = None
    """Which split of `path` this is; None if `path` is one whole."""

    def counts(self) -> dict[str, int]:
        """The number of boxes in each class."""
        labels = np.concatenate([sample.labels for sample in self.samples])
        counts = np.bincount(labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def with_classes(self, names: Sequence[str]) -> "Dataset":
        """The same boxes, numbered by position in `names`, such as a model's classes."""
        places = np.array([self._place(name, names) for name in self.classes], dtype=np.int64)
        samples = []
        for sample in self.samples:
            unknown = sample.labels[places[sample.labels] < 0]
            if unknown.size:
                raise MismatchError(
                    f"{sample.label_file} has a box of class '{self.classes[unknown[0]]}' in "
                    f"{sample.path.name}, but the model knows only: {', '.join(names)}. "
                    "Rename the class, or train on a set that has it."
                )
            crowds = places[sample.crowd_labels]
            samples.append(
                replace(
                    sample,
                    labels=places[sample.labels],
                    crowd_xyxy=sample.crowd_xyxy[crowds >= 0],
                    crowd_labels=crowds[crowds >= 0],
                )
            )
        return replace(self, classes=tuple(names), samples=samples, named=True)

    def _place(self, name: str, names: Sequence[str]) -> int:
        if name in names:
            return names.index(name)
        if not self.named:
            return int(name) if int(name) < len(names) else -1
        alike = [place for place, other in enumerate(names) if fold(other) == fold(name)]
        return alike[0] if len(alike) == 1 else -1
