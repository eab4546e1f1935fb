"""The tags that GDAL keeps for an image, under the keys that an ENVI header would use."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cubespot.io.envi_header import Header
from cubespot.io.reading import first_bytes

_PER_BAND = {
    "wavelength": ("wavelength", "central wavelength", "center wavelength", "wavelength nm"),
    "fwhm": ("fwhm", "bandwidth"),
    "bbl": ("bbl",),
    **{key: (key,) for key in ("boa add offset", "radio add offset")},
    "data reflectance gain values": ("reflectance mult", "reflectance mult band"),
    "data reflectance offset values": ("reflectance add", "reflectance add band"),
}
_QUANTIFICATION = ("boa quantification value", "quantification value")
_XMP = {"wavelength": "CentralWavelength", "fwhm": "WavelengthFWHM"}
_BAND_BIN = {"wavelength": "CENTER", "fwhm": "WIDTH", "wavelength units": "UNIT"}


def as_header(file: Any, path: Path, indexes: Sequence[int]) -> Header:
    """Gather the tags of every convention, for the bands with these numbers."""
    fields = _camera_tags(file) if len(indexes) == 1 else {}
    fields |= _band_bin(path) if file.driver in ("PDS", "ISIS2") else {}
    fields |= {key: value for key, value in _tags(file, 0).items() if value}
    per_band = [_tags(file, index) for index in indexes]
    fields |= {k: v for k, v in per_band[0].items() if "unit" in k or k in _QUANTIFICATION}
    for key, spellings in _PER_BAND.items():
        for spelling in spellings:
            if all(spelling in tags for tags in per_band):
                words = [[*tags[spelling].split(), ""] for tags in per_band]
                fields[key] = ",".join(word[0].replace(",", ".") for word in words)
                break
    if "wavelength" not in fields:
        imagery = [file.tags(index, ns="IMAGERY") for index in indexes]
        for key, tag in (("wavelength", "CENTRAL_WAVELENGTH_UM"), ("fwhm", "FWHM_UM")):
            if all(tag in tags for tags in imagery):
                fields |= {key: ",".join(tags[tag] for tags in imagery), "wavelength units": "um"}
    names, scales, offsets = (
        [values[index - 1] for index in indexes]
        for values in (file.descriptions, file.scales, file.offsets)
    )
    if all(names):
        fields["band names"] = ",".join(name.replace(",", " ") for name in names)
    if set(scales) != {1} or any(offsets):
        fields["data gain values"] = ",".join(map(repr, scales))
        fields["data offset values"] = ",".join(map(repr, offsets))
    fields.setdefault("description", fields.get("tifftag imagedescription", ""))
    return Header(path, fields)


def _tags(file: Any, index: int) -> dict[str, str]:
    tags = file.tags(index) | file.tags(index, ns="ENVI")
    return {key.lower().replace("_", " "): value.strip("{}[]() ") for key, value in tags.items()}


def _camera_tags(file: Any) -> dict[str, str]:
    """Drone cameras describe the band of each file in XMP, as an element or an attribute."""
    xmp = " ".join(f"{key}={value}" for key, value in file.tags(ns="xml:XMP").items())
    found = {key: re.search(rf':{tag}(?:>|=")\s*([\d.]+)', xmp) for key, tag in _XMP.items()}
    return {key: match[1] for key, match in found.items() if match}


def _band_bin(label: Path) -> dict[str, str]:
    """The bands of a PDS3 label, which GDAL does not pass on."""
    text = first_bytes(label, 2**20).decode("latin-1")
    found = {
        key: re.search(rf'BAND_BIN_{word}\s*=\s*(\([^)]*\)|"?\w+)', text)
        for key, word in _BAND_BIN.items()
    }
    return {key: re.sub(r'<[^>]*>|[()"]', "", match[1]) for key, match in found.items() if match}
