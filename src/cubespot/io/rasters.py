"""Write score maps, masks and cubes as GeoTIFF or ENVI."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from cubespot.core.errors import OutputError
from cubespot.core.georef import Georef
from cubespot.core.images import each_layer
from cubespot.core.mesh import Mesh, MeshGeoref
from cubespot.io.envi_map import fits_map_info, map_fields, wgs84_code
from cubespot.io.units import SCORE_MAP

_STRIP_BYTES = 2**18
_CLASSIC_TIFF_BYTES = 2**32 - 2**26
_PIXEL_SCALE, _TIE_POINT, _MATRIX, _GDAL_METADATA, _GDAL_NODATA = 33550, 33922, 34264, 42112, 42113
_GEO_KEYS = {34735: "H", 34736: "d", 34737: "s"}
_WHOLE = {"bool": "u1", "uint8": "u1", "uint16": "<u2"}
_ENVI_TYPES = {"uint8": 1, "uint16": 12, "float32": 4}
_NO_CLASS = "Unclassified"
SIDECAR = ".aux.xml"
Tag = tuple[int, str, int, Any, bool]
Format = Literal["tif", "envi"]


class Legend(NamedTuple):
    """The names and the '#rrggbb' colours of the classes from 1. Class 0 is left clear."""

    names: Sequence[str]
    colours: Sequence[str]

    @property
    def lookup(self) -> list[list[int]]:
        """Red, green and blue of each class from 0."""
        return [list(bytes.fromhex(colour[1:])) for colour in ("#000000", *self.colours)]


class _Description(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    georef: Georef | None
    names: Sequence[str] | None
    wavelengths: np.ndarray | None
    fwhm: np.ndarray | None
    legend: Legend | None
    text: str | None


class Layers(Protocol):
    """(rows, cols) images of one size, which may be made as they are asked for."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[np.ndarray]: ...


def raster_names(stem: str, format: Format, *, legend: bool = False) -> list[str]:
    """The files of one raster. The first is the path that `write_raster` takes."""
    if format == "envi":
        return [f"{stem}.img", f"{stem}.hdr"]
    return [f"{stem}.tif", f"{stem}.tif{SIDECAR}"] if legend else [f"{stem}.tif"]


def saved_raster(folder: Path, stem: str) -> Path:
    """The raster of that name in a result's folder, whichever its format."""
    envi = folder / f"{stem}.img"
    return envi if envi.exists() else folder / f"{stem}.tif"


def write_raster(
    path: Path,
    layers: Layers,
    *,
    georef: Georef | None,
    names: Sequence[str] | None = None,
    wavelengths: np.ndarray | None = None,
    fwhm: np.ndarray | None = None,
    legend: Legend | None = None,
    description: str | None = None,
) -> None:
    """Write layers: uint8 and uint16 as they are, anything else as float32 with NaN no-data.

    A .tif path gives a GeoTIFF, and a .img path gives ENVI with a .hdr beside it. `names` are
    for the layers of a score map; `wavelengths` are in nm; a `legend` makes one layer a class map.
    One layer at a time is in memory. A swath is placed on its map grid, and a grid that an ENVI
    header cannot describe on one with north up.
    """
    path = Path(path)
    write = {".tif": _geotiff, ".tiff": _geotiff, ".img": _envi}.get(path.suffix.lower())
    if write is None:
        raise OutputError(f"Cannot write {path.name}: use .tif for GeoTIFF or .img for ENVI.")
    each = iter(each_layer(layers) if isinstance(layers, np.ndarray) else layers)
    first = next(each)
    georef = written_georef(georef, first.shape, "envi" if write is _envi else "tif")
    placed = (_placed(layer, georef) for layer in chain([first], each))
    first = next(placed)
    shape = (len(layers), *first.shape)
    text = description if names is None else SCORE_MAP
    about = _Description(shape, first.dtype, georef, names, wavelengths, fwhm, legend, text)
    write(path, chain([first], placed), about)


def written_georef(georef: Georef | None, shape: tuple[int, ...], format: Format) -> Georef | None:
    """The georeferencing whose `place` gives the raster that is written."""
    if georef is None or format == "tif" or fits_map_info(georef):
        return georef
    size = (shape[0], shape[1])
    return MeshGeoref.of(Mesh.sampled(georef.to_map, size), georef.crs, size)


def _placed(layer: np.ndarray, georef: Georef | None) -> np.ndarray:
    layer = np.asarray(layer, _WHOLE.get(layer.dtype.name, "<f4"))
    return np.ascontiguousarray(layer if georef is None else georef.place(layer))


def _envi(path: Path, layers: Iterator[np.ndarray], about: _Description) -> None:
    shape, dtype, georef, names, wavelengths, fwhm, legend, description = about
    fields: dict[str, object] = {"samples": shape[2], "lines": shape[1], "bands": shape[0]}
    fields |= {"header offset": 0, "file type": "ENVI Standard", "interleave": "bsq"}
    fields |= {"data type": _ENVI_TYPES[dtype.name], "byte order": 0}
    if dtype.kind == "f":
        fields["data ignore value"] = "NaN"
    lists = {} if georef is None else map_fields(georef)
    if description is not None:
        lists["description"] = description
    if names is not None:
        lists["band names"] = _envi_names(names)
    if legend is not None:
        fields |= {"file type": "ENVI Classification", "classes": len(legend.names) + 1}
        fields["data ignore value"] = 0
        lists["class names"] = _envi_names([_NO_CLASS, *legend.names])
        lists["class lookup"] = ",\n".join(", ".join(map(str, rgb)) for rgb in legend.lookup)
    if wavelengths is not None:
        fields["wavelength units"] = "Nanometers"
        lists["wavelength"] = ",\n".join(f"{centre:.10g}" for centre in wavelengths)
    if fwhm is not None:
        lists["fwhm"] = ",\n".join(f"{width:.10g}" for width in fwhm)
    fields |= {key: f"{{{text}}}" for key, text in lists.items()}
    with path.open("wb") as file:
        for layer in layers:
            file.write(layer.data)
    text = "".join(f"{key} = {value}\n" for key, value in fields.items())
    path.with_suffix(".hdr").write_text(f"ENVI\n{text}", encoding="utf-8")


