"""Box labels: COCO JSON, YOLO text and Pascal VOC, over cubes of any format."""

from pathlib import Path

from cubespot.io.cubes import open_cube
from cubespot.io.labels.assemble import assemble
from cubespot.io.labels.coco import read_coco
from cubespot.io.labels.dataset import Dataset, Sample

__all__ = ["Dataset", "Sample", "read_dataset"]


def read_dataset(path: str | Path, *, split: str | None = None) -> Dataset:
    """Read labelled cubes."""
    path = Path(path)
    return assemble(path, read_coco(path / f"{split}.json" if path.is_dir() else path), open_cube)
