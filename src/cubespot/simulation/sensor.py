"""Light, noise and the view of a colour camera."""

import numpy as np

from cubespot.simulation.spectra import bump
from cubespot.simulation.textures import fractal

RGB_NM = (610.0, 540.0, 460.0)
_RGB_WIDTH_NM = 32.0


def rgb_response(nm: np.ndarray) -> np.ndarray:
    """(bands, 3) weights of a camera's red, green and blue. Each column sums to 1."""
    response = np.stack([bump(nm, centre, _RGB_WIDTH_NM) for centre in RGB_NM], axis=1)
    return response / response.sum(axis=0)


def warmth(nm: np.ndarray) -> np.ndarray:
    """(bands,): the way that light shifts from blue sky (negative) to low sun (positive)."""
    return np.tanh((nm - 650) / 300)


def same_colour(nm: np.ndarray, spectrum: np.ndarray, model: np.ndarray) -> np.ndarray:
    """The curve nearest `spectrum` that has the RGB colour of `model` in any `light`."""
    response = rgb_response(nm)
    seen = np.hstack([response, response * warmth(nm)[:, None]])
    return spectrum + seen @ np.linalg.lstsq(seen, model - spectrum, rcond=None)[0]


def light(
    shape: tuple[int, int], nm: np.ndarray, rng: np.random.Generator, *, variation: float
) -> np.ndarray:
    """(rows, cols, bands) factors near 1: the level, soft shadows, and the light's colour."""
    shade = fractal(shape, rng, size=max(shape) / 2, roughness=0.2)
    level = np.exp(variation * (rng.uniform(-1, 1) + 0.4 * shade))
    tint = np.clip(variation * (rng.uniform(-0.6, 0.6) + 0.15 * shade), -0.6, 0.6)
    return (level[..., None] * (1 + tint[..., None] * warmth(nm))).astype(np.float32)


def add_noise(
    values: np.ndarray, nm: np.ndarray, rng: np.random.Generator, *, snr: float
) -> np.ndarray:
    """Photon and read noise, and faint column stripes, on (rows, cols, bands) reflectance.

    `snr` holds at a reflectance of 0.3 in the best bands. It falls where there is little sunlight:
    in the blue, beyond 2 micrometres and beside the water vapour bands.
    """
    dim = 1 + 1.5 * bump(nm, 380, 50) + bump(nm, 2500, 250) + 0.5 * bump(nm, 940, 25)
    dim += 3 * (bump(nm, 1390, 45) + bump(nm, 1880, 65))
    spread = np.sqrt(0.3 * values.clip(min=0) + 0.004) * (dim / snr).astype(np.float32)
    stripes = 1 + rng.standard_normal(values.shape[1:], dtype=np.float32) * np.float32(0.15 / snr)
    return values * stripes + spread * rng.standard_normal(values.shape, dtype=np.float32)
