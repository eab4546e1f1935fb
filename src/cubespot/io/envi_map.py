"""ENVI's `map info`, read and written. The usual systems need no projection library."""

import math
import re

from cubespot.core.errors import OutputError
from cubespot.core.georef import Georef

_UTM_NORTH = {"wgs84": 32600, "northamerica1983": 26900, "nad83": 26900}
_UTM_NORTH |= {"northamerica1927": 26700, "nad27": 26700, "etrs89": 25800}
_GEOGRAPHIC = {"wgs84": 4326, "northamerica1983": 4269, "northamerica1927": 4267}
_SOUTH = 100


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
    a, d = width * math.cos(angle), width * math.sin(angle)
    b, e = height * math.sin(angle), -height * math.cos(angle)
    if turned and turned[1] == "180":  # how GDAL writes a grid whose rows run northwards
        a, b, d, e = width, 0.0, 0.0, height
    c, f = x - a * (col - 1) - b * (row - 1), y - d * (col - 1) - e * (row - 1)
    code = _epsg(items)
    # A definition outranks the names, unless it only spells out the same WGS 84 system.
    if wkt and not (code and re.search(r'DATUM\["(D_)?WGS_?(19)?84', wkt)):
        return Georef((a, b, c, d, e, f), wkt)
    return Georef((a, b, c, d, e, f), f"EPSG:{code}" if code else None)


def _epsg(items: list[str]) -> int | None:
    name, *rest = (re.sub(r"[^a-z\d]", "", item.lower()) for item in items[:1] + items[7:])
    rest = [item.replace("wgs1984", "wgs84") for item in rest]
    if name.startswith("geographic"):
        return _GEOGRAPHIC.get(rest[0]) if rest else _GEOGRAPHIC["wgs84"]
    if name != "utm" or len(rest) < 3 or any("feet" in item or "km" in item for item in rest):
        return None
    zone, side, datum = int(float(items[7])), rest[1], rest[2]
    if not 1 <= zone <= 60 or datum not in _UTM_NORTH:
        return None
    # Some writers give the latitude band, C to X, in place of the hemisphere.
    if side in ("south", "s") or (len(side) == 1 and side < "n"):
        return _UTM_NORTH[datum] + _SOUTH + zone if datum == "wgs84" else None
    return _UTM_NORTH[datum] + zone


def wgs84_code(crs: str | None) -> int | None:
    """The EPSG code of WGS 84 longitude and latitude or of one of its UTM zones, else None."""
    found = re.fullmatch(r"EPSG:(4326|32[67](0[1-9]|[1-5]\d|60))", crs or "")
    return int(found[1]) if found else None


def map_fields(georef: Georef) -> dict[str, str]:
    """The header fields that describe a grid."""
    a, b, c, d, e, f = map(float, georef.transform)
    width, angle = math.hypot(a, d), math.atan2(d, a)
    height = b * math.sin(angle) - e * math.cos(angle)
    if abs(a * b + d * e) > 1e-6 * abs(width * height):
        raise OutputError("An ENVI header cannot describe this sheared grid. Write a GeoTIFF.")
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
