"""The one rule for units: whether a target, or another cube, is on a scene's scale.

Reflectance is stored as a fraction, as percent or times 10000. Those lie 100 apart, and nearly
every material peaks between 1% and 150%, so a spectrum's peak tells which it is. A brightness that
is merely unusual is never changed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError
from cubespot.spectral.atmosphere import leaf_levels

_CONVENTIONS = (1.0, 100.0, 10_000.0)
_BLACK, _DARKEST_PEAK, _BRIGHTEST_PEAK = 3e-4, 0.011, 1.5
_ORDINARY = 8.0
"""Within this factor of the scene's median brightness, a target raises no question."""
_CONCEIVABLE = 300.0
"""Within this factor, it could still be one of the scene's rare pixels."""
_SEA_TO_CITY, _DARK_SCENE = 50.0, 0.05
_ALIKE = {100.0: 2.0, 10_000.0: 5.0}
"""For each step between conventions, how near two cubes must then be in brightness."""
LIKE_A_PIXEL = 0.25
"""The distance from a pixel, over the target's length, below which the target could be one."""
_RARE_PIXELS = 8192


@dataclass(frozen=True, eq=False)
class SceneScale:
    """What a sample of pixels says about the scale of a cube."""

    cube: Cube
    used: np.ndarray
    """(bands,) bool."""
    pixels: np.ndarray
    """(n, bands in use), all finite."""

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean spectrum."""
        return self.pixels.mean(axis=0, dtype=np.float64)

    @cached_property
    def levels(self) -> np.ndarray:
        """Each pixel's brightness."""
        return _level(self.pixels)

    @cached_property
    def typical(self) -> float:
        """The median brightness; 0 for centred or whitened data, which follows no convention."""
        centred = self.mean.mean() < self.levels.mean() / 2
        return 0.0 if centred else float(np.median(self.levels))

    @cached_property
    def bright(self) -> float:
        """The peak of its bright pixels."""
        return float(np.percentile(peaks(self._some), 98))

    @cached_property
    def floor(self) -> float:
        """The value of its darkest pixels, in a band where they are dark."""
        return float(np.quantile(np.quantile(self._some, 0.005, axis=0), 0.1))

    @cached_property
    def leaf(self) -> tuple[float, float] | None:
        """The red and the near infrared of its plants, if it has any."""
        nm = self.cube.wavelengths
        return None if nm is None else leaf_levels(self._some, nm[self.used])

    @cached_property
    def unit(self) -> float | None:
        """The value of 100% reflectance by the nearest convention, if there is one."""
        picture = self.cube.source.dtype == np.uint8 and self.bright > 100
        if self.cube.quantity == "radiance" or picture:
            return None
        return _convention(self.bright)

    @cached_property
    def rare(self) -> np.ndarray:
        """The cube's very dark and very bright pixels, which a sample misses. Reads all of it."""
        found = self.pixels[:0]
        for values in self.strips():
            ratio = _level(values) / self.typical
            rare = values[(ratio > _ORDINARY / 2) | ((ratio > 0) & (ratio < 2 / _ORDINARY))]
            found = np.concatenate([found, rare])
            if len(found) > _RARE_PIXELS:  # keep some of every brightness
                steps = np.log(_level(found)) * _RARE_PIXELS / 32
                found = found[np.unique(np.round(steps), return_index=True)[1]]
        return found

    def strips(self) -> Iterator[np.ndarray]:
        """The whole cube, as (rows, cols, bands in use) parts."""
        for _, values in self.cube.strips():
            yield values if self.used.all() else values[..., self.used]

    @property
    def _some(self) -> np.ndarray:
        return self.pixels[:: -(-len(self.pixels) // 2000)]


def _convention(bright: float) -> float | None:
    """The value of 100% reflectance in a scene whose bright pixels have this one."""
    if 0.005 < bright < 2:
        return 1.0
    return next((unit for unit in _CONVENTIONS if 0.1 <= bright / unit < 2), None)


def brightness(pixels: np.ndarray) -> float:
    """The size of a bright value among (n, bands) pixels; 0 if there is none."""
    sizes = np.abs(pixels[:: pixels.size // 2**15 + 1])
    sizes = sizes[sizes > 0]
    return float(np.quantile(sizes, 0.9)) if sizes.size else 0.0


def cube_factor(cube: Cube, level: float, wanted: float, owner: str) -> float:
    """What takes a cube of `brightness` `level` to the units of `owner`, whose own is `wanted`.

    As for a target, it is 1 or an unmistakable step between conventions; all else is refused.
    """
    if not level or not wanted or 1 / _ORDINARY <= level / wanted <= _ORDINARY:
        return 1.0
    # Open sea is a thirtieth as bright as a city, so any brightness of a real material may do.
    dark, bright = sorted((level, wanted))
    unit = _convention(bright)
    plausible = unit and _DARKEST_PEAK <= dark / unit <= bright / unit <= _BRIGHTEST_PEAK
    if plausible and bright / dark < _SEA_TO_CITY:
        return 1.0
    # What passes for one step between conventions may as well be a very dark scene.
    steps = [step for step, slack in _ALIKE.items() if 1 / slack < dark * step / bright < slack]
    lower = _convention(dark)
    two_steps = steps == [_CONVENTIONS[-1]] and dark <= _BRIGHTEST_PEAK
    one_step = steps and lower and unit and dark / lower > _DARK_SCENE and not cube.scale_given
    if two_steps or one_step:
        return steps[0] if level < wanted else 1 / steps[0]
    if cube.scale_given and bright / dark < _CONCEIVABLE:
        return 1.0
    gain = 1.0 if cube.gain is None else float(np.median(cube.gain))
    raise MismatchError(
        f"{cube.name} has values near {level:.3g}, but {owner} has values near {wanted:.3g}. "
        f"Bring it to the same units with --scale (scale=), or give --scale {gain:g} if it "
        f"really is that {'dark' if level < wanted else 'bright'}."
    )


def _level(spectra: np.ndarray) -> np.ndarray:
    return np.abs(spectra).mean(axis=-1, dtype=np.float64)


def peaks(spectra: np.ndarray) -> np.ndarray:
    """The bright end of each spectrum, below the spikes that noisy bands have."""
    return np.percentile(np.abs(spectra), 90, axis=-1)


def distance(target: np.ndarray, pixels: np.ndarray) -> float:
    """From the target to the nearest pixel, over its own length; infinite if none is as bright."""
    ratio = _level(pixels) / _level(target)
    apart = np.linalg.norm(pixels[(ratio > 1 / 3) & (ratio < 3)] - target, axis=1)
    return float(apart.min(initial=np.inf) / np.linalg.norm(target))


def scale_factor(target: np.ndarray, scene: SceneScale, label: str, *, is_fraction: bool) -> float:
    """What to multiply a (bands in use,) target by: 1, or an unmistakable power of ten.

    `is_fraction` says that its file declares reflectance and that its values are fractions.
    """
    level = float(_level(target))
    if scene.typical == 0 or level == 0:
        return 1.0
    if _may_be_over_water(target, scene):
        raise _uncertain(label, level, scene, _CONVENTIONS[1])
    if 1 / _ORDINARY <= level / scene.typical <= _ORDINARY:
        return 1.0
    if is_fraction and scene.unit:
        return scene.unit
    if _is_plausible(target, scene) or _is_in_scene(target, scene):
        return 1.0
    if scene.unit and (factor := _conventional_factor(target, scene, scene.unit)):
        return factor
    raise _uncertain(label, level, scene, 10.0 ** round(np.log10(scene.typical / level)))


def _may_be_over_water(target: np.ndarray, scene: SceneScale) -> bool:
    """Water on one convention has the numbers of an ordinary target on the one below."""
    if scene.unit is not None or scene.cube.quantity == "radiance":
        return False
    darkest, brightest = np.quantile(scene.levels, [0.02, 0.98])
    peak = float(peaks(target))
    steps = (
        0.02 <= scene.bright / u < 0.1 and peak < u * _BRIGHTEST_PEAK / 100 for u in _CONVENTIONS
    )
    is_darker = _level(target) < darkest / 1.5
    return brightest < 4 * darkest and any(steps) and is_darker and not _is_in_scene(target, scene)


def _uncertain(label: str, level: float, scene: SceneScale, guess: float) -> MismatchError:
    return MismatchError(
        f"{label} has values around {level:.3g}, but {scene.cube.name} has values around "
        f"{scene.typical:.3g}, and the right factor is not certain. Give it with --target-scale "
        f"(target_scale=): perhaps {guess:g}, or 1 if the target really is that "
        f"{'dark' if level < scene.typical else 'bright'}. Or give the cube's units with --scale "
        "and --offset; raw counts need --white and --dark."
    )


def _is_plausible(target: np.ndarray, scene: SceneScale) -> bool:
    """Whether a material could be as dark or as bright as this, on the scene's scale."""
    peak = float(peaks(target))
    if scene.unit is None:
        return max(_BRIGHTEST_PEAK, scene.typical / 30) < peak < scene.typical
    # No convention has smaller numbers than fractions, so there a dark target is just dark.
    return (_BLACK if scene.unit == 1 else _DARKEST_PEAK) <= peak / scene.unit <= _BRIGHTEST_PEAK


def _is_in_scene(target: np.ndarray, scene: SceneScale) -> bool:
    """Whether the scene has a pixel like a dark target, or any as bright as a bright one."""
    level = float(_level(target))

    def among(pixels: np.ndarray) -> bool:
        ratio = _level(pixels) / level
        as_bright = level > scene.typical and ((ratio > 0.8) & (ratio < 3)).any()
        return bool(as_bright) or distance(target, pixels) < LIKE_A_PIXEL

    conceivable = 1 / _CONCEIVABLE < level / scene.typical < _CONCEIVABLE
    return among(scene.pixels) or (conceivable and among(scene.rare))


def _conventional_factor(target: np.ndarray, scene: SceneScale, unit: float) -> float | None:
    peak = float(peaks(target))
    own = next((u for u in _CONVENTIONS if _BLACK <= peak <= u * _BRIGHTEST_PEAK), None)
    if own is None:
        return None
    factor, height = unit / own, peak / own
    if not 0.01 <= factor <= 100:  # two conventions apart, nothing else could be meant
        return factor
    scaled = target * factor
    # Where some pixels are as dark as the target, only a much better fit shows a wrong scale.
    if np.isfinite(as_given := distance(target, scene.pixels)):
        return factor if distance(scaled, scene.pixels) < as_given / 2 else None
    # White in one convention is black in the next. There, the scene's range decides.
    if factor > 1 and height > 0.5:
        return factor if _level(scaled) <= 2 * scene.levels.max() else None
    if factor < 1 and height < 0.03:
        return factor if _level(scaled) >= 0.8 * scene.levels.min() else None
    return factor
