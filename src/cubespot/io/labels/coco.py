"""COCO JSON: one file of images, categories and boxes as left, top, width and height."""

import json
from pathlib import Path
from typing import Any

from cubespot.core.errors import ReadError
from cubespot.io.labels.assemble import Box, Labelled, Labels
from cubespot.io.labels.images import ImageFinder, child, stem
from cubespot.io.labels.text import MAX_COCO_BYTES, number, read_bytes


def is_coco(path: Path) -> bool:
    """Whether a JSON file among others is meant as a dataset."""
    contents = read_bytes(path, MAX_COCO_BYTES)
    return b'"images"' in contents and b'"annotations"' in contents


def read_coco(path: Path) -> Labels:
    """Read the file. Images lie beside it, or in the folders that labelling tools export."""
    document = _load(path)
    finder = _finder(path)
    names = {
        key: str(_field(category, "name", "A category", path)).strip()
        for key, category in _by_id(document, "categories", path).items()
    }
    images = {}
    by_file: dict[Path, Labelled] = {}
    named: dict[Path, str] = {}
    for key, image in _by_id(document, "images", path).items():
        name = str(_field(image, "file_name", f"Image {key}", path))
        file = finder.find(name, path)
        if stem(other := named.setdefault(file, name)) != stem(name):
            raise ReadError(
                f"{path} names both '{other[:200]}' and '{name[:200]}', but only {file} is there. "
                "Put each image in its own folder, as the names say."
            )
        images[key] = by_file.setdefault(file, Labelled(file, path, size=_size(image, path)))
    for position, annotation in enumerate(_entries(document, "annotations", path), start=1):
        what = f"Annotation {position}"
        image_key = _key(_field(annotation, "image_id", what, path))
        class_key = _key(_field(annotation, "category_id", what, path))
        for kind, key, known in (("image", image_key, images), ("category", class_key, names)):
            if key not in known:
                raise ReadError(
                    f"{what} in {path} has the {kind} id {key}, which the file does not list. "
                    f"Add that {kind}, or remove the annotation."
                )
        entry = images[image_key]
        crowd = annotation.get("iscrowd") in (1, "1")
        (entry.crowds if crowd else entry.boxes).append(
            (names[class_key], _box(annotation, f"annotation {position} in {path}"))
        )
    order = sorted(names, key=lambda key: (len(key), key))
    return Labels("COCO", list(dict.fromkeys(names[key] for key in order)), list(by_file.values()))


def _load(path: Path) -> dict[str, Any]:
    contents = read_bytes(path, MAX_COCO_BYTES)
    try:
        document = json.loads(contents)
    except UnicodeDecodeError:
        raise ReadError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ReadError(f"{path} is not valid JSON ({error}). Export it again.") from None
    if not isinstance(document, dict) or "images" not in document:
        raise ReadError(
            f"{path} is not a COCO dataset: it has no 'images' list. Export the labels as COCO, "
            "YOLO or Pascal VOC."
        )
    return document


def _finder(path: Path) -> ImageFinder:
    here = path.absolute().parent
    split = path.stem.rpartition("_")[2]  # instances_val2017.json goes with val2017/
    folders: list[Path | None] = []
    for base in (path.parent, *([here.parent] if here.name.lower() == "annotations" else [])):
        images = child(base, "images", "JPEGImages", "data", "cubes")
        # A split's own folder comes first, as two splits may use the same file names.
        folders += [images and child(images, split), child(base, split), base, images]
    return ImageFinder([*folders, here.parent])


def _entries(document: dict[str, Any], name: str, path: Path) -> list[dict[str, Any]]:
    entries = document.get(name) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ReadError(f"'{name}' in {path} is not a list of objects. Export it again as COCO.")
    return entries


def _by_id(document: dict[str, Any], name: str, path: Path) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in _entries(document, name, path):
        key = _key(_field(entry, "id", f"One of the {name}", path))
        if found.setdefault(key, entry) != entry:
            raise ReadError(f"Two {name} in {path} have the id {key}. Give each its own.")
    return found


def _key(value: object) -> str:
    """1, 1.0 and '1' are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)[:200]


def _field(entry: dict[str, Any], name: str, what: str, path: Path) -> Any:
    if entry.get(name) is None:
        raise ReadError(f"{what} in {path} has no '{name}'. Add it.")
    return entry[name]


def _size(image: dict[str, Any], path: Path) -> tuple[float, float] | None:
    if not image.get("width") or not image.get("height"):
        return None
    what = f"The size of image {_key(image['id'])} in {path}"
    return number(image["width"], what), number(image["height"], what)


def _box(annotation: dict[str, Any], where: str) -> Box:
    """The stated box, or else the bounds of the outline."""
    what = f"A coordinate of {where}"
    match annotation:
        case {"bbox": [_, _, _, _] as values}:
            left, top, width, height = (number(value, what) for value in values)
            return left, top, left + width, top + height
        case {"segmentation": [[_, _, *_], *_] as rings} if not annotation.get("bbox") and all(
            isinstance(ring, list) for ring in rings
        ):
            points = [number(value, what) for ring in rings for value in ring]
            return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
    raise ReadError(f"The 'bbox' of {where} is not [left, top, width, height]. Correct it.")
