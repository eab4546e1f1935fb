"""Tell what kind of thing a path holds, where the user has not said."""

import os
from pathlib import Path
from typing import Literal

from cubespot.io.containers import open_container
from cubespot.io.cubes.archives import is_archive
from cubespot.io.cubes.dispatch import product_folder
from cubespot.io.cubes.drivers import driver_for, label_beside, refusal
from cubespot.io.cubes.enmap import enmap_image
from cubespot.io.cubes.envi import is_library
from cubespot.io.cubes.named import could_be_cube
from cubespot.io.cubes.scenes import is_pattern, is_safe_product
from cubespot.io.cubes.zarr import is_zarr
from cubespot.io.envi_header import find_header, read_header
from cubespot.io.reading import existing_file, first_bytes, reading

Kind = Literal["cube", "spectra", "dataset", "model"]

_BY_SUFFIX: dict[str, Kind] = {
    **dict.fromkeys((".safetensors", ".onnx"), "model"),
    **dict.fromkeys((".json", ".yaml", ".yml", ".xml"), "dataset"),
    **dict.fromkeys((".txt", ".csv", ".tsv", ".sig", ".sed", ".asd", ".sli", ".spec"), "spectra"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gpkg", ".geojson"), "spectra"),
    **dict.fromkeys((".jdx", ".dx", ".jcamp", ".dpt", ".spc", ".spa", ".roi"), "spectra"),
    **dict.fromkeys((".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg"), "cube"),
}


def kind_of(path: Path) -> Kind:
    """A folder of spectra or of bands counts as a dataset: only reading it tells them apart."""
    if is_zarr(path) or is_safe_product(path) or is_pattern(path):
        return "cube"
    if enmap_image(path) or product_folder(path):
        return "cube"
    if os.path.isdir(path):  # noqa: PTH112
        return "model" if any(path.glob("*.safetensors")) else "dataset"
    path = existing_file(path)
    kind = _BY_SUFFIX.get(path.suffix.lower())
    # Labels, virtual rasters and the descriptions of services are text, often named .xml.
    if kind in (None, "dataset") and (is_archive(path) or driver_for(path) or refusal(path)):
        return "cube"
    if kind:
        return kind
    with reading(path, "a cube or spectra"):
        if (container := open_container(path)) is not None:
            every = container.variables.values()
            is_cube = container.elsewhere or any(could_be_cube(container, item) for item in every)
            return "cube" if is_cube else "spectra"
        if header_path := path if path.suffix.lower() == ".hdr" else find_header(path):
            return "spectra" if is_library(read_header(header_path)) else "cube"
    return "cube" if b"\0" in first_bytes(path) or label_beside(path) else "spectra"
