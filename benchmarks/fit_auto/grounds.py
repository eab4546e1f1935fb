"""Real scenes and spectral libraries, as the raw material of the tasks."""

import re
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import cubespot
from cubespot.benchmark import protocols
from cubespot.io.masks import read_image
from cubespot.simulation.spectra import random_paint

NM = np.arange(380.0, 2510.0, 5.0)
"""The axis on which the libraries are held."""
# Reflectance scenes, in which a library spectrum is at home as it is.
_REFLECTANCE = ("hysu", "muufl-panels", "enmap-potsdam", "cuprite-pixels")
_LIVING = re.compile("grass|tree|water|decid|conif|shrub|leaf", re.IGNORECASE)
_LAST_MINERAL, _FIRST_PLANT = "Zoisite", "Aspen"


@dataclass(frozen=True)
class Ground:
    """A real scene on some bands. Reflectance r would be seen in it as `black + r * white`."""

    name: str
    cube: np.ndarray
    labels: np.ndarray
    """(rows, cols, classes) bool."""
    known: np.ndarray
    """(rows, cols) bool: where the labels can be trusted."""
    response: np.ndarray
    """(len(NM), bands): from a library spectrum to reflectance in these bands."""
    black: np.ndarray
    white: np.ndarray
    spectra: np.ndarray
    """(classes, bands): what was measured of each class on the ground; empty if nothing was."""
    objects: bool
    """Whether the classes are small objects, and not land cover."""

    def seen(self, reflectance):
        """Library spectra in the scene's bands and units."""
        return self.black + reflectance @ self.response * self.white

    def varied(self, rng, *, crop=True):
        """The scene as another sensor or another cut would show it."""
        rows, cols, bands = self.cube.shape
        window = np.s_[:, :]
        if crop and min(rows, cols) > 60:
            height, width = (min(side, int(rng.uniform(30, 170))) for side in (rows, cols))
            top, left = rng.integers(rows - height + 1), rng.integers(cols - width + 1)
            window = np.s_[top : top + height, left : left + width]
        pick = _band_choice(bands, rng)
        turn = (lambda image: image.swapaxes(0, 1)) if rng.random() < 0.5 else (lambda image: image)
        return replace(
            self,
            cube=turn(self.cube[window]) @ pick.astype(np.float32),
            labels=turn(self.labels[window]),
            known=turn(self.known[window]),
            response=self.response @ pick,
            black=self.black @ pick,
            white=self.white @ pick,
            spectra=self.spectra @ pick,
        )


@dataclass(frozen=True)
class Library:
    """Reflectance spectra on `NM`."""

    spectra: np.ndarray
    families: np.ndarray
    """The first word of each name."""
    mineral: np.ndarray
    living: np.ndarray
    """Plants and water, which real scenes hold without a label."""

    def draw(self, rng, *, living=False):
        """A mineral, something man-made or, if allowed, a plant."""
        kind = rng.choice(4, p=[0.2, 0.25, 0.25, 0.3] if living else [0.25, 0.3, 0.45, 0])
        if rng.random() < 0.1:  # blacks and greys are common, and have no feature to be known by
            return np.exp(rng.uniform(-3.7, -0.3) + rng.normal(0, 0.2) * np.log(NM / 1000))
        if kind == 0:
            return random_paint(NM, rng)
        among = [self.mineral, ~self.mineral & ~self.living, self.living][kind - 1]
        return self.spectra[rng.choice(np.flatnonzero(among))]


