"""From radiance to reflectance, with nothing but the scene.

The offset is the haze over its darkest pixels. The gain follows QUAC (Bernstein et al., 2012): the
mean of a scene's most diverse pixels is taken to be an ordinary, smooth reflectance.
"""

from dataclasses import replace

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError

# Oxygen and water vapour: (nm inside the absorption, nm beside it, the most that radiance keeps).
_SIGNS = (
    ((758, 767), (740, 752), (773, 785), 0.85),
    ((928, 955), (860, 885), (995, 1050), 0.65),
    ((1115, 1150), (1020, 1070), (1230, 1260), 0.6),
)
_DEEP, _BLANKED = 0.75, 0.03
_ABSORBED = (
    *((0, 400), (755, 772), (925, 970), (1105, 1165), (1310, 1490), (1770, 2030)),
    *((2048, 2072), (2400, 1e9)),
)
_WINDOWS = (
    *((400, 680), (742, 754), (774, 805), (845, 885), (1000, 1080), (1220, 1255), (1530, 1565)),
    *((1615, 1700), (2090, 2250)),
)
"""Where clear air lets through nearly all the light."""
_ORDINARY = (
    (400, 550, 700, 850, 1250, 1650, 2200, 2500),
    (0.11, 0.16, 0.22, 0.3, 0.33, 0.3, 0.23, 0.17),
)
_DIVERSE, _BLACKEST, _LEAF = 40, 0.015, 0.42
_FEWEST_PIXELS, _FEWEST_BANDS = 100, 4
_LIKE_THE_SUN, _TRUST = 0.55, 0.85


def shows_atmosphere(values: np.ndarray, centres: np.ndarray, slack: float = 1.0) -> bool:
    """Whether it dips as sunlight does: at two of 760, 940 and 1130 nm, or deeply at one."""
    signs = 0
    for *ranges, depth in _SIGNS:
        inside, *sides = (values[_within(centres, span)] for span in ranges)
        if inside.size and (beside := [side.mean() for side in sides if side.size]):
            low, usual = inside.min(), np.mean(beside)
            signs += int(0 < low < slack * depth * usual)
            signs += int(_BLANKED * usual < low < _DEEP * slack * depth * usual)
    return signs >= 2


def to_reflectance(cube: Cube) -> Cube:
    """A cube of sunlit radiance, at any scale, as rough reflectance without its absorbed bands."""
    cube, sample = cube.screened()
    nm = cube.wavelengths
    good = cube.usable & (nm is not None and ~_within(nm, *_ABSORBED))
    if nm is None or good.sum() < _FEWEST_BANDS or len(sample) < _FEWEST_PIXELS:
        raise MismatchError(
            f"{cube.name} is radiance, and a correction from the scene needs its wavelengths, "
            f"{_FEWEST_BANDS} bands between 400 and 2400 nm and {_FEWEST_PIXELS} pixels. Give "
            "--wavelengths, --white or --surface; or --quantity, if it is misjudged."
        )
    used = np.flatnonzero(good)[np.argsort(nm[good], kind="stable")]
    white, haze = np.ones(len(good)), np.zeros(len(good))
    white[used], haze[used] = _white_and_haze(sample[:, used].astype(float), nm[used])
    good &= white > 0
    white[~good] = 1
    note = (
        f"{cube.name} is radiance. It is corrected to reflectance from the scene itself, which is "
        "rough, and without the bands that the air absorbs. --surface does better."
    )
    cube = cube.corrected(1 / white, -haze / white, good)
    return replace(cube, notes=(*cube.notes, note))


def leaf_levels(pixels: np.ndarray, nm: np.ndarray) -> tuple[float, float] | None:
    """The red and the near infrared of the greenest of (n, bands) pixels, if they are plants."""
    spans = (520, 575), (640, 690), (775, 900)
    if not all(_within(nm, span).any() for span in spans):
        return None
    green, red, infrared = (pixels[:, _within(nm, span)].mean(axis=1) for span in spans)
    edge = infrared - red
    plants = (edge > 0.5 * np.quantile(edge, 0.99)) & (green > red) & (edge > 3 * (green - red))
    if plants.mean() < 0.03:
        return None
    plants &= edge >= np.median(edge[plants])
    return float(np.median(red[plants])), float(np.median(infrared[plants]))


def _white_and_haze(pixels: np.ndarray, nm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(bands,) each: radiance is haze + reflectance * white. The bands ascend."""
    darkest = np.quantile(pixels, 0.002, axis=0)
    diverse = _diverse(pixels - darkest, nm).mean(axis=0) + darkest
    white = diverse / np.interp(nm, *_ORDINARY)
    for _ in range(3):
        haze = _haze(darkest, white, nm)
        white = _sunlike((diverse - haze) / np.interp(nm, *_ORDINARY), nm)
        leaf = leaf_levels((pixels - haze) / np.where(white > 0, white, np.inf), nm)
        if leaf and leaf[1] > 3 * leaf[0]:
            white = white * np.clip(leaf[1] / _LEAF, 0.5, 2)
    return white, haze


def _diverse(pixels: np.ndarray, nm: np.ndarray) -> np.ndarray:
    """Pixels that lie far from each other, chosen one by one."""
    clear = _within(nm, *_WINDOWS)
    points = pixels[:, clear if clear.sum() >= _FEWEST_BANDS else slice(None)]
    points = points / np.abs(points).mean(axis=0).clip(1e-30)
    # Glints and clouds would outweigh the rest.
    points /= np.maximum(points.mean(axis=1, keepdims=True), 1) ** 0.5
    apart, chosen = np.sum((points - points.mean(axis=0)) ** 2, axis=1), []
    for _ in range(_DIVERSE):
        chosen.append(apart.argmax())
        apart = np.minimum(apart, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
    return pixels[chosen]


def _haze(darkest: np.ndarray, white: np.ndarray, nm: np.ndarray) -> np.ndarray:
    """Haze fades with wavelength. What the darkest pixels have beyond that is their own."""
    share = (darkest / np.where(white > 0, white, np.inf) - _BLACKEST).clip(0)
    return white * np.minimum.accumulate(share * nm) / nm


def _sunlike(white: np.ndarray, nm: np.ndarray) -> np.ndarray:
    """In true radiance, white follows the Sun between the absorptions, whatever the scene holds."""
    clear = _within(nm, *_WINDOWS) & (white > 0)
    if clear.sum() < _FEWEST_BANDS:
        return white
    sun = nm**-5.15 / np.expm1(1.4388e7 / 5778 / nm)
    departure = np.log(white[clear] / sun[clear])
    near = np.exp(-0.5 * (np.log(nm[clear, None] / nm[clear]) / 0.025) ** 2)
    departure = near @ departure / near.sum(axis=1)
    departure -= departure.mean()
    if departure.std() > _LIKE_THE_SUN:  # counts, with a gain of their own in each band
        return white
    return white / np.exp(_TRUST * np.interp(nm, nm[clear], departure))


def _within(nm: np.ndarray, *spans: tuple[float, float]) -> np.ndarray:
    return np.any([(nm >= low) & (nm <= high) for low, high in spans], axis=0)
