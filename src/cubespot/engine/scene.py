"""A cube made ready for detectors, and the two operations on it: reduce and map."""

from collections.abc import Callable, Iterator, Sequence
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
from cubespot.engine.windows import Window, squarish_windows, stored_at, widened, windows

T = TypeVar("T")
PixelFunction = Callable[[np.ndarray], np.ndarray]
"""From (n, bands) centred float32 pixels to (k, n) results."""

UNCOVERED = "not covered by the target"


@dataclass(frozen=True, eq=False)
class Spatial:
    """A step that looks at a pixel's neighbours."""

    function: Callable[[np.ndarray], np.ndarray]
    """From one (layers, rows, cols) image to another. NaN is no data."""
    halo: int
    """How many pixels far it looks."""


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

    def each(
        self,
        work: Callable[[Cube], T],
        description: str,
        places: Sequence[Window] | None = None,
    ) -> Iterator[tuple[Window, T]]:
        """Run `work` on every window, as a cube of its own, and yield the outcomes in order."""
        places = windows(self.cube) if places is None else places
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

    def map(
        self, function: PixelFunction, layers: int, description: str, spatial: Spatial | None = None
    ) -> np.ndarray:
        """Apply a function to every valid pixel: (layers, rows, cols) float32, NaN elsewhere.

        A `spatial` step then turns those layers into the ones that are returned.
        """
        places = windows(self.cube) if spatial is None else squarish_windows(self.cube)
        image = None
        for window, part in self.map_windows(function, layers, description, spatial, places):
            image = blank_image((len(part), *self.cube.shape[:2])) if image is None else image
            image[:, *window] = part
            release(image)
        assert image is not None
        return image

    def map_windows(
        self,
        function: PixelFunction,
        layers: int,
        description: str,
        spatial: Spatial | None,
        places: Sequence[Window],
    ) -> Iterator[tuple[Window, np.ndarray]]:
        """As `map`, for chosen windows. Each is read with the halo that the spatial step needs."""
        wide = [widened(place, 0 if spatial is None else spatial.halo) for place in places]
        work = partial(_apply, self.reader, function, layers, spatial)
        parts = self.each(work, description, [window for window, _ in wide])
        for (_, part), (_, inner), place in zip(parts, wide, places, strict=True):
            yield place, part[:, *inner]

    def apply(self, function: PixelFunction, layers: int, window: Window) -> np.ndarray:
        """As `map`, for one small window, here and now."""
        return _apply(self.reader, function, layers, None, self.cube.window(*window))

    def pixels(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The (n, bands) float32 spectra at some positions, not centred. Reads only their rows."""
        spectra = np.empty((len(rows), len(self.bands)), np.float32)
        for group, stored in stored_at(self.cube, rows, cols):
            spectra[group] = self.cube.scale(stored[:, self.bands], self.bands)
        return spectra


def _summarise(reader: BlockReader, summarise: Callable[[Iterator[Block]], T], window: Cube) -> T:
    return summarise(reader.blocks(window))


def _apply(
    reader: BlockReader, function: PixelFunction, layers: int, spatial: Spatial | None, window: Cube
) -> np.ndarray:
    image = np.full((layers, *window.shape[:2]), np.nan, np.float32)
    for block in reader.blocks(window):
        if len(block.values):
            block.put(image, function(block.values))
    return image if spatial is None else spatial.function(image)
