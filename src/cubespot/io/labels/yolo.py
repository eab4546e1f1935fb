"""YOLO text: a file for each image, a line for each box, in fractions of the image's size."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from cubespot.core.errors import ReadError
from cubespot.io.labels.assemble import Box, Labelled, Labels
from cubespot.io.labels.images import (
    ImageFinder,
    child,
    exists,
    folders_under,
    images_in,
    listing,
    split_of,
    stem,
)
from cubespot.io.labels.text import MAX_CLASSES, number, read_lines, read_text

MAX_YAML_BYTES = 256 << 10
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels.txt", "_darknet.labels")
# A box may overhang its image, but not by this much: such values are pixels or percent.
_LARGEST_FRACTION = 2.0


def config_in(folder: Path) -> Path | None:
    """The folder's data.yaml, whatever it is called."""
    configs = [
        path
        for path in listing(folder)
        if path.suffix.lower() in (".yaml", ".yml")
        and re.search(r"(?m)^\W*(names|nc)\W*:", read_text(path, MAX_YAML_BYTES))
    ]
    if len(configs) > 1 and not child(folder, "data.yaml"):
        names = ", ".join(path.name for path in configs)
        raise ReadError(f"{folder} holds several datasets ({names}). Name the one you mean.")
    return child(folder, "data.yaml") or next(iter(configs), None)


def config_splits(path: Path) -> dict[str, Callable[[], Labels]]:
    """A reader for each split that a data.yaml names."""
    config = _load_config(path)
    keys = [key for key in ("train", "val", "valid", "test") if config.get(key)]
    if not keys:
        raise ReadError(f"{path} names no images. Add lines such as 'train: images/train'.")
    return {key: partial(_read_config_split, path, config, key) for key in keys}


def read_yolo(sources: Sequence[Path], names: list[str] | None = None) -> Labels:
    """Read folders of images, or text files that list images."""
    pairs = [pair for source in sources for pair in _pairs(source)]
    if names is None and pairs:
        names = _nearby_names(pairs[0][1].absolute().parent)
    return read_pairs(pairs, names)


def read_pairs(pairs: Sequence[tuple[Path, Path]], names: list[str] | None) -> Labels:
    """Read (image, label file) pairs. By YOLO's convention, no label file means no objects."""
    if pairs and not any(label.is_file() for _, label in pairs):
        raise ReadError(
            f"No image has a label file: {pairs[0][0].name}, for one, needs {pairs[0][1]}."
        )
    images = [
        Labelled(image, label, read_boxes(label, names) if label.is_file() else [], relative=True)
        for image, label in dict(pairs).items()
    ]
    if names is not None:
        return Labels("YOLO", list(dict.fromkeys(names)), images)
    count = 1 + max((int(name) for entry in images for name, _ in entry.boxes), default=0)
    note = "No data.yaml or classes.txt names the classes, so they go by their numbers."
    return Labels("YOLO", [str(label) for label in range(count)], images, [note], named=False)


def read_boxes(path: Path, names: list[str] | None) -> list[tuple[str, Box]]:
    """The class names, or numbers without `names`, and the fractional corners in one file."""
    boxes: list[tuple[str, Box]] = []
    for position, line in enumerate(read_text(path).splitlines(), start=1):
        fields = _fields(line.partition("#")[0])
        numeric = [bool(re.fullmatch(r"[-+.,\d]+(e[-+]?\d+)?", field, re.I)) for field in fields]
        is_title = not boxes and not all(numeric) and sum(numeric) < 3
        if fields and not is_title:
            where = f"line {position} of {path}"
            boxes.append((_class(fields[0], names, where), _corners(fields[1:], where)))
    return boxes


def _fields(line: str) -> list[str]:
    """Commas separate the fields only where nothing else does; otherwise they are decimal."""
    fields = re.split(r"[;\s]+|,\s", line.replace('"', "").strip())
    return [field for field in (fields[0].split(",") if len(fields) == 1 else fields) if field]


def _class(field: str, names: list[str] | None, where: str) -> str:
    if names is not None and field in names and not field.isdigit():
        return field
    label = number(field, f"The class on {where}")
    if not label.is_integer() or not 0 <= label < (MAX_CLASSES if names is None else len(names)):
        known = "" if names is None else f" to {len(names) - 1} ({', '.join(names):.200})"
        raise ReadError(
            f"The class on {where} is {field[:40]}, but classes are numbered from 0{known}. "
            "Correct the line, or add the class to the list of names."
        )
    return str(int(label)) if names is None else names[int(label)]