def _envi_names(names: Sequence[str]) -> str:
    # A header has no way to quote these characters.
    plain = (" ".join(name.translate(str.maketrans("{},", "() ")).split()) for name in names)
    return ",\n".join(name.lstrip(";") or "unnamed" for name in plain)


def _geotiff(path: Path, layers: Iterator[np.ndarray], about: _Description) -> None:
    shape, dtype, georef, names, wavelengths, _, legend, description = about
    # Unlike GDAL, tifffile starts quickly and reports a full disk as an error.
    import tifffile

    tags = [] if georef is None else _grid_tags(georef)
    if dtype.kind == "f" or legend is not None:
        tags.append((_GDAL_NODATA, "s", 0, "nan" if legend is None else "0", True))
    palette = None
    if legend is not None:
        palette = np.zeros((3, 256**dtype.itemsize), np.uint16)
        palette[:, : len(legend.lookup)] = 257 * np.transpose(legend.lookup)
        _write_class_names(Path(f"{path}{SIDECAR}"), legend)
    if names is not None or wavelengths is not None:
        tags.append((_GDAL_METADATA, "s", 0, _band_metadata(about), True))
    size = math.prod(shape) * dtype.itemsize
    # The tags go first, around room for the values, which then follow one layer at a time.
    offset, _ = tifffile.imwrite(
        path,
        shape=shape if shape[0] > 1 else shape[1:],
        dtype=dtype,
        byteorder="<",
        bigtiff=size > _CLASSIC_TIFF_BYTES,
        photometric="minisblack" if palette is None else "palette",
        colormap=palette,
        planarconfig="separate" if shape[0] > 1 else None,
        rowsperstrip=max(1, _STRIP_BYTES // (shape[2] * dtype.itemsize)),
        metadata=None,
        description=description,
        software="cubespot",
        extratags=tags,
        returnoffset=True,
    ) or (0, 0)
    with path.open("r+b") as file:
        file.seek(offset)
        for layer in layers:
            file.write(layer.data)


def _write_class_names(path: Path, legend: Legend) -> None:
    """A TIFF has no place for them. GDAL, and so QGIS, reads them from a file beside it."""
    names = (escape("".join(filter(str.isprintable, name))) for name in (_NO_CLASS, *legend.names))
    categories = "".join(f"<Category>{name}</Category>\n" for name in names)
    band = f'<PAMRasterBand band="1"><CategoryNames>\n{categories}</CategoryNames></PAMRasterBand>'
    path.write_text(f"<PAMDataset>{band}</PAMDataset>\n", encoding="utf-8")


def _band_metadata(about: _Description) -> bytes:
    names, wavelengths, items = about.names, about.wavelengths, []
    for band, name in enumerate(names or ()):
        # GDAL unescapes each value twice.
        text = escape(escape("".join(filter(str.isprintable, name)), False), False)
        items.append(f'<Item name="DESCRIPTION" sample="{band}" role="description">{text}</Item>')
    for band, centre in enumerate(() if wavelengths is None else wavelengths):
        items.append(f'<Item name="wavelength" sample="{band}">{centre:.10g}</Item>')
        items.append(f'<Item name="wavelength_units" sample="{band}">Nanometers</Item>')
    for band, width in enumerate(() if about.fwhm is None else about.fwhm):
        items.append(f'<Item name="fwhm" sample="{band}">{width:.10g}</Item>')
    return f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode()


def _grid_tags(georef: Georef) -> list[Tag]:
    a, b, c, d, e, f = georef.transform
    tags: list[Tag]
    if b == d == 0 and a > 0 > e:
        tags = [(_PIXEL_SCALE, "d", 3, (a, -e, 0), True)]
        tags.append((_TIE_POINT, "d", 6, (0, 0, 0, c, f, 0), True))
    else:
        tags = [(_MATRIX, "d", 16, (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1), True)]
    return tags + (_system_tags(georef.crs) if georef.crs else [])


def _system_tags(crs: str) -> list[Tag]:
    """The GeoTIFF keys of a coordinate system. GDAL works out all but the commonest."""
    if code := wgs84_code(crs):
        model, key = (2, 2048) if code == 4326 else (1, 3072)
        keys = (1, 1, 0, 3, 1024, 0, 1, model, 1025, 0, 1, 1, key, 0, 1, code)
        return [(min(_GEO_KEYS), "H", len(keys), keys, True)]

    import rasterio
    import tifffile

    grid = {"crs": crs, "transform": rasterio.Affine(2, 0, 0, 0, -2, 0)}
    with rasterio.MemoryFile() as memory:
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **grid).close()
        with tifffile.TiffFile(memory, name="keys.tif") as file:
            found = [tag for tag in file.pages.first.tags if tag.code in _GEO_KEYS]
            values = [t.value.encode() if isinstance(t.value, str) else t.value for t in found]
    return [
        (t.code, _GEO_KEYS[t.code], t.count, v, True) for t, v in zip(found, values, strict=True)
    ]
