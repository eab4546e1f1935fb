"""Decide whether a target is on the scene's scale.

Reflectance is stored as a fraction, as percent or times 10000. Those lie 100 apart, and nearly
every material peaks between 1% and 150%, so a spectrum's peak tells which it is. A brightness that
is merely unusual is never changed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError

_CONVENTIONS = (1.0, 100.0, 10_000.0)
_DARKEST_PEAK, _BRIGHTEST_PEAK = 0.011, 1.5
_ORDINARY_RATIO = 8.0
"""Within this factor of the scene's median brightness, a target raises no question."""
_LIKE_A_PIXEL = 0.25
"""The distance from a pixel, over the target's length, below which the target could be one."""
_MAX_PIXELS = 20_000


@dataclass(frozen=True, eq=False)
class SceneScale:
    """What a sample of pixels says about the scale of a cube."""

    cube: Cube
    pixels: np.ndarray
    """(n, bands in use), all finite."""

    @cached_property
    def levels(self) -> np.ndarray:
        """Each pixel's brightness."""
        return np.abs(self.pixels).mean(axis=1, dtype=np.float64)

    @cached_property
    def typical(self) -> float:
        """The median brightness."""
        return float(np.median(self.levels))

    @cached_property
    def unit(self) -> float | None:
        """The value of 100% reflectance, if the scene leaves no doubt."""
        some = self.pixels[:: -(-len(self.pixels) // 2000)]
        bright = float(np.percentile(peaks(some), 98))
        if self.cube.quantity == "radiance" or bright <= 0:
            return None
        if bright < 2 and (bright > 0.005 or self.cube.gain is not None):
            return 1.0
        if self.cube.source.dtype == np.uint8 and self.cube.gain is None and bright > 100:
            return None
        return next((unit for unit in _CONVENTIONS if 0.1 <= bright / unit < 2), None)

    def distance(self, target: np.ndarray) -> float:
        """From the target to the nearest pixel, over the target's length."""
        level = np.abs(target).mean()
        alike = self.pixels[(self.levels > level / 3) & (self.levels < level * 3)][:_MAX_PIXELS]
        if len(alike) == 0:
            return np.inf
        return float(np.linalg.norm(alike - target, axis=1).min() / np.linalg.norm(target))


def peaks(spectra: np.ndarray) -> np.ndarray:
    """The bright end of each spectrum, below the spikes that noisy bands have."""
    return np.percentile(np.abs(spectra), 90, axis=-1)


def scale_factor(target: np.ndarray, scene: SceneScale, label: str, *, is_fraction: bool) -> float:
    """What to multiply a (bands in use,) target by: 1, or an unmistakable power of ten.

    `is_fraction` says that its file declares reflectance and that its values are at most 1.
    """
    level, peak = float(np.abs(target).mean()), float(peaks(target))
    if scene.typical == 0 or 1 / _ORDINARY_RATIO <= level / scene.typical <= _ORDINARY_RATIO:
        return 1.0
    as_given = scene.distance(target)
    if as_given < _LIKE_A_PIXEL:
        return 1.0
    factor = None
    if scene.unit is None:
        dim = level < scene.typical and peak > max(_BRIGHTEST_PEAK, scene.typical / 30)
        if dim or (np.isfinite(as_given) and peak > _BRIGHTEST_PEAK):
            return 1.0
    elif _is_plausible(peak, scene.unit) and not (is_fraction and scene.unit > 1):
        return 1.0
    else:
        factor = _conventional_factor(target, scene, scene.unit, as_given, is_fraction)
    if factor is None:
        guess = 10.0 ** np.round(np.log10(scene.typical / max(level, 1e-30)))
        raise MismatchError(
            f"{label} has values around {level:.3g}, but {scene.cube.name} has values around "
            f"{scene.typical:.3g}, and the right factor is not certain. Give it with "
            f"--target-scale (target_scale=): perhaps {guess:g}, or 1 if the target really is "
            f"that {'dark' if level < scene.typical else 'bright'}."
        )
    return factor


def _is_plausible(peak: float, unit: float) -> bool:
    """As a fraction nothing is too dark, since no convention has smaller numbers."""
    return (3e-4 if unit == 1 else _DARKEST_PEAK) <= peak / unit <= _BRIGHTEST_PEAK


def _conventional_factor(
    target: np.ndarray, scene: SceneScale, unit: float, as_given: float, is_fraction: bool
) -> float | None:
    peak = float(peaks(target))
    own = 1.0 if is_fraction else next((u for u in _CONVENTIONS if peak <= u * _BRIGHTEST_PEAK), 0)
    if not own or peak < 3e-4:
        return None
    factor = unit / own
    if is_fraction or (own == 1 and factor > 100):
        return factor
    scaled = target * factor
    # As bright as some pixels already: only a much better fit shows that the scale is wrong.
    if np.isfinite(as_given):
        if scene.distance(scaled) < as_given / 2:
            return factor
        return 1.0 if factor < 1 and np.abs(target).mean() <= scene.levels.max() else None
    # At the seam of two conventions, white in one is black in the next. The scene decides.
    if peak / own > 0.5:
        return factor if np.abs(scaled).mean() <= 1.25 * scene.levels.max() or own == 1e4 else None
    if peak / own < 0.02 and own > 1:
        return factor if np.abs(scaled).mean() >= scene.levels.min() / 1.25 else None
    return factor
