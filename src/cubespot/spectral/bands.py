"""Check that a cube has the bands and units that a model knows, and read it that way."""

from dataclasses import replace

import numpy as np

from cubespot.core.cube import ALL, Cube
from cubespot.core.errors import MismatchError
from cubespot.core.progress import log

_SAME_BAND_NM = 5.0
_PATCH = 48
# Scenes of one sensor differ in brightness, but not by this much: open sea is 1/30 of a city.
_DARKEST, _BRIGHTEST = 1 / 200, 30.0
_REFLECTANCE_SCALE = 1e4
_NEAR_SCALE = 5.0


def band_order(
    cube: Cube, bands: int, wavelengths: np.ndarray | None, owner: str
) -> np.ndarray | None:
    """Which of the cube's bands stand for those of `owner`; None if all do, in their order."""
    own, count = cube.wavelengths, cube.shape[2]
    if wavelengths is None or own is None:
        if count != bands:
            raise MismatchError(
                f"{cube.name} has {count} bands, but {owner} has {bands}. "
                "Use cubes with the same bands, or train a model for each sensor."
            )
        return None
    spacing = np.median(np.diff(np.sort(wavelengths))) if bands > 1 else 0.0
    tolerance = np.clip(spacing / 2, _SAME_BAND_NM, 0.03 * wavelengths)
    if count == bands and (np.abs(own - wavelengths) <= tolerance).all():
        return None
    distances = np.abs(wavelengths[:, None] - own)
    order, missing = distances.argmin(axis=1), distances.min(axis=1) > tolerance
    if missing.any() or count < bands:
        lack = f", and none near {wavelengths[missing][0]:.0f} nm" if missing.any() else ""
        raise MismatchError(
            f"{cube.name} has {count} bands from {own.min():.0f} to {own.max():.0f} nm{lack}, but "
            f"{owner} has {bands} from {wavelengths.min():.0f} to {wavelengths.max():.0f} nm. "
            "Use cubes with the same bands, or train a model for each sensor."
        )
    return order


def read_window(
    cube: Cube, order: np.ndarray | None, rows: slice = ALL, cols: slice = ALL
) -> np.ndarray:
    """(rows, cols, bands) float32 in the given band order, with NaN for fill and bad bands."""
    values = cube.read(rows, cols)
    if cube.bands.good is not None:
        values[..., ~cube.bands.good] = np.nan
    return values if order is None else values[..., order]


def brightness(cube: Cube) -> float:
    """The size of a bright value, from patches along both diagonals; 0 if they are empty."""
    rows, cols, _ = cube.shape
    steps = np.linspace(0, 1, 3 if max(rows, cols) > _PATCH else 1)
    corners = {
        (int(down * max(rows - _PATCH, 0)), int(across * max(cols - _PATCH, 0)))
        for down in steps
        for across in (down, 1 - down)
    }
    patches = [
        read_window(cube, None, slice(top, top + _PATCH), slice(left, left + _PATCH))[::4, ::4]
        for top, left in corners
    ]
    sizes = np.abs(np.concatenate(patches, axis=None))
    sizes = sizes[sizes > 0]
    return float(np.quantile(sizes, 0.9)) if sizes.size else 0.0


def check_units(cube: Cube, level: float, owner: str) -> Cube:
    """The cube in the units of `owner`, whose `brightness` is `level`.

    Reflectance as a fraction and as x10000 are converted. Any other gross difference is refused.
    """
    own = brightness(cube)
    if own == 0 or _DARKEST < own / level < _BRIGHTEST:
        return cube
    factor = _REFLECTANCE_SCALE if own < level else 1 / _REFLECTANCE_SCALE
    if min(own, level) > 1.5 or not 1 / _NEAR_SCALE < own * factor / level < _NEAR_SCALE:
        raise MismatchError(
            f"{cube.name} has values near {own:.3g}, but {owner} has values near {level:.3g}. "
            "Convert the cube to the same units and bit depth."
        )
    log.info("%s: multiplied by %g to match the units of %s.", cube.name, factor, owner)
    gain = np.ones(cube.shape[2]) if cube.gain is None else cube.gain
    offset = None if cube.offset is None else cube.offset * factor
    return replace(cube, gain=gain * factor, offset=offset)