@cache
def read_library(locate):
    """USGS splib07 and the Berlin urban library, less the samples that the protocols search for."""
    usgs = cubespot.read_library(locate("s07_AV95_envi.sli"))
    names = [spectrum.name for spectrum in usgs]
    last_mineral = max(n for n, name in enumerate(names) if name.startswith(_LAST_MINERAL))
    first_plant = next(n for n, name in enumerate(names) if name.startswith(_FIRST_PLANT))
    urban = cubespot.read_library(locate("library_berlin.sli"))
    searched = (*protocols.MINERALS, "Brick GDS355", "Brilliant")
    rows = []
    for number, spectrum in enumerate([*usgs, *urban]):
        known = np.isfinite(spectrum.values)
        nm, values = spectrum.wavelengths[known], spectrum.values[known]
        if nm.min() > 470 or nm.max() < 2390 or spectrum.name.startswith(searched):
            continue
        order, from_usgs = np.argsort(nm), number < len(usgs)
        values = np.interp(NM, nm[order], values[order]) / (1 if from_usgs else 10_000)
        living = number >= first_plant if from_usgs else bool(_LIVING.search(spectrum.name))
        rows.append(
            (values.clip(0.002, 1.2), spectrum.name.split()[0], number <= last_mineral, living)
        )
    return Library(*map(np.array, zip(*rows, strict=True)))


@cache
def read_grounds(locate):
    """Every scene, by name."""
    found = {}
    for name in dict.fromkeys((*protocols.CLICK_SCENES, *protocols.PAPER_SCENES)):
        cube, truth = protocols.labelled(locate, name)
        found[name] = _ground(name, cube, truth[..., None])
    for name in protocols.AREA_SCENES:
        cube, labels = protocols.land_cover(locate, name)
        classes = labels[..., None] == np.arange(1, labels.max() + 1)
        found[name] = replace(_ground(name, cube, classes), known=labels > 0, objects=False)
    for trials in (list(protocols.field(locate)), list(protocols.panels(locate))):
        name, cube = trials[0].scene, trials[0].cube
        classes = np.dstack([trial.truth for trial in trials])
        found[name] = _ground(name, cube, classes, [trial.target for trial in trials])
    cloths = read_image(f"{locate('muufl-panels.mat')}:labels")[..., 0] > len(protocols.TARPS)
    found["muufl-panels"] = replace(found["muufl-panels"], known=~cloths)
    (trial,) = protocols.minerals(locate)
    classes = trial.truth[..., None] == np.arange(1, len(trial.target) + 1)
    found[trial.scene] = replace(
        _ground(trial.scene, trial.cube, classes, trial.target), objects=False
    )
    for file in ("enmap-potsdam.tif", "aviris-suburb.mat"):
        cube = cubespot.open_cube(locate(file))
        name = file.partition(".")[0]
        found[name] = _ground(name, cube, np.zeros((*cube.shape[:2], 0), bool))
    return found


def _ground(name, cube, labels, spectra=None):
    search = cubespot.detect(cube, spectra, "sam" if spectra else "rx")
    bands = search.scene.bands
    values = np.asarray(cube)[..., bands]
    nm = np.linspace(400, 2450, len(bands)) if cube.wavelengths is None else cube.wavelengths[bands]
    response = np.exp(-0.5 * ((NM[:, None] - nm) / 4) ** 2)
    black, white = np.zeros(len(bands)), np.ones(len(bands))
    if name not in _REFLECTANCE:
        dark, bright = np.nanquantile(values, [0.001, 0.98], axis=(0, 1))
        black = 0.7 * dark.clip(0)
        white = (bright - black).clip(1e-3 * bright.max()) / 0.45
    known = np.ones(values.shape[:2], bool)
    response /= response.sum(axis=0)
    return Ground(name, values, labels, known, response, black, white, search.query.targets, True)


def _band_choice(bands, rng):
    """(bands, fewer): all of them, one range, or that range averaged into a few."""
    draw = rng.random()
    if draw < 0.45:
        return np.eye(bands)
    width = bands if draw > 0.85 else int(bands * rng.uniform(0.25, 0.8))
    start = rng.integers(bands - width + 1) * rng.integers(2)
    count = width if draw < 0.65 else int(np.exp(rng.uniform(np.log(3), np.log(min(width, 70)))))
    pick = np.zeros((bands, count))
    for column, group in enumerate(np.array_split(np.arange(start, start + width), count)):
        group = group[: rng.choice([1, len(group)])]
        pick[group, column] = 1 / len(group)
    return pick
