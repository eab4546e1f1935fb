"""The boxes found in one scene."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Boxes:
    """Boxes with scores and classes. Indexing with a mask or indices gives some of them."""

    xyxy: np.ndarray
    """(n, 4) float32: left, top, right and bottom edges, in source pixels."""
    scores: np.ndarray
    """(n,) float32, from 0 to 1."""
    labels: np.ndarray
    """(n,) int64 indices into the model's classes."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, picks: Any) -> "Boxes":
        return Boxes(self.xyxy[picks], self.scores[picks], self.labels[picks])

    @classmethod
    def joined(cls, parts: Iterable["Boxes"]) -> "Boxes":
        """All the boxes of several sets, best first."""
        none = cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64))
        parts = [none, *parts]
        scores = np.concatenate([part.scores for part in parts])
        xyxy = np.concatenate([part.xyxy for part in parts])
        labels = np.concatenate([part.labels for part in parts])
        return cls(xyxy, scores, labels)[np.argsort(-scores, kind="stable")]
