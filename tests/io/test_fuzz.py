"""Damaged files give a result or one of our own errors, and for a reason that a user can act on."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cubespot.core.errors import CubespotError
from cubespot.io.opening import open_cube
from cubespot.io.rasters import write_raster
from cubespot.io.spectra import read_library
from cubespot.spectral.reconcile import reconcile

HEADER = """wavelength = {400, 500, 600, 700, 800}
fwhm = {9, 9, 9, 9, 9}
bbl = {1, 1, 0, 1, 1}
wavelength units = nm
data gain values = {1, 2, 1, 1, 1}
data offset values = {0, 0, 1, 0, 0}
reflectance scale factor = 1000
data ignore value = 7
map info = {UTM, 1, 1, 5e5, 4e6, 2, 2, 11, North, WGS-84, rotation=9}"""
TABLES = [
    "Name: a\nY Units: percent\nnm,a,b\n400,11,20\n500,12,21\n600,10,25\n700,14,22\n800,13,20\n",
    'name;0,4;0,5;0,6;0,7;0,8\n"a";0,1;0,2;0,1;0,3;0,2\nb;0,3;0,2;0,1;0,2;0,4\n',
    "ENVI ASCII Plot File\nColumn 1: X\nColumn 2: a~~1\n 0.4 10\n 0.5 20\n 0.6 15\n 0.8 11\n",
    " splib07a Record=1: Talc ASDFRa AREF\n 0.1\n 0.2\n -1.23e34\n",
    "id wl r\na 400 .1\na 600 .2\na 800 .1\nb 400 .3\nb 600 .2\nb 800 .1\n",
]
PIECES = [*'{}=,;"\n\t .-%#:\0', "", "0", "-1", "nan", "inf", "1e308", "1e-320", "9" * 30, "é", "²"]
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 2), st.sampled_from(PIECES)), max_size=6
)
FUZZ = settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])


def edited(text, edits):
    tokens = re.findall(r"[\w.]+|\W", text)
    for place, length, piece in edits:
        start = place % (len(tokens) + 1)
        tokens[start : start + length] = [piece]
    return "".join(tokens)


@FUZZ
@given(edits=EDITS)
def test_envi_headers(envi, values, edits):
    path = envi(values, HEADER)
    path.write_text(edited(path.read_text(), edits), encoding="utf-8")
    try:
        cube = open_cube(path)
    except CubespotError as error:
        assert error.__cause__ is None
    else:
        assert cube.read().shape == cube.shape
        assert cube.wavelengths is None or (cube.wavelengths > 0).all()


@FUZZ
@given(text=st.sampled_from(TABLES), edits=EDITS)
def test_tables(tmp_path, values, text, edits):
    (tmp_path / "a.txt").write_text(edited(text, edits), encoding="utf-8")
    cube = open_cube(values / 500, wavelengths="400:800")
    try:
        fitted = reconcile(read_library(tmp_path / "a.txt"), cube, cube.read()[0])
    except CubespotError as error:
        assert error.__cause__ is None
    else:
        assert np.isfinite(fitted.values).any(axis=1).all()


@pytest.mark.parametrize(
    "unit", ['"', "1", "1,", "1 ", "a", "a=\n", "{\n", "(", "1\n2,2,2,2,2\n", "1."]
)
def test_long_repeats_do_not_hang(tmp_path, unit):
    for name, read in (("a.txt", read_library), ("a.hdr", open_cube)):
        (tmp_path / name).write_text(unit * (30_000 // len(unit)))
        with suppress(CubespotError):
            assert read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.npy", "a.tif"])
def test_flipped_bytes_in_binary_headers(tmp_path, values, rng, name):
    np.save(tmp_path / "a.npy", values)
    write_raster(tmp_path / "a.tif", values.T, georef=None, wavelengths=np.arange(400, 900, 100))
    clean = np.fromfile(tmp_path / name, np.uint8)
    for _ in range(60):
        damaged = clean.copy()
        damaged[rng.integers(0, 250, 2)] = rng.integers(0, 256, 2)
        damaged.tofile(tmp_path / name)
        with suppress(CubespotError):
            assert open_cube(tmp_path / name).read(slice(2), slice(2)).ndim == 3
