from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr

from cubespot.core.errors import MismatchError
from cubespot.core.resampling import resample, widths_from_spacing
from cubespot.core.spectrum import Spectrum
from cubespot.io.opening import open_cube
from cubespot.spectral.reconcile import reconcile

NM = np.arange(420.0, 2400, 10)
FINE = np.arange(350.0, 2501)


def paint(nm):
    return 0.3 + 0.15 * np.sin(nm / 130)


@pytest.fixture
def pixels(rng):
    """Reflectance from dark water to a bright roof."""
    shapes = 1 + 0.4 * np.sin(NM / rng.uniform(200, 900, (600, 1)) + rng.uniform(0, 6, (600, 1)))
    return shapes * np.geomspace(0.04, 0.55, 600)[:, None]


def fit(spectra, pixels, target_scale=None, **options):
    cube = open_cube(pixels[None].astype(np.float32), **{"wavelengths": NM} | options)
    spectra = spectra if isinstance(spectra, list) else [spectra]
    spectra = [s if isinstance(s, Spectrum) else Spectrum(s) for s in spectra]
    return reconcile(spectra, cube, cube.read()[0], target_scale=target_scale)


@pytest.mark.parametrize("step", [0.5, 3, 11])
def test_resampling_agrees_with_the_closed_form(step):
    # A Gaussian response damps a sine by exp(-(sigma * frequency)^2 / 2) and blurs an edge to erf.
    axis, fwhm = np.arange(300, 2600, step), np.linspace(20, 60, NM.size)
    sigma = fwhm / 2.35482
    wave, edge = resample(np.array([paint(axis), ndtr((axis - 900) / 80)]), axis, NM, fwhm)
    assert_allclose(wave, 0.3 + (paint(NM) - 0.3) * np.exp(-((sigma / 130) ** 2) / 2), atol=2e-4)
    assert_allclose(edge, ndtr((NM - 900) / np.hypot(80, sigma)), atol=5e-4)


def test_widths_ignore_removed_bands_and_overlaps():
    centres = np.r_[400:1000:10, 905:1300:10, 1500:1800:10].astype(float)
    assert_array_equal(widths_from_spacing(centres), 10)


@pytest.mark.parametrize("unit", [1, 1000])
@pytest.mark.parametrize("order", [np.s_[:], np.s_[::-1], np.r_[0:650, 600:2151]])
def test_units_and_order_make_no_difference(pixels, unit, order):
    fitted = fit(Spectrum(paint(FINE)[order], FINE[order] / unit), pixels)
    assert_allclose(fitted.values[0], paint(NM), atol=2e-4)


def test_a_spectrum_on_the_cubes_bands_is_not_blurred(pixels, rng):
    spiky = rng.uniform(0.1, 0.5, NM.size)
    for keep in (np.s_[:], np.s_[::-1], np.r_[0:90, 105:190]):
        expected = np.full(NM.size, np.nan)
        expected[keep] = spiky[keep]
        assert_array_equal(fit(Spectrum(spiky[keep], NM[keep]), pixels).values[0], expected)


def test_a_descending_spectrum_is_turned_for_a_cube_without_wavelengths(pixels):
    fitted = fit(Spectrum(paint(NM)[::-1], NM[::-1]), pixels, wavelengths=None)
    assert_array_equal(fitted.values[0], paint(NM))


def test_nothing_is_extrapolated_or_bridged(pixels):
    axis = FINE[(FINE >= 500) & (FINE <= 2000) & ((FINE <= 1340) | (FINE >= 1460))]
    values = np.where((axis > 1800) & (axis < 1900), -1.23e34, paint(axis))
    fitted = fit(Spectrum(values, axis), pixels)
    covered = np.r_[510:1340:10, 1470:1800:10, 1910:2000:10]
    assert_array_equal(NM[~np.isnan(fitted.values[0])], covered)
    assert "1-9, 93-105, 139-149, 159-198" in fitted.notes[-1]


