"""The accuracy protocols of docs/benchmarks.md, as lists of trials on public scenes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from cubespot.core.cube import Cube
from cubespot.core.source import ArraySource
from cubespot.core.spectrum import Spectrum
from cubespot.io.masks import read_image, read_mask
from cubespot.io.opening import open_cube
from cubespot.io.spectra import read_library, read_spectrum
from cubespot.spectral.reconcile import reconcile

Locate = Callable[[str], Path]
"""From a scene file's name to where it is."""

SQUARE = np.ones((3, 3), bool)
PAPER_SCENES = ("abu-beach-1", "hydice-urban", "sandiego-1", "sandiego-2")
CLICK_SCENES = (
    *("sandiego-1", "sandiego-2", "hydice-urban", "abu-airport-1", "abu-airport-2"),
    *("abu-beach-2", "abu-urban-1", "abu-urban-2", "abu-urban-3"),
)
AREA_SCENES = ("indian-pines", "jasper-ridge", "samson")
TARPS = ("Red", "Black", "Blue", "Bamboo Green")
MINERALS = ("Alunite GDS84", "Kaolinite CM9", "Montmorillonite SWy-1", "Chalcedony")
MINERAL_LIBRARY = "USGS_Mineral_Spectral_Library.sli"
_IMPLANTS, _IMPLANT_FILL, _IMPLANT_START = 40, 0.02, 7
_HYSU_PANELS = (slice(20, 64), slice(40, 67))
_SMALLEST_CLASS = 250
_COVERS, _PASTED_NOISE = (0.006, 0.04, 0.27, 0.7), 0.003


@dataclass(frozen=True, eq=False)
class Trial:
    """One search. The detector gets `cube` and `target` alone."""

    scene: str
    name: str
    cube: Cube
    target: Spectrum | list[Spectrum] | np.ndarray
    truth: np.ndarray | None
    """(rows, cols): the number of the material at each pixel, or 0. None where all are absent."""
    unscored: np.ndarray | None = None
    """(rows, cols) bool: pixels that count as neither target nor background."""


