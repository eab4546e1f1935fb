"""The white and dark references that a camera's software leaves beside a scan."""

import os
import re
from pathlib import Path

from cubespot.core.errors import OptionError
from cubespot.io.reading import list_some

# WHITEREF_scan (Specim), whiteReference (Headwall), white_reference_crop, scan_white, dark.
_NAME = re.compile(
    r"(?P<before>.*?)(?:^|[\W_])(?P<kind>white|dark)"
    r"(?:[\W_]?(?:ref(?:erence)?|current|frame|cal)(?P<after>(?![a-z]).*)|[\W_]?\d*)"
)
_SUFFIXES = (".hdr", ".tif", ".tiff", ".npy")


def reference_kind(path: Path) -> str | None:
    """'white' or 'dark', if a file is named as one."""
    found = _NAME.fullmatch(_stem(path))
    return found and found["kind"]


def references_beside(scan: Path) -> dict[str, list[Path]]:
    """By kind, the references that may be a scan's: those named after it, or else the others."""
    found: dict[str, list[Path]] = {"white": [], "dark": []}
    names = os.listdir(scan.parent)  # noqa: PTH208 (a Path for each of many files is slow)
    if reference_kind(scan) or not re.search("white|dark", "".join(names).lower()):
        return found
    files = [scan.with_name(name) for name in sorted(names) if name.lower().endswith(_SUFFIXES)]
    others = {_stem(path) for path in files} - {_stem(scan)}
    for kind in found:
        owners = {path: _owner(path) for path in files if reference_kind(path) == kind}
        named = [path for path, owner in owners.items() if owner == _stem(scan)]
        unclaimed = [path for path, owner in owners.items() if owner not in others]
        found[kind] = list({_stem(path): path for path in named or unclaimed}.values())
    return found


def only_one(kind: str, paths: list[Path], scan: str) -> Path | None:
    """The reference among some candidates, if there is no choice."""
    if len(paths) > 1:
        raise OptionError(
            f"Several {kind} references lie beside {scan}: {list_some([p.name for p in paths])}. "
            f"Name one with --{kind}, or give --white none."
        )
    return paths[0] if paths else None


def without_references(scenes: list[Path]) -> list[Path]:
    """The scenes, less those that are the references of others."""
    taken = set()
    for scene in scenes if any(map(reference_kind, scenes)) else ():
        found = references_beside(scene.absolute())
        own = [*found["white"], *found["dark"]] if found["white"] else []
        taken |= {(path.parent, _stem(path)) for path in own}
    return [path for path in scenes if (path.absolute().parent, _stem(path)) not in taken]


def _stem(path: Path) -> str:
    return re.sub(r"\.(raw|img|dat|bil|bip|bsq|tiff?)$", "", path.stem.lower())


def _owner(path: Path) -> str:
    found = _NAME.fullmatch(_stem(path))
    assert found is not None
    return (found["before"] + (found["after"] or "")).strip("_-. ")
