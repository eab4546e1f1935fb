"""Box labels: COCO JSON, YOLO text and Pascal VOC, over cubes of any format."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

from cubespot.core.errors import OptionError
from cubespot.io.cube_options import CubeOptions
from cubespot.io.labels.assemble import assemble
from cubespot.io.labels.dataset import Dataset, Sample
from cubespot.io.labels.images import split_of
from cubespot.io.labels.layouts import WHOLE, find_splits
from cubespot.io.opening import CubeLike, Image, Numbers, Ranges, Spans, open_cube

__all__ = ["Dataset", "Sample", "dataset_splits", "has_validation", "read_dataset"]

# What serves where a dataset lacks the split asked for, as HOD-1 has only trainval and test.
_STAND_INS = {"train": "trainval", "val": "test"}


def dataset_splits(path: str | Path) -> tuple[str, ...]:
    """The splits that a dataset holds, such as ('train', 'val'); none if it is one whole."""
    return tuple(name for name in find_splits(Path(path)) if name != WHOLE)


def has_validation(path: str | Path) -> bool:
    """Whether a split is there to choose weights: 'val', or 'test' beside 'trainval' alone."""
    splits = set(dataset_splits(path))
    return "val" in splits or splits == {"trainval", "test"}


def read_dataset(
    path: str | PathLike[str],
    split: str | None = None,
    *,
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: Numbers | None = None,
    scale: float | None = None,
    offset: float | None = None,
    white: CubeLike | None = None,
    dark: CubeLike | None = None,
    surface: str | Sequence[str] | None = None,
    nodata: float | None = None,
    valid_range: Numbers | None = None,
    quantity: Literal["reflectance", "radiance"] | None = None,
    drop_bands: Ranges | None = None,
    drop_wavelengths: Ranges | None = None,
    mask: Image | None = None,
    window: Spans | None = None,
    mosaic: int | None = None,
    mosaic_offset: Numbers | None = None,
) -> Dataset:
    """Read labelled cubes, without their pixels.

    Parameters
    ----------
    path
        COCO, YOLO or Pascal VOC labels, as docs/datasets.md describes them.
    split
        'train', 'val' or 'test', where `path` holds several. It has no effect on one whole.
    variable, band_axis, wavelengths, scale, offset, white, dark, surface, nodata, valid_range, \
quantity, drop_bands, drop_wavelengths, mask, window, mosaic, mosaic_offset
        As for `open_cube`.

    Returns
    -------
    Dataset
        With `.classes`, `.samples`, `.counts()` and `.notes`.

    Examples
    --------
    >>> dataset = cubespot.read_dataset("made", split="val")
    >>> dataset.classes[:2], dataset.samples[0].open().shape
    (('leaf_real', 'leaf_fake'), (48, 48, 31))
    """
    cube_options = dict(CubeOptions.pick(locals()))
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
