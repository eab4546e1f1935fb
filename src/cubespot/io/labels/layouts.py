"""Work out which label format a path holds, and which splits."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cubespot.core.errors import ReadError
from cubespot.io.labels.assemble import Labels
from cubespot.io.labels.coco import is_coco, read_coco
from cubespot.io.labels.hod3k import hod3k_splits
from cubespot.io.labels.images import SPLIT_WORDS, child, images_in, listing, split_of
from cubespot.io.labels.voc import annotations_in, read_voc, read_voc_list
from cubespot.io.labels.yolo import config_in, config_splits, read_yolo, swap_folder

Readers = dict[str, Callable[[], Labels]]

WHOLE = ""
"""The key of a dataset that has no splits."""

_WRAPPER_DEPTH = 3


def find_splits(path: Path) -> Readers:
    """A reader for each split in a file or folder, or for the `WHOLE` of it."""
    if not path.exists():
        raise ReadError(f"There is no file or folder {path}. Check the path.")
    found = _in_folder(path, _WRAPPER_DEPTH) if path.is_dir() else _in_file(path)
    if not found:
        raise ReadError(
            f"{path} holds no box labels. Give a COCO .json file, a YOLO data.yaml, or a folder "
            "of cubes with YOLO .txt or Pascal VOC .xml labels."
        )
    return {split_of(name) or name: reader for name, reader in found.items()}


def _in_file(path: Path) -> Readers:
    match path.suffix.lower():
        case ".json":
            return {WHOLE: partial(read_coco, path)}
        case ".yaml" | ".yml":
            return config_splits(path)
        case ".xml":
            return {WHOLE: partial(read_voc, [path])}
        case ".txt":
            parents = path.absolute().parents
            in_voc = len(parents) > 2 and parents[1].name.lower() == "imagesets"
            if in_voc and (folder := child(parents[2], "Annotations")):
                return {WHOLE: partial(read_voc_list, path, folder)}
            return {WHOLE: partial(read_yolo, [path])}
    return {}


def _in_folder(folder: Path, depth: int) -> Readers:
    for layout in (hod3k_splits, _yolo_config, _coco, _voc, _yolo_folders):
        if found := layout(folder):
            return found
    if depth == 0:
        return {}
    inner = {path: _in_folder(path, depth - 1) for path in listing(folder) if path.is_dir()}
    inner = {path: found for path, found in inner.items() if found}
    splits = _by_split([path for path, found in inner.items() if len(found) == 1])
    if splits:
        return {split: next(iter(inner[path].values())) for split, path in splits.items()}
    if len(inner) > 1:
        raise _several(folder, list(inner))
    return next(iter(inner.values()), {})


def _by_split(paths: list[Path]) -> dict[str, Path]:
    """Those of `paths` that are named after a split."""
    found: dict[str, Path] = {}
    for path in paths:
        if (split := split_of(path.stem)) and found.setdefault(split, path) != path:
            raise _several(path.parent, [found[split], path])
    return found


def _several(folder: Path, paths: list[Path]) -> ReadError:
    names = ", ".join(path.name for path in paths[:10])
    return ReadError(f"{folder} holds several datasets ({names}). Name the one you mean.")


def _yolo_config(folder: Path) -> Readers:
    config = config_in(folder)
    return config_splits(config) if config else {}


def _coco(folder: Path) -> Readers:
    annotations = child(folder, "annotations")
    candidates = [*listing(folder), *(listing(annotations) if annotations else [])]
    files = [path for path in candidates if path.suffix.lower() == ".json" and is_coco(path)]
    if splits := _by_split(files):
        return {split: partial(read_coco, path) for split, path in splits.items()}
    if len(files) > 1:
        raise _several(folder, files)
    return {WHOLE: partial(read_coco, files[0])} if files else {}


def _voc(folder: Path) -> Readers:
    labels = child(folder, "Annotations", "labels") or folder
    if not (files := annotations_in(labels)):
        splits = _by_split([p for p in listing(labels) if labels != folder and annotations_in(p)])
        return {split: partial(read_voc, annotations_in(path)) for split, path in splits.items()}
    sets = child(folder, "ImageSets")
    lists = listing(child(sets, "Main") or sets) if sets else []
    named = {p.stem: p for p in lists if p.stem.lower() in SPLIT_WORDS and p.stat().st_size}
    readers: Readers = {name: partial(read_voc_list, p, labels) for name, p in named.items()}
    return readers or {WHOLE: partial(read_voc, files)}


def _yolo_folders(folder: Path) -> Readers:
    if child(folder, "images") and child(folder, "labels"):
        folder = child(folder, "images") or folder
    folder = swap_folder(folder, "labels", "images") or folder
    labels = swap_folder(folder, "images", "labels")
    if labels and (splits := _by_split([path for path in listing(folder) if path.is_dir()])):
        return {split: partial(read_yolo, [path]) for split, path in splits.items()}
    beside = listing(child(folder, "labels") or folder)
    if labels or (images_in(folder) and any(path.suffix.lower() == ".txt" for path in beside)):
        return {WHOLE: partial(read_yolo, [folder])}
    return {}
