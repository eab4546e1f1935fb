"""A cube made ready for detectors, and the two operations on it: reduce and map."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, TypeVar

import numpy as np

from cubespot.background.moments import Moments
from cubespot.core.bands import describe_bands
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError
from cubespot.core.images import blank_image, release
from cubespot.core.progress import progress
from cubespot.core.screening import Screening, screen
from cubespot.engine.blocks import BLOCK_PIXELS, Block, BlockReader
from cubespot.engine.executors import Executor, Threads
from cubespot.engine.sampling import Sample, draw_sample
from cubespot.engine.windows import Window, stored_at, windows

T = TypeVar("T")
PixelFunction = Callable[[np.ndarray], np.ndarray]
"""From (n, bands) centred float32 pixels to (k, n) results."""

# Rounding of float32 products averages out only over many blocks; on fewer, float64 is cheap.
_FLOAT64_UP_TO_PIXELS = 2**18
_CONSTANT = 2e-7
_UNCOVERED = "not covered by the target"


@dataclass(frozen=True, eq=False)
class Scene:
    """The usable bands and valid pixels of a cube, with their moments."""

    cube: Cube
    reader: BlockReader
    moments: Moments
    executor: Executor = field(default_factory=Threads)
    dropped: dict[str, np.ndarray] = field(default_factory=dict)
    """Band indices, by the reason for dropping them."""
    undeclared: tuple[float, ...] = ()

    @property
    def bands(self) -> np.ndarray:
        """Indices of the bands in use."""
        return self.reader.bands

    @property
    def centre(self) -> np.ndarray:
        """What has been subtracted from every block: the mean, rounded to float32."""
        return self.reader.centre

    @property
    def masked_pixels(self) -> int:
        return self.cube.shape[0] * self.cube.shape[1] - self.moments.count

    @property
    def notes(self) -> list[str]:
        """One line for each kind of band or pixel that was dropped."""
        lines = [
            f"Dropped band{'s' * (len(bands) > 1)} {describe_bands(bands)}: {reason}."
            for reason, bands in self.dropped.items()
            if reason != _UNCOVERED  # whoever matched the target has said why
        ]
        if self.masked_pixels:
            fills = ", ".join(f"{value:g}" for value in self.undeclared)
            why = f", counting undeclared fill ({fills})" if fills else ""
            total = self.masked_pixels + self.moments.count
            lines.append(f"Masked {self.masked_pixels:,} of {total:,} pixels as no-data{why}.")
        return lines

    @cached_property
    def sample(self) -> Sample:
        """Valid pixels from all over the scene: every one, if the scene is small."""
        return draw_sample(self.cube, self.reader, self.moments.count)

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


def survey(
    cube: Cube,
    screening: Screening | None = None,
    *,
    targets: np.ndarray | None = None,
    executor: Executor | None = None,
    block_pixels: int = BLOCK_PIXELS,
) -> Scene:
    """Make the one pass over a cube that all detectors and all targets share.

    Bands are dropped first and pixels masked second, so a dead band costs no pixel. `targets`
    is (k, bands), with NaN in the bands that they do not cover.
    """
    screening = screening or screen(cube)
    usable, dropped = screening.usable, dict(screening.dropped)
    targets = np.empty((0, len(usable))) if targets is None else targets
    if (usable & (uncovered := np.isnan(targets).any(axis=0))).any():
        dropped[_UNCOVERED] = np.flatnonzero(usable & uncovered)
        usable = usable & ~uncovered
    bands = np.flatnonzero(usable)
    if not bands.size:
        raise MismatchError(f"The target covers none of the usable bands of {cube.name}.")
    centre = _rounded(screening.pixels[:, bands].mean(axis=0, dtype=np.float64))
    pixels = cube.shape[0] * cube.shape[1]
    precise = pixels <= _FLOAT64_UP_TO_PIXELS or cube.source.dtype == np.float64
    reader = BlockReader(bands, centre, block_pixels)
    scene = Scene(cube, reader, Moments.of(centre[None]), executor or Threads())
    moments = scene.reduce(partial(_moments, centre, precise), "Measuring the background")

    varying = np.diag(moments.covariance) > (_CONSTANT * moments.mean) ** 2
    if not varying.any():
        raise MismatchError(
            f"All {moments.count} valid pixels of {cube.name} are the same, so nothing can stand "
            "out. Check the file, and any --mask or --window."
        )
    blank = varying & _blank(moments, targets[:, bands])
    for reason, which in ("constant", ~varying), ("next to no signal", blank):
        if which.any():
            dropped[reason] = bands[which]
    varying &= ~blank
    moments = moments.select(varying)
    reader = BlockReader(
        bands[varying], _rounded(moments.mean), block_pixels, complete=moments.count == pixels
    )
    return replace(
        scene, reader=reader, moments=moments, dropped=dropped, undeclared=screening.undeclared
    )


def _blank(moments: Moments, targets: np.ndarray) -> np.ndarray:
    """The few bands that barely vary, while the targets lie far off: blanked absorption bands.

    No pixel can hold a twentieth of the target there, so they would veto every true match.
    """
    if not len(targets):
        return np.zeros(len(moments.mean), bool)
    gap = np.median(np.abs(targets - moments.mean), axis=0)
    farthest = np.sqrt(np.maximum(np.diag(moments.scatter), 0))
    blank = (farthest < gap / 20) & (farthest / np.sqrt(moments.count) < 5e-4 * gap)
    return blank & (blank.mean() < 0.5)


def _rounded(centre: np.ndarray) -> np.ndarray:
    return centre.astype(np.float32).astype(np.float64)


def _moments(centre: np.ndarray, precise: bool, blocks: Iterator[Block]) -> Moments:
    precision = np.float64 if precise else np.float32
    return Moments.of_centred((b.values.astype(precision, copy=False) for b in blocks), centre)


def _summarise(reader: BlockReader, summarise: Callable[[Iterator[Block]], T], window: Cube) -> T:
    return summarise(reader.blocks(window))


def _apply(reader: BlockReader, function: PixelFunction, layers: int, window: Cube) -> np.ndarray:
    image = np.full((layers, *window.shape[:2]), np.nan, np.float32)
    for block in reader.blocks(window):
        block.put(image, function(block.values))
    return image
