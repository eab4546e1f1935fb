"""Simulated cubes for the speed benchmark, in memory and in each file format."""

from pathlib import Path

import numpy as np

BANDS = 189
SIZES = {"small": (100, 100), "usual": (1000, 1000), "large": (10000, 1000)}
WAVELENGTHS = np.linspace(400, 2450, BANDS)
_STRIP_ROWS = 100
_ENVI_ORDER = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}


def spectra(count, seed):
    """Smooth reflectance curves, times 10000."""
    rng = np.random.default_rng(seed)
    bumps = np.exp(-(((WAVELENGTHS - rng.uniform(400, 2450, (count, 8, 1))) / 150) ** 2))
    return 800 + 2500 * (rng.uniform(size=(count, 8, 1)) * bumps).sum(axis=1)


def target():
    return spectra(1, seed=1)[0]


def strips(size):
    """Mixtures of 12 materials with sensor noise, and the target in one pixel of each 5000."""
    rows, cols = SIZES[size]
    rng = np.random.default_rng(0)
    materials = spectra(12, seed=0).astype(np.float32)
    for top in range(0, rows, _STRIP_ROWS):
        shares = rng.dirichlet(np.full(12, 0.5), _STRIP_ROWS * cols).astype(np.float32)
        pixels = shares @ materials + 30 * rng.standard_normal((len(shares), BANDS), np.float32)
        pixels[2577::5003] += 0.3 * (target() - pixels[2577::5003])
        yield top, pixels.reshape(_STRIP_ROWS, cols, BANDS)


def truth(size):
    rows, cols = SIZES[size]
    found = np.zeros((rows // _STRIP_ROWS, _STRIP_ROWS * cols), bool)
    found[:, 2577::5003] = True
    return found.reshape(rows, cols)


def array(folder, size):
    """The float32 cube in memory."""
    return np.load(file(folder, size, "npy"))


def file(folder: Path, size: str, kind: str) -> Path:
    """The cube's file, written on first use. All but npy hold int16."""
    suffix = "hdr" if kind in _ENVI_ORDER else kind
    path = folder / f"{size}-{kind}.{suffix}"
    if not path.exists():
        writer = _envi if kind in _ENVI_ORDER else _WRITERS[kind]
        writer(path, size, (*SIZES[size], BANDS))
    return path


def target_file(folder: Path, count: int = 1) -> Path:
    path = folder / f"targets-{count}.csv"
    titles = ",".join(["wavelength", *(f"material {n}" for n in range(count))])
    columns = np.vstack([WAVELENGTHS, target(), spectra(count - 1, seed=2)]).T
    np.savetxt(path, columns, delimiter=",", header=titles, comments="")
    return path


def _fill(stored, size):
    for top, strip in strips(size):
        stored[top : top + _STRIP_ROWS] = strip.astype(stored.dtype)


def _envi(path, size, shape):
    interleave = path.stem[-3:]
    order = _ENVI_ORDER[interleave]
    stored = np.memmap(path.with_suffix(".img"), "<i2", "w+", shape=[shape[a] for a in order])
    _fill(stored.transpose(np.argsort(order)), size)
    stored.flush()
    path.write_text(
        f"ENVI\nsamples = {shape[1]}\nlines = {shape[0]}\nbands = {BANDS}\nheader offset = 0\n"
        f"data type = 2\ninterleave = {interleave}\nbyte order = 0\n"
        f"wavelength = {{{', '.join(map(str, WAVELENGTHS))}}}\n"
    )


def _npy(path, size, shape):
    _fill(np.lib.format.open_memmap(path, "w+", np.float32, shape), size)


def _h5(path, size, shape):
    import h5py

    with h5py.File(path, "w") as file:
        _fill(file.create_dataset("cube", shape, "i2", chunks=(25, 100, BANDS)), size)


def _mat(path, size, shape):
    from scipy.io import savemat

    stored = np.empty(shape, np.int16)
    _fill(stored, size)
    savemat(path, {"cube": stored})


def _tif(path, size, shape):
    import rasterio
    from rasterio.windows import Window

    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 4e5, 0, -2, 5e6)}
    layout = {"compress": "deflate", "zlevel": 1, "blockysize": 10, "bigtiff": "if_safer"}
    with rasterio.open(
        path, "w", "GTiff", shape[1], shape[0], BANDS, dtype="int16", **grid, **layout
    ) as file:
        for top, strip in strips(size):
            window = Window(0, top, shape[1], _STRIP_ROWS)
            file.write(strip.transpose(2, 0, 1).astype(np.int16), window=window)


_WRITERS = {"npy": _npy, "h5": _h5, "mat": _mat, "tif": _tif}
