"""A scene for the search for a material: green paint in green fields."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter

from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError
from cubespot.core.source import ArraySource
from cubespot.core.spectrum import Spectrum
from cubespot.simulation import spectra as materials
from cubespot.simulation.farmland import farmland
from cubespot.simulation.sensor import add_noise, rgb_response, same_colour

# Rows, columns and the share of each pixel that the paint covers.
_PANELS = (
    *((3, 4, 1.0), (3, 3, 1.0), (2, 2, 1.0), (1, 2, 1.0), (1, 1, 1.0)),
    *((1, 1, 0.7), (1, 1, 0.5), (1, 1, 0.35), (1, 1, 0.25), (1, 1, 0.15)),
)
_OTHER_PAINTS = 6
_SMALLEST_SIDE = 48
_BAND_STEP_NM = 15.0
_SNR = 150.0


@dataclass(frozen=True, eq=False)
class MaterialScene:
    """A simulated cube, the spectrum to look for, and where it is."""

    cube: Cube
    target: Spectrum
    fractions: np.ndarray
    """(rows, cols) share of each pixel that the target covers."""

    @property
    def truth(self) -> np.ndarray:
        """(rows, cols), True where a pixel holds any of the target."""
        return self.fractions > 0


def airborne_wavelengths() -> np.ndarray:
    """121 band centres from 400 to 2440 nm, without the two opaque water vapour ranges."""
    nm = np.arange(400, 2441, _BAND_STEP_NM)
    return nm[~(((nm > 1345) & (nm < 1450)) | ((nm > 1795) & (nm < 1960)))]


def material_scene(*, rows: int = 160, cols: int = 200, seed: int = 0) -> MaterialScene:
    """Farmland with ten targets, from 12 pixels to 15% of one, of paint as green as the crops.

    A few objects in other paints are there too, so that not every oddity is a target.
    """
    if min(rows, cols) < _SMALLEST_SIDE:
        raise OptionError(f"The scene needs at least {_SMALLEST_SIDE} rows and columns.")
    rng = np.random.default_rng(seed)
    nm = airborne_wavelengths()
    scene = farmland((rows, cols), nm, rng)
    crop = 0.85 * materials.vegetation(nm, chlorophyll=0.9) + 0.15 * materials.soil(nm)
    chromium = 0.05 + 0.05 * materials.bump(nm, 540, 32)
    paint = same_colour(nm, materials.polymer(nm, chromium, infrared=0.35, binder=0.8), crop)

    # The panels go where the ground around is nearest their colour.
    colours = rgb_response(nm)
    likeness = -np.linalg.norm(scene @ colours - paint @ colours, axis=-1)
    appeal = minimum_filter(likeness, 5) + 0.006 * rng.random((rows, cols))
    appeal[:3] = appeal[-6:] = appeal[:, :3] = appeal[:, -7:] = -np.inf
    gap = min(rows, cols) // 8
    fractions = np.zeros((rows, cols), np.float32)
    for number, (height, width, share) in enumerate([*_PANELS, *[(2, 3, 1.0)] * _OTHER_PAINTS]):
        is_target = number < len(_PANELS)
        if not is_target:
            appeal = np.where(np.isfinite(appeal), rng.random((rows, cols)), -np.inf)
        top, left = divmod(int(appeal.argmax()), cols)
        appeal[max(0, top - gap) : top + gap + 1, max(0, left - gap) : left + gap + 1] = -np.inf
        panel = np.s_[top : top + height, left : left + width]
        surface = paint if is_target else materials.random_paint(nm, rng)
        lit = rng.uniform(0.9, 1.08) * rng.normal(1, 0.015, (height, width, 1))
        scene[panel] += share * (lit * surface - scene[panel])
        fractions[panel] = share * is_target

    cube = Cube(
        ArraySource(add_noise(scene, nm, rng, snr=_SNR)),
        bands=Bands(wavelengths=nm, fwhm=np.full(nm.size, _BAND_STEP_NM)),
        quantity="reflectance",
        format="simulated",
    )
    return MaterialScene(cube, Spectrum(paint, nm, "green paint", "reflectance"), fractions)
