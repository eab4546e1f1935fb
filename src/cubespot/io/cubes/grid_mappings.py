"""The coordinate system that attributes state: as text, as a code, or by CF's parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cubespot.io.variables import as_text

_TEXTS = ("crs_wkt", "spatial_ref", "crs", "esri_pe_string", "epsg_code", "epsg")
_PROJ_TEXTS = ("proj4_string", "proj4", "proj4text", "proj4_params")
_PROJECTIONS = {
    "latitude_longitude": "longlat",
    "transverse_mercator": "tmerc",
    "mercator": "merc",
    "lambert_conformal_conic": "lcc",
    "lambert_azimuthal_equal_area": "laea",
    "albers_conical_equal_area": "aea",
    "azimuthal_equidistant": "aeqd",
    "polar_stereographic": "stere",
    "stereographic": "stere",
    "sinusoidal": "sinu",
}
_PARAMETERS = {
    "longitude_of_central_meridian": "lon_0",
    "longitude_of_projection_origin": "lon_0",
    "straight_vertical_longitude_from_pole": "lon_0",
    "latitude_of_projection_origin": "lat_0",
    "scale_factor_at_central_meridian": "k_0",
    "scale_factor_at_projection_origin": "k_0",
    "false_easting": "x_0",
    "false_northing": "y_0",
    "earth_radius": "R",
    "semi_major_axis": "a",
    "semi_minor_axis": "b",
    "inverse_flattening": "rf",
}


def crs_of_attributes(attrs: Mapping[str, Any], metres: float = 1.0) -> str | None:
    """WKT or 'EPSG:n'. `metres` is the unit of the axes, which CF's false origin shares."""
    for key in (*_TEXTS, *_PROJ_TEXTS):
        if key in attrs and (crs := _parsed(_text(attrs[key]))):
            return crs
    projection = _PROJECTIONS.get(as_text(attrs.get("grid_mapping_name", "")))
    if projection is None:
        return None
    numbers = {
        short: float(np.ravel(attrs[name])[0]) * (metres if name.startswith("false") else 1)
        for name, short in _PARAMETERS.items()
        if name in attrs
    }
    parallels = ("lat_1", "lat_2") if projection in ("lcc", "aea") else ("lat_ts",)
    if "standard_parallel" in attrs:
        numbers |= zip(parallels, np.resize(attrs["standard_parallel"], 2).tolist(), strict=False)
    terms = [f"+{key}={value}" for key, value in numbers.items() if value or key != "rf"]
    datum = [] if {"a", "R"} & numbers.keys() else ["+datum=WGS84"]
    return _parsed(" ".join([f"+proj={projection}", *terms, *datum]))


def _text(value: Any) -> str:
    """An xarray may hold a library's object for the system."""
    return str(value.to_wkt()) if hasattr(value, "to_wkt") else as_text(value).strip()


def _parsed(text: str) -> str | None:
    """GDAL would also take a path or an address for a system, and fetch it."""
    from rasterio.crs import CRS
    from rasterio.errors import CRSError

    code = text.upper().removeprefix("+INIT=").removeprefix("EPSG:")
    try:
        if code.isdigit():
            return f"EPSG:{code}" if CRS.from_epsg(int(code)) else None
        if text.startswith("+proj") and not any(word in text for word in ("grids", "init", "file")):
            return str(CRS.from_proj4(text).to_wkt())
        return text if text.partition("[")[0].isupper() and CRS.from_wkt(text) else None
    except CRSError:
        return None
