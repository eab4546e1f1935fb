import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import write
from sklearn.metrics import roc_auc_score

from cubespot.core.errors import CubespotError
from cubespot.io.labels import read_dataset
from cubespot.io.rasters import write_raster
from cubespot.simulation.camouflage import WAVELENGTHS, pair_spectra
from cubespot.simulation.dataset import simulate
from cubespot.simulation.hidden_paint import material_scene
from cubespot.simulation.sensor import light, rgb_response
from cubespot.simulation.shapes import Item, place
from cubespot.simulation.textures import WIDTHS

SEEDS = st.integers(0, 2**32).map(np.random.default_rng)


def test_the_paint_hides_in_rgb_but_not_in_its_spectrum():
    scene = material_scene(rows=64, cols=80)
    values, paint = scene.cube.read().astype(float), scene.target.values
    whole = scene.fractions == 1
    assert whole.sum() == 28
    assert scene.fractions[scene.truth & ~whole].min() == pytest.approx(0.15)

    def oddness(pixels):
        pixels = pixels.reshape(-1, pixels.shape[-1]) - pixels.mean(axis=(0, 1))
        return np.einsum("ij,ij->i", pixels @ np.linalg.inv(np.cov(pixels.T)), pixels)

    colours = values @ rgb_response(scene.cube.wavelengths)
    assert roc_auc_score(scene.truth.ravel(), oddness(colours)) < 0.8
    centred = values - values.mean(axis=(0, 1))
    weights = np.linalg.solve(
        np.cov(centred.reshape(-1, len(paint)).T), paint - values.mean((0, 1))
    )
    assert roc_auc_score(scene.truth.ravel(), (centred @ weights).ravel()) > 0.99


@given(st.integers(0, 2), SEEDS)
def test_a_fake_has_the_real_colour_in_any_light(pair, rng):
    real, fake = pair_spectra(pair, rng)
    camera = light((4, 4), WAVELENGTHS, rng, variation=0.3)[..., None] * rgb_response(WAVELENGTHS)
    np.testing.assert_allclose(fake @ camera, real @ camera, rtol=1e-4)
    assert np.abs(real - fake).max() > 0.08
    assert fake.min() > 0


@given(st.sampled_from(list(WIDTHS)), st.floats(1, 18), SEEDS)
def test_a_box_is_tight_and_off_missing_data(shape, length, rng):
    background = np.zeros((48, 48, 1))
    background[:, :8] = np.nan
    scene = place(background, [Item(3, np.ones(1), shape, length, length / 2)], rng)
    rows, cols = np.nonzero(scene.values[..., 0] > 0)
    (left, top, right, bottom), (label,) = *scene.xyxy, scene.labels
    assert (label, int(left), int(top)) == (3, cols.min(), rows.min())
    assert (np.ceil(right), np.ceil(bottom)) == (cols.max() + 1, rows.max() + 1)
    assert left >= 8


def test_the_rgb_copy_shows_the_same_scenes(tmp_path, cli):
    for name, more in {"all": (), "rgb": ("--rgb",)}.items():
        assert (
            cli("simulate", "--camouflage", "--images", 5, *more, "--out", tmp_path / name)[0] == 0
        )
    full, rgb = (read_dataset(tmp_path / name, split="train") for name in ("all", "rgb"))
    assert len(full.samples) == 4
    for first, second in zip(full.samples, rgb.samples, strict=True):
        np.testing.assert_array_equal(first.xyxy, second.xyxy)
        seen = first.open().read() @ rgb_response(first.open().wavelengths)
        np.testing.assert_allclose(second.open().read(), seen, atol=1e-6)


def test_a_set_is_replaced_whole_and_only_when_asked(tmp_path):
    simulate(tmp_path, camouflage=True, images=5, size=72)
    write(tmp_path / "images/mine.tif", "keep")
    with pytest.raises(CubespotError, match="--overwrite"):
        simulate(tmp_path, camouflage=True, images=2)
    simulate(tmp_path, camouflage=True, images=2, overwrite=True)
    names = sorted(path.stem for path in (tmp_path / "images").iterdir())
    assert names == ["mine", "simulated-train-0001", "simulated-val-0001"]


@pytest.fixture
def library(tmp_path):
    """In micrometres and percent, and ending at 1000 nm."""
    lines = [
        f"{um:.2f},{20 + 40 * um:.1f},{70 - 50 * um:.1f}" for um in np.arange(0.38, 1.01, 0.01)
    ]
    return write(
        tmp_path / "paints.csv", "wavelength (um),rising (%),falling (%)\n" + "\n".join(lines)
    )


def centre_spectra(dataset):
    for sample in dataset.samples:
        for (left, top, right, bottom), label in zip(sample.xyxy, sample.labels, strict=True):
            yield label, sample.open()[int((top + bottom) / 2), int((left + right) / 2)]


@pytest.mark.parametrize("own", [True, False])
def test_a_library_lands_in_the_backgrounds_bands_and_units(tmp_path, library, rng, own):
    layers = rng.normal(2000, 20, (9, 60, 200))
    layers[..., 150:] += 1000
    write_raster(tmp_path / "bg.tif", layers, georef=None, wavelengths=np.arange(430, 1300, 100))
    options = {"background": tmp_path / "bg.tif", "scale": 1}
    if not own:
        options = {"bands": 40, "wavelengths": "420:1200"}
    shapes = {"shape": "ellipse", "min_length": 8, "size": 48, "objects": 3}
    made = simulate(tmp_path / "set", target=library, images=3, **shapes, **options)
    train, val = read_dataset(made.train), read_dataset(made.val)
    assert [name.split()[0] for name in train.classes] == ["rising", "falling"]
    um = train.samples[0].open().wavelengths / 1000
    assert 0.9 < um.max() <= 1
    for label, spectrum in centre_spectra(train):
        ratio = spectrum / [0.2 + 0.4 * um, 0.7 - 0.5 * um][label] / (1e4 if own else 1)
        assert 0.5 < ratio.mean() < 1.6
        assert ratio.std() < 0.12
    if own:
        assert np.nanmedian(train.samples[0].open().read()) == pytest.approx(2000, abs=50)
        assert np.nanmedian(val.samples[0].open().read()) == pytest.approx(3000, abs=50)


def test_targets_already_in_the_background_do_not_stay_unlabelled(tmp_path, library, rng):
    nm = np.arange(430, 1000, 100)
    layers = rng.normal(0.1, 0.002, (6, 48, 200))
    layers[:, 20:22, ::40] = (0.7 - 0.5 * nm / 1000)[:, None, None]
    write_raster(tmp_path / "bg.tif", layers, georef=None, wavelengths=nm)
    options = {"target": library, "background": tmp_path / "bg.tif", "objects": 1, "images": 3}
    for sample in read_dataset(simulate(tmp_path / "set", **options).train).samples:
        values = sample.open().read()
        assert np.isnan(values).any()
        left, top, right, bottom = sample.xyxy[0].astype(int)
        values[max(top - 1, 0) : bottom + 2, max(left - 1, 0) : right + 2] = 0
        assert np.nanmax(values) < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either --target"),
        ({"camouflage": True, "background": "a.tif"}, "--background does not apply"),
        ({"target": "a.csv", "max_length": 90}, "half of --size"),
        ({"camouflage": True, "size": 1024, "images": 100_000}, "GB free"),
    ],
)
def test_refusals_leave_nothing(tmp_path, options, message):
    with pytest.raises(CubespotError, match=message):
        simulate(tmp_path / "set", **options)
    assert not (tmp_path / "set").exists()
