"""The checks that every label format shares: boxes against images, and images against another."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, ReadError
from cubespot.io.labels.dataset import Dataset, Sample
from cubespot.io.labels.images import fold
from cubespot.io.labels.text import MAX_CLASSES

Box = tuple[float, float, float, float]

# Labelling tools round boxes at the border; that is not worth a note.
_ROUNDING_PIXELS = 0.51
_OUTSIDE = "Boxes wholly outside their image, left out"


@dataclass
class Labelled:
    """What a label file says of one image."""

    image: Path
    label_file: Path
    boxes: list[tuple[str, Box]] = field(default_factory=list)
    """Class name, and left, top, right and bottom."""
    crowds: list[tuple[str, Box]] = field(default_factory=list)
    size: tuple[float, float] | None = None
    """Width and height of the image that was labelled, if stated."""
    relative: bool = False
    """Whether the boxes are fractions of the width and height."""


@dataclass
class Labels:
    """What a format's reader found."""

    format: str
    classes: list[str]
    images: list[Labelled]
    notes: list[str] = field(default_factory=list)
    named: bool = True
    mosaic: int | None = None
    """The cell size, where the layout implies that the images are snapshot mosaics."""


def assemble(path: Path, labels: Labels, open_image: Callable[[Path], Cube]) -> Dataset:
    """Open each image, without reading its pixels, and fit its boxes to it."""
    if not labels.images:
        raise ReadError(f"{path} lists no images. Check that it is the labelled set you meant.")
    if len(labels.classes) > MAX_CLASSES:
        raise ReadError(f"{path} has more than {MAX_CLASSES:,} classes, which is the limit.")
    classes, places = _merge_spellings(labels, path)
    changes: dict[str, Counter[str]] = defaultdict(Counter)
    samples: list[Sample] = []
    for entry in labels.images:
        cube = open_image(entry.image)
        if samples:
            _check_bands(samples[0].cube, cube, path)
        scale = _scale(entry, cube)
        xyxy, numbers, changed = _fit(entry.boxes, scale, cube, places)
        crowd_xyxy, crowd_numbers, _ = _fit(entry.crowds, scale, cube, places)
        changed["Images with no boxes, used as background"] = int(not len(xyxy))
        changed["Crowd regions, left out of the scores"] = len(crowd_xyxy)
        changed["Images labelled at another size, with boxes scaled to fit"] = int(
            not entry.relative and scale != (1, 1)
        )
        for change, count in changed.items():
            if count:
                changes[change][entry.image.name] += count
        samples.append(
            Sample(entry.image, cube, xyxy, numbers, entry.label_file, crowd_xyxy, crowd_numbers)
        )
    _check_mostly_inside(path, changes[_OUTSIDE], sum(len(e.boxes) for e in labels.images))
    notes = [
        f"{change}: {counts.total()} (first in {next(iter(counts))})."
        for change, counts in changes.items()
        if counts
    ]
    return Dataset(path, classes, samples, (*labels.notes, *notes), labels.format, labels.named)


def _merge_spellings(labels: Labels, path: Path) -> tuple[tuple[str, ...], dict[str, int]]:
    """The classes, and the position of each spelling: 'Boat' and 'boat' are one class."""
    if not all(labels.classes):
        raise ReadError(f"A class in {path} has an empty name. Name it.")
    first: dict[str, str] = {}
    for name in labels.classes:
        if (known := first.setdefault(_folded(name), name)) != name:
            labels.notes.append(f"Class '{name}' is counted as '{known}'.")
    order = {key: place for place, key in enumerate(first)}
    return tuple(first.values()), {name: order[_folded(name)] for name in labels.classes}


def _folded(name: str) -> str:
    # Single letters, as in a set of characters, do differ by case.
    return fold(name) if len(name) > 1 else name


def _fit(
    boxes: list[tuple[str, Box]], scale: tuple[float, float], cube: Cube, places: dict[str, int]
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    """Boxes in pixels and inside the image, their class numbers, and what had to change."""
    corners = np.array([box for _, box in boxes], dtype=float).reshape(-1, 2, 2) * scale
    corners = np.sort(corners, axis=1)  # A box may be dragged from any corner.
    in_file = np.clip(corners, 0, _file_shape(cube)[::-1])
    clipped = np.clip(corners - cube.origin[::-1], 0, cube.shape[1::-1]).astype(np.float32)
    has_area, inside, kept = ((c[:, 1] > c[:, 0]).all(axis=1) for c in (corners, in_file, clipped))
    cut = (np.abs(in_file - corners) > _ROUNDING_PIXELS).any(axis=(1, 2))
    changed = {
        _OUTSIDE: int((has_area & ~inside).sum()),
        "Boxes cut at the edge of their image": int((kept & cut).sum()),
        "Boxes with no area, left out": int((~has_area).sum()),
        "Repeated boxes, kept as other COCO tools keep them": len(boxes) - len(set(boxes)),
    }
    numbers = np.array([places[name] for name, _ in boxes], dtype=np.int64)
    return clipped[kept].reshape(-1, 4), numbers[kept], changed


def _file_shape(cube: Cube) -> tuple[int, int]:
    """Labels describe the whole file, even where only a window of it is read."""
    return cube.file_shape or cube.shape[:2]


def _scale(entry: Labelled, cube: Cube) -> tuple[float, float]:
    """What takes the label file's x and y to the cube's pixels."""
    rows, cols = _file_shape(cube)
    if entry.relative:
        return cols, rows
    if entry.size is None or min(entry.size) <= 0 or entry.size == (cols, rows):
        return 1, 1
    width, height = entry.size
    # Boxes are often drawn on a raw mosaic, or on a preview enlarged or shrunk by a whole factor.
    for factor in range(2, 33):
        if (width // factor, height // factor) == (cols, rows):
            return 1 / factor, 1 / factor
        if abs(cols / factor - width) < 1 and abs(rows / factor - height) < 1:
            return factor, factor
    raise MismatchError(
        f"{entry.label_file} says that {entry.image.name} is {width:g} wide and {height:g} high, "
        f"but it is {cols} wide and {rows} high. The boxes would land in the wrong places: "
        "label this very image, or correct the size in the label file."
    )


def _check_bands(first: Cube, other: Cube, path: Path) -> None:
    if first.shape[2] != other.shape[2]:
        raise MismatchError(
            f"{other.name} has {other.shape[2]} bands, but {first.name} has {first.shape[2]}. "
            f"All the cubes in {path} need the same bands: leave out or resample the odd ones."
        )


def _check_mostly_inside(path: Path, outside: Counter[str], total: int) -> None:
    """Most boxes missing their image means other units, which spoils the rest too."""
    if outside.total() > max(1, total / 2):
        raise MismatchError(
            f"{outside.total()} of the {total} boxes in {path} lie wholly outside their images "
            f"(first in {next(iter(outside))}). Check that they are in pixels of these cubes, "
            "not in map units or in pixels of a larger picture."
        )
