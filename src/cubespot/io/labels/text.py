"""Label files as text, within stated limits."""

import math
from pathlib import Path

from cubespot.core.errors import ReadError

MAX_COCO_BYTES = 512 << 20
MAX_FILE_BYTES = 8 << 20
MAX_CLASSES = 10_000


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The contents of a label file of at most `limit` bytes."""
    if not path.is_file():
        raise ReadError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > limit:
        raise ReadError(
            f"{path} is larger than {limit / 2**20:g} MB, the limit for such a label file. "
            "Split the dataset."
        )
    return path.read_bytes()


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """The contents of a UTF-8 label file."""
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ReadError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text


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
