"""What `simulate` places its objects in: patches of the user's cubes, or simulated farmland."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import binary_dilation

from cubespot.background.background import Background
from cubespot.background.moments import Moments
from cubespot.background.whitening import unit_gain_filters
from cubespot.core.bands import Bands
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.source import ArraySource
from cubespot.io.finding import expand
from cubespot.io.opening import open_cube
from cubespot.simulation.farmland import farmland
from cubespot.simulation.hidden_paint import airborne_wavelengths
from cubespot.simulation.sensor import add_noise, light
from cubespot.spectral.bands import Matched, Sensor
from cubespot.spectral.units import brightness

_HELD_OUT = 4  # one file in four, or a quarter of each file
_SMALLEST_STRIP = 24
_SIMULATED_NM = (340, 2550)
_TRIES = 30
_MOST_NOISE = 0.05
_LOOKALIKE_SHARE = 0.4
_COMMON = 0.03
_LOOKALIKE_LOADING, _NOISE_LOADING = 1e-4, 1e-7


class Farmland:
    """Simulated backgrounds, which get their light and noise after the objects are in."""

    files: tuple[Path, ...] = ()
    noise = 0.0

    def __init__(self, nm: np.ndarray, size: int) -> None:
        self.nm, self.size = nm, size
        sample = farmland((96, 96), nm, np.random.default_rng(0))
        self.cube = Cube(ArraySource(sample), Bands(wavelengths=nm), quantity="reflectance")
        self.pixels = sample[::2, ::2].reshape(-1, len(nm))
        self.notes: tuple[str, ...] = (
            f"The backgrounds are simulated farmland in {len(nm)} bands. A model does better on "
            "real cubes if some are given as --background.",
        )

    def patch(self, split: str, rng: np.random.Generator) -> np.ndarray:
        return farmland((self.size, self.size), self.nm, rng)

    def expose(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        lit = values * light((self.size, self.size), self.nm, rng, variation=0.1)
        return add_noise(lit, self.nm, rng, snr=rng.uniform(50, 200))


class OwnCubes:
    """Patches of real cubes. Training and validation draw on different ground where they can."""

    def __init__(self, cubes: list[Cube], size: int) -> None:
        (self.cube, self.pixels), self.size = cubes[0].screened(), size
        self.files = tuple(file for cube in cubes for file in cube.files)
        self.noise = _band_noise(self.pixels)
        sensor = Sensor.of(self.cube, brightness(self.pixels))
        matched = [sensor.match(cube, self.cube.name) for cube in cubes]
        self.regions, note = _split(matched)
        said = [line for one in matched for line in one.notes]
        self.notes: tuple[str, ...] = (*self.cube.notes, *said, note)

    def patch(self, split: str, rng: np.random.Generator) -> np.ndarray:
        """The first random window that is mostly data, or else the fullest."""
        regions = self.regions[split]
        areas = np.array([region.cube.shape[0] * region.cube.shape[1] for region in regions])
        best, fullest = np.empty(0), 0.0
        for region in (regions[n] for n in rng.choice(len(regions), _TRIES, p=areas / areas.sum())):
            top, left = (
                rng.integers(max(side - self.size, 0) + 1) for side in region.cube.shape[:2]
            )
            rows, cols = slice(top, top + self.size), slice(left, left + self.size)
            values, _ = region.read(rows, cols)
            if (share := float((~np.isnan(values).all(axis=-1)).mean())) > fullest:
                best, fullest = values, share
            if fullest >= 0.5:
                break
        if not fullest:
            raise MismatchError(
                f"The part of the backgrounds kept for the {split} images has hardly any data. "
                "Crop to the valid part with --window."
            )
        return best[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]

    def expose(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return values


class Lookalikes:
    """Finds the targets that a background already holds.

    Left in with no box, they would teach a model to ignore the very things that it should find.
    """

    def __init__(self, targets: np.ndarray, pixels: np.ndarray) -> None:
        self.bands = ~np.isnan(np.vstack([targets, pixels[:1]])).any(axis=0)
        sample = pixels[:, self.bands].astype(float)
        moments = Moments.of(sample).widened(1e-30 * np.eye(sample.shape[1]))
        self.mean = moments.mean
        # A matched filter for each target, which estimates its share of a pixel.
        whiten = Background(moments).principal.whitener(_LOOKALIKE_LOADING)
        weights = unit_gain_filters(whiten, targets[:, self.bands] - self.mean).T
        self.common = ((sample - self.mean) @ weights > _LOOKALIKE_SHARE).mean(axis=0) > _COMMON
        """(targets,): True for those that are so much of the background that they must stay."""
        self.weights = weights[:, ~self.common]

    def find(self, values: np.ndarray) -> np.ndarray:
        """Which of the (..., bands) pixels are largely a target."""
        return ((values[..., self.bands] - self.mean) @ self.weights > _LOOKALIKE_SHARE).any(
            axis=-1
        )

    def blanked(self, patch: np.ndarray) -> np.ndarray:
        """A (rows, cols, bands) patch with no data on and around them."""
        return np.where(binary_dilation(self.find(patch), iterations=2)[..., None], np.nan, patch)


def open_backgrounds(
    names: Sequence[str], size: int, bands: int | None, cube_options: dict[str, Any]
) -> Farmland | OwnCubes:
    """The cubes that `names` give, or farmland if there are none."""
    if names:
        paths = expand(names, stack=not cube_options.get("mosaic"))
        return OwnCubes([open_cube(path, **cube_options) for path in paths], size)
    if not bands and not cube_options:
        return Farmland(airborne_wavelengths(), size)
    if not bands or set(cube_options) != {"wavelengths"}:
        raise OptionError(
            "Simulated backgrounds take --bands and --wavelengths together, such as --bands 31 "
            "--wavelengths 400:1000. The other options for reading cubes need a --background."
        )
    nm = open_cube(np.ones((1, 1, bands)), **cube_options).wavelengths
    if nm is None or nm.min() < _SIMULATED_NM[0] or nm.max() > _SIMULATED_NM[1]:
        raise OptionError(
            "Farmland is simulated only from {} to {} nm. Give a --background.".format(
                *_SIMULATED_NM
            )
        )
    return Farmland(nm, size)


def _split(cubes: list[Matched]) -> tuple[dict[str, list[Matched]], str]:
    if len(cubes) >= _HELD_OUT:
        val = cubes[_HELD_OUT - 1 :: _HELD_OUT]
        note = f"Validation backgrounds come from {', '.join(one.cube.name for one in val)}."
        return {"train": [cube for cube in cubes if cube not in val], "val": val}, note
    regions: dict[str, list[Matched]] = {"train": [], "val": []}
    for one in cubes:
        rows, cols, _ = one.cube.shape
        strip = max(max(rows, cols) // _HELD_OUT, _SMALLEST_STRIP)
        if max(rows, cols) < 2 * strip:
            regions["train"].append(one)
            continue
        for split, span in (("train", slice(0, -strip)), ("val", slice(-strip, None))):
            spans = (span, slice(None)) if rows > cols else (slice(None), span)
            regions[split].append(replace(one, cube=one.cube.window(*spans)))
    if not regions["val"]:
        note = (
            "The backgrounds are too small to split: validation uses the same ground as training."
        )
        return {"train": cubes, "val": cubes}, note
    return regions, "Validation backgrounds come from a strip at the end of each cube."


def _band_noise(pixels: np.ndarray) -> np.ndarray:
    """(bands,) noise, as what is left of each band when predicted from all the others."""
    whiten = Background(Moments.of(np.nan_to_num(pixels))).whitener(_NOISE_LOADING)
    precision = np.sum(whiten**2, axis=1)
    residual = np.where(precision > 0, precision, np.inf) ** -0.5
    # With few bands, most of what is left is the scene and not noise.
    return np.minimum(residual, _MOST_NOISE * np.abs(np.nan_to_num(pixels)).mean(axis=0))
