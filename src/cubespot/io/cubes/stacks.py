"""One cube from files that hold one band each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.source import Source
from cubespot.io.cubes.band_files import BandName
from cubespot.io.reading import list_some
from cubespot.io.units import to_bands

_MICASENSE_NAME = re.compile(r"IMG_\d{4}_[1-5]")
_MICASENSE = np.array([[475, 560, 668, 842, 717], [32, 27, 14, 57, 12]], float)
_MOST_ENLARGED = 6


@dataclass
class StackSource(Source):
    """One-band sources of the same ground. A coarser one has its pixels repeated."""

    layers: Sequence[Source]
    fills: Sequence[float | None] = ()
    """Each layer's own no-data value, where they do not share one."""

    def __post_init__(self) -> None:
        finest = max(self.layers, key=lambda layer: layer.shape)
        self.shape, self.chunk = (*finest.shape[:2], len(self.layers)), finest.chunk
        kinds = {layer.dtype for layer in self.layers}
        self.dtype = np.result_type(*kinds, *([np.float32] if self.fills else []))

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        height, width = rows.stop - rows.start, cols.stop - cols.start
        values = np.empty((len(self.layers), height, width), self.dtype)
        for out, layer in zip(values, self.layers, strict=True):
            step = self.shape[0] // layer.shape[0]
            part = layer.read(*(slice(s.start // step, -(-s.stop // step)) for s in (rows, cols)))
            part = part if step == 1 else part.repeat(step, 0).repeat(step, 1)
            out[:] = part[rows.start % step :, cols.start % step :][:height, :width, 0]
        for out, fill in zip(values, self.fills, strict=False):
            out[out == fill] = np.nan
        return values.transpose(1, 2, 0)


def fitting_together(layers: Sequence[Cube]) -> list[Cube]:
    """The one-band images that cover the same ground as most of them do."""
    usual = Counter(layer.shape for layer in layers).most_common(1)[0][0]
    model = next(layer for layer in layers if layer.shape == usual)
    fitting = [layer for layer in layers if layer.shape[2] == 1 and _same_ground(layer, model)]
    finest = max((layer.shape[0] for layer in fitting), default=0)
    return [layer for layer in fitting if finest % layer.shape[0] == 0]


def _same_ground(first: Cube, second: Cube) -> bool:
    if first.georef is None or second.georef is None:
        return first.georef is second.georef and first.shape == second.shape
    (rows, cols, _), (other_rows, other_cols, _) = first.shape, second.shape
    if rows * other_cols != cols * other_rows or not (
        1 / _MOST_ENLARGED <= rows / other_rows <= _MOST_ENLARGED
    ):
        return False
    corners = np.array([0, 0, 1]), np.array([0, 1, 1])
    here = np.array(first.georef.to_map(corners[0] * rows, corners[1] * cols))
    there = np.array(second.georef.to_map(corners[0] * other_rows, corners[1] * other_cols))
    pixel = np.hypot(*(here[:, 1] - here[:, 0])) / max(cols, other_cols)
    return first.georef.crs == second.georef.crs and bool(np.abs(here - there).max() < pixel / 4)


def stack(layers: Sequence[Cube], left_out: Sequence[str] = ()) -> Cube:
    """The cube whose bands are these images, which must fit together."""
    finest = max(layers, key=lambda layer: layer.shape)
    fills = [layer.nodata for layer in layers]
    shared = len(set(map(repr, fills))) == 1
    names = [layer.name for layer in layers]
    notes = [f"Its {len(names)} bands are these files, in order: {list_some(names)}."]
    if left_out:
        notes.append(f"Left out, as not among its bands: {list_some(left_out)}.")
    if coarse := [layer.name for layer in layers if layer.shape != finest.shape]:
        notes.append(f"Coarser pixels are repeated, in {list_some(coarse)}.")
    if finest.georef is None and _MICASENSE_NAME.fullmatch(finest.files[0].stem):
        notes.append("The bands are used as they are: align those of a camera with several lenses.")
    bands, said = _bands(layers)
    gain = np.array([1.0 if layer.gain is None else layer.gain[0] for layer in layers])
    offset = np.array([0.0 if layer.offset is None else layer.offset[0] for layer in layers])
    quantities = {layer.quantity for layer in layers}
    return replace(
        finest,
        source=StackSource([layer.source for layer in layers], () if shared else fills),
        bands=bands,
        gain=gain if (gain != 1).any() else None,
        offset=offset if offset.any() else None,
        nodata=fills[0] if shared else None,
        quantity=quantities.pop() if len(quantities) == 1 else None,
        format=f"{finest.format}, one file a band",
        files=tuple(dict.fromkeys(file for layer in layers for file in layer.files)),
        notes=(*notes, *said, *dict.fromkeys(note for layer in layers for note in layer.notes)),
    )


def _bands(layers: Sequence[Cube]) -> tuple[Bands, list[str]]:
    """From the files' tags or, failing that, from their names."""
    centres = [layer.wavelengths for layer in layers if layer.wavelengths is not None]
    widths = [layer.bands.fwhm for layer in layers if layer.bands.fwhm is not None]
    if len(centres) == len(layers):
        fwhm = np.concatenate(widths) if len(widths) == len(layers) else None
        return Bands(np.concatenate(centres), fwhm), []
    names = [BandName.of(layer.files[0]) for layer in layers]
    if len(names) == 5 and all(_MICASENSE_NAME.fullmatch(name.path.stem) for name in names):
        guess = "The wavelengths are a MicaSense RedEdge's, by the names (see --wavelengths)."
        return Bands(*_MICASENSE), [guess]
    if not all(re.fullmatch(r"\d+(\.\d+)?", name.band) for name in names):
        return Bands(), []
    numbers = np.array([float(name.band) for name in names])
    with_unit = re.match(r"[ _]?[nu]m", names[0].after, re.IGNORECASE)
    optical = numbers.min() >= 350 and numbers.max() <= 2600 and np.median(np.diff(numbers)) > 1
    if not (with_unit or optical):
        return Bands(), []
    bands, notes = to_bands(numbers)
    return bands, ["The wavelengths are taken from the files' names.", *notes]
