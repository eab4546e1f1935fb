"""Box labels: COCO JSON, YOLO text and Pascal VOC, over cubes of any format."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cubespot.core.errors import OptionError
from cubespot.io.labels.assemble import assemble
from cubespot.io.labels.dataset import Dataset, Sample
from cubespot.io.labels.images import split_of
from cubespot.io.labels.layouts import WHOLE, find_splits
from cubespot.io.opening import open_cube

__all__ = ["Dataset", "Sample", "dataset_splits", "read_dataset"]

# What serves where a dataset lacks the split asked for, as HOD-1 has only trainval and test.
_STAND_INS = {"train": "trainval", "val": "test"}


def dataset_splits(path: str | Path) -> tuple[str, ...]:
    """The splits that a dataset holds, such as ('train', 'val'); none if it is one whole."""
    return tuple(name for name in find_splits(Path(path)) if name != WHOLE)


def read_dataset(path: str | Path, *, split: str | None = None, **cube_options: Any) -> Dataset:
    """Read labelled cubes, without their pixels.

    `split` picks 'train', 'val' or 'test' where `path` holds several, and has no effect where it
    is one whole. Other keywords go to `open_cube`.
    """
    path = Path(path)
    readers = find_splits(path)
    chosen = _choose(list(readers), split, path)
    labels = readers[chosen]()
    if chosen != WHOLE:
        labels.notes.insert(0, f"Read the '{chosen}' split of {path}.")
    if labels.mosaic and not cube_options.get("mosaic"):
        cube_options["mosaic"] = labels.mosaic
    dataset = assemble(path, labels, lambda image: open_cube(image, **cube_options))
    return replace(dataset, split=chosen or None)


def _choose(splits: list[str], split: str | None, path: Path) -> str:
    if splits == [WHOLE] or (split is None and len(splits) == 1):
        return splits[0]
    wanted = split_of(split or "") or split or ""
    if "train" not in splits and {"trainval", "test"} <= set(splits) and wanted == "val":
        return "test"  # trainval is what gets trained on, and it contains val
    for name in (wanted, _STAND_INS.get(wanted)):
        if name in splits:
            return name
    problem = "holds several splits" if split is None else f"has no '{split}' split"
    raise OptionError(f"{path} {problem}. Choose one of: {', '.join(splits)}.")
