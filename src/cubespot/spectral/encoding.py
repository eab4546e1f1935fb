"""Whether a cube that declares no scale or offset really holds plain reflectance.

A power of ten can be told from the numbers. 4095, 32768 and an added 1000 cannot, so the scene must
bear the convention out: by its brightness, its darkest pixels and its plants, or by the target.
"""

from typing import Literal

import numpy as np

from cubespot.core.errors import MismatchError
from cubespot.spectral.units import SceneScale, distance

_OTHER_UNITS = (255, 1000, 1023, 2047, 4095, 16383, 32768, 65535)
# As reflectance: a scene's bright pixels, a leaf's near infrared, and the most that is still black.
_BRIGHT, _LEAF, _HIGHEST_FLOOR = (0.3, 1.0), (0.24, 0.72), 0.095
_CLOSE = 0.12
_USUAL_UNIT, _TWELVE_BITS = 10_000.0, 4200
Doubt = Literal["counts", "offset", "plants", "brightness", "unknown"]


def check_encoding(target: np.ndarray, scene: SceneScale, *, converted: bool) -> None:
    """Refuse a scene that may be in other units than a (bands in use,) target.

    `converted` says that the target is known to be reflectance, and no pixel of such a scene.
    """
    unit = scene.unit
    if unit is None and scene.cube.quantity != "radiance" and scene.bright > _USUAL_UNIT / 20:
        unit = _USUAL_UNIT if scene.leaf else None
    if unit is None or not scene.typical or scene.cube.shape[2] < 3:
        return
    doubt = _doubt(scene, unit)
    if not converted:  # it may be in the scene's own units, whatever they are
        below = doubt == "offset" and target.min() < 0.8 * scene.floor
        doubt = doubt if scene.leaf and (below or doubt == "plants") else None
    if doubt is None or distance(target, scene.pixels) < _CLOSE / 4:
        return
    rivals = [other for other in _OTHER_UNITS if unit > 1 and 1 / 12 < other / unit < 12]
    own, *others = _nearest(target, scene, np.array([unit, *rivals]) / unit)
    best = min(others, default=np.inf)
    if own < (_CLOSE / 2 if doubt == "offset" else _CLOSE) and own < best / 2:
        return
    rival = rivals[int(np.argmin(others))] if best < min(_CLOSE, own / 2) else None
    if rival or doubt in ("counts", "offset") or (converted and doubt != "unknown"):
        raise MismatchError(_message(scene, unit, doubt, rival))


def _doubt(scene: SceneScale, unit: float) -> Doubt | None:
    cube, leaf = scene.cube, scene.leaf
    undeclared = unit > 1 and not cube.scale_given
    if undeclared and _fades_as_counts_do(scene):
        return "counts"
    vouched = cube.offset is not None or cube.offset_given
    # Bare ground has no black either, but a leaf's red is nearly so.
    pale_leaves = leaf and leaf[1] > 2 * leaf[0] > 0.2 * unit
    if not vouched and scene.floor > _HIGHEST_FLOOR * unit and (pale_leaves or undeclared):
        return "offset"
    if not undeclared:
        return None
    if leaf and leaf[1] > 3 * leaf[0] and not _LEAF[0] < leaf[1] / unit < _LEAF[1]:
        return "plants"
    # Nobody rounds reflectance to whole percent, and few dull scenes have nothing over 42%.
    if unit < _USUAL_UNIT:
        narrow = cube.source.dtype.kind in "iu"
    else:
        highest = np.quantile(scene.pixels.max(axis=1), 0.998)
        narrow = highest < _TWELVE_BITS and scene.bright < 0.8 * _TWELVE_BITS
    if narrow:
        return "brightness"
    if leaf and leaf[1] > 3 * leaf[0]:
        return None
    return "unknown" if _BRIGHT[0] < scene.bright / unit < _BRIGHT[1] else "brightness"


def _fades_as_counts_do(scene: SceneScale) -> bool:
    """Lamp and silicon fade towards 1000 nm, where the brightest of any reflectance does not."""
    if scene.cube.wavelengths is None:
        return False
    nm, bright = scene.cube.wavelengths[scene.used], np.quantile(scene.pixels[::8], 0.98, axis=0)
    return bool(900 < nm.max() < 1100 and bright[nm > nm.max() - 30].mean() < 0.3 * bright.max())


def _nearest(target: np.ndarray, scene: SceneScale, factors: np.ndarray) -> list[float]:
    """From each multiple of the target to the nearest pixel of the whole cube, over its length."""
    direction = (target / (target @ target)).astype(np.float32)
    least = np.full(len(factors), np.inf)
    for values in scene.strips():
        along, energy = values @ direction, np.vecdot(values, values) / (target @ target)
        apart = [np.fmin.reduce(energy / f**2 - 2 * along / f + 1, axis=None) for f in factors]
        least = np.fmin(least, apart)
    return np.sqrt(least.clip(0)).tolist()


def _message(scene: SceneScale, unit: float, doubt: Doubt, rival: int | None) -> str:
    gain = 1.0 if scene.cube.gain is None else float(np.median(scene.cube.gain))
    seen = {
        "counts": "it fades towards 1000 nm, as a camera's raw counts do",
        "offset": f"even its darkest pixels would reflect {scene.floor / unit:.0%}",
        "plants": f"its plants would reflect {(scene.leaf or (0, 0))[1] / unit:.0%} at 850 nm",
    }.get(doubt, f"its bright pixels would reflect {scene.bright / unit:.0%}")
    remedy = "Give its units with --scale and --offset (scale=, offset=)"
    if doubt == "counts":
        remedy = "Give its references with --white and --dark, or its units with --scale"
    elif rival:
        seen = f"the target fits it far better with {rival} for white"
        remedy += f", perhaps --scale {gain / rival:.6g}"
    elif doubt == "offset":
        remedy += f", as --scale {gain / unit:g} --offset -0.1 for Sentinel-2"
    return (
        f"The units of {scene.cube.name} are in doubt. It may be reflectance with {unit:g} for "
        f"white, but {seen}. {remedy}; or --scale {gain / unit:g} --offset 0 if that is right."
    )
