"""Fixtures: a simulated georeferenced field with two paints in it, and its search."""

from dataclasses import replace

import numpy as np
import pytest
import rasterio

import cubespot
from cubespot.core.spectrum import Spectrum
from cubespot.materials.maps import ScoreMaps

WAVELENGTHS = np.linspace(420, 980, 24)
GRID = rasterio.Affine(2, 0.5, 500_000, 0.5, -2, 5_300_000)


@pytest.fixture(scope="session")
def paints():
    """Two simulated materials."""
    bumps = (0.1 + 0.6 * np.exp(-(((WAVELENGTHS - peak) / 50) ** 2)) for peak in (470, 760))
    return [Spectrum(v, WAVELENGTHS, name) for v, name in zip(bumps, ("blue", "red"), strict=True)]


@pytest.fixture(scope="session")
def values(paints):
    """A simulated 60 x 80 scene: blue at [10:13, 20:24] and [40, 61], red at [30:32, 8:10]."""
    rng = np.random.default_rng(1)
    ground = np.linspace(0.15, 0.35, 24) * rng.uniform(0.7, 1.3, (60, 80, 1))
    ground[10:13, 20:24] = ground[40, 61] = paints[0].values
    ground[30:32, 8:10] = paints[1].values
    cube = (ground + rng.normal(0, 0.004, ground.shape)).astype(np.float32)
    cube[..., 5] = 0.2
    cube[50, 70:] = cube[51, :3] = np.nan
    cube.flags.writeable = False
    return cube


@pytest.fixture(scope="session")
def scene_file(tmp_path_factory, values):
    """That scene as a GeoTIFF on a rotated UTM grid, written by GDAL."""
    path = tmp_path_factory.mktemp("input") / "field.tif"
    layout = {"height": 60, "width": 80, "count": 24, "dtype": "float32"}
    with rasterio.open(path, "w", crs="EPSG:32632", transform=GRID, **layout) as file:
        file.write(values.transpose(2, 0, 1))
        for band, nm in enumerate(WAVELENGTHS, 1):
            file.update_tags(band, wavelength=nm, wavelength_units="Nanometers")
    return path


@pytest.fixture(scope="session")
def result(scene_file, paints):
    return cubespot.detect(scene_file, paints, method="mf")


@pytest.fixture(scope="session")
def with_scores():
    """Give a result other scores and thresholds, so that a test knows what is detected."""

    def change(result, layers, thresholds, confirm=False):
        maps = ScoreMaps.of(np.asarray(layers, np.float32))
        changed = replace(result, maps=maps, confirm=confirm)
        vars(changed)["thresholds"] = tuple(thresholds)
        return changed

    return change
