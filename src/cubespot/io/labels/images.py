"""Names in a dataset's folders: its splits, and the cube that a label file speaks of."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from cubespot.core.errors import ReadError

# Best first: where a name has several files, a header or a cube wins over a colour preview.
_CUBES = (".hdr", ".tif", ".tiff", ".mat", ".npy", ".npz", ".nc", ".h5", ".hdf5", ".he5", ".jp2")
_PICTURES = (".png", ".jpg", ".jpeg")
_SUFFIXES = (*_CUBES, *_PICTURES)
_ENVI_DATA = (".img", ".dat", ".raw", ".bsq", ".bil", ".bip")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}


def split_of(name: str) -> str | None:
    """The split that a file or folder name speaks of: 'instances_val2017' gives 'val'."""
    words = re.findall("[a-z]+", name.lower())
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), None)


def fold(name: str) -> str:
    """A name without the differences of case and accent encoding between file systems."""
    return unicodedata.normalize("NFC", name).casefold()


def stem(name: str) -> str:
    """The name that an image shares with its label file: 'A.img.hdr' gives 'a'."""
    name = fold(name)
    while name.endswith((*_SUFFIXES, *_ENVI_DATA)):
        name = name.rpartition(".")[0]
    return name


def listing(folder: Path) -> list[Path]:
    """What a folder holds, sorted, without hidden files and what macOS adds to archives."""
    try:
        found = sorted(folder.iterdir())
    except (OSError, ValueError):
        return []
    return [path for path in found if not path.name.startswith((".", "__MACOSX"))]


def folders_under(folder: Path, *, depth: int) -> list[Path]:
    """A folder and those within it, down to `depth` levels, shallowest first."""
    level, found = [folder], [folder]
    for _ in range(depth):
        level = [path for parent in level for path in listing(parent) if path.is_dir()]
        found += level
    return found


def child(folder: Path, *names: str) -> Path | None:
    """The first of `names` that the folder holds, in any letter case."""
    held = {fold(path.name): path for path in listing(folder)}
    return next((held[fold(name)] for name in names if fold(name) in held), None)


def images_in(folder: Path) -> list[Path]:
    """One file for each image directly in a folder."""
    named: dict[str, list[Path]] = defaultdict(list)
    for path in listing(folder):
        if path.suffix.lower() in _SUFFIXES:
            named[stem(path.name)].append(path)
    return [min(paths, key=lambda p: _SUFFIXES.index(p.suffix.lower())) for paths in named.values()]


def exists(path: Path) -> bool:
    """Like `path.exists()`, for a path that comes from a label file and may be no path at all."""
    try:
        return path.exists()
    except (OSError, ValueError):
        return False


class ImageFinder:
    """Looks for images in some folders, by the names that label files give."""

    def __init__(self, folders: Iterable[Path | None]) -> None:
        self.folders = list(dict.fromkeys(f for f in folders if f is not None and f.is_dir()))
        self._stems: dict[Path, dict[str, Path]] = {}

    def get(self, name: str) -> Path | None:
        """The image of that name, else one that differs only in letter case or extension.

        Labelling tools open only pictures, so a cube with a picture's name is taken in its place.
        """
        parts = PurePosixPath(name.strip().replace("\\", "/")).parts[-64:]
        picture = None
        # Labels made on another machine keep its folders: try ever shorter ends of the path.
        for start in range(len(parts)):
            paths = [folder.joinpath(*parts[start:]) for folder in self.folders]
            for path in paths:
                named = path if exists(path) and path.is_file() else None
                if named and path.suffix.lower() not in _PICTURES:
                    return named
                if path.parent not in self._stems:
                    self._stems[path.parent] = {stem(p.name): p for p in images_in(path.parent)}
                alike = self._stems[path.parent].get(stem(path.name))
                if alike and alike.suffix.lower() in _CUBES:
                    return alike
                picture = picture or named or alike
            if picture:
                break
        return picture

    def find(self, name: str, label_file: Path) -> Path:
        """As `get`, but a missing image is an error."""
        if found := self.get(name):
            return found
        raise ReadError(
            f"{label_file} names the image '{name[:200]}', which is not in "
            f"{' or '.join(map(str, self.folders))}. Put it there, or remove its labels."
        )