@pytest.mark.parametrize("brightness", [0.2, 1, 1.6])
@pytest.mark.parametrize("target_unit", [1, 100, 10000])
@pytest.mark.parametrize("cube_unit", [1, 100, 10000])
def test_conventions_are_matched_and_stated(pixels, brightness, target_unit, cube_unit):
    fitted = fit(paint(NM) * brightness * target_unit, pixels * cube_unit)
    assert_allclose(fitted.values[0], paint(NM) * brightness * cube_unit)
    assert len(fitted.notes) == (target_unit != cube_unit)


@pytest.mark.parametrize("unit", [1, 100, 592, 10000])
@pytest.mark.parametrize("brightness", [0.03, 0.1, 2.5])
def test_dark_and_bright_targets_are_left_alone(pixels, unit, brightness):
    target = paint(NM) * brightness * unit
    assert_array_equal(fit(target, pixels * unit).values[0], target)


@pytest.mark.parametrize("brightness", [0.01, 30])
def test_a_pixel_of_the_scene_is_left_alone_though_the_sample_misses_it(pixels, brightness):
    pixels[0] = paint(NM) * brightness
    cube = open_cube(pixels[None] * 1e4)
    fitted = reconcile([Spectrum(pixels[0] * 1e4)], cube, cube.read()[0, 1:])
    assert_array_equal(fitted.values[0], pixels[0] * 1e4)


def test_a_bright_target_within_the_range_of_the_scene_is_left_alone(pixels):
    pixels[-5:] *= 6
    assert_array_equal(fit(paint(NM) * 10, pixels).values[0], paint(NM) * 10)


def test_centred_data_follows_no_convention(rng):
    assert not fit(paint(NM) * 40, rng.normal(size=(300, NM.size))).notes


def test_a_doubtful_scale_stops_and_names_the_option(pixels):
    with pytest.raises(MismatchError, match="--target-scale"):
        fit(paint(NM), pixels * 592)
    assert_allclose(fit(paint(NM), pixels * 592, target_scale=592).values[0], paint(NM) * 592)


def test_a_library_shares_one_scale_and_skips_short_spectra(pixels):
    rows = [paint(FINE) * 1e4 * brightness for brightness in (1, 0.01, 1.5, 0.8, 1)]
    rows[3][FINE > 1000], rows[4][FINE < 445] = np.nan, np.nan
    library = [Spectrum(row, FINE, f"s{i}", path=Path("a.sli")) for i, row in enumerate(rows)]
    fitted = fit(library, pixels)
    assert (fitted.names, fitted.kept) == (("s0", "s1", "s2", "s4"), (0, 1, 2, 4))
    assert np.isnan(fitted.values[:, :3]).all()
    assert_allclose(fitted.values[1, 3:], paint(NM[3:]) * 0.01, atol=1e-5)
    assert any("'s3' is skipped" in note for note in fitted.notes)


def test_no_factor_relates_reflectance_to_radiance(pixels):
    for target in (Spectrum(paint(NM), quantity="reflectance"), Spectrum(paint(NM))):
        with pytest.raises(MismatchError, match="radiance"):
            fit(target, pixels * 100, quantity="radiance")


def test_radiance_is_known_by_its_absorptions(pixels):
    air = 1 - 0.5 * np.exp(-(((NM - 761) / 6) ** 2)) - 0.7 * np.exp(-(((NM - 940) / 25) ** 2))
    with pytest.raises(MismatchError, match="absorptions of radiance"):
        fit(paint(NM), pixels * air * 1e4)
    assert not fit(paint(NM) * air * 1e4, pixels * air * 1e4).notes


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (Spectrum(paint(FINE), FINE), {"wavelengths": None}, "2151 values.*--wavelengths"),
        (paint(NM)[1:], {}, "197 values.*198 bands"),
        (Spectrum(paint(FINE), FINE + 7000), {}, "7350-9500 nm.*420-2390 nm"),
        (np.full(NM.size, np.nan), {}, "missing in every band"),
        (np.zeros(NM.size), {}, "zero"),
    ],
)
def test_what_cannot_fit_says_why(pixels, target, options, message):
    with pytest.raises(MismatchError, match=message):
        fit(target, pixels, **options)
