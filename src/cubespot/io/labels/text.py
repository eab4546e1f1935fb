"""Label files as text, within stated limits."""

import math
from pathlib import Path

from cubespot.core.errors import ReadError
from cubespot.io import reading

MAX_COCO_BYTES = 512 << 20
MAX_FILE_BYTES = 8 << 20
MAX_CLASSES = 10_000


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The contents of a label file of at most `limit` bytes."""
    _check_size(path, limit)
    with reading.reading(path, "labels"):
        return path.read_bytes()


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """The text of a label file of at most `limit` bytes."""
    _check_size(path, limit)
    return reading.read_text(path)


def _check_size(path: Path, limit: int) -> None:
    if not path.is_file():
        raise ReadError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > limit:
        raise ReadError(
            f"{path} is larger than {limit / 2**20:g} MB, the limit for such a label file. "
            "Split the dataset."
        )


def read_lines(path: Path) -> list[str]:
    """The lines of a list of names or paths, without blank ones."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def number(value: object, what: str) -> float:
    """A finite number from a number or its text. `what` says where it stands, for the error."""
    try:
        parsed = float(str(value).replace(",", "."))
    except ValueError:
        parsed = math.nan
    if not abs(parsed) < 1e15:
        raise ReadError(f"{what} is {str(value)[:40]!r}, where a number should be. Correct it.")
    return parsed
