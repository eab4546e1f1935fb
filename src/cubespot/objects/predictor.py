"""From a cube of any size to boxes: the one path for torch, ONNX Runtime and validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cubespot.core.errors import OptionError
from cubespot.core.progress import log, progress
from cubespot.io.opening import CubeLike, open_cube
from cubespot.objects.boxes import Boxes
from cubespot.objects.description import Description
from cubespot.objects.nms import fuse
from cubespot.objects.tiles import join_tiles, plan_tiles
from cubespot.spectral.bands import Matched, Sensor

_CANDIDATES_PER_WINDOW = 300
_VOTER_SCORES = (0.01, 0.05)
"""Cells under the first score never count; those over the second always vote."""
SCORING_MIN_SCORE = 0.001
"""The threshold for measuring mAP, as is usual for COCO."""
# Each view says whether to mirror left to right, to mirror top to bottom, and to transpose.
_VIEWS = ((0, 0, 0), (1, 0, 0), (0, 1, 1), (1, 1, 1), (0, 1, 0), (1, 1, 0), (0, 0, 1), (1, 0, 1))


class Runner(Protocol):
    """Runs the network on one (rows, cols, bands) float32 tile."""

    def __call__(self, tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(cells, 4) xyxy in the tile's pixels and (cells, classes) scores."""

    def band_importance(self, tile: np.ndarray) -> np.ndarray:
        """(bands,): how much each band moves the scores."""


@dataclass(frozen=True, repr=False)
class Model:
    """A trained box detector, as `cubespot.load_model` returns it.

    Examples
    --------
    >>> model = cubespot.load_model("run")
    >>> model.predict("made/images/simulated-val-0001.tif", min_score=0).xyxy.shape[1]
    4
    """

    description: Description
    runner: Runner

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names that labels index."""
        return self.description.classes

    @property
    def wavelengths(self) -> np.ndarray | None:
        """The training set's band centres in nm, or None."""
        known = self.description.wavelengths
        return None if known is None else np.array(known)

    @property
    def min_score(self) -> float:
        """The default threshold of `predict`: the one with the best F1 on the validation set."""
        return self.description.min_score

    def __repr__(self) -> str:
        return f"<Model: {self.description.bands} bands; {', '.join(self.classes)}>"

    def predict(
        self, cube: CubeLike, min_score: float | None = None, views: int | None = None
    ) -> Boxes:
        """Find boxes in a cube, which is read a tile at a time.

        Parameters
        ----------
        cube
            A `Cube`, a path or a (rows, cols, bands) array.
        min_score
            Boxes that score less are dropped. By default, what training chose.
        views
            Averages 1, 2, 4 or 8 mirrored and turned copies, which takes that many times as long.
            By default, what training chose.

        Returns
        -------
        Boxes
            Best first: `.xyxy` in the cube's pixels, `.scores`, and `.labels` into `classes`.
        """
        boxes, notes = self.search(self.match(cube), min_score=min_score, views=views)
        for note in notes:
            log.warning("%s", note)
        return boxes

    def match(self, cube: CubeLike) -> Matched:
        """Fit a cube to the model's bands and units, or refuse it."""
        sensor = Sensor(self.description.bands, self.wavelengths, self.description.level)
        return sensor.match(open_cube(cube), "the model")

    def search(
        self, matched: Matched, *, min_score: float | None = None, views: int | None = None
    ) -> tuple[Boxes, list[str]]:
        """As `predict`, with one line for each decision made on the input."""
        min_score = self.min_score if min_score is None else min_score
        views = self.description.views if views is None else views
        if not 0 <= min_score <= 1:
            raise OptionError(f"min_score must be from 0 to 1, not {min_score}.")
        if views not in (1, 2, 4, 8):
            raise OptionError(f"views must be 1, 2, 4 or 8, not {views}.")
        cube, notes, extreme = matched.cube, list(matched.notes), 0
        tiles = plan_tiles(cube.shape, span=self.description.span, window=self.description.window)
        claims = []
        with progress(f"Searching {cube.name}", len(tiles)) as advance:
            for tile in tiles:
                values, count = matched.read(tile.rows, tile.cols)
                extreme += count
                found = self._search_tile(values, min_score, views)
                corner = np.array([tile.cols.start, tile.rows.start] * 2, np.float32)
                claims.append(tile.claim(Boxes(found.xyxy + corner, found.scores, found.labels)))
                advance(1)
        if extreme:
            notes.append(cube.validity.extreme_note(cube.name))
        return join_tiles(claims, self.description.nms_iou), notes

    def band_importance(self, cubes: Iterable[CubeLike]) -> np.ndarray:
        """(cubes, bands), each row scaled to a peak of 1: how much each band moves the scores.

        Bands are in the order of `wavelengths`. It needs the torch model, not the ONNX one.
        """
        rows = []
        for source in cubes:
            matched = self.match(source)
            span, window = self.description.span, self.description.window
            total = np.zeros(self.description.bands)
            for tile in plan_tiles(matched.cube.shape, span=span, window=window):
                values, _ = matched.read(tile.rows, tile.cols)
                total += self.runner.band_importance(self._padded(values))
            rows.append(total / (total.max() or 1))
        return np.array(rows).reshape(-1, self.description.bands)

    def _padded(self, values: np.ndarray) -> np.ndarray:
        extra = [(0, -side % self.description.span) for side in values.shape[:2]]
        if extra[0][1] or extra[1][1]:
            values = np.pad(values, [*extra, (0, 0)], constant_values=np.nan)
        return np.ascontiguousarray(values)

    def _search_tile(self, values: np.ndarray, min_score: float, views: int) -> Boxes:
        has_data = ~np.isnan(values[..., 0])
        if not has_data.all():
            has_data = ~np.isnan(values).all(axis=-1)
        if not has_data.any():
            return Boxes.joined([])
        floor = float(np.clip(min_score, *_VOTER_SCORES))
        candidates = [self._candidates(values, floor, *view) for view in _VIEWS[:views]]
        found = fuse(candidates, self.description.nms_iou)
        x, y = ((found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2).astype(int).T
        return found[(found.scores >= min_score) & has_data[y, x]]

    def _candidates(
        self, values: np.ndarray, floor: float, across: int, down: int, transpose: int
    ) -> Boxes:
        """The best cells of one view, as boxes in the unturned tile."""
        rows, cols = values.shape[:2]
        seen = values[:: -1 if down else 1, :: -1 if across else 1]
        seen = self._padded(seen.swapaxes(0, 1) if transpose else seen)
        xyxy, scores = self.runner(seen)
        best = scores.max(axis=1)
        limit = _CANDIDATES_PER_WINDOW * seen.shape[0] * seen.shape[1] // self.description.span**2
        picks = np.flatnonzero(best >= floor)
        picks = picks[np.argsort(-best[picks], kind="stable")[:limit]]
        xyxy = xyxy[picks][:, [1, 0, 3, 2]] if transpose else xyxy[picks]
        if across:
            xyxy[:, [0, 2]] = cols - xyxy[:, [2, 0]]
        if down:
            xyxy[:, [1, 3]] = rows - xyxy[:, [3, 1]]
        xyxy = xyxy.clip(0, np.array([cols, rows] * 2, np.float32))
        boxes = Boxes(xyxy, best[picks], scores[picks].argmax(axis=1))
        return boxes[(xyxy[:, 2:] - xyxy[:, :2] > 1e-2).all(axis=1)]
