"""Cut a scene into overlapping tiles, and decide which tile answers for each place."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from cubespot.objects.boxes import Boxes
from cubespot.objects.nms import suppress

_TILE_PIXELS = 768
_TILE_VALUES = 2**24


@dataclass(frozen=True)
class Tile:
    rows: slice
    cols: slice
    core: tuple[float, float, float, float]
    """The xyxy region whose objects it reports. Infinite at the scene's own edges."""

    def claim(self, boxes: Boxes) -> tuple[Boxes, Boxes]:
        """Of boxes in scene pixels: those inside the core, and those on its seams that it keeps.

        Neighbours place a centre slightly differently, so both keep a box centred near the seam,
        unless the edge of their tile cuts it.
        """
        low, high = np.array(self.core[:2]), np.array(self.core[2:])
        start, stop = boxes.xyxy[:, :2], boxes.xyxy[:, 2:]
        first, last = (self.cols.start, self.rows.start), (self.cols.stop, self.rows.stop)
        uncut = (start > first) & (stop < last)
        centre, slack = (start + stop) / 2, uncut * (stop - start) / 4
        kept = ((centre + slack >= low) & (centre - slack <= high)).all(axis=1)
        inside = ((start >= low) & (stop <= high)).all(axis=1)
        return boxes[inside], boxes[kept & ~inside]


def plan_tiles(shape: tuple[int, int, int], *, span: int, window: int) -> list[Tile]:
    """Tiles of bounded memory that overlap by one `span`, the size of the largest object."""
    rows, cols, bands = shape
    spans = max(2, min(_TILE_PIXELS // window, int((_TILE_VALUES / bands) ** 0.5) // span))
    return [
        Tile(down, across, (left, top, right, bottom))
        for (down, top, bottom), (across, left, right) in product(
            _cuts(rows, spans * span, span), _cuts(cols, spans * span, span)
        )
    ]


def join_tiles(claims: list[tuple[Boxes, Boxes]], threshold: float) -> Boxes:
    """One set from each tile's `claim`, with the doubles on seams removed."""
    seams = suppress(Boxes.joined(seam for _, seam in claims), threshold)
    return Boxes.joined([seams, *(inside for inside, _ in claims)])


def _cuts(size: int, tile: int, overlap: int) -> list[tuple[slice, float, float]]:
    starts = range(0, max(size - overlap, 1), tile - overlap)
    seams = [-np.inf, *(start + overlap / 2 for start in starts[1:]), np.inf]
    return [
        (slice(start, min(start + tile, size)), low, high)
        for start, (low, high) in zip(starts, pairwise(seams), strict=True)
    ]
