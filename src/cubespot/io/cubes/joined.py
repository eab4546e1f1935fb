"""One cube from several of the same pixels, such as a sensor's detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.core.source import Source
from cubespot.io.cubes.packing import RecodedSource
from cubespot.io.reading import describe_shape


@dataclass
class JoinedSource(Source):
    """Some bands of several sources."""

    parts: tuple[Source, ...]
    order: np.ndarray
    """The bands to give, counted through all parts."""

    def __post_init__(self) -> None:
        self.shape = (*self.parts[0].shape[:2], len(self.order))
        self.dtype = np.result_type(*{part.dtype for part in self.parts})
        self.chunk = max(part.chunk for part in self.parts)

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        size = (rows.stop - rows.start, cols.stop - cols.start)
        layers, first = np.empty((len(self.order), *size), self.dtype), 0
        for part in self.parts:
            own = (self.order >= first) & (self.order < first + part.shape[2])
            layers[own] = part.read(rows, cols).transpose(2, 0, 1)[self.order[own] - first]
            first += part.shape[2]
        return layers.transpose(1, 2, 0)


def join_bands(parts: Sequence[Cube], kept: np.ndarray | None = None) -> Cube:
    """The bands of all parts, or those that are `kept`, by wavelength if each has one.

    All else is the first part's.
    """
    if len(sizes := {part.shape[:2] for part in parts}) > 1:
        raise ReadError(
            f"The bands differ in size ({', '.join(map(describe_shape, sorted(sizes)))}). "
            "Resample them to one grid, or name some of one size with --variable."
        )

    def chained(lists: list[np.ndarray | None], default: float | None = None) -> np.ndarray | None:
        lacking = [values is None for values in lists]
        if all(lacking) or (any(lacking) and default is None):
            return None
        filled = (
            np.full(part.shape[2], default) if values is None else values
            for part, values in zip(parts, lists, strict=True)
        )
        return np.asarray(np.concatenate(list(filled))[order])

    order = np.arange(sum(part.shape[2] for part in parts))
    order = order if kept is None else order[kept]
    if (centres := chained([part.wavelengths for part in parts])) is not None:
        order = order[np.argsort(centres, kind="stable")]
    first, sources = parts[0], [part.source for part in parts]
    if len({(str(part.nodata), part.valid_range) for part in parts}) > 1:
        first, sources = replace(first, nodata=None, valid_range=None), [*map(_with_nan, parts)]
    return replace(
        first,
        source=JoinedSource(tuple(sources), order),
        bands=Bands(
            chained([part.wavelengths for part in parts]),
            chained([part.bands.fwhm for part in parts]),
            chained([part.bands.good for part in parts], True),
        ),
        gain=chained([part.gain for part in parts], 1.0),
        offset=chained([part.offset for part in parts], 0.0),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def pick_bands(bands: Bands, indices: np.ndarray) -> Bands:
    """The facts of some bands."""
    facts = (bands.wavelengths, bands.fwhm, bands.good)
    return Bands(*(None if fact is None else fact[indices] for fact in facts))


def _with_nan(part: Cube) -> Source:
    dtype = np.result_type(part.source.dtype, np.float32)
    missing = () if part.nodata is None else (part.nodata,)
    return RecodedSource(part.source, dtype, missing, part.valid_range)
