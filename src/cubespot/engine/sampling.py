"""A bounded, repeatable sample of a scene, for estimates that do not need every pixel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.source import ArraySource
from cubespot.engine.blocks import BlockReader
from cubespot.engine.executors import Threads

SAMPLE_PIXELS = 2**15
_STEP_PIXELS = 12_000
_FEWEST_ROWS = 128


@dataclass(frozen=True, eq=False)
class PixelSample:
    """Valid pixels and their positions."""

    rows: np.ndarray
    cols: np.ndarray
    values: np.ndarray
    """(n, bands) float32, less the scene's centre."""
    steps: np.ndarray
    """(m, bands): for some of them, the difference to the next pixel. It shows the noise."""
    stride: int
    """Every pixel of this many along a row was taken."""

    def of(self, image: np.ndarray) -> np.ndarray:
        """The (n,) values of a (rows, cols) image at these pixels."""
        return image[self.rows, self.cols]

    @cached_property
    def grid(self) -> tuple[np.ndarray, np.ndarray]:
        """The pixels' rows and columns in a small picture of the scene that holds only them."""
        return np.unique(self.rows, return_inverse=True)[1], self.cols // self.stride

    def clear_of(self, chosen: np.ndarray) -> np.ndarray:
        """(n,) bool: the pixels that are not chosen and touch none that is, while enough remain."""
        if not chosen.any():
            return ~chosen
        width = int(self.cols.max()) + 2
        places = self.rows * width + self.cols
        steps = (np.arange(-1, 2)[:, None] * width + np.arange(-1, 2)).ravel()
        clear = ~np.isin(places, places[chosen, None] + steps)
        # Statistics need some background, however much of the scene is claimed.
        return next((c for c in (clear, ~chosen) if c.mean() > 0.2), np.ones_like(chosen))


def draw_sample(cube: Cube, reader: BlockReader, valid_count: int) -> PixelSample:
    """Every n-th valid pixel of evenly spaced rows. It does not depend on the file's layout."""
    rows = cube.shape[0]
    share = min(SAMPLE_PIXELS / valid_count, 1)
    lines = min(rows, max(_FEWEST_ROWS, round(rows * share)))
    step = max(round(lines / rows / share), 1)
    sparse = min(valid_count, SAMPLE_PIXELS) // _STEP_PIXELS + 1
    parts = []
    seen = 0
    for top, strip in _strips(cube, lines):
        for block in reader.blocks(strip):
            shape = [side.stop - side.start for side in block.place]
            r, c = np.nonzero(np.ones(shape, bool) if block.valid is None else block.valid)
            picked = slice(-seen % step, None, step)
            r, c, seen = r + top + block.place[0].start, c + block.place[1].start, seen + len(r)
            some = slice(picked.start, None, step * sparse)
            steps = block.values[1:][some] - block.values[:-1][some]
            parts.append((r[picked], c[picked], block.values[picked].copy(), steps))
    if not parts:
        # The valid pixels lie in a few rows between those that were tried.
        return draw_sample(cube, reader, min(valid_count // 8, SAMPLE_PIXELS * 8) or 1)
    r, c, values, steps = map(np.concatenate, zip(*parts, strict=True))
    return PixelSample(r, c, values, steps, step)


def _strips(cube: Cube, lines: int) -> Iterator[tuple[int, Cube]]:
    """That many evenly spaced rows, as cubes, each with the number of its first row."""
    rows, cols, _ = cube.shape
    if lines == rows and rows * cols <= 4 * SAMPLE_PIXELS:
        yield 0, cube
        return
    chosen, source = (np.arange(lines) * 2 + 1) * rows // (2 * lines), cube.source
    found = source.lines(chosen)
    if source.chunk[0] > 1:  # decoding is the slow part
        groups = Threads().run(lambda some: list(source.lines(some)), source.by_chunk(chosen))
        found = chain.from_iterable(groups)
    for row, line in found:
        mask = None if cube.mask is None else cube.mask[row : row + 1]
        yield row, replace(cube, source=ArraySource(line[None]), mask=mask)
