"""The cubes that files, folders and patterns name."""

import os
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from cubespot.core.errors import ReadError
from cubespot.io.calibration.captures import without_references
from cubespot.io.cubes.archives import is_archive
from cubespot.io.cubes.scenes import (
    HEADERLESS,
    BandSet,
    cube_files,
    each_once,
    is_pattern,
    is_safe_product,
    scenes_among,
    scenes_at,
)
from cubespot.io.cubes.zarr import is_zarr
from cubespot.io.envi_header import find_header
from cubespot.io.reading import split_selector


def is_many(names: Sequence[str | PathLike[str]], *, stack: bool = True) -> bool:
    """Whether these ask for a batch, even if only one scene turns out to match.

    With `stack`, files that hold one band each are one scene, as for `expand`.
    """
    path = Path(names[0])
    return len(names) > 1 or (_holds_files(path) and not (stack and is_band_set(path)))


def is_band_set(path: Path) -> bool:
    """Whether a folder or a pattern holds the bands of one scene, and no other cube."""
    scenes = scenes_at(path) if _holds_files(path) else []
    return len(scenes) == 1 and isinstance(scenes[0], BandSet)


def expand(names: Iterable[str | PathLike[str]], *, stack: bool = True) -> list[Path]:
    """The cubes that some files, folders and patterns name, each once.

    With `stack`, files that hold one band each become one pattern, which `open_cube` takes.
    """
    found: list[Path] = []
    for path in map(Path, names):
        matches = [path]
        if _holds_files(path):
            # Specim's software keeps a scan in this subfolder, and previews beside it.
            within = path / "capture" if (path / "capture").is_dir() else path
            matches = without_references(cube_files(within))
        if not matches and os.path.isdir(path):  # noqa: PTH112
            matches = sorted(filter(is_archive, path.iterdir()))
        if not matches:
            raise ReadError(f"No cube was found at {path}. Check the folder or the pattern.")
        found += matches
    scenes = scenes_among(each_once(found)) if stack else each_once(found)
    return [scene if isinstance(scene, Path) else scene.pattern for scene in scenes]


def named_files(*values: object) -> list[Path]:
    """The files that some options name as FILE or FILE:NAME, each with its ENVI header."""
    names = dict.fromkeys(value for value in values if isinstance(value, str | PathLike))
    files = [path for name in names if (path := split_selector(name)[0]).is_file()]
    headers = [find_header(file) for file in files if file.suffix.lower() not in HEADERLESS]
    return [*files, *filter(None, headers)]


def _holds_files(path: Path) -> bool:
    """Whether it is a pattern, or a folder that is not itself one product."""
    if os.path.isdir(path):  # noqa: PTH112
        return not (is_zarr(path) or is_safe_product(path))
    return is_pattern(path)
