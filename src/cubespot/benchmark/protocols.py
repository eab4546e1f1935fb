"""The accuracy protocols of docs/benchmarks.md, as lists of trials on public scenes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.source import ArraySource
from cubespot.core.spectrum import Spectrum
from cubespot.io.masks import read_image, read_mask
from cubespot.io.opening import open_cube
from cubespot.io.spectra import read_library
from cubespot.spectral.reconcile import reconcile

Locate = Callable[[str], Path]
"""From a scene file's name to where it is."""

PAPER_SCENES = ("abu-beach-1", "hydice-urban", "sandiego-1", "sandiego-2")
CLICK_SCENES = (
    *("sandiego-1", "sandiego-2", "hydice-urban", "abu-airport-1", "abu-airport-2"),
    *("abu-beach-2", "abu-urban-1", "abu-urban-2", "abu-urban-3"),
)
_IMPLANTS, _IMPLANT_FILL, _IMPLANT_START = 40, 0.02, 7
_HYSU_PANELS = (slice(20, 64), slice(40, 67))


@dataclass(frozen=True, eq=False)
class Trial:
    """One search. The detector gets `cube` and `target` alone."""

    scene: str
    name: str
    cube: Cube
    target: Spectrum | np.ndarray
    truth: np.ndarray | None
    """(rows, cols) bool; None where the material is absent."""
    unscored: np.ndarray | None = None
    """(rows, cols) bool: pixels that count as neither target nor background."""


def click(locate: Locate) -> Iterator[Trial]:
    """One pixel of each of the three largest objects must find the other objects."""
    from scipy import ndimage

    square = np.ones((3, 3), bool)
    for scene in CLICK_SCENES:
        cube, truth = _labelled(locate, scene)
        labels, _ = ndimage.label(truth, square)
        largest = np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")[:3] + 1
        for label in largest:
            places = np.argwhere(labels == label)
            row, col = places[np.argmin(np.sum((places - places.mean(axis=0)) ** 2, axis=1))]
            unscored = ndimage.binary_dilation(labels == label, square)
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


def central(locate: Locate) -> Iterator[Trial]:
    """The diffusion paper's scenes, with the truth pixel nearest the truth's mean."""
    for trial in paper(locate):
        pixels = trial.cube.read()[trial.truth]
        nearest = np.argmin(np.linalg.norm(pixels - np.asarray(trial.target), axis=1))
        yield replace(trial, name="central pixel", target=pixels[nearest])


def paper(locate: Locate) -> Iterator[Trial]:
    """The diffusion paper's scenes, with the truth's mean. This leaks the labels to a filter."""
    for scene in PAPER_SCENES:
        cube, truth = _labelled(locate, scene)
        yield Trial(scene, "truth mean", cube, cube.read()[truth].mean(axis=0, dtype=float), truth)


PROTOCOLS: dict[str, Callable[[Locate], Iterator[Trial]]] = {
    "click": click,
    "field": field,
    "implant": implant,
    "absent": absent,
    "central": central,
    "paper": paper,
}


def _labelled(locate: Locate, scene: str) -> tuple[Cube, np.ndarray]:
    path = locate(f"{scene}.mat")
    cube = open_cube(path)
    return cube, read_mask(f"{path}:map", cube.shape[:2])


def _hysu(locate: Locate) -> tuple[Cube, list[Spectrum]]:
    locate("hysu-full.hdr")
    return open_cube(locate("hysu-full.tif")), read_library(locate("hysu-field-spectra.txt"))[:5]


def _enmap(locate: Locate) -> tuple[Cube, list[tuple[str, np.ndarray]]]:
    """The scene, and each implant as a vector on its bands."""
    cube = open_cube(locate("enmap-potsdam.tif"))
    matched = reconcile(read_library(locate("enmap-implants.csv")), *cube.screened())
    return cube, list(zip(matched.names, matched.values, strict=True))
