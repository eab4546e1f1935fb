"""Small neighbourhood filters on score images, in which NaN is no data, and their tiling."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from cubespot.engine.executors import Threads
from cubespot.engine.windows import Window, tiles

_TILE_PIXELS = 2**16
_NEIGHBOUR_WEIGHT = np.float32(0.15 / 0.7)


def map_tiles(
    function: Callable[..., np.ndarray], images: Sequence[np.ndarray], halo: int, out: np.ndarray
) -> np.ndarray:
    """Fill `out` with `function(*images)`, tile by tile. `halo` is how far the function looks."""
    width = min(out.shape[1], 2048)
    places = list(tiles(out.shape, (max(_TILE_PIXELS // width, 8 * halo), width)))
    work = partial(_tile, function, images, halo)
    outcomes: Iterator[np.ndarray] = (Threads().run if len(places) > 1 else map)(work, places)
    for tile, place in zip(outcomes, places, strict=True):
        out[place] = tile
    return out


def _tile(
    function: Callable[..., np.ndarray], images: Sequence[np.ndarray], halo: int, place: Window
) -> np.ndarray:
    wide = tuple(slice(max(side.start - halo, 0), side.stop + halo) for side in place)
    inner = (slice(p.start - w.start, p.stop - w.start) for p, w in zip(place, wide, strict=True))
    return function(*(np.asarray(image[wide]) for image in images))[tuple(inner)]


def dilate(image: np.ndarray, radius: int = 1) -> np.ndarray:
    """The highest value within `radius` pixels."""
    return _extreme(image, np.fmax, radius)


def top_hat(image: np.ndarray, radius: int) -> np.ndarray:
    """How far each pixel stands above the features that are wider than 2 * radius + 1."""
    return image - dilate(_extreme(image, np.fmin, radius), radius)


def blur(image: np.ndarray) -> np.ndarray:
    """A light 3 x 3 mean of the valid pixels, in which the centre keeps half the weight."""
    missing = np.isnan(image)
    total = _sweep(np.where(missing, np.float32(0), image), _add_neighbour)
    weight = _sweep((~missing).astype(np.float32), _add_neighbour)
    weight[missing] = np.nan
    return total / weight


def _add_neighbour(total: np.ndarray, neighbour: np.ndarray, out: np.ndarray) -> None:
    np.add(total, _NEIGHBOUR_WEIGHT * neighbour, out=out)


def _extreme(image: np.ndarray, pick: np.ufunc, radius: int) -> np.ndarray:
    found = image
    for _ in range(radius):
        found = _sweep(found, pick)
    return np.where(np.isnan(image), np.float32(np.nan), found)


def _sweep(image: np.ndarray, combine: Callable[..., object]) -> np.ndarray:
    """Combine each pixel with its two neighbours down the rows, then along the columns.

    Whole-array slices run several times faster than SciPy's line-by-line filters.
    """
    for early, late in (np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:]):
        swept = image.copy()
        combine(swept[late], image[early], out=swept[late])
        combine(swept[early], image[late], out=swept[early])
        image = swept
    return image
