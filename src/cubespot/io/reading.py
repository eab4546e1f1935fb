"""What every reader needs: finding the file, size limits, and errors that name it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cubespot.core.errors import CubespotError, ReadError

MAX_TEXT_BYTES = 256 * 2**20
MAX_LOADED_BYTES = 4 * 2**30
"""For formats that cannot be read by window."""
MAX_XML_BYTES = 64 * 2**20
MAX_BANDS = 20_000
MAX_ROW_VALUES = 2**28
MAX_VALUES = 2**38
_LISTED = 12
# Path makes one slash of the two after a scheme.
_ADDRESS = re.compile(r"^(/vsi\w+/)*([a-z][a-z\d+]+):[/\\]+|^/vsi\w+[/?]", re.IGNORECASE)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's failure on `path`, a file of the given kind, into a ReadError."""
    try:
        yield
    except CubespotError:
        raise
    except PermissionError as error:
        raise ReadError(f"You have no permission to read {error.filename or path}.") from error
    except Exception as error:  # decoders raise every kind of error on damaged bytes
        reason = str(error.__cause__ or error).strip().split("\n")[0][:200].rstrip(".")
        raise ReadError(
            f"Cannot read {path.name} as {kind}: {reason or type(error).__name__}. "
            "The file may be damaged or cut short: copy or export it again."
        ) from error


def existing_file(source: str | os.PathLike[str]) -> Path:
    """The absolute path of a regular file that holds something."""
    path = Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (Path's own tests raise on names that are too long)
        raise ReadError(f"{path} is a folder. Name a file in it.")
    if is_address(source):
        address = re.sub(r":/+", "://", Path(source).as_posix(), count=1)
        raise ReadError(f"{address} is an address, and only local files are read: download it.")
    if not os.path.isfile(path):  # noqa: PTH113
        raise ReadError(f"There is no file {path}. Check the path.")
    if path.stat().st_size == 0:
        raise ReadError(f"{path} is empty. Copy or export it again.")
    return path.absolute()


def is_address(source: str | os.PathLike[str]) -> bool:
    """Whether it is a URL or one of GDAL's virtual paths, and not a file."""
    return bool(_ADDRESS.match(os.fspath(source))) and not os.path.exists(source)  # noqa: PTH110


def is_within(path: Path, folder: Path) -> bool:
    """Whether a name stays in a folder. Links that the user keeps there count as its files."""
    return Path(os.path.normpath(path)).is_relative_to(os.path.normpath(folder))


def split_selector(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split 'FILE:NAME' at the colon that leaves an existing path; either part may hold colons."""
    text = os.path.expanduser(os.fspath(source))  # noqa: PTH111
    for end in reversed([i for i, letter in enumerate(text + ":") if letter == ":"]):
        is_drive = end == 1 and text[2:3] in ("\\", "/")
        if not is_drive and os.path.exists(text[:end]):  # noqa: PTH110
            return Path(text[:end]), text[end + 1 :].strip() or None
    return Path(text), None


def siblings(path: Path) -> dict[str, Path]:
    """The files beside `path` by lower-case name: copies from Windows keep no letter case."""
    with os.scandir(path.parent) as entries:
        names = sorted(entry.name for entry in entries if entry.is_file())
    return {name.lower(): path.with_name(name) for name in names}


def first_bytes(path: Path, count: int = 1024) -> bytes:
    """The start of a file, which tells its format."""
    with reading(path, "a file"), path.open("rb") as file:
        return file.read(count)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 text file. A stray byte in a comment must not cost the numbers, so it is replaced."""
    check_size(path.name, path.stat().st_size, limit)
    with reading(path, "text"):
        text = path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\0\x1a")
    # ASD's text exports pad their comment line with NUL; UTF-16 has one in every other place.
    if text.count("\0") * 5 > len(text):
        raise ReadError(
            f"{path.name} is not UTF-8 text: it is UTF-16 or binary. "
            "Save it as UTF-8 text (in a spreadsheet: CSV UTF-8)."
        )
    return text.replace("\0", "")


def read_xml(path: Path, kind: str) -> Any:
    """The root element of an XML file of the given kind."""
    from defusedxml import DefusedXmlException, ElementTree

    check_size(path.name, path.stat().st_size, MAX_XML_BYTES)
    with reading(path, kind):
        try:
            return ElementTree.parse(path).getroot()
        except DefusedXmlException:
            raise ReadError(
                f"{path.name} defines XML entities, which can exhaust memory and which {kind} "
                "never uses. Get the original file."
            ) from None


def check_size(name: str, size: int, limit: int = MAX_LOADED_BYTES) -> None:
    """Refuse something that must be held in memory whole and is too large."""
    if size > limit:
        raise ReadError(
            f"{name} needs {size:,} bytes at once; the limit for its format is "
            f"{limit // 2**20:,} MiB. Split it, or save it as ENVI, GeoTIFF or HDF5."
        )


def check_shape(name: str, shape: Sequence[int]) -> None:
    """Refuse an empty (rows, cols, bands) shape, or one past the limits."""
    if min(shape) < 1:
        raise ReadError(f"{name} is empty: its shape is {describe_shape(shape)}.")
    rows, cols, bands = shape
    if bands > MAX_BANDS or rows * cols * bands > MAX_VALUES or cols * bands > MAX_ROW_VALUES:
        raise ReadError(
            f"{name} claims {describe_shape(shape)} (rows x columns x bands); the limits are "
            f"{MAX_BANDS:,} bands, {MAX_ROW_VALUES:,} values a row and {MAX_VALUES:,} in all. "
            "Check its header, or split it."
        )


def describe_shape(shape: Sequence[int]) -> str:
    """'100 x 100 x 189'."""
    return " x ".join(map(str, shape))


def list_some(names: Sequence[str]) -> str:
    """The first few of many names, for a message."""
    more = f"; and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return "; ".join(names[:_LISTED]) + more
