"""HDF-EOS 5, as Tanager uses it: its grids are described by a text in the file."""

import re

import numpy as np

from cubespot.core.georef import LONLAT, Georef
from cubespot.io.variables import Container, Variable, as_text

_STRUCTURE = "HDFEOS INFORMATION/StructMetadata."
_WGS84_SPHERE = "12"


def is_tanager(data: Variable) -> bool:
    """Whether the variable is a (bands, rows, cols) cube of Tanager's grid or swath."""
    named = re.match(r"HDFEOS/(GRIDS|SWATHS)/HYP/", data.name) and len(data.shape) == 3
    return bool(named) and data.numbers("wavelengths").size in (0, data.shape[0])


def eos_grid(container: Container, data: Variable, shape: tuple[int, ...]) -> Georef | None:
    """The grid that holds a variable of (rows, cols), if it lies in one."""
    if not (inside := re.match(r"HDFEOS/GRIDS/([^/]+)", data.name)):
        return None
    pieces = (v for name, v in container.variables.items() if name.startswith(_STRUCTURE))
    text = "".join(as_text(piece.load()) for piece in pieces)
    own = text.partition(f'GridName="{inside[1]}"')[2].partition("GridName=")[0]
    fields = dict(re.findall(r"(\w+)=\(?([^()\n]*?)\)?\s*$", own, re.MULTILINE))
    corners = f"{fields.get('UpperLeftPointMtrs')},{fields.get('LowerRightMtrs')}"
    ends = np.array(re.findall(r"-?[\d.]+(?:[eE][-+]?\d+)?", corners), float)
    if ends.size != 4 or (fields.get("YDim"), fields.get("XDim")) != tuple(map(str, shape[:2])):
        return None
    projection, crs = fields.get("Projection", ""), None
    if projection.endswith("_GEO"):
        ends, crs = _unpacked_degrees(ends), LONLAT
    elif projection.endswith("_UTM") and fields.get("SphereCode", "12") == _WGS84_SPHERE:
        zone = int(fields.get("ZoneCode", 0))
        crs = f"EPSG:{(32600 if zone > 0 else 32700) + abs(zone)}" if 0 < abs(zone) <= 60 else None
    if (code := as_text(container.groups[inside[0]].get("epsg_code", ""))).isdigit():
        crs = f"EPSG:{code}"
    left, top, right, bottom = ends.tolist()
    origin = fields.get("GridOrigin", "UL")[-2:]
    if origin[0] == "L":
        top, bottom = bottom, top
    if origin[1] == "R":
        left, right = right, left
    return Georef(((right - left) / shape[1], 0.0, left, 0.0, (bottom - top) / shape[0], top), crs)


def _unpacked_degrees(packed: np.ndarray) -> np.ndarray:
    """From DDDMMMSSS.SS. Some writers give plain degrees."""
    if np.abs(packed).max() <= 360:
        return packed
    degrees, rest = np.divmod(np.abs(packed), 1e6)
    minutes, seconds = np.divmod(rest, 1e3)
    return np.asarray(np.sign(packed) * (degrees + minutes / 60 + seconds / 3600))
