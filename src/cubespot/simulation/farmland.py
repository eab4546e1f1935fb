"""Backgrounds as mixtures of materials: farmland from the air, and bare ground from close by."""

import numpy as np
from scipy.ndimage import gaussian_filter, shift
from scipy.special import expit, softmax

from cubespot.simulation import spectra as materials
from cubespot.simulation.textures import fractal, stamp

_PARCEL_PIXELS = 48
_BLUR_PIXELS = 0.55


def farmland(shape: tuple[int, int], nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, cols, bands) reflectance of fields, woods, ponds, roads and houses."""
    y, x = np.indices(shape, dtype=float)
    angle = rng.uniform(0, np.pi)
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    scene = _fields(u, v, nm, rng)

    pond = expit(12 * (fractal(shape, rng, size=70, roughness=0.1) - 2.0))
    _cover(scene, pond, materials.water(nm))
    crowns = fractal(shape, rng, size=4, roughness=0.0)
    woods = expit(6 * (fractal(shape, rng, size=45, roughness=0.4) + 0.4 * crowns - 1.15))
    woods *= 1 - pond
    _shade(scene, woods, nm)
    canopy = materials.vegetation(nm, chlorophyll=1.4, water=1.2)
    _cover(scene, woods, (0.72 + 0.16 * crowns.clip(-3, 3))[..., None] * canopy)

    for across, surface in ((u, materials.asphalt(nm)), (v, materials.concrete(nm) * 0.8)):
        if rng.random() < max(shape) / 150:
            bend = 3 * fractal(shape, rng, size=400, roughness=-0.5)
            distance = np.abs(across + bend - rng.uniform(*np.quantile(across, [0.2, 0.8])))
            wear = 1 + 0.06 * fractal(shape, rng, size=8)
            _cover(scene, expit(4 * (rng.uniform(1, 2.2) - distance)), wear[..., None] * surface)
            _build(scene, (abs(distance - 9) < 2) & (pond < 0.1), angle, nm, rng)
    return gaussian_filter(scene, (_BLUR_PIXELS, _BLUR_PIXELS, 0))


def ground(shape: tuple[int, int], nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, cols, bands) reflectance of soil, gravel, straw and moss."""
    spectra = np.array(
        [
            materials.soil(nm, iron=rng.uniform(0, 1), moisture=rng.uniform(0, 0.7)),
            materials.concrete(nm) * rng.uniform(0.5, 1),
            materials.asphalt(nm),
            materials.dry_grass(nm),
            materials.vegetation(nm, chlorophyll=rng.uniform(0.6, 1.2)) * 0.6,
        ]
    )
    patches = [
        1.3 * fractal(shape, rng, size=rng.uniform(15, 60), roughness=0.6) + rng.normal(bias, 0.8)
        for bias in (1, 0, 0, 0, -1)
    ]
    grain = np.exp(0.13 * fractal(shape, rng, size=3))
    shares = softmax(np.stack(patches, axis=-1), axis=-1) * grain[..., None]
    return (shares @ spectra).astype(np.float32)


def _fields(u: np.ndarray, v: np.ndarray, nm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Parcels, each its own mixture of crop, straw and soil, which also varies within it."""
    shape = (u.shape[0], u.shape[1])
    strip = np.floor((u - u.min()) / _PARCEL_PIXELS + 0.3 * np.sin(u / 23) + 1).astype(int)
    lengths = rng.uniform(0.6, 1.6, strip.max() + 1) * _PARCEL_PIXELS
    step = ((v - v.min()) / lengths[strip] + rng.random(strip.max() + 1)[strip]).astype(int)
    parcel = strip * (step.max() + 1) + step

    def varying(between: float, within: float, size: float) -> np.ndarray:
        own = rng.normal(0, between, parcel.max() + 1)[parcel]
        return own + within * fractal(shape, rng, size=size, roughness=0.55)

    furrows = np.sin(np.where(parcel % 2, u, v) * 1.6) * varying(0.25, 0, 1)
    green = expit(0.9 + varying(1.9, 0.45, 22) + furrows)
    straw = (1 - green) * expit(varying(1.5, 0.4, 14) - 0.3)
    bare = 1 - green - straw
    lush, wet = expit(varying(1, 0.6, 18)), expit(varying(1, 0.6, 30))
    iron = expit(varying(0.3, 1, 90))
    parts = [
        (green * lush * wet, materials.vegetation(nm, chlorophyll=1.3, water=1.3)),
        (green * lush * (1 - wet), materials.vegetation(nm, chlorophyll=1.15, water=0.8)),
        (green * (1 - lush) * wet, materials.vegetation(nm, chlorophyll=0.8, water=1.1)),
        (green * (1 - lush) * (1 - wet), materials.vegetation(nm, chlorophyll=0.55, water=0.6)),
        (straw, materials.dry_grass(nm)),
        (bare * wet, materials.soil(nm, moisture=0.7)),
        (bare * (1 - wet) * iron, materials.soil(nm, iron=1.0, moisture=0.1)),
        (bare * (1 - wet) * (1 - iron), materials.soil(nm, iron=0.1, moisture=0.0)),
        # Light that meets both leaves and soil makes the mixture nonlinear.
        (green * bare, materials.vegetation(nm) * materials.soil(nm)),
    ]
    relief = np.exp(varying(0.05, 0.05, 60) + varying(0, 0.035, 2))
    shares = np.stack([share * relief for share, _ in parts], axis=-1).astype(np.float32)
    return shares @ np.array([spectrum for _, spectrum in parts], dtype=np.float32)


def _build(
    scene: np.ndarray, plots: np.ndarray, angle: float, nm: np.ndarray, rng: np.random.Generator
) -> None:
    """Put houses on some of the pixels of `plots`."""
    roofs = [materials.roof_tile(nm), materials.concrete(nm), materials.asphalt(nm) * 1.3]
    places = np.argwhere(plots)
    for top, left in places[rng.permutation(len(places))[: len(places) // 170]]:
        roof = np.pad(stamp("rectangle", rng.uniform(6, 11), rng.uniform(4, 7), angle, rng)[0], 2)
        top, left = max(0, top - roof.shape[0] // 2), max(0, left - roof.shape[1] // 2)
        plot = scene[top : top + roof.shape[0], left : left + roof.shape[1]]
        roof = roof[: plot.shape[0], : plot.shape[1]]
        _shade(plot, roof, nm)
        _cover(plot, roof, roofs[rng.integers(len(roofs))] * rng.uniform(0.8, 1.15))


def _cover(scene: np.ndarray, share: np.ndarray, surface: np.ndarray) -> None:
    scene += share[..., None].astype(np.float32) * (surface.astype(np.float32) - scene)


def _shade(scene: np.ndarray, tall: np.ndarray, nm: np.ndarray) -> None:
    """Cast the shadow of what is tall. Only the sky lights a shadow, so it is blue."""
    skylight = 0.2 + 0.3 * np.minimum(1, 450 / nm) ** 3
    scene *= 1 - shift(tall, (1.3, 1.3), order=1)[..., None] * (1 - skylight)
