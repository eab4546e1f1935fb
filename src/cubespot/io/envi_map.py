"""Where an ENVI header puts its image. The usual systems need no projection library."""

import math
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cubespot.core.georef import LONLAT, Georef
from cubespot.io.positions import georef_of_points, georef_of_rpcs

_UTM_NORTH = {"wgs84": 32600, "northamerica1983": 26900, "nad83": 26900}
_UTM_NORTH |= {"northamerica1927": 26700, "nad27": 26700, "etrs89": 25800}
_GEOGRAPHIC = {"wgs84": 4326, "northamerica1983": 4269, "northamerica1927": 4267}
_SOUTH = 100
# The codes beside these stand for other systems: 26955 is in Colorado.
_ZONES = {32600: range(1, 61), 26900: range(1, 24), 26700: range(1, 23), 25800: range(28, 38)}
_DEGREES = {"seconds": 1 / 3600, "minutes": 1 / 60, "radians": math.degrees(1)}
_RPC_SCALARS = [
    f"{axis}_{kind}"
    for kind in ("off", "scale")
    for axis in ("line", "samp", "lat", "long", "height")
]
_RPC_LISTS = ("line_num_coeff", "line_den_coeff", "samp_num_coeff", "samp_den_coeff")


def georef_of_header(
    field: Callable[[str], str], shape: tuple[int, int]
) -> tuple[Georef | None, list[str]]:
    """From the first of `map info`, `geo points` and `rpc info` that is usable, with notes."""
    wkt = field("coordinate system string")
    readers: dict[str, Callable[[str], Georef | None]] = {
        "map info": lambda text: parse_map_info(text, wkt),
        "geo points": lambda text: _parse_geo_points(text, shape),
        "rpc info": lambda text: _parse_rpc_info(text, shape),
    }
    keys = [key for key in readers if field(key)]
    if not wkt and field("map info").lower().startswith("arbitrary"):
        keys = [*keys[1:], keys[0]]
    for key in keys:
        with suppress(ValueError, OverflowError):
            if georef := readers[key](field(key)):
                return georef, [georef.note] if georef.note else []
    return None, [f"'{key}' is incomplete, so results are not placed on the map." for key in keys]


def _numbers(text: str) -> np.ndarray:
    return np.array(text.strip("{} \n").replace(",", " ").split(), float)


def _parse_geo_points(text: str, shape: tuple[int, int]) -> Georef | None:
    """Each point is a one-based column and row, then latitude and longitude."""
    cols, rows, lat, lon = _numbers(text).reshape(-1, 4).T
    return georef_of_points(rows - 1, cols - 1, lon, lat, LONLAT, shape)


def _parse_rpc_info(text: str, shape: tuple[int, int]) -> Georef | None:
    """Ten offsets and scales, four polynomials, and the row and column where a subset starts."""
    from rasterio.rpc import RPC

    scalars, lists, more = np.split(_numbers(text), [10, 90])
    model = dict(zip(_RPC_SCALARS, scalars.tolist(), strict=True))
    if len(more) > 1:
        model["line_off"] -= more[0].item()
        model["samp_off"] -= more[1].item()
    model |= zip(_RPC_LISTS, lists.reshape(4, 20).tolist(), strict=True)
    return georef_of_rpcs(RPC(**model), shape)


