"""Open whatever stands for a cube: an array, a file, an archive, a folder or a pattern."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cubespot.core.cube import Cube
from cubespot.core.errors import OptionError, ReadError
from cubespot.io.cubes.archives import is_archive, open_archive
from cubespot.io.cubes.enmap import enmap_image
from cubespot.io.cubes.files import open_file, open_variable
from cubespot.io.cubes.scenes import PICTURES, BandSet, is_pattern, is_safe_product, scenes_at
from cubespot.io.cubes.sentinel2 import METADATA_NAMES
from cubespot.io.cubes.zarr import is_zarr, list_zarr, zarr_files
from cubespot.io.envi_header import find_header
from cubespot.io.reading import check_shape, existing_file, list_some, split_selector

_SPY_FILES = ("BilFile", "BipFile", "BsqFile")


def open_source(source: Any, *, variable: str | None = None, band_axis: int | None = None) -> Cube:
    """A cube as its file or array describes it."""
    if isinstance(source, Cube):
        return source
    # Of SPy's images, these three stand for a whole file, whose header says more than SPy keeps.
    if type(source).__name__ in _SPY_FILES and find_header(Path(source.filename)):
        source = source.filename
    if isinstance(source, str | os.PathLike):
        path, selected = split_selector(source)
        cube = _open_path(path, variable or selected, band_axis)
        cube = replace(cube, notes=tuple(f"{cube.name}: {note}" for note in cube.notes))
    else:
        from cubespot.io.cubes.memory import open_array

        cube = open_array(source, variable, band_axis)
    check_shape(cube.name, cube.shape)
    return cube


def product_folder(path: Path) -> Path | None:
    """The folder that a Sentinel-2 or Landsat metadata file describes."""
    describes = path.name in METADATA_NAMES or path.stem.upper().endswith("_MTL")
    return path.parent if describes and os.path.isfile(path) else None  # noqa: PTH113


def _open_path(path: Path, variable: str | None, band_axis: int | None) -> Cube:
    if is_zarr(path):
        cube = open_variable(list_zarr(path.absolute()), variable, band_axis)
        return replace(cube, files=(*cube.files, *zarr_files(path.absolute())))
    if image := enmap_image(path):
        return open_file(image, variable, band_axis)
    if (folder := product_folder(path)) or os.path.isdir(path) or is_pattern(path):  # noqa: PTH112
        return _open_only(scenes_at(folder or path), path, variable, band_axis)
    path = existing_file(path)
    if is_archive(path):
        return open_archive(path, partial(_open_unpacked, variable, band_axis))
    return open_file(path, variable, band_axis)


def _open_only(
    scenes: list[Path | BandSet], place: Path, variable: str | None, band_axis: int | None
) -> Cube:
    if not scenes:
        raise ReadError(f"No cube was found at {place}. Check the folder or the pattern.")
    if len(scenes) > 1:
        raise ReadError(f"{place} holds several cubes: {_listed(scenes)}. Name one.")
    if isinstance(scenes[0], Path):
        return _open_path(scenes[0], variable, band_axis)
    if variable is not None:
        raise OptionError(f"{place.name} has no named variables. Leave out '{variable}'.")
    return scenes[0].open()


def _open_unpacked(name: str | None, band_axis: int | None, top: Path) -> Cube:
    """`name` picks a member of the archive or, if there is none such, a variable."""
    if name and ".." not in name and not Path(name).is_absolute():
        named = [top / name] if is_pattern(top / name) else []
        if members := sorted(top.rglob(name)):
            return _open_path((named or members)[0], None, band_axis)
    scenes = _scenes_under(top)
    cubes = [s for s in scenes if isinstance(s, BandSet) or s.suffix.lower() not in PICTURES]
    scenes = cubes or scenes
    if len(scenes) != 1:
        raise ReadError(
            f"{top.name} holds several cubes: {_listed(scenes)}. Name one, as in {top.name}:NAME."
            if scenes
            else f"{top.name} holds no cube. If it holds more archives, unpack it first."
        )
    return _open_only(scenes, top, name, band_axis)


def _scenes_under(folder: Path) -> list[Path | BandSet]:
    if is_zarr(folder) or is_safe_product(folder):
        return [folder]
    if image := enmap_image(folder):
        return [image]
    here = scenes_at(folder)
    below = [child for child in sorted(folder.iterdir()) if child.is_dir() and child not in here]
    return [*here, *(scene for child in below for scene in _scenes_under(child))]


def _listed(scenes: list[Path | BandSet]) -> str:
    return list_some([(s if isinstance(s, Path) else s.pattern).name for s in scenes])
