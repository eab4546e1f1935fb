"""EnMAP-Box libraries: GeoJSON or GeoPackage features whose fields hold profiles as JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.reading import MAX_TEXT_BYTES, check_size
from cubespot.io.spectra.readings import without_readings
from cubespot.io.spectra.series import Series, to_spectrum
from cubespot.io.spectra.titles import NAME_TITLE
from cubespot.io.units import counts_bands, unit_named

GEOJSON_TYPE = re.compile(r'"type"\s*:\s*"Feature(Collection)?"|"features"\s*:\s*\[')
SQLITE_START = b"SQLite format 3\0"
# Older versions stored Python pickles, which run code when loaded, or Qt's binary JSON.
_OLD_BLOB = re.compile(rb"\x80[\x02-\x05]|qbjs")

Fields = dict[str, Any]


def read_geojson(path: Path, text: str) -> list[Spectrum]:
    """The profiles of every feature."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise ReadError(
            f"{path.name} is not valid GeoJSON: line {error.lineno}: {error.msg}. Export it again."
        ) from None
    features = document if isinstance(document, list) else document.get("features", [document])
    return _spectra((feature.get("properties") or {} for feature in features), path, "GeoJSON")


def read_geopackage(path: Path) -> list[Spectrum]:
    """The profiles of every row of every layer."""
    check_size(path.name, path.stat().st_size, MAX_TEXT_BYTES)
    return _spectra(_rows(path), path, "a GeoPackage")


def _rows(path: Path) -> Iterator[Fields]:
    import sqlite3

    # Immutable leaves no files behind, but would miss the edits that an open QGIS has in its log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
        # Stored tables and columns only: views and generated columns are programs of the file's.
        database.execute("PRAGMA trusted_schema = OFF")
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        tables = [name for (name,) in database.execute(query)]
        if "gpkg_contents" not in tables:
            raise ReadError(
                f"{path.name} is an SQLite database but no GeoPackage. Export the spectra as CSV."
            )
        for table in tables:
            if table.startswith(("gpkg_", "rtree_", "sqlite_")):
                continue
            listed = database.execute("SELECT name FROM pragma_table_info(?)", [table])
            names = [name for (name,) in listed]
            query = f"SELECT {', '.join(map(_quoted, names))} FROM {_quoted(table)}"
            yield from (dict(zip(names, row, strict=True)) for row in database.execute(query))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _spectra(features: Iterable[Fields], path: Path, kind: str) -> list[Spectrum]:
    spectra = []
    for number, fields in enumerate(features, 1):
        decoded = {key: _profile(value, path.name) for key, value in fields.items()}
        profiles = {key: profile for key, profile in decoded.items() if profile}
        name = _name({key: fields[key] for key in fields if key not in profiles})
        name = name or f"{path.stem} {number}"
        series = [_series(profile, key, name, path.name) for key, profile in profiles.items()]
        series = without_readings(series, path.name)
        for one in series:
            named = replace(one, name=f"{name} {one.title}" if len(series) > 1 else name)
            spectra.append(to_spectrum(named, path.name))
    if not spectra:
        raise ReadError(
            f"{path.name} is {kind} without spectral profiles. A library needs a field such as "
            '{"x": [...], "y": [...]}, as the EnMAP-Box writes. Otherwise export it as CSV.'
        )
    return spectra


def _profile(value: object, file: str) -> Fields | None:
    if isinstance(value, bytes):
        if _OLD_BLOB.match(value):
            raise ReadError(
                f"{file} holds its profiles as Python pickles or Qt binary, which are never "
                "loaded. Open it in the EnMAP-Box and export it as GeoJSON or an ENVI library."
            )
        value = value.decode(errors="replace")
    if isinstance(value, str) and value.lstrip().startswith("{") and '"y"' in value:
        value = json.loads(value)
    if isinstance(value, dict) and isinstance(value.get("y"), list) and value["y"]:
        return value
    return None


def _name(fields: Fields) -> str:
    """The field called 'name', or else one that is titled like it."""
    titled = [key for key in fields if NAME_TITLE.search(key.lower())]
    names = [fields[key] for key in titled if key.lower() == "name" and fields[key] is not None]
    names += [fields[key] for key in titled if isinstance(fields[key], str)]
    return next(filter(None, map(str, names)), "")


def _series(profile: Fields, field: str, name: str, file: str) -> Series:
    count = len(profile["y"])

    def numbers(key: str) -> np.ndarray:
        try:
            return np.array(profile[key], dtype=float).reshape(count)
        except (TypeError, ValueError):
            raise ReadError(
                f"The '{key}' of '{name}' in {file} is not a list of {count} numbers. "
                "Correct or remove that profile."
            ) from None

    values = numbers("y")
    if profile.get("bbl"):
        values[numbers("bbl") == 0] = np.nan
    axis, x_unit = numbers("x") if profile.get("x") else None, str(profile.get("xUnit") or "")
    if axis is not None and counts_bands(axis) and unit_named(x_unit) in (None, "band numbers"):
        axis = None
    return Series(values, axis, field, x_unit, units=str(profile.get("yUnit") or ""))
