"""Open files with GDAL so that none can lead it to the network or out of its own folder."""

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning

from cubespot.core.errors import ReadError
from cubespot.io.cubes.drivers import CONVERT, driver_for
from cubespot.io.reading import first_bytes, is_within

_OPENING = threading.Lock()
_SETTINGS = {
    # Behind the checks below: no address is this file, and curl knows no such proxy scheme.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "offline://none",
    "GDAL_HTTPS_PROXY": "offline://none",
    # Reading a raw file in one piece would turn a missing end into zeros.
    "GDAL_ONE_BIG_READ": "NO",
}
# GDAL opens these with whichever driver claims them, the web services' included.
_SIDECARS = (".ovr", ".msk", ".aux")
# And so it opens the file that a label with one of these words points to.
_HANDING_ON = {
    "PDS": rb"compressed_file",
    "ISIS3": rb"geotiff|\^core\s*=[^=]*\.tif",
    "ERS": rb"translated",
}
_LABEL_BYTES = 16 * 2**20


@contextmanager
def dataset(name: str | Path, driver: str, *, alone: bool = False, **options: str) -> Iterator[Any]:
    """A dataset that `checked` has passed before. With `alone`, files beside it go unseen."""
    listing = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"} if alone else {}
    with rasterio.Env(**_SETTINGS, **listing):
        # Most laboratory images are on no map. The lock is there as warning filters are global.
        with _OPENING, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            file = rasterio.open(name, driver=driver, **options)
        with file:
            yield file


@contextmanager
def checked(path: Path, driver: str) -> Iterator[Any]:
    """The dataset in a file, once all that it refers to is known to lie in its folder."""
    _check_label(path, driver)
    _check_sidecars(path)
    with dataset(path, driver) as file:
        _check_overviews(file, path)
        for name in file.files:
            if not is_within(Path(name), path.parent):
                raise outside(path, name)
        yield file


def outside(path: Path, target: str) -> ReadError:
    """The error for a file that points out of its folder."""
    return ReadError(
        f"{path.name} points to {target[:200]}, outside its own folder, and such links are not "
        f"followed. Bring the files together, or if you trust it: gdal_translate {path.name} "
        "cube.tif."
    )


def _check_label(path: Path, driver: str) -> None:
    word = _HANDING_ON.get(driver)
    wraps = word and re.search(word, first_bytes(path, _LABEL_BYTES), re.IGNORECASE)
    if wraps or (driver == "PCIDSK" and _links_channels(path)):
        raise ReadError(
            f"{path.name} only wraps an image in another file. Name that file. Or: "
            f"{CONVERT.format(name=path.name)}."
        )


def _links_channels(path: Path) -> bool:
    """Whether a PCIDSK file takes a channel from anything but itself or a raw file beside it."""
    start = first_bytes(path)
    with path.open("rb") as file:
        file.seek((int(start[336:352]) - 1) * 512)
        channels = (file.read(1024) for _ in range(int(start[376:384])))
        return any(
            channel[250:258].strip()
            or not re.fullmatch(rb"/SIS=.*|(?!LNK)[^/\\]*", channel[64:128])
            for channel in channels
        )


def _check_sidecars(path: Path) -> None:
    stem = path.stem.lower()
    for name in os.listdir(path.parent):  # noqa: PTH208 (a Path for each of many files is slow)
        if name.lower().endswith(_SIDECARS) and name.lower().startswith(f"{stem}."):
            sidecar = path.with_name(name)
            driver = driver_for(sidecar)
            if driver in ("GTiff", "HFA"):
                with dataset(sidecar, driver) as file:
                    _check_overviews(file, sidecar)
            # An .aux file is opened only if it begins as ERDAS's do.
            elif name[-4:].lower() != ".aux" or first_bytes(sidecar, 4).upper() == b"EHFA":
                raise ReadError(
                    f"{name} should hold the overviews or mask of {path.name}, but is not a TIFF. "
                    "Move it away."
                )


def _check_overviews(file: Any, path: Path) -> None:
    for key, name in file.tags(ns="OVERVIEWS").items():
        if key.upper() == "OVERVIEW_FILE":
            raise ReadError(
                f"{path.name} takes its overviews from {name[:200]}, and such links are not "
                "followed. Remove OVERVIEW_FILE from its tags or its .aux.xml."
            )
