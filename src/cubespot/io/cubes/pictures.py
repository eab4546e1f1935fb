"""PNG and JPEG pictures, and the mosaics of snapshot cameras."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError, ReadError
from cubespot.core.source import Source
from cubespot.io.cubes.masked import MaskedSource, judge_alpha
from cubespot.io.reading import first_bytes, reading

MAX_PICTURE_PIXELS = 80_000_000
_GREY_MODES = {"1": "u1", "L": "u1", "LA": "u1", "I;16": "u2", "I": "i4"}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


@dataclass
class PictureSource(Source):
    """A picture decodes only as a whole, so it is one chunk."""

    path: Path
    shape: tuple[int, int, int]
    dtype: np.dtype

    def __post_init__(self) -> None:
        self.chunk = self.shape[:2]

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        with reading(self.path, "a picture"):
            mode = _MODES[self.shape[2]] if self.dtype == np.uint8 else None
            values = _decoded(self.path, self.path.stat().st_mtime_ns, mode)
        return values[rows, cols].astype(self.dtype, copy=False)


@lru_cache(maxsize=1)
def _decoded(path: Path, modified: int, mode: str | None) -> np.ndarray:
    """The last picture is kept, unless it is `modified`: its windows are read one after another."""
    from PIL import Image

    with Image.open(path, formats=("PNG", "JPEG")) as picture:
        return np.atleast_3d(np.asarray(picture.convert(mode) if mode else picture))


def open_picture(path: Path) -> Cube:
    """A grey picture has one band and any other has three, besides an alpha band that is data."""
    from PIL import JpegImagePlugin, PngImagePlugin

    start = first_bytes(path)
    png = start.startswith(b"\x89PNG")
    reader = PngImagePlugin.PngImageFile if png else JpegImagePlugin.JpegImageFile
    with reading(path, "a picture"), reader(path) as picture:
        (cols, rows), mode = picture.size, picture.mode
    if rows * cols > MAX_PICTURE_PIXELS:
        raise ReadError(
            f"{path.name} has {rows * cols:,} pixels; the limit for PNG and JPEG is "
            f"{MAX_PICTURE_PIXELS:,}. Save it as a TIFF."
        )
    if png and start[24] == 16 and mode not in _GREY_MODES:  # Pillow would keep only 8 bits
        from cubespot.io.cubes.gdal import open_gdal

        return open_gdal(path, "PNG")
    count = (1 if mode in _GREY_MODES else 3) + (mode in ("LA", "RGBA"))
    source = PictureSource(path, (rows, cols, count), np.dtype(_GREY_MODES.get(mode, "u1")))
    cube = Cube(source, format="PNG" if png else "JPEG", files=(path,))
    if mode not in ("LA", "RGBA"):
        return cube
    if source.read(slice(0, rows), slice(0, cols))[..., -1].min() == 255:
        return replace(cube, source=replace(source, shape=(rows, cols, count - 1)))
    alpha, note = judge_alpha(source, count - 1)
    return replace(cube, source=MaskedSource(source, alpha) if alpha else source, notes=(note,))


def palette_indices(path: Path) -> np.ndarray | None:
    """The (rows, cols) entries that a PNG takes from its palette; None if it has no palette."""
    from PIL import Image

    with reading(path, "a picture"), Image.open(path, formats=("PNG",)) as picture:
        return np.asarray(picture) if picture.mode == "P" else None


@dataclass
class MosaicSource(Source):
    """Each cell of `size` x `size` stored pixels is one pixel: band = size * row + column."""

    frame: Source
    size: int
    phase: tuple[int, int]

    def __post_init__(self) -> None:
        rows, cols = ((self.frame.shape[i] - self.phase[i]) // self.size for i in (0, 1))
        self.shape = (rows, cols, self.size**2)
        self.dtype = self.frame.dtype
        self.chunk = (-(-self.frame.chunk[0] // self.size), -(-self.frame.chunk[1] // self.size))

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        size, (top, left) = self.size, self.phase
        cells = self.frame.read(
            slice(top + rows.start * size, top + rows.stop * size),
            slice(left + cols.start * size, left + cols.stop * size),
        )
        height, width = rows.stop - rows.start, cols.stop - cols.start
        cells = cells[..., 0].reshape(height, size, width, size)
        return cells.transpose(0, 2, 1, 3).reshape(height, width, size * size)


def unpack_mosaic(frame: Cube, size: int, phase: tuple[int, int]) -> Cube:
    """The cube in a one-band frame. `phase` is the row and column of the first whole cell."""
    if frame.shape[2] != 1:
        raise OptionError(f"--mosaic needs one band, but {frame.name} has {frame.shape[2]}.")
    source = MosaicSource(frame.source, size, phase)
    if min(source.shape) < 1:
        raise OptionError(f"{frame.name} is smaller than one {size} x {size} mosaic cell.")
    gain, offset = (None if x is None else x.repeat(size**2) for x in (frame.gain, frame.offset))
    return replace(
        frame,
        source=source,
        bands=Bands(),
        gain=gain,
        offset=offset,
        georef=None,
        notes=(*frame.notes, f"Each {size} x {size} mosaic cell is one pixel of {size**2} bands."),
    )
