"""A scene in any units gives the clean result or a stop; radiance is corrected."""

import numpy as np
import pytest
from scenes import peaks, planted
from scipy.special import expit

import cubespot
from cubespot.benchmark import measures, protocols
from cubespot.benchmark.public_scenes import PublicScenes
from cubespot.core.errors import MismatchError
from cubespot.core.resampling import widths_from_spacing

NM = np.arange(420.0, 1000, 8)
PAINT = cubespot.Spectrum(
    0.08 + 0.4 * np.exp(-(((NM - 480) / 60) ** 2)) + 0.2 * expit((NM - 850) / 30), NM
)
PLACES = [(5, 7), (30, 40)]


def landscape(rng):
    """Simulated grass, soil, roofs and water, with two pixels of paint."""
    grass = 0.035 + 0.05 * np.exp(-(((NM - 550) / 35) ** 2)) + 0.42 * expit((NM - 720) / 12)
    kinds = [
        grass,
        np.linspace(0.08, 0.35, len(NM)),
        0.35 + 0 * NM,
        np.linspace(0.04, 0.01, len(NM)),
    ]
    cube = (
        rng.dirichlet([0.5, 0.2, 0.1, 0.15], (60, 70)) @ kinds * rng.uniform(0.8, 1.15, (60, 70, 1))
    )
    return planted(cube + rng.normal(0, 0.002, cube.shape), PAINT.values, PLACES)[0]


def under_the_sun(reflectance, nm, haze=0.08):
    """Simulated radiance: a black-body Sun, scattering, oxygen, water vapour and haze."""
    air = np.exp(-0.25 * (nm / 550) ** -1.3 - 0.1 * (nm / 550) ** -4)
    for centre, width, depth in (761, 6, 0.6), (720, 10, 0.15), (820, 12, 0.2), (940, 28, 0.7):
        air *= 1 - depth * np.exp(-(((nm - centre) / width) ** 2))
    sun = 4e17 * nm**-5 / np.expm1(2490 / nm)
    return (sun * (reflectance * air + haze * (nm / 450) ** -3 * air**0.5)).astype(np.float32)


@pytest.mark.parametrize("wavelengths", [NM, None], ids=["nm", "bands"])
@pytest.mark.parametrize(
    ("gain", "offset"),
    [(255, 0), (1000, 0), (4095, 0), (32768, 0), (65535, 0), (1e4, 1000), (36364, 7273)],
)
def test_odd_units_stop_until_they_are_given(gain, offset, wavelengths, rng):
    stored = (landscape(rng) * gain + offset).round().clip(0).astype(np.uint16)
    with pytest.raises(MismatchError, match="--scale and --offset"):
        cubespot.detect(stored, PAINT, wavelengths=wavelengths)
    units = {"scale": 1 / gain, "offset": -offset / gain}
    assert peaks(cubespot.detect(stored, PAINT, wavelengths=wavelengths, **units)) == PLACES


@pytest.mark.parametrize("gain", [100, 1e4])
def test_the_conventions_need_no_option(gain, rng):
    assert peaks(cubespot.detect(landscape(rng) * gain, PAINT, wavelengths=NM)) == PLACES


def test_an_offset_in_fractions_shows_in_the_plants(rng):
    with pytest.raises(MismatchError, match="darkest pixels"):
        cubespot.detect(landscape(rng) + 0.1, PAINT, wavelengths=NM)


def test_a_pale_scene_is_taken_where_the_target_bears_its_units_out(rng):
    cube = planted(rng.normal(0.3, 0.01, (40, 50, len(NM))), PAINT.values, PLACES)[0]
    assert peaks(cubespot.detect(cube * 1e4, PAINT)) == PLACES


def test_a_target_in_the_scenes_own_odd_units_is_left_alone(rng):
    result = cubespot.detect(landscape(rng) * 4095, PAINT.values * 4095, wavelengths=NM)
    assert peaks(result) == PLACES


@pytest.mark.parametrize(("scene", "target"), [(1e4, 100), (100, 1)])
def test_water_is_not_taken_for_land_on_the_convention_below(scene, target, rng):
    water = np.linspace(0.06, 0.02, len(NM)) * rng.uniform(0.8, 1.2, (40, 50, 1))
    with pytest.raises(MismatchError, match=r"--target-scale.*perhaps 100"):
        cubespot.detect(rng.normal(water, 0.002) * scene, PAINT.values * target)


def test_a_gas_is_no_target(rng):
    with pytest.raises(MismatchError, match="gas's absorption"):
        cubespot.detect(landscape(rng), -1e-5 * PAINT.values)


@pytest.mark.parametrize("gain", [1e-3, 1, 100])
def test_radiance_is_corrected_whatever_its_scale(gain, rng, tmp_path):
    truth = landscape(rng)
    cube = cubespot.open_cube(gain * under_the_sun(truth, NM), wavelengths=NM)
    result = cubespot.detect(cube, PAINT)
    assert peaks(result) == PLACES
    assert "corrected to reflectance" in " ".join(result.notes)
    cubespot.convert(cube, tmp_path / "a.tif", reflectance=True)
    written = cubespot.open_cube(tmp_path / "a.tif").read()
    assert np.isnan(written[0, 0, abs(NM - 945) < 15]).all()
    assert np.nanmean(abs(written - truth)) < 0.035


def test_real_tarps_under_a_simulated_atmosphere(data):
    figures = []
    for trial in protocols.panels(PublicScenes(data)):
        nm = trial.cube.wavelengths
        result = cubespot.detect(under_the_sun(trial.cube.read(), nm), trial.target, wavelengths=nm)
        figures.append(list(measures.tarp(trial, result).values()))
    found, false = np.sum(figures, axis=0)
    assert found >= 3 and false <= 3


def test_real_radiance_is_found_by_its_field_spectrum(data):
    """Two measured surfaces give the atmosphere for an EnMAP scene, and the third is put in it."""
    names = "AstroGreenBaseball", "AstroRedBaseball", "BeckmanLawn"
    scene = cubespot.open_cube(data / "scenes/enmap-potsdam.tif", window="96:160,32:160")
    nm, files = scene.wavelengths, [f"{data}/calibration/pasadena/{name}" for name in names]
    seen, field = (
        np.array([np.interp(nm, *np.loadtxt(f"{file}-{kind}.txt")[:, :2].T) for file in files])
        for kind in ("radiance", "field")
    )
    haze = 0.6 * (nm / 450) ** -4.5
    for turf, others in (0, [1, 2]), (1, [0, 2]):
        cube = haze + scene.read() * (seen[others] - haze).sum(0) / field[others].sum(0).clip(0.01)
        cube[20:23, 60:63] = seen[turf]
        found = cubespot.detect(cube, cubespot.Spectrum(field[turf], nm), wavelengths=nm)
        assert found.mask[21, 61] and found.scores[21, 61] > np.nanquantile(found.scores, 0.995)


def test_band_widths_do_not_depend_on_the_order_of_overlapping_detectors():
    centres = np.r_[400:1000:10, 905:1500:10].astype(float)
    np.testing.assert_array_equal(widths_from_spacing(np.sort(centres)), 10)
