"""The scenes in a folder or a pattern: files that are cubes, and sets of files that are bands."""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubespot.core.cube import Cube
from cubespot.core.errors import CubespotError
from cubespot.io.containers import ARRAY_SUFFIXES
from cubespot.io.cubes.band_files import BandName, group_by_scene
from cubespot.io.cubes.drivers import DRIVERS, driver_for
from cubespot.io.cubes.files import open_file
from cubespot.io.cubes.landsat import is_other_band
from cubespot.io.cubes.stacks import fitting_together, stack
from cubespot.io.cubes.zarr import is_zarr
from cubespot.io.reading import existing_file, is_address

PICTURES = {".png", ".jpg", ".jpeg"}
HEADERLESS = {".hdr", ".txt", ".csv", *ARRAY_SUFFIXES, *PICTURES}
_RASTERS = {suffix for kind in DRIVERS.values() for suffix in kind.suffixes}
_CUBES = {".hdr", *_RASTERS, *ARRAY_SUFFIXES}
# Files with these suffixes are cubes only if they begin as one does.
_PERHAPS = (".img", ".xml")
_CHOICES = re.compile(r"(.*)\{([^{}]*,[^{}]*)\}(.*)")
_COLOURS = 3


@dataclass(frozen=True)
class BandSet:
    """Files that hold one band each of the same scene."""

    names: Sequence[BandName]
    layers: Sequence[Cube]
    left_out: Sequence[str]
    error: CubespotError | None
    """Why one of the files cannot be read. It fails this scene, not a whole batch."""

    def open(self) -> Cube:
        if self.error:
            raise self.error
        return stack(self.layers, self.left_out)

    @property
    def pattern(self) -> Path:
        """One path that `scenes_at` takes for just these files."""
        first, files = self.names[0], {name.path for name in self.names}
        folder, before, after, _ = first.scene
        inner = "" if first.path.parent == folder else "*/"
        sized = "" if all(name.after == after for name in self.names) else "*"
        start, end = glob.escape(str(folder)), glob.escape(after) + sized + first.path.suffix
        wide = Path(start, f"{inner}{glob.escape(before)}*{end}")
        if [{name.path for name in group} for group in group_by_scene(cube_files(wide))] == [files]:
            return wide
        bands = ",".join(name.band for name in self.names)
        return Path(start, f"{inner}{glob.escape(before)}{{{bands}}}{end}")


def is_pattern(path: Path) -> bool:
    """Whether a path has wildcards or {a,b} choices, and is not the name of a file."""
    text = str(path)
    wild = glob.escape(text) != text or _CHOICES.fullmatch(text)
    return bool(wild) and not os.path.exists(path) and not is_address(path)  # noqa: PTH110


def is_safe_product(path: Path) -> bool:
    """Whether a folder is a Sentinel-2 product, whose images lie several folders down."""
    return os.path.isdir(path / "GRANULE")  # noqa: PTH112


def cube_files(path: Path) -> list[Path]:
    """What may be a cube in a folder, or among the matches of a pattern."""
    if is_safe_product(path):
        matches = list(path.glob("GRANULE/*/IMG_DATA/**/*_B[01]?*.jp2"))
        matches += path.glob("GRANULE/*/IMG_DATA/**/*_B8A*.jp2")
    elif os.path.isdir(path):  # noqa: PTH112
        matches = [file for file in path.iterdir() if _could_be_cube(file)]
    else:
        choices = _CHOICES.fullmatch(str(path))
        patterns = [choices[1] + c + choices[3] for c in choices[2].split(",")] if choices else []
        names = [glob.glob(one, recursive=True) for one in patterns or [str(path)]]  # noqa: PTH207
        matches = [Path(name) for some in names for name in some]
    matches = [
        file
        for file in matches
        if (file.is_file() or is_zarr(file) or is_safe_product(file))
        if not file.name.startswith(".")
    ]
    # A picture beside a cube of the same name is its preview.
    cubes = {file.with_suffix("") for file in matches if file.suffix.lower() in _CUBES}
    return sorted(
        file
        for file in matches
        if not (file.suffix.lower() in PICTURES and file.with_suffix("") in cubes)
    )


def _could_be_cube(path: Path) -> bool:
    suffix = path.suffix.lower()
    if path.is_dir():
        return is_zarr(path) or is_safe_product(path)
    if suffix in _PERHAPS and os.access(path, os.R_OK):
        return driver_for(path) in ("HFA", "PDS", "PDS4", "VICAR")
    return suffix in _CUBES or suffix in PICTURES


def each_once(files: Sequence[Path]) -> list[Path]:
    """Without the headers, labels and sidecars of files that are listed too."""
    data = [path for path in files if path.suffix.lower() not in {*HEADERLESS, ".lbl"}]
    described = {*data, *(path.with_suffix("") for path in data)}
    headers = {path.with_suffix("") for path in files if path.suffix.lower() == ".hdr"}
    return [
        path
        for path in dict.fromkeys(files)
        if not (path.suffix.lower() == ".hdr" and path.with_suffix("") in described)
        and not (path.suffix.lower() == ".lbl" and path.with_suffix("") in described | headers)
        and not path.name.lower().endswith((".aux.xml", ".ovr", ".msk"))
    ]


def scenes_at(path: Path) -> list[Path | BandSet]:
    """The scenes in a folder or a pattern."""
    return scenes_among(each_once(cube_files(path)))


def scenes_among(files: Sequence[Path]) -> list[Path | BandSet]:
    """The files, with those that are the bands of one scene brought together."""
    groups = [group for group in group_by_scene([f for f in files if f.is_file()]) if group[1:]]
    sets = [found for group in groups if (found := _band_set(group))]
    if not sets:
        return list(files)
    taken = {found.names[0].scene for found in sets}
    rest = [file for file in files if BandName.of(file).scene not in taken]
    # Products come with quality layers and previews, which are no scenes of their own.
    extras = [file for file in rest if (cube := _opened(file)) and _is_extra(cube, sets)]
    if len(sets) == 1:
        left_out = [*sets[0].left_out, *(file.name for file in extras)]
        sets = [replace(sets[0], left_out=left_out)]
    return [*sets, *(file for file in rest if file not in extras)]


def _band_set(names: list[BandName]) -> BandSet | None:
    layers, error = list[Cube](), None
    for name in (name for name in names if not is_other_band(name.path)):
        try:
            layers.append(open_file(existing_file(name.path)))
        except CubespotError as failure:
            if not name.is_sure:
                return None
            error = failure
        if layers and (layers[-1].shape[2] != 1 or layers[-1].quantity == "score"):
            return None
    fitting = fitting_together(layers) if layers else []
    # Cameras add a thermal or panchromatic image of another size.
    needed = len(layers) // 2 + 1 if names[0].is_sure else len(layers)
    if len(fitting) < max(needed, 2):
        return None
    used = {layer.name for layer in fitting}
    left_out = [name.path.name for name in names if name.path.name not in used]
    return BandSet(names, fitting, left_out, error)


def _is_extra(cube: Cube, sets: Sequence[BandSet]) -> bool:
    products = tuple(re.sub(r"[^_]*$", "", found.names[0].before) for found in sets)
    return cube.shape[2] == 1 or (cube.shape[2] <= _COLOURS and cube.name.startswith(products))


def _opened(path: Path) -> Cube | None:
    try:
        return open_file(path.absolute()) if path.is_file() else None
    except CubespotError:  # its own search will report it
        return None
