"""A colour picture of any cube, read a strip at a time."""

import math
from dataclasses import dataclass

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError
from cubespot.core.progress import progress
from cubespot.engine.blocks import BlockReader, valid_pixels
from cubespot.engine.screening import screen

MAX_PIXELS = 3_000_000
_MAX_SIDE = 16_000  # of a WebP image, and of a canvas in some browsers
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
    usable: np.ndarray
    """Indices of all the bands that hold data."""

    def paint(self, cube: Cube, stored: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """From stored (rows, cols, bands) values to (rows, cols, 4) uint8; no-data is clear."""
        shown = stored[..., self.bands]
        with np.errstate(over="ignore", invalid="ignore"):
            level = (cube.scale(shown, self.bands) - self.low) / (self.high - self.low)
        rgba = np.full((*shown.shape[:2], 4), 255, np.uint8)
        rgba[..., :3] = 255 * np.nan_to_num(level).clip(0, 1) ** self.gamma + 0.5
        if (valid := valid_pixels(cube, shown)) is not None:
            # Three zeros may be a shadow; it takes all the bands to tell fill.
            really = valid_pixels(cube, stored[~valid][:, self.usable])
            valid[~valid] = True if really is None else really
            rgba[~valid] = 0
        if mask is not None:
            rgba[~mask] = 0
        return rgba

    def chip(self, cube: Cube, rows: slice, cols: slice, step: int = 1) -> np.ndarray:
        """Read and paint every `step`-th pixel of a window."""
        mask = None if cube.mask is None else cube.mask[rows, cols][::step, ::step]
        return self.paint(cube, cube.stored(rows, cols)[::step, ::step], mask)


@dataclass(frozen=True, eq=False)
class Preview:
    """A picture of a cube. Its pixel (i, j) is the cube's pixel (i * step, j * step)."""

    rgba: np.ndarray
    """(rows, cols, 4) uint8."""
    step: int
    colours: Colours


def preview(cube: Cube, *, max_pixels: int = MAX_PIXELS) -> Preview:
    """Picture a cube at full size, or at the smallest whole step that fits `max_pixels`."""
    colours = choose_colours(cube)
    rows, cols, _ = cube.shape
    step = math.ceil(max(math.sqrt(rows * cols / max_pixels), max(rows, cols) / _MAX_SIDE))
    rgba = np.zeros((-(-rows // step), -(-cols // step), 4), np.uint8)
    windows = BlockReader(colours.bands, colours.low).windows(cube)
    with progress("Drawing the scene", len(windows)) as advance:
        for window in windows:
            down, across = (slice(-(-s.start // step), -(-s.stop // step)) for s in window)
            if rgba[down, across].size:
                spans = (slice(s.start * step, (s.stop - 1) * step + 1) for s in (down, across))
                rgba[down, across] = colours.chip(cube, *spans, step=step)
            advance(1)
    return Preview(rgba, step, colours)


def choose_colours(cube: Cube) -> Colours:
    """True colour where the wavelengths allow it, stretched to a sample of the valid pixels."""
    try:
        screening = screen(cube)
        sample, usable = screening.pixels, np.flatnonzero(screening.usable)
    except MismatchError:  # an empty frame still has a picture
        sample, usable = np.zeros((1, cube.shape[2]), np.float32), np.arange(cube.shape[2])
    if (varying := np.ptp(sample[:, usable], axis=0) > 0).any():
        bands, description = _choose_bands(usable[varying], cube.wavelengths)
    else:
        bands, description = _choose_bands(usable, cube.wavelengths)
    values = sample[:, bands]
    low, high = np.percentile(values, _STRETCH_PERCENTILES, axis=0)
    high = np.where(high > low, high, values.max(axis=0))
    high = np.where(high > low, high, low + np.maximum(np.abs(low), 1))
    # Dark scenes are lifted towards mid-grey, but not so far that water turns to noise.
    middle = float(np.clip(np.median((values - low) / (high - low)), 0.01, 0.99))
    gamma = float(np.clip(math.log(0.42) / math.log(middle), 0.55, 1))
    low, high = low.astype(np.float32), high.astype(np.float32)
    return Colours(bands, low, high, gamma, description, usable)


def _choose_bands(usable: np.ndarray, wavelengths: np.ndarray | None) -> tuple[np.ndarray, str]:
    if wavelengths is not None and np.isfinite(wavelengths[usable]).all():
        usable = usable[np.argsort(wavelengths[usable], kind="stable")]
        distances = np.abs(wavelengths[usable] - _RED_GREEN_BLUE_NM[:, None])
        true = bool(distances.min(axis=1).max() <= _WITHIN_NM)
        bands = usable[distances.argmin(axis=1)] if true else _spread(usable)
        listed = ", ".join(f"{nm:.0f}" for nm in dict.fromkeys(wavelengths[bands])) + " nm"
    else:
        # Three or four bands with no wavelengths are most likely a photograph.
        true, bands = False, usable[:3] if len(usable) in (3, 4) else _spread(usable)
        listed = ", ".join(str(band + 1) for band in dict.fromkeys(bands))
        listed = f"band{'s' * (len(usable) > 1)} {listed}"
    kind = "True colour" if true else "False colour" if len(usable) > 1 else "Grey"
    return bands, f"{kind}: {listed}"


def _spread(usable: np.ndarray) -> np.ndarray:
    """Three bands from long to short wavelengths, as far apart as few bands allow."""
    places = _PLACES_AMONG_BANDS if len(usable) > 32 else np.array([0.9, 0.5, 0.1])
    return usable[np.round(places * (len(usable) - 1)).astype(int)]
