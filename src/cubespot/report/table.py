"""What was found in one cube, as the columns that the page shows and the files hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cubespot.core.cube import Cube

_EDGES = ("left", "top", "right", "bottom")


@dataclass(frozen=True, eq=False)
class Table:
    """What was found in one cube, best first. Positions are in that cube's own pixels."""

    cube: Cube
    labels: Sequence[str]
    scores: np.ndarray
    """(n,)."""
    xyxy: np.ndarray
    """(n, 4): the left, top, right and bottom edges of each box."""
    heading: str = "class"
    """What the column of labels is called."""
    centroids: np.ndarray | None = None
    """(n, 2) row and column, where the first pixel's centre is 0; None for the boxes' middles."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further columns, by heading: lists or arrays."""
    ranks: np.ndarray | None = None
    """(rows, cols) int32: the rank of the object at each pixel, or 0. Without it they are boxes."""

    def __len__(self) -> int:
        return len(self.labels)

    def first(self, count: int) -> "Table":
        """The best `count` rows."""
        return replace(
            self,
            labels=self.labels[:count],
            scores=self.scores[:count],
            xyxy=self.xyxy[:count],
            centroids=None if self.centroids is None else self.centroids[:count],
            details={name: values[:count] for name, values in self.details.items()},
        )

    @property
    def centres(self) -> np.ndarray:
        """(n, 2) row and column, where the first pixel's centre is 0."""
        if self.centroids is not None:
            return self.centroids
        return (self.xyxy[:, 1::-1].astype(float) + self.xyxy[:, :1:-1]) / 2 - 0.5

    @property
    def source_boxes(self) -> np.ndarray:
        """`xyxy` in the pixels of the whole file, of which the cube may be a window."""
        top, left = self.cube.origin
        return self.xyxy + np.array([left, top, left, top])

    @cached_property
    def on_earth(self) -> bool:
        """Whether positions have a longitude and a latitude."""
        georef, (rows, cols, _) = self.cube.georef, self.cube.shape
        return georef is not None and georef.reaches_earth(rows / 2, cols / 2)

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """Every column, by heading, with pixel positions counted in the whole file."""
        rows, cols = self.centres.T
        columns: dict[str, list[Any]] = {
            "rank": list(range(1, len(self) + 1)),
            self.heading: list(self.labels),
            "score": [plain(score) for score in self.scores],
            "row": rounded(rows + self.cube.origin[0], 2),
            "col": rounded(cols + self.cube.origin[1], 2),
        }
        if (georef := self.cube.georef) is not None:
            pixel = math.hypot(georef.transform[0], georef.transform[3]) or 1
            decimals = max(3 - math.floor(math.log10(pixel)), 0)
            x, y = georef.to_map(rows + 0.5, cols + 0.5)
            columns |= {"x": rounded(x, decimals), "y": rounded(y, decimals)}
            if self.on_earth:
                lon, lat = georef.to_lonlat(rows + 0.5, cols + 0.5)
                columns |= {"lon": rounded(lon, 8), "lat": rounded(lat, 8)}
        columns |= {name: [plain(v) for v in values] for name, values in self.details.items()}
        edges = zip(_EDGES, self.source_boxes.T, strict=True)
        return columns | {name: rounded(edge, 2) for name, edge in edges}

    def records(self) -> Iterator[dict[str, Any]]:
        """One dict for each detection."""
        for values in zip(*self.columns.values(), strict=True):
            yield dict(zip(self.columns, values, strict=True))


def rounded(values: np.ndarray, decimals: int) -> list[Any]:
    """Python numbers, with None for those that are not finite."""
    return [v if math.isfinite(v) else None for v in np.round(values, decimals).tolist()]


def plain(value: Any) -> Any:
    """A Python value, with a float cut to the digits that float32 holds."""
    if isinstance(value, float | np.floating):
        return float(f"{value:.7g}") if math.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
