"""Cubes with one variable for each band, as ACOLITE, SeaDAS, SNAP and xarray keep them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import ReadError
from cubespot.io.cubes.coordinates import find_georef
from cubespot.io.cubes.joined import join_bands, pick_bands
from cubespot.io.cubes.labelled import SPECTRAL_DIMENSION, image_axes, quantity_of
from cubespot.io.cubes.packing import unpacked_cube
from cubespot.io.units import to_bands
from cubespot.io.variables import Variable, find_variable

# The stems of bands' names. The nearest to surface reflectance comes first.
_STEMS = (
    *("rhos", "reflectance", "refl", "sr", "rhow", "rrs", "rhorc", "rhot", "radiance", "lt"),
    *("band", "b"),
)
_COLOURS = (
    *("coastal", "blue", "green", "yellow", "red", "rededge", "rededge1", "rededge2"),
    *("rededge3", "nir", "nir08", "nir09", "swir1", "swir16", "swir2", "swir22"),
)
_CENTRES = (
    *("wavelength", "radiation_wavelength", "central_wavelength", "center_wavelength"),
    *("wave_nm",),
)
_UNITS = ("wavelength_units", "wavelength_unit", "radiation_wavelength_unit")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)(a(?![a-z]))?")
_FEWEST, _SHORTEST_NM = 3, 250


class Family(NamedTuple):
    """Images that belong together as bands."""

    stem: str
    """What --variable calls it."""
    members: list[Variable]
    numbers: list[float] | None = None
    """Those in their names."""


def families(every: Sequence[Variable]) -> list[Family]:
    """The sets of images that can be cubes, likeliest first."""
    images = [variable for variable in every if _is_image(variable)]
    numbered = defaultdict(list)
    for image in images:
        group, _, name = image.name.lower().rpartition("/")
        for found in _NUMBER.finditer(name):
            parts = (name[: found.start()].strip("_"), name[found.end() :].strip("_"))
            stem = "_".join(filter(None, parts))
            numbered[group, stem, image.shape].append((float(found[1]), name, image))
    found_sets = []
    for (_, stem, _), items in numbered.items():
        numbers, _, members = zip(*sorted(items, key=lambda item: item[:2]), strict=True)
        # Without such signs, the matrices 'class1', 'class2' and so on may be lists of spectra.
        if stem in _STEMS or all(any(m.dims) or _centre(m) for m in members):
            found_sets.append(Family(stem, list(members), list(numbers)))
    taken = {m for family in found_sets if len(family.members) >= _FEWEST for m in family.members}
    loose = [image for image in images if image not in taken]
    found_sets.append(Family("bands", [image for image in loose if _centre(image)]))
    coloured = [image for name in _COLOURS for image in loose if image.leaf == name]
    found_sets.append(Family("colours", coloured))
    return sorted((f for f in found_sets if len(f.members) >= _FEWEST), key=_preference)


def choose_family(every: Sequence[Variable], name: str | None, owner: str) -> Family | None:
    """The family that a name stands for or, without a name, one that outweighs every 3-D array."""
    if name and any(name.lower() in (v.name.lower(), v.leaf) for v in every):
        return None
    if name and "," in name:
        members = [find_variable(every, part.strip(), owner) for part in name.split(",")]
        if odd := [member.name for member in members if not _is_image(member)]:
            raise ReadError(f"'{odd[0]}' is no image. List one image for each band.")
        return Family(name, members)
    found = families(every)
    if name:
        stem = name.lower().rpartition("/")[2].strip("_*")
        return next((family for family in found if family.stem == stem), None)
    if not found:
        return None
    size = sum(member.size for member in found[0].members)
    return None if any(v.rank >= 3 and v.size >= size for v in every) else found[0]


def family_cube(family: Family, every: Sequence[Variable], attrs: Mapping[str, Any]) -> Cube:
    """Its members as the bands of one cube."""
    members, first = family.members, family.members[0]
    parts = [unpacked_cube(member, member.source(image_axes(member, first))) for member in members]
    centres = [_centre(member) for member in members]
    units = first.text(*_UNITS)
    if not all(centres):
        numbers = family.numbers or [_last_number(member) for member in members]
        centres, units = list(numbers) if min(numbers) >= _SHORTEST_NM else [], "nm"
    widths = np.array([member.number("fwhm", "bandwidth") for member in members], float)
    bands, notes = to_bands(np.array(centres) if centres else None, widths, units)
    if bands.wavelengths is not None:
        order = np.argsort(bands.wavelengths, kind="stable")
        parts, members = [parts[i] for i in order], [members[i] for i in order]
        bands = pick_bands(bands, order)
    note = f"The bands are the {len(members)} variables '{members[0].name}' to '{members[-1].name}'"
    names = {member.name for member in members}
    rest = [other.stem for other in families(every) if other.members[0].name not in names]
    note += f"; --variable picks another set ({', '.join(rest)})." if rest else "."
    return replace(
        join_bands(parts),
        bands=bands,
        georef=find_georef(first, image_axes(first), every, attrs),
        quantity=quantity_of(first),
        notes=(note, *notes),
    )


def _is_image(variable: Variable) -> bool:
    """A time axis of one step may come with it."""
    long = [dim for dim, size in zip(variable.dims, variable.shape, strict=False) if size > 1]
    spectral = any(SPECTRAL_DIMENSION.search(dim.lower()) for dim in long)
    return variable.rank == 2 and len(variable.shape) <= 3 and not spectral


def _centre(variable: Variable) -> float | None:
    """Satpy gives the lower end, the centre and the upper end, and then the unit."""
    values = variable.numbers(next((key for key in _CENTRES if key in variable.attrs), ""))
    return float(values[values.size // 2]) if values.size in (1, 3) else None


def _last_number(variable: Variable) -> float:
    found = _NUMBER.findall(variable.name.rpartition("/")[2])
    return float(found[-1][0]) if found else 0.0


def _preference(family: Family) -> tuple[int, bool, int]:
    stem = family.stem if family.stem in _STEMS else family.stem.rpartition("_")[2]
    rank = _STEMS.index(stem) if stem in _STEMS else len(_STEMS)
    return rank, quantity_of(family.members[0]) is None, -len(family.members)
