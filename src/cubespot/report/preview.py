"""A colour picture of any cube, read a strip at a time."""

import math
from dataclasses import dataclass

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.progress import progress
from cubespot.engine.windows import Window, windows

MAX_PIXELS = 3_000_000
_MAX_SIDE = 16_000  # of a WebP image, and of a canvas in some browsers
_CHIP_SIDE = 24
_RED_GREEN_BLUE_NM = np.array([640.0, 550.0, 465.0])
_WITHIN_NM = 45.0
# Close to true colour on a 400-1000 nm sensor, and to SWIR, NIR and green on a 400-2500 nm one.
_PLACES_AMONG_BANDS = np.array([0.55, 0.24, 0.07])
_STRETCH_PERCENTILES = (1.0, 99.5)


@dataclass(frozen=True, eq=False)
class Colours:
    """Which bands are red, green and blue, and how they are stretched."""

    bands: np.ndarray
    """(3,) band indices."""
    low: np.ndarray
    """(3,) values shown as black."""
    high: np.ndarray
    gamma: float
    description: str

    def paint(self, cube: Cube, stored: np.ndarray, place: Window) -> np.ndarray:
        """A (rows, cols, 4) uint8 picture of `place` in a cube's values. No-data is clear."""
        stored = stored[place]
        shown = stored[..., self.bands]
        with np.errstate(over="ignore", invalid="ignore"):
            level = (cube.scale(shown, self.bands) - self.low) / (self.high - self.low)
        rgba = np.full((*shown.shape[:2], 4), 255, np.uint8)
        rgba[..., :3] = 255 * np.nan_to_num(level).clip(0, 1) ** self.gamma + 0.5
        if (suspect := cube.validity.gaps(shown).incomplete()) is not None:
            # Three zeros may be a shadow; it takes all the bands to tell fill.
            missing = cube.validity.gaps(stored[suspect][:, cube.usable]).incomplete()
            suspect[suspect] = False if missing is None else missing
            rgba[suspect] = 0
        if cube.mask is not None:
            rgba[~cube.mask[place]] = 0
        return rgba


@dataclass(frozen=True, eq=False)
class Preview:
    """A picture of a cube. Its pixel (i, j) is the cube's pixel (i * step, j * step)."""

    rgba: np.ndarray
    """(rows, cols, 4) uint8."""
    step: int
    colours: Colours
    chips: np.ndarray
    """(n, rows, cols, 4) uint8 parts of the cube at full size; none if `step` is 1."""
    corners: np.ndarray
    """(n, 2): the first row and column of each chip."""


def preview(
    cube: Cube, *, around: np.ndarray | None = None, max_pixels: int = MAX_PIXELS
) -> Preview:
    """Picture a cube at the smallest whole step that fits `max_pixels`, in one pass.

    A reduced picture comes with full-size chips `around` some (n, 2) rows and columns.
    """
    cube, sample = cube.screened(allow_empty=True)
    colours = _choose_colours(cube, sample)
    rows, cols, _ = cube.shape
    step = math.ceil(max(math.sqrt(rows * cols / max_pixels), max(rows, cols) / _MAX_SIDE))
    rgba = np.zeros((-(-rows // step), -(-cols // step), 4), np.uint8)
    size = np.minimum((rows, cols), _CHIP_SIDE)
    centres = np.empty((0, 2)) if around is None or step == 1 else around
    corners = (centres.round().astype(int) - size // 2).clip(0, (rows, cols) - size)
    chips = np.zeros((len(corners), *size, 4), np.uint8)
    strips = windows(cube)
    with progress("Drawing the scene", len(strips)) as advance:
        for window in strips:
            part = cube.window(*window)
            stored = part.stored()
            start, stop = np.array([(span.start, span.stop) for span in window]).T
            sampled = _spans(-start % step, stop - start, step)
            rgba[_spans(-(-start // step), -(-stop // step))] = colours.paint(part, stored, sampled)
            first, last = np.maximum(corners, start), np.minimum(corners + size, stop)
            for n in np.flatnonzero((first < last).all(axis=1)):
                shared = colours.paint(part, stored, _spans(first[n] - start, last[n] - start))
                chips[n][_spans(first[n] - corners[n], last[n] - corners[n])] = shared
            advance(1)
    return Preview(rgba, step, colours, chips, corners)


def _spans(start: np.ndarray, stop: np.ndarray, step: int = 1) -> Window:
    return slice(start[0], stop[0], step), slice(start[1], stop[1], step)


def _choose_colours(cube: Cube, sample: np.ndarray) -> Colours:
    """True colour where the wavelengths allow it, stretched to a sample of the valid pixels."""
    usable = np.flatnonzero(cube.usable)
    if not len(sample):  # an empty frame still has a picture
        sample, usable = np.zeros((1, cube.shape[2]), np.float32), np.arange(cube.shape[2])
    varying = np.ptp(sample[:, usable], axis=0) > 0
    bands, true = _choose_bands(usable[varying] if varying.any() else usable, cube.wavelengths)
    values = sample[:, bands]
    low, high = np.percentile(values, _STRETCH_PERCENTILES, axis=0)
    high = np.where(high > low, high, values.max(axis=0))
    high = np.where(high > low, high, low + np.maximum(np.abs(low), 1))
    if true:
        # Taking off all of the darkest value would turn a uniform green field pink.
        low = np.minimum(low, low / 2)
        high = np.sqrt((high - low) * (high - low).max()) + low
    # Dark scenes are lifted towards mid-grey, but not so far that water turns to noise.
    middle = float(np.clip(np.median((values - low) / (high - low)), 0.01, 0.99))
    gamma = float(np.clip(math.log(0.42) / math.log(middle), 0.55, 1))
    low, high = low.astype(np.float32), high.astype(np.float32)
    return Colours(bands, low, high, gamma, _describe(bands, true, cube.wavelengths))


def _choose_bands(usable: np.ndarray, wavelengths: np.ndarray | None) -> tuple[np.ndarray, bool]:
    """The bands for red, green and blue, and whether they are true colour."""
    if wavelengths is None:
        # Three or four bands with no wavelengths are most likely a photograph.
        return usable[:3] if len(usable) in (3, 4) else _spread(usable), False
    usable = usable[np.argsort(wavelengths[usable], kind="stable")]
    distances = np.abs(wavelengths[usable] - _RED_GREEN_BLUE_NM[:, None])
    true = bool(distances.min(axis=1).max() <= _WITHIN_NM)
    return usable[distances.argmin(axis=1)] if true else _spread(usable), true


def _describe(bands: np.ndarray, true: bool, wavelengths: np.ndarray | None) -> str:
    shown = list(dict.fromkeys(bands.tolist()))
    kind = "True colour" if true else "False colour" if len(shown) > 1 else "Grey"
    if wavelengths is None:
        return f"{kind}: band{'s' * (len(shown) > 1)} {', '.join(str(b + 1) for b in shown)}"
    return f"{kind}: {', '.join(f'{nm:.0f}' for nm in wavelengths[shown])} nm"


def _spread(usable: np.ndarray) -> np.ndarray:
    """Three bands from long to short wavelengths, as far apart as few bands allow."""
    places = _PLACES_AMONG_BANDS if len(usable) > 32 else np.array([0.9, 0.5, 0.1])
    return usable[np.round(places * (len(usable) - 1)).astype(int)]
