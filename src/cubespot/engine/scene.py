"""A cube made ready for detectors, and the two operations on it: reduce and map."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from cubespot.core.bands import describe_bands
from cubespot.core.cube import Cube
from cubespot.core.images import blank_image, release
from cubespot.core.progress import progress
from cubespot.engine.blocks import Block, BlockReader
from cubespot.engine.executors import Executor, Threads
from cubespot.engine.sampling import PixelSample, draw_sample
from cubespot.engine.windows import Window, stored_at, windows

T = TypeVar("T")
PixelFunction = Callable[[np.ndarray], np.ndarray]
"""From (n, bands) centred float32 pixels to (k, n) results."""

UNCOVERED = "not covered by the target"


@dataclass(frozen=True, eq=False)
class Scene:
    """The bands in use and the valid pixels of a screened cube."""

    cube: Cube
    reader: BlockReader
    executor: Executor = field(default_factory=Threads)
    count: int = 0
    """Of valid pixels."""
    extreme: int = 0
    """How many pixels were masked for their extreme values."""
    dropped: dict[str, np.ndarray] = field(default_factory=dict)
    """Band indices, by the reason for dropping them."""

    @property
    def bands(self) -> np.ndarray:
        """Indices of the bands in use."""
        return self.reader.bands

    @property
    def centre(self) -> np.ndarray:
        """What has been subtracted from every block: the background's mean, rounded to float32."""
        return self.reader.centre

    @property
    def masked_pixels(self) -> int:
        return self.cube.shape[0] * self.cube.shape[1] - self.count

    @property
    def notes(self) -> list[str]:
        """One line for each kind of band or pixel that was dropped."""
        lines = [
            f"Dropped {'band' if len(bands) == 1 else 'bands'} {describe_bands(bands)}: {reason}."
            for reason, bands in self.dropped.items()
            if reason != UNCOVERED  # whoever matched the target has said why
        ]
        validity = self.cube.validity
        if self.masked_pixels:
            fills = ", ".join(f"{value:g}" for value in validity.undeclared)
            why = f", counting undeclared fill ({fills})" if fills else ""
            total = self.masked_pixels + self.count
            lines.append(f"Masked {self.masked_pixels:,} of {total:,} pixels as no-data{why}.")
        if self.extreme:
            lines.append(validity.extreme_note(f"{self.extreme:,} of them"))
        return lines

    @cached_property
    def sample(self) -> PixelSample:
        """Valid pixels from all over the scene: every one, if the scene is small."""
        return draw_sample(self.cube, self.reader, self.count)

    def local(self) -> "Scene":
        """The same scene on this machine's threads, for use after a cluster has gone."""
        return self if isinstance(self.executor, Threads) else replace(self, executor=Threads())

    def each(self, work: Callable[[Cube], T], description: str) -> Iterator[tuple[Window, T]]:
        """Run `work` on every window, as a cube of its own, and yield the outcomes in order."""
        places = windows(self.cube)
        # Workers have no use for the georeferencing, which may hold a large lookup table.
        bare = replace(self.cube, georef=None)
        outcomes = self.executor.run(work, (bare.window(*window) for window in places))
        with progress(description, len(places)) as advance:
            for outcome, window in zip(outcomes, places, strict=True):
                yield window, outcome
                advance(1)

    def reduce(
        self,
        summarise: Callable[[Iterator[Block]], T],
        description: str,
        merge: Callable[[Any, Any], T] = add,
    ) -> T:
        """Summarise the blocks of each window, and merge the summaries in raster order."""
        work = partial(_summarise, self.reader, summarise)
        return reduce(merge, (summary for _, summary in self.each(work, description)))

    def map(self, function: PixelFunction, layers: int, description: str) -> np.ndarray:
        """Apply a function to every valid pixel: (layers, rows, cols) float32, NaN elsewhere."""
        image = blank_image((layers, *self.cube.shape[:2]))
        for window, part in self.each(partial(_apply, self.reader, function, layers), description):
            image[:, *window] = part
            release(image)
        return image

    def pixels(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The (n, bands) float32 spectra at some positions, not centred. Reads only their rows."""
        spectra = np.empty((len(rows), len(self.bands)), np.float32)
        for group, stored in stored_at(self.cube, rows, cols):
            spectra[group] = self.cube.scale(stored[:, self.bands], self.bands)
        return spectra


def _summarise(reader: BlockReader, summarise: Callable[[Iterator[Block]], T], window: Cube) -> T:
    return summarise(reader.blocks(window))


def _apply(reader: BlockReader, function: PixelFunction, layers: int, window: Cube) -> np.ndarray:
    image = np.full((layers, *window.shape[:2]), np.nan, np.float32)
    for block in reader.blocks(window):
        if len(block.values):
            block.put(image, function(block.values))
    return image
