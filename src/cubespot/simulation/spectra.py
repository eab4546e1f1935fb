"""Reflectance curves with the main features of common materials, from 350 to 2500 nm.

They are drawn from textbook band positions, not measured. Each function takes (bands,)
wavelengths in nm and returns (bands,) reflectance.
"""

import numpy as np
from scipy.special import expit

# (centre, width, strength) of each absorption.
_WATER = ((970, 35, 0.06), (1190, 55, 0.16), (1450, 62, 1.15), (1935, 75, 2.1), (2600, 380, 2.0))
_CELLULOSE = ((1730, 45, 0.08), (2100, 65, 0.28), (2300, 45, 0.18))
_POLYMER = ((925, 20, 0.08), (1205, 28, 0.22), (1410, 30, 0.15), (1720, 30, 0.45), (2305, 55, 0.7))


def bump(nm: np.ndarray, centre: float, width: float) -> np.ndarray:
    """A Gaussian of height 1 and standard deviation `width`."""
    return np.exp(-0.5 * ((nm - centre) / width) ** 2)


def edge(nm: np.ndarray, centre: float, width: float) -> np.ndarray:
    """A smooth step from 0 to 1."""
    return expit((nm - centre) / width)


def _absorb(nm: np.ndarray, features: tuple[tuple[float, ...], ...], amount: float) -> np.ndarray:
    return np.exp(-amount * sum(depth * bump(nm, at, width) for at, width, depth in features))


def vegetation(nm: np.ndarray, *, chlorophyll: float = 1.0, water: float = 1.0) -> np.ndarray:
    """Green leaves. Less chlorophyll is yellower, with a red edge at shorter wavelengths."""
    visible = 0.032 + (0.052 * bump(nm, 553, 27) + 0.02 * bump(nm, 610, 38)) / chlorophyll
    rise = edge(nm, 708 + 13 * chlorophyll, 12)
    plateau = (0.49 - 0.13 * edge(nm, 1380, 50)) * _absorb(nm, _WATER, water)
    return visible * (1 - rise) + plateau * rise * _absorb(nm, _CELLULOSE, 0.2)


def dry_grass(nm: np.ndarray) -> np.ndarray:
    """Straw and litter."""
    slope = 0.02 + 0.42 * edge(nm, 660, 125)
    return slope * _absorb(nm, _WATER, 0.2) * _absorb(nm, _CELLULOSE, 1.0)


def soil(nm: np.ndarray, *, iron: float = 0.5, moisture: float = 0.2) -> np.ndarray:
    """Loam with iron oxide (reddening, and a dip at 900 nm) and clay (a dip at 2200 nm)."""
    slope = 0.03 + 0.34 * edge(nm, 780, 260)
    oxide = 1 - 0.45 * iron * edge(-nm, -560, 28) - 0.13 * iron * bump(nm, 900, 95)
    clay = 1 - 0.13 * bump(nm, 2205, 24)
    return slope * oxide * clay * (1 - 0.55 * moisture) * _absorb(nm, _WATER, 0.08 + 0.3 * moisture)


def asphalt(nm: np.ndarray) -> np.ndarray:
    """Weathered road."""
    return (0.05 + 0.09 * edge(nm, 900, 420)) * _absorb(nm, _POLYMER, 0.1)


def concrete(nm: np.ndarray) -> np.ndarray:
    """Concrete or limestone gravel, with the carbonate dip at 2340 nm."""
    carbonate = 1 - 0.12 * bump(nm, 2340, 35)
    return (0.13 + 0.2 * edge(nm, 470, 130)) * carbonate * _absorb(nm, _WATER, 0.07)


def roof_tile(nm: np.ndarray) -> np.ndarray:
    """Fired red clay."""
    return (0.06 + 0.16 * edge(nm, 580, 20) + 0.2 * edge(nm, 950, 190)) * (
        1 - 0.14 * bump(nm, 870, 70)
    )


def water(nm: np.ndarray) -> np.ndarray:
    """A turbid pond."""
    return 0.004 + (0.022 + 0.03 * bump(nm, 565, 60)) * edge(-nm, -715, 28)


def polymer(nm: np.ndarray, visible: np.ndarray, *, infrared: float, binder: float) -> np.ndarray:
    """Paint or plastic: the `visible` curve, a level beyond it, and the binder's C-H bands."""
    rise = edge(nm, 745, 22)
    level = infrared * (1 + 0.12 * bump(nm, 1100, 250) - 0.4 * edge(nm, 1950, 260))
    return (visible * (1 - rise) + level * rise) * _absorb(nm, _POLYMER, binder)


def pigment(nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The visible curve of a random colour: a peak (blue to green) or an edge (yellow to red)."""
    if rng.random() < 0.5:
        shape = bump(nm, rng.uniform(440, 550), rng.uniform(30, 55))
    else:
        shape = edge(nm, rng.uniform(500, 620), rng.uniform(12, 25))
    return rng.uniform(0.04, 0.1) + rng.uniform(0.1, 0.4) * shape


def random_paint(nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A paint of any colour."""
    infrared, binder = rng.uniform(0.08, 0.6), rng.uniform(0.1, 1.0)
    return polymer(nm, pigment(nm, rng), infrared=infrared, binder=binder)
