"""A scene's background as an object of its own: fitted once, saved, and shared between scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np

from cubespot.background.estimate import estimate_moments
from cubespot.background.moments import Moments
from cubespot.background.whitening import Basis
from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError, ReadError
from cubespot.core.files import atomic_file, check_outputs
from cubespot.io.containers import open_container
from cubespot.io.opening import CubeLike, open_cube
from cubespot.io.reading import existing_file, reading
from cubespot.spectral.bands import Sensor
from cubespot.spectral.units import brightness, cube_factor

FORMAT_VERSION = 1
_VERSION_KEY = "cubespot_background"


@dataclass(frozen=True, eq=False, repr=False)
class Background:
    """The mean, covariance and whitening of a scene. Make one with `Background.of`.

    Examples
    --------
    >>> monday, tuesday = np.random.default_rng(0).normal(0.3, 0.02, (2, 40, 50, 8))
    >>> background = cubespot.Background.of(monday)
    >>> background
    <Background: 2,000 pixels, 8 bands>
    >>> tuesday[5, 7] = paint = np.linspace(0.1, 0.6, 8)
    >>> [found.box for found in cubespot.detect(tuesday, paint, background=background).detections()]
    [(5, 7, 6, 8)]
    """

    moments: Moments
    bands: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """Which of the sensor's bands the moments are of."""
    sensor: Sensor | None = None
    """The bands and units of its cube; None for one that a detector fits to some pixels."""
    foreign: bool = False
    """Whether it is of other pixels than are being searched. Detectors then take it as it is,
    where they would take the likely targets out of a scene's own."""

    @classmethod
    def of(cls, cube: CubeLike | Sequence[Cube | str | PathLike[str]]) -> "Background":
        """Fit a background to the valid pixels of a cube, in one pass.

        Parameters
        ----------
        cube
            Anything that `open_cube` takes; or a list of cubes and paths of one sensor, to pool.

        Returns
        -------
        Background
            On the bands that are usable in all of them.
        """
        named = (Cube, str, PathLike, np.ndarray)
        many = isinstance(cube, list | tuple) and all(
            isinstance(part, named) and getattr(part, "ndim", 3) == 3 for part in cube
        )
        parts: Any = cube if many else [cube]
        pooled = None
        for part in parts:
            opened, sample = open_cube(part).screened()
            scene, moments, _ = estimate_moments(opened, sample)
            own = cls(moments, scene.bands, Sensor.of(opened, brightness(sample)))
            if pooled is not None:
                both = moments + pooled.on_bands_of(opened, sample).select(scene.bands)
                shared = ~np.isnan(both.mean)
                own = replace(own, moments=both.select(shared), bands=scene.bands[shared])
            pooled = own
        if pooled is None:
            raise OptionError("A background needs at least one cube.")
        return pooled

    @property
    def count(self) -> int:
        """How many pixels it was fitted to."""
        return self.moments.count

    @property
    def mean(self) -> np.ndarray:
        """(bands,) float64."""
        return self.moments.mean

    @property
    def covariance(self) -> np.ndarray:
        """(bands, bands) float64, unbiased."""
        return self.moments.covariance

    @cached_property
    def basis(self) -> Basis:
        """The axes of the covariance, with each band scaled to unit spread."""
        return Basis.of(self.covariance, self.count)

    @cached_property
    def principal(self) -> Basis:
        """The axes of the covariance, with all bands scaled alike."""
        return Basis.principal(self.covariance)

    def whitener(self, loading: float = 0.0) -> np.ndarray:
        """The matrix W for which `(x - mean) @ W` has unit covariance.

        Parameters
        ----------
        loading
            The share of each band's variance to add to the diagonal first.

        Returns
        -------
        numpy.ndarray
            (bands, rank). Directions in which no pixel varies are left out.
        """
        return self.basis.whitener(loading)

    def on_bands_of(self, cube: Cube, sample: np.ndarray) -> Moments:
        """The moments on a screened cube's bands and in its units; NaN where there are none."""
        assert self.sensor is not None
        order = self.sensor.band_order(cube, "the background")
        factor = cube_factor(cube, brightness(sample), self.sensor.level, "the background")
        places, size = self.bands if order is None else order[self.bands], cube.shape[2]
        mean, scatter = np.full(size, np.nan), np.zeros((size, size))
        mean[places] = self.mean / factor
        scatter[np.ix_(places, places)] = self.moments.scatter / factor**2
        return Moments(self.count, mean, scatter)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write it as a NumPy .npz file of plain numbers.

        Parameters
        ----------
        path
            The file to write.
        overwrite
            Replace a background that is already there.

        Returns
        -------
        pathlib.Path
            That file.

        Examples
        --------
        >>> cube = np.random.default_rng(0).normal(0.3, 0.02, (40, 50, 8))
        >>> cubespot.Background.load(cubespot.Background.of(cube).save("monday.npz")).count
        2000
        """
        assert self.sensor is not None
        path, sensor = Path(path), self.sensor
        check_outputs([path], ours=[path] if is_saved_background(path) else [], overwrite=overwrite)
        arrays = {_VERSION_KEY: FORMAT_VERSION, **vars(self.moments), "bands": self.bands}
        arrays |= {"sensor_bands": sensor.bands, "level": sensor.level}
        if sensor.wavelengths is not None:
            arrays["wavelengths"] = sensor.wavelengths
        with atomic_file(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)
        return path

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Background":
        """Read a background that this release or an earlier one saved. No code in it is run.

        Parameters
        ----------
        path
            The file that `save` wrote.

        Returns
        -------
        Background
        """
        path = existing_file(path)
        if not is_saved_background(path):
            raise ReadError(f"{path} is not a saved background. Fit one with Background.of.")
        with reading(path, "a background"):
            container = open_container(path, ".npz")
            assert container is not None
            saved = {name: variable.load() for name, variable in container.variables.items()}
            if saved[_VERSION_KEY] > FORMAT_VERSION:
                raise ReadError(f"{path} was written by a later cubespot. Upgrade to read it.")
            sensor = Sensor(
                int(saved["sensor_bands"]), saved.get("wavelengths"), float(saved["level"])
            )
            bands = np.arange(sensor.bands)[saved["bands"]]
            mean, scatter = (
                saved["mean"].reshape(bands.shape),
                saved["scatter"].reshape(bands.shape * 2),
            )
            if not (np.isfinite(mean).all() and np.isfinite(scatter).all()):
                raise ValueError("its values are not finite")
        return cls(Moments(int(saved["count"]), mean, scatter), bands, sensor)

    def __repr__(self) -> str:
        return f"<Background: {self.count:,} pixels, {len(self.mean)} bands>"


def is_saved_background(path: Path) -> bool:
    """Whether `Background.save` wrote this file."""
    if not is_zipfile(path):
        return False
    with reading(path, "a background"), ZipFile(path) as archive:
        return f"{_VERSION_KEY}.npy" in archive.namelist()