def _corners(fields: list[str], where: str) -> Box:
    """From centre and size (with or without a score), or from the points of an outline."""
    values = [number(field, f"A coordinate on {where}") for field in fields]
    if len(values) < 4 or (len(values) > 5 and len(values) % 2):
        raise ReadError(
            f"There are {len(values) + 1} values on {where}. "
            "A line needs five: class, centre x, centre y, width and height."
        )
    if max(map(abs, values[:4] if len(values) == 5 else values)) > _LARGEST_FRACTION:
        raise ReadError(
            f"The box on {where} is not in fractions of the image's size, as YOLO's are. "
            "Divide x and width by the image's width, and y and height by its height."
        )
    if len(values) > 5:
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values[:4]
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def swap_folder(folder: Path, old: str, new: str) -> Path | None:
    """The twin of a folder, such as labels/train for images/train, if it exists."""
    folder = folder.absolute()
    for ancestor in (folder, *folder.parents):
        if ancestor.name.lower() == old and (twin := child(ancestor.parent, new)):
            twin = twin / folder.relative_to(ancestor)
            return twin if twin.is_dir() else None
    return None


def pair_up(images: list[Path], folder: Path, *, complete: bool) -> list[tuple[Path, Path]]:
    """Each image with its label file in `folder`. If `complete`, no labels may be left over."""
    labels = {stem(p.stem): p for p in listing(folder) if p.suffix.lower() == ".txt"}
    pairs = [
        (image, labels.pop(stem(image.name), folder / f"{image.stem}.txt")) for image in images
    ]
    for label in labels.values() if complete else ():
        if _holds_boxes(label):
            place = f" in {images[0].parent}" if images else ""
            raise ReadError(
                f"{label} has no image of the same name{place}. Put it there, or remove the labels."
            )
    return pairs


def _holds_boxes(path: Path) -> bool:
    """Whether a text file is labels, and not class names or a README."""
    try:
        return bool(read_boxes(path, None))
    except ReadError:
        return False


def _pairs(source: Path) -> list[tuple[Path, Path]]:
    folders: dict[Path, list[Path]] = {}
    if source.is_dir():
        folders = {folder: images_in(folder) for folder in folders_under(source, depth=3)}
    else:
        finder = ImageFinder([source.parent, source.absolute().parent.parent])
        for image in (finder.find(line, source) for line in read_lines(source)):
            folders.setdefault(image.parent, []).append(image)
    pairs = []
    for folder, images in folders.items():
        labels = swap_folder(folder, "images", "labels") or child(folder, "labels") or folder
        if images or labels != folder:
            pairs += pair_up(images, labels, complete=source.is_dir())
    return pairs


def _nearby_names(labels: Path) -> list[str] | None:
    for folder in (labels, *labels.parents):
        if found := child(folder, *_NAME_FILES):
            return read_lines(found)
        if found := config_in(folder):
            return _names(_load_config(found), found)
        # Above the dataset's own folders, such a file would belong to some other dataset.
        if not split_of(folder.name) and "labels" not in map(str.lower, folder.parts[-3:]):
            break
    return None


def _load_config(path: Path) -> dict[str, Any]:
    import yaml

    text = read_text(path, MAX_YAML_BYTES)
    try:
        # The base loader makes only strings, lists and dicts: a class called "no" stays a name.
        config = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        reason = " ".join(str(error).split())[:200]
        raise ReadError(f"{path} is not valid YAML ({reason}). Correct it.") from None
    if not isinstance(config, dict):
        raise ReadError(f"{path} is not a YOLO data.yaml, which has 'train', 'val' and 'names'.")
    if "kpt_shape" in config:
        raise ReadError(f"{path} describes keypoint labels. Export the boxes alone.")
    return {key.lower(): value for key, value in config.items() if value not in ("null", "~")}


def _names(config: dict[str, Any], path: Path) -> list[str] | None:
    names = config.get("names")
    if not names:
        return None
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ReadError(
            f"'names' in {path} must be a list of class names, or number them from 0 with no gap."
        )
    return [name.strip() for name in names]


def _read_config_split(path: Path, config: dict[str, Any], key: str) -> Labels:
    entries = config[key] if isinstance(config[key], list) else [config[key]]
    root = config.get("path", "")
    if not all(isinstance(entry, str) for entry in (root, *entries)):
        raise ReadError(f"'path' and '{key}' in {path} must name folders. Correct them.")
    sources = [_locate(path, root, entry) for entry in dict.fromkeys(entries)]
    return read_yolo(sources, _names(config, path))


def _locate(config: Path, root: str, entry: str) -> Path:
    """A split's images. Configs often keep the folders of the machine they were written on."""
    parts = PurePosixPath(root.replace("\\", "/"), entry.replace("\\", "/")).parts[-64:]
    for start in range(len(parts)):
        place = config.parent.joinpath(*parts[start:])
        # The bare images folder would be every split at once.
        too_short = start > 0 and parts[start:] == ("images",) and entry.strip("./") != "images"
        if exists(place) and not too_short:
            return place
    if not parts:
        return config.parent
    raise ReadError(f"{config} names '{entry[:200]}', which is not in {config.parent}. Correct it.")
