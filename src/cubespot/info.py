"""Say what a file is, what a search would drop from it, and what it lacks."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.background.estimate import estimate_moments
from cubespot.core.bands import describe_bands
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, ReadError
from cubespot.core.mesh import MeshGeoref
from cubespot.core.spectrum import Spectrum
from cubespot.io.cubes.masked import stored_dtype
from cubespot.io.finding import is_band_set
from cubespot.io.kinds import kind_of
from cubespot.io.opening import open_cube
from cubespot.io.reading import split_selector

Facts = dict[str, Any]

# Above this many values, a sample stands in for the pass over the whole cube.
_SURVEYED_VALUES = 200_000_000


def describe(source: str | os.PathLike[str], **cube_options: Any) -> Facts:
    """Plain values that describe a cube, spectra, a box dataset or a model.

    Each kind has 'kind', 'notes' (decisions made in reading) and 'missing' (each with a remedy).
    """
    path, _ = split_selector(source)
    kind = kind_of(path)
    if kind == "model":
        from cubespot.objects.loading import describe_model

        return {"kind": kind, **describe_model(path), "notes": [], "missing": []}
    if kind == "dataset":
        try:
            return _dataset(path, cube_options)
        except ReadError:
            if cube_options.get("mosaic") or not is_band_set(path):
                raise
        kind = "cube"
    if kind == "cube":
        return _cube(open_cube(source, **cube_options))
    from cubespot.io.spectra import read_targets

    return _spectra(read_targets(source))


def _span(values: np.ndarray | None) -> list[float] | None:
    known = np.empty(0) if values is None else values[np.isfinite(values)]
    return [float(f"{end:.7g}") for end in (known.min(), known.max())] if known.size else None


def _one_or_span(values: np.ndarray | None) -> float | list[float] | None:
    span = _span(values)
    return span[0] if span and span[0] == span[1] else span


def _cube(cube: Cube) -> Facts:
    missing = []
    if cube.wavelengths is None:
        missing.append(
            "Wavelengths: a target needs one value a band, unless you give --wavelengths."
        )
    elif cube.bands.fwhm is None:
        missing.append("Band widths: they will be taken from the band spacing.")
    if cube.georef is None or cube.georef.crs is None:
        missing.append("A place on the Earth: detections get no longitude and latitude.")
    nodata = cube.nodata
    contents, problems = _contents(cube)
    return {
        "kind": "cube",
        "format": cube.format,
        "shape": list(cube.shape),
        "dtype": stored_dtype(cube.source).name,
        "quantity": cube.quantity,
        "wavelength_range_nm": _span(cube.wavelengths),
        "fwhm_nm": _one_or_span(cube.bands.fwhm),
        "scale": _one_or_span(cube.gain),
        "offset": _one_or_span(cube.offset),
        "nodata": nodata if nodata is None or np.isfinite(nodata) else str(nodata),
        **_grid(cube),
        **contents,
        "files": [str(file) for file in cube.files],
        "wavelengths_nm": None if cube.wavelengths is None else cube.wavelengths.tolist(),
        "notes": [note.removeprefix(f"{cube.name}: ") for note in cube.notes],
        "missing": missing + problems,
    }


def _grid(cube: Cube) -> Facts:
    if (georef := cube.georef) is None:
        return {"crs": None}
    a, b, _, d, e, _ = georef.transform
    name = georef.crs.split('"')[1] if georef.crs and '"' in georef.crs else georef.crs
    if isinstance(georef, MeshGeoref):  # its pixels have no one size
        return {"crs": name}
    return {
        "crs": name,
        "pixel_size": [float(f"{np.hypot(*side):.7g}") for side in ((a, d), (b, e))],
        "rotation_degrees": round(float(np.degrees(np.arctan2(d, a))), 4) or None,
        "transform": list(georef.transform),
    }


def _contents(cube: Cube) -> tuple[Facts, list[str]]:
    """What a search would drop, found as a search finds it, and why none can run, if so."""
    whole = np.prod(cube.shape, dtype=np.int64) <= _SURVEYED_VALUES and cube.shape[2] <= 1000
    try:
        cube, sample = cube.screened()
        scene = estimate_moments(cube, sample)[0] if whole else None
    except MismatchError as error:
        return {}, [str(error)]
    dropped = scene.dropped if scene else cube.validity.dropped
    known = sample[:, cube.usable]
    return {
        "typical_values": _span(np.percentile(known, [1, 99])),
        "usable_bands": cube.shape[2] - sum(map(len, dropped.values())),
        "dropped_bands": {reason: describe_bands(bands) for reason, bands in dropped.items()},
        "masked_pixels": scene.masked_pixels if scene else None,
        "undeclared_fill": list(cube.validity.undeclared),
        "extreme_pixels": (scene.extreme or None) if scene else None,
        "checked": "every pixel" if scene else "a sample of rows",
    }, []


def _spectra(spectra: list[Spectrum]) -> Facts:
    axes = [spectrum.wavelengths for spectrum in spectra if spectrum.wavelengths is not None]
    values = np.concatenate([spectrum.values for spectrum in spectra])
    missing = []
    if bare := len(spectra) - len(axes):
        missing.append(f"Wavelengths, for {bare} of them: the cube must have just the same bands.")
    if patchy := sum(bool(np.isnan(spectrum.values).any()) for spectrum in spectra):
        missing.append(f"Some values, in {patchy} of them: those bands will be left out.")
    lengths = np.array([spectrum.values.size for spectrum in spectra])
    quantities = {spectrum.quantity for spectrum in spectra}
    return {
        "kind": "library" if len(spectra) > 1 else "spectrum",
        "spectra": len(spectra),
        "samples": int(lengths[0]) if np.ptp(lengths) == 0 else _span(lengths),
        "quantity": quantities.pop() if len(quantities) == 1 else None,
        "wavelength_range_nm": _span(np.concatenate(axes)) if axes else None,
        "typical_values": _span(np.nanpercentile(values, [1, 99])),
        "names": [spectrum.name for spectrum in spectra],
        "notes": list(dict.fromkeys(note for spectrum in spectra for note in spectrum.notes)),
        "missing": missing,
    }


def _dataset(path: Path, cube_options: dict[str, Any]) -> Facts:
    from cubespot.io.labels import dataset_splits, read_dataset

    try:
        splits = dataset_splits(path)
    except ReadError:
        if not path.is_dir():
            raise
        if is_band_set(path):  # a target's spectrum may lie beside the bands
            raise
        from cubespot.io.spectra import read_library

        try:
            return _spectra(read_library(path))
        except ReadError:
            raise ReadError(
                f"{path} holds neither box labels, spectra nor the bands of one cube. Name a file."
            ) from None
    sets = {s or "all": read_dataset(path, split=s, **cube_options) for s in splits or (None,)}
    first = next(iter(sets.values()))
    cube = first.samples[0].cube
    missing = [
        f"Boxes of class '{name}' in the {split} images."
        for split, dataset in sets.items()
        for name, count in dataset.counts().items()
        if not count
    ]
    return {
        "kind": "dataset",
        "format": first.format,
        "bands": cube.shape[2],
        "wavelength_range_nm": _span(cube.wavelengths),
        "classes": list(dict.fromkeys(name for s in sets.values() for name in s.classes)),
        "images": {split: len(dataset.samples) for split, dataset in sets.items()},
        "boxes": {split: dataset.counts() for split, dataset in sets.items()},
        "notes": list(dict.fromkeys(note for dataset in sets.values() for note in dataset.notes)),
        "missing": missing,
    }
