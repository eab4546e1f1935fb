"""Real objects and their fakes: the same shapes and RGB colours, but other spectra.

The idea is HOD-1's, which sets objects beside pictures of them. Nothing but the spectrum tells the
two of a pair apart: they are drawn alike, and a fake takes the colour of a real one in any light.
"""

from dataclasses import replace

import numpy as np

from cubespot.simulation import spectra as materials
from cubespot.simulation.farmland import ground
from cubespot.simulation.sensor import add_noise, light, same_colour
from cubespot.simulation.shapes import Item, ObjectScene, place
from cubespot.simulation.textures import WIDTHS, Shape

CLASSES = ("leaf_real", "leaf_fake", "block_real", "block_fake", "pen_real", "pen_fake")
WAVELENGTHS = np.linspace(400, 1000, 31)

# Each pair's shape, and the range of its lengths in pixels.
_FORMS: tuple[tuple[Shape, tuple[float, float]], ...] = (
    ("leaf", (18, 32)),
    ("rectangle", (12, 22)),
    ("pen", (22, 36)),
)


def camouflage_scene(size: int, count: int, rng: np.random.Generator) -> ObjectScene:
    """Up to `count` objects on bare ground, in random light and noise: (size, size, 31)."""
    items = []
    for label in rng.integers(len(CLASSES), size=count).tolist():
        shape, lengths = _FORMS[label // 2]
        length = rng.uniform(*lengths)
        spectrum = pair_spectra(label // 2, rng)[label % 2]
        items.append(Item(label, spectrum, shape, length, length * rng.uniform(*WIDTHS[shape])))
    scene = place(ground((size, size), WAVELENGTHS, rng), items, rng)
    lit = scene.values * light((size, size), WAVELENGTHS, rng, variation=0.3)
    return replace(scene, values=add_noise(lit, WAVELENGTHS, rng, snr=rng.uniform(25, 100)))


def pair_spectra(pair: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A random real leaf (0), block (1) or pen (2), and its fake."""
    nm = WAVELENGTHS
    if pair == 0:
        real = materials.vegetation(nm, chlorophyll=rng.uniform(0.45, 1.0)) * rng.uniform(0.95, 1.2)
    else:
        colour = materials.pigment(nm, rng)
        real = materials.polymer(nm, colour, infrared=rng.uniform(0.42, 0.62), binder=2.5)
    # A print: a curve built from other inks, whose black takes in the near infrared.
    ripple = 1 + 0.15 * np.sin(nm / rng.uniform(14, 20) + rng.uniform(0, 2 * np.pi))
    rise = materials.edge(nm, 700, 15)
    infrared = rng.uniform(0.14, 0.3) * (1 + 0.25 * (nm - 850) / 150)
    return real, same_colour(nm, real * ripple * (1 - rise) + infrared * rise, real)
