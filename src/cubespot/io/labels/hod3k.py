"""HOD3K as it unpacks: YOLO labels beside colour renderings, and the raw mosaics elsewhere."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cubespot.core.errors import ReadError
from cubespot.io.labels.assemble import Labels
from cubespot.io.labels.images import child, folders_under, images_in, listing
from cubespot.io.labels.yolo import pair_up, read_boxes, read_pairs

_CELL = 4
# The paper counts 2,188 bikes and 817 cars.
_MORE_THAN_ALL_CARS = 1500


def hod3k_splits(folder: Path) -> dict[str, Callable[[], Labels]]:
    """A reader for each split, if the folder holds HOD3K or is part of it."""
    above = [p for p in (folder.absolute(), *folder.absolute().parents[:3]) if _is_detection(p)]
    below = [path for path in folders_under(folder, depth=2) if _is_detection(path)]
    for detection in (*above, *below):
        labels = detection / "sa_information" / "labels"
        splits = [path for path in listing(labels) if path.is_dir()]
        splits = [path for path in splits if path.name == folder.name] or splits
        return {path.name: partial(_read_split, path, detection.absolute()) for path in splits}
    return {}


def _is_detection(folder: Path) -> bool:
    return folder.name == "hsidetection" and (folder / "sa_information" / "labels").is_dir()


def _read_split(labels: Path, detection: Path) -> Labels:
    names = ["people", "bike", "people", "car"]  # The paper counts id 2, "worker", as people.
    # Public readers disagree on which of ids 1 and 3 is which; the paper's counts settle it.
    files = labels.parent.glob("*/*.txt")
    ids = Counter(
        name
        for file in files
        if not file.name.startswith(".") and file.name != "classes.txt"
        for name, _ in read_boxes(file, None)
    )
    if ids["3"] > _MORE_THAN_ALL_CARS > ids["1"]:
        names[1], names[3] = names[3], names[1]
    found = read_pairs(pair_up(_mosaics(labels.name, detection), labels, complete=True), names)
    note = f"HOD3K: ids 0 and 2 are read as people, 1 as {names[1]} and 3 as {names[3]}."
    return Labels("HOD3K", ["people", "bike", "car"], found.images, [note], mosaic=_CELL)


def _mosaics(split: str, detection: Path) -> list[Path]:
    """HSI/val and HSI/test come with the labels; the training frames are another download."""
    hsi = child(detection.parent, "HSI") or detection.parent / "HSI"
    places = [hsi / split]
    if split == "train":
        nearby = (*listing(detection.parent), *listing(detection.parent.parent))
        raw = [path for path in nearby if "raw" in path.name.lower() and path != detection.parent]
        places += [inner for path in raw for inner in folders_under(path, depth=2)]
    for place in places:
        if images := images_in(place):
            return images
    raise ReadError(
        f"HOD3K's raw {split} mosaics are not in {hsi / split}. Unpack them there: the pictures "
        "under hsidetection/ are three-band renderings."
    )