def largest_objects(truth: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The image with its objects numbered, and the numbers of the largest."""
    labels, _ = ndimage.label(truth, SQUARE)
    return labels, np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")[:count] + 1


def click(locate: Locate) -> Iterator[Trial]:
    """One pixel of each of the three largest objects must find the other objects."""
    for scene in CLICK_SCENES:
        cube, truth = labelled(locate, scene)
        labels, largest = largest_objects(truth, 3)
        for label in largest:
            places = np.argwhere(labels == label)
            row, col = places[np.argmin(np.sum((places - places.mean(axis=0)) ** 2, axis=1))]
            unscored = ndimage.binary_dilation(labels == label, SQUARE)
            yield Trial(scene, f"{row},{col}", cube, cube[row, col], truth, unscored)


def field(locate: Locate) -> Iterator[Trial]:
    """Spectra measured on the ground must find their own panels and not the others."""
    cube, spectra = _hysu(locate)
    masks = read_image(f"{locate('hysu-masks.mat')}:materials") > 0
    for index, spectrum in enumerate(spectra):
        yield Trial("hysu", spectrum.name, cube, spectrum, masks[..., index])


def implant(locate: Locate) -> Iterator[Trial]:
    """Library spectra mixed at 2% into 40 pixels of a satellite scene."""
    cube, spectra = _enmap(locate)
    values = cube.read()
    rows, cols = np.nonzero(np.isfinite(read_image(cube)).any(axis=2))
    chosen = np.arange(_IMPLANTS) * len(rows) // _IMPLANTS + _IMPLANT_START
    truth = np.zeros(cube.shape[:2], bool)
    truth[rows[chosen], cols[chosen]] = True
    for name, target in spectra:
        mixed = values.copy()
        mixed[truth] += _IMPLANT_FILL * (target - mixed[truth])
        yield Trial("enmap-potsdam", name, Cube(ArraySource(mixed)), target, truth)


def area(locate: Locate) -> Iterator[Trial]:
    """One inner pixel of a land-cover class must map the class."""
    for scene in AREA_SCENES:
        cube, labels = land_cover(locate, scene)
        for label in np.flatnonzero(np.bincount(labels.ravel())[1:] >= _SMALLEST_CLASS) + 1:
            inner = np.argwhere(ndimage.binary_erosion(labels == label, SQUARE))
            for row, col in inner[len(inner) * np.array([1, 3, 5]) // 6]:
                name = f"class {label} at {row},{col}"
                yield Trial(scene, name, cube, cube[row, col], labels == label, labels == 0)


def panels(locate: Locate) -> Iterator[Trial]:
    """Laboratory spectra of four cloths must list their tarps."""
    cube, labels = land_cover(locate, "muufl-panels")
    for label, name in enumerate(TARPS, 1):
        spectrum = read_spectrum(locate("muufl-lab-spectra.mat"), name)
        yield Trial("muufl-panels", name, cube, spectrum, labels == label)


def crowd(locate: Locate) -> Iterator[Trial]:
    """The green tarp's own pixels, pasted as a square over more and more of the scene."""
    *_, green = panels(locate)
    values, rng = green.cube.read(), np.random.default_rng(0)
    pixels = values[ndimage.binary_erosion(green.truth, SQUARE)]
    for cover in _COVERS:
        side = round((cover * values.shape[0] * values.shape[1]) ** 0.5)
        truth = np.zeros(values.shape[:2], bool)
        truth[-side:, :side] = True
        pasted = values.copy()
        pasted[truth] = rng.normal(rng.choice(pixels, side * side), _PASTED_NOISE)
        cube = replace(green.cube, source=ArraySource(pasted))
        yield replace(green, name=f"{cover:.1%}", cube=cube, truth=truth, unscored=green.truth)


def minerals(locate: Locate) -> Iterator[Trial]:
    """Four library minerals, searched together, must each claim their own pixels."""
    cube, labels = land_cover(locate, "cuprite-pixels")
    spectra = [read_spectrum(locate(MINERAL_LIBRARY), name) for name in MINERALS]
    truth = np.where(labels <= len(MINERALS), labels, 0)
    yield Trial("cuprite-pixels", "four minerals", cube, spectra, truth, truth == 0)


def absent(locate: Locate) -> Iterator[Trial]:
    """Scenes without the material must give an empty list."""
    cube, spectra = _hysu(locate)
    keep = np.ones(cube.shape[:2], bool)
    keep[_HYSU_PANELS] = False
    for spectrum in spectra:
        yield Trial("hysu", spectrum.name, replace(cube, mask=keep), spectrum, None)
    cube, implants = _enmap(locate)
    cube = Cube(ArraySource(cube.read()))
    for name, target in implants:
        if "brick" not in name.lower():
            yield Trial("enmap-potsdam", name, cube, target, None)


def library(locate: Locate) -> Iterator[Trial]:
    """A whole mineral library must list next to nothing on a campus."""
    cube, _ = land_cover(locate, "muufl-panels")
    yield Trial("muufl-panels", "481 minerals", cube, read_library(locate(MINERAL_LIBRARY)), None)


def noise(locate: Locate) -> Iterator[Trial]:
    """Four million pixels of simulated Gaussian noise must list nothing."""
    rng = np.random.default_rng(0)
    values = 0.3 + 0.01 * rng.standard_normal((6000, 700, 12), np.float32)
    target = 0.3 + 0.03 * rng.standard_normal(12)
    yield Trial("noise", "12 bands", Cube(ArraySource(values)), target, None)


def central(locate: Locate) -> Iterator[Trial]:
    """The diffusion paper's scenes, with the truth pixel nearest the truth's mean."""
    for trial in paper(locate):
        pixels = trial.cube.read()[trial.truth]
        nearest = np.argmin(np.linalg.norm(pixels - np.asarray(trial.target), axis=1))
        yield replace(trial, name="central pixel", target=pixels[nearest])


def paper(locate: Locate) -> Iterator[Trial]:
    """The diffusion paper's scenes, with the truth's mean. This leaks the labels to a filter."""
    for scene in PAPER_SCENES:
        cube, truth = labelled(locate, scene)
        yield Trial(scene, "truth mean", cube, cube.read()[truth].mean(axis=0, dtype=float), truth)


def labelled(locate: Locate, scene: str) -> tuple[Cube, np.ndarray]:
    """A scene of objects, and their (rows, cols) mask."""
    path = locate(f"{scene}.mat")
    cube = open_cube(path)
    return cube, read_mask(f"{path}:map", cube.shape[:2])


def land_cover(locate: Locate, scene: str) -> tuple[Cube, np.ndarray]:
    """A scene of classes, and each pixel's class number; 0 is unlabelled."""
    path = locate(f"{scene}.mat")
    if scene != "jasper-ridge":
        return open_cube(path), read_image(f"{path}:labels")[..., 0].astype(int)
    shares = read_image(f"{path}:S_GT")
    return open_cube(path), np.where(shares.max(axis=2) > 0.5, shares.argmax(axis=2) + 1, 0)


def _hysu(locate: Locate) -> tuple[Cube, list[Spectrum]]:
    locate("hysu-full.hdr")
    return open_cube(locate("hysu-full.tif")), read_library(locate("hysu-field-spectra.txt"))[:5]


def _enmap(locate: Locate) -> tuple[Cube, list[tuple[str, np.ndarray]]]:
    """The scene, and each implant as a vector on its bands."""
    cube = open_cube(locate("enmap-potsdam.tif"))
    matched = reconcile(read_library(locate("enmap-implants.csv")), *cube.screened())
    return cube, list(zip(matched.names, matched.values, strict=True))
