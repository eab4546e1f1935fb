"""Score images, which for a library on a flight line are larger than memory."""

import mmap
import shutil
import tempfile
from collections.abc import Callable, Iterator
from math import prod

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import OutputError

_BYTES_IN_MEMORY = 512 * 2**20


def blank_image(shape: tuple[int, ...]) -> np.ndarray:
    """An uninitialised float32 array, backed by a temporary file when it is large."""
    size = 4 * prod(shape)
    if size <= _BYTES_IN_MEMORY:
        return np.empty(shape, np.float32)
    folder = tempfile.gettempdir()
    if size > shutil.disk_usage(folder).free:
        raise OutputError(
            f"The scores need {size / 1e9:.1f} GB of scratch space in {folder}, which has less. "
            "Search fewer materials or a --window, or set TMPDIR to a larger disk."
        )
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float32, "w+", shape=shape)


def by_band(cube: Cube, advance: Callable[[float], None] = lambda rows: None) -> np.ndarray:
    """A cube's values as (bands, rows, cols), on disk if it is large."""
    rows, cols, bands = cube.shape
    layers = blank_image((bands, rows, cols))
    for strip, values in cube.strips():
        layers[:, strip] = np.moveaxis(values, -1, 0)
        release(layers)
        advance(len(values))
    return layers


def release(image: np.ndarray) -> None:
    """Stop holding a file-backed image in this process's memory. Its values stay in the file."""
    owner: object = image
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def each_layer(image: np.ndarray) -> Iterator[np.ndarray]:
    """The layers of a (layers, rows, cols) image, holding one at a time in memory."""
    for layer in image:
        yield layer
        release(image)
