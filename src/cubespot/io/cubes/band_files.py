"""What the names of files say about the bands that they hold."""

import re
from dataclasses import dataclass
from pathlib import Path

_COLOURS = (
    "coastal", "blue|blu", "green|gre|(?<=ms_)g", "yellow", "red|(?<=ms_)r",
    r"red[ _-]?edge\d?|reg|(?<=ms_)re", r"nir\d*", r"swir\d*",
)  # fmt: skip
_WORD = r"(?<![a-z\d])({})(?![a-z\d])"
# From the surest sign of a band to the least sure.
_SIGNS = (
    r"(?<![\d.])(\d{3,4}(?:\.\d+)?|\d\.\d+)[ _]?(?:nm|um)(?![a-z])",
    r"(?<![a-z])(?:b|band|ch|channel)[ _-]?(8a|\d{1,4})(?![a-z\d])",
    r"^img_\d{4}_(\d\d?)$",
    _WORD.format("|".join(sorted("|".join(_COLOURS).split("|"), key=len, reverse=True))),
    r"(\d+(?:\.\d+)?)\D*$",
)
# A Sentinel-2 product has the same band at several pixel sizes.
_PIXEL_SIZE = re.compile(r"_[126]0m$")


@dataclass(frozen=True)
class BandName:
    """A file's name, parted at the word that tells its band."""

    path: Path
    before: str
    band: str
    after: str
    is_sure: bool
    """False for a bare number, which could as well count scenes."""

    @classmethod
    def of(cls, path: Path) -> "BandName":
        stem = path.stem
        for sign in _SIGNS:
            if found := list(re.finditer(sign, stem, re.IGNORECASE)):
                start, end = found[-1].span(1)
                return cls(path, stem[:start], stem[start:end], stem[end:], sign != _SIGNS[-1])
        return cls(path, "", stem, "", is_sure=False)

    @property
    def scene(self) -> tuple[Path, str, str, str]:
        """What the bands of one scene share."""
        folder = self.path.parent
        folder = folder.parent if re.fullmatch(r"R[126]0m", folder.name) else folder
        return folder, self.before, _PIXEL_SIZE.sub("", self.after), self.path.suffix.lower()

    @property
    def order(self) -> tuple[float, str, str]:
        """Numbers by value, with 8A after 8; colours from blue on; the finest pixels first."""
        band = self.band.lower()
        number = re.match(r"\d+(\.\d+)?", band)
        start, at = (self.before + self.band).lower(), len(self.before)
        colours = [n for n, words in enumerate(_COLOURS) if re.compile(words).fullmatch(start, at)]
        return float(number[0]) if number else min(colours, default=0), band.lstrip("0"), self.after


def group_by_scene(files: list[Path]) -> list[list[BandName]]:
    """Files whose names differ only in their band, in the order of the bands and each band once."""
    scenes: dict[tuple[Path, str, str, str], dict[str, BandName]] = {}
    for name in sorted(map(BandName.of, files), key=lambda name: name.order):
        scenes.setdefault(name.scene, {}).setdefault(name.band, name)
    return [list(bands.values()) for bands in scenes.values()]