def parse_map_info(text: str, wkt: str = "") -> Georef:
    """The grid of a `map info` value. Raises ValueError if it is incomplete.

    Its items: projection, a tie point (one-based column and row, then x and y), the pixel size,
    and for UTM the zone and hemisphere, then the datum. Rotation is anticlockwise, in degrees.
    """
    items = [item.strip() for item in text.strip("{} \n").split(",")]
    col, row, x, y, width, height = numbers = [float(item) for item in items[1:7]]
    turned = re.search(r"rotation[ =]*([-+.\de]+)", text.lower())
    angle = math.radians(float(turned[1])) if turned else 0.0
    if not all(map(math.isfinite, (*numbers, angle))) or width * height == 0:
        raise ValueError("no pixel size")
    if items[0].lower().startswith("geographic"):
        x, y, width, height = (n * _DEGREES.get(_units(text), 1) for n in (x, y, width, height))
    # As GDAL has it: the sizes scale the map's axes, after the rotation.
    a, b = width * math.cos(angle), width * math.sin(angle)
    d, e = height * math.sin(angle), -height * math.cos(angle)
    if abs(angle) == math.pi:  # how GDAL writes a grid whose rows run northwards
        a, b, d, e = width, 0.0, 0.0, height
    c, f = x - a * (col - 1) - b * (row - 1), y - d * (col - 1) - e * (row - 1)
    code = _epsg(items)
    # GDAL would take any other text for a path or an address, and fetch it.
    wkt = wkt if re.match(r"\s*[A-Z_]+\s*\[|EPSG:\d+$", wkt, re.IGNORECASE) else ""
    # A definition outranks the names, unless it only spells out the same WGS 84 system.
    if wkt and not (code and re.search(r'DATUM\["(D_)?WGS_?(19)?84', wkt)):
        return Georef((a, b, c, d, e, f), wkt)
    return Georef((a, b, c, d, e, f), f"EPSG:{code}" if code else None)


def _units(text: str) -> str:
    found = re.search(r"units *= *([a-z]+)", text.lower())
    return found[1] if found else "meters"


def _epsg(items: list[str]) -> int | None:
    name, *rest = (re.sub(r"[^a-z\d]", "", item.lower()) for item in items[:1] + items[7:])
    rest = [item.replace("wgs1984", "wgs84") for item in rest]
    if name.startswith("geographic"):
        return _GEOGRAPHIC.get(rest[0]) if rest else _GEOGRAPHIC["wgs84"]
    if name != "utm" or len(rest) < 3 or not _units(",".join(items)).startswith("met"):
        return None
    zone, side, datum = int(float(items[7])), rest[1], rest[2]
    if datum not in _UTM_NORTH or zone not in _ZONES[_UTM_NORTH[datum]]:
        return None
    # Some writers give the latitude band, C to X, in place of the hemisphere.
    if side in ("south", "s") or (len(side) == 1 and side < "n"):
        return _UTM_NORTH[datum] + _SOUTH + zone if datum == "wgs84" else None
    return _UTM_NORTH[datum] + zone


def wgs84_code(crs: str | None) -> int | None:
    """The EPSG code of WGS 84 longitude and latitude or of one of its UTM zones, else None."""
    found = re.fullmatch(r"EPSG:(4326|32[67](0[1-9]|[1-5]\d|60))", crs or "")
    return int(found[1]) if found else None


def fits_map_info(georef: Georef) -> bool:
    """Whether a pixel size and a rotation describe the grid."""
    a, b, _, d, e, _ = georef.transform
    return abs(a * d + b * e) <= 1e-9 * abs(a * e - b * d)


def map_fields(georef: Georef) -> dict[str, str]:
    """The header fields that describe a grid that `fits_map_info`."""
    a, b, c, d, e, f = map(float, georef.transform)
    width, angle = math.hypot(a, b), math.atan2(b, a)
    if abs(math.degrees(angle)) > 180 - 1e-9:  # 'rotation=180' would be read as a flip
        width, angle = a, 0.0
    height = d * math.sin(angle) - e * math.cos(angle)
    name, system = "Arbitrary", ""
    if (code := wgs84_code(georef.crs)) == _GEOGRAPHIC["wgs84"]:
        name, system = "Geographic Lat/Lon", ", WGS-84"
    elif code:
        side = "South" if code > _UTM_NORTH["wgs84"] + _SOUTH else "North"
        name, system = "UTM", f", {code % 100}, {side}, WGS-84, units=Meters"
    turned = f", rotation={math.degrees(angle)!r}" if angle else ""
    fields = {"map info": f"{name}, 1, 1, {c!r}, {f!r}, {width!r}, {height!r}{system}{turned}"}
    if georef.crs and not code:
        from rasterio.crs import CRS

        wkt = CRS.from_user_input(georef.crs).to_wkt(version="WKT1_ESRI")
        fields["coordinate system string"] = wkt
    return fields
