"""Rasters that GDAL reads, their masks, and the limits on where a file may lead."""

import json
import pickle
import tarfile
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import product

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import spectral
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.enums import ColorInterp
from rasters import GRID, raster

from cubespot.core.errors import MismatchError, ReadError
from cubespot.core.georef import Georef
from cubespot.info import describe
from cubespot.io.cubes.confinement import dataset
from cubespot.io.finding import expand, is_many
from cubespot.io.masks import read_mask
from cubespot.io.opening import open_cube

NM = [450.0, 550.0, 650.0, 750.0, 850.0]


def assert_reads(path, expected, **options):
    """Whole, and by window from threads after pickling."""
    cube = pickle.loads(pickle.dumps(open_cube(path, **options)))
    assert_allclose(cube.read(), expected, rtol=1e-6)
    windows = [(slice(r, r + 4), slice(c, c + 5)) for r in (0, 3, 7) for c in (0, 5)]
    with ThreadPoolExecutor(3) as pool:
        for window, read in zip(windows, pool.map(lambda w: cube.read(*w), windows), strict=True):
            assert_allclose(read, expected[window], rtol=1e-6)
    return cube


def converted(tmp_path, values, name, driver, **options):
    plain = raster(tmp_path / "plain.tif", values)
    rasterio.shutil.copy(plain, tmp_path / name, driver=driver, **options)
    plain.unlink()
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.img", "HFA"),
        ("a.lan", "LAN"),
        ("a.bil", "EHdr"),
        ("a.xml", "PDS4"),
        ("a.cub", "ISIS3"),
        ("a.lbl", "ISIS3"),
        ("a.cub", "ISIS2"),
        ("a.vic", "VICAR"),
        ("a.pix", "PCIDSK"),
        ("a.ntf", "NITF"),
        ("a.ers", "ERS"),
        ("a.grd", "RRASTER"),
    ],
)
def test_what_gdal_writes(tmp_path, values, name, driver):
    detached = {"DATA_LOCATION": "EXTERNAL"} if name == "a.lbl" else {}
    path = converted(tmp_path, values, name, driver, **detached)
    cube = assert_reads(path, values)
    assert describe(path)["shape"] == [7, 11, 5]
    assert len(expand([tmp_path])) == 1
    if driver in ("HFA", "EHdr", "PCIDSK", "ERS", "RRASTER"):
        assert_allclose(cube.georef.transform, GRID)


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.asc", "AAIGrid"),
        ("a.grd", "GSAG"),
        ("a.grd", "GSBG"),
        ("a.grd", "GS7BG"),
        ("a.rst", "RST"),
        ("a.sdat", "SAGA"),
        ("a.map", "PCRaster"),
        ("a.grb", "GRIB"),
        ("a.kro", "KRO"),
        ("a.bmp", "BMP"),
        ("a.gif", "GIF"),
        ("a.webp", "WEBP"),
        ("a.pgm", "PNM"),
    ],
)
def test_simple_grids_and_pictures(tmp_path, values, name, driver):
    options = {"WEBP": {"LOSSLESS": "YES"}, "PCRaster": {"PCRASTER_VALUESCALE": "VS_NOMINAL"}}
    image = values[..., : 3 if driver == "WEBP" else 1].astype(
        "i4" if driver == "PCRaster" else "u1"
    )
    assert_reads(converted(tmp_path, image, name, driver, **options.get(driver, {})), image)


def test_erdas_lan_as_spy_reads_it(tmp_path, values):
    path = converted(tmp_path, values, "a.lan", "LAN")
    assert_array_equal(open_cube(path).read(), spectral.open_image(str(path))[:, :, :])
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ReadError, match="cut short"):
        open_cube(path)


def pds3(folder, values, pointer="s.img", extra=""):
    rows, cols, count = values.shape
    values.transpose(0, 2, 1).astype("<f4").tofile(folder / pointer)
    (folder / "s.lbl").write_text(
        f"PDS_VERSION_ID = PDS3\nRECORD_TYPE = FIXED_LENGTH\nRECORD_BYTES = {4 * cols}\n"
        f'^IMAGE = "{pointer}"\nOBJECT = IMAGE\n LINES = {rows}\n LINE_SAMPLES = {cols}\n'
        f" SAMPLE_TYPE = PC_REAL\n SAMPLE_BITS = 32\n BANDS = {count}\n"
        f" BAND_STORAGE_TYPE = LINE_INTERLEAVED\n{extra}END_OBJECT = IMAGE\nEND\n"
    )
    return folder / "s.lbl"


@pytest.mark.parametrize("name", ["s.lbl", "s.img"])
def test_pds3_by_label_or_data(tmp_path, values, name):
    pds3(tmp_path, values, extra=" BAND_BIN_CENTER = (0.45, 0.55,\n 0.65, 0.75, 0.85)\n")
    assert_allclose(assert_reads(tmp_path / name, values).wavelengths, NM)
    assert describe(tmp_path / name)["format"] == "PDS3"


@pytest.mark.parametrize("name", ["s.hdr", "s.bil"])
@pytest.mark.parametrize("bits", [12, 16])
def test_an_esri_header_with_wavelengths(tmp_path, values, name, bits):
    values.transpose(0, 2, 1).astype(">u2").tofile(tmp_path / "s.bil")
    listed = "\n".join(map(str, ["WAVELENGTHS", *NM, "WAVELENGTHS_END"]))
    text = f"BYTEORDER M\nLAYOUT BIL\nNROWS 7\nNCOLS 11\nNBANDS 5\nNBITS {bits}\n{listed}\n"
    (tmp_path / "s.hdr").write_text(text)
    assert_array_equal(assert_reads(tmp_path / name, values).wavelengths, NM)
    (tmp_path / "s.hdr").write_text(text.replace("NCOLS 11", "NCOLS 10"))
    with pytest.raises(ReadError, match=r"770 bytes.*700"):
        open_cube(tmp_path / name)


def with_alpha(path, values, alpha):
    raster(path, np.dstack([values, alpha]).astype(values.dtype))
    with rasterio.open(path, "r+") as file:
        file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
        file.descriptions = [*(f"{nm} nm" for nm in NM[: file.count - 1]), None]
    return path


@pytest.mark.parametrize(("dtype", "count"), [("f4", 5), ("u2", 5), ("u1", 3)])
def test_an_alpha_band_is_a_mask(tmp_path, values, dtype, count):
    values, alpha = values[..., :count].astype(dtype), np.full((7, 11), 255)
    alpha[:, :3], alpha[:, 3] = 0, 128
    path = with_alpha(tmp_path / "a.tif", values, alpha)
    cube = assert_reads(path, np.where(alpha[..., None] > 0, values, np.nan))
    assert_array_equal(cube.wavelengths, NM[:count])
    assert describe(path)["dtype"] == np.dtype(dtype).name


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_fourth_band_that_varies_like_an_image_is_data(tmp_path, values, name):
    values = values[..., :4].astype("u1")
    values[2, 2, 3] = 0
    Image.fromarray(values).save(tmp_path / name)
    assert "it is data" in assert_reads(tmp_path / name, values).notes[0]
    values[..., 3] = np.where(values[..., 3] > 0, 255, 0)
    Image.fromarray(values).save(tmp_path / name)
    assert_reads(tmp_path / name, np.where(values[..., 3:] > 0, values[..., :3], np.nan))


@pytest.mark.parametrize(("internal", "compress"), list(product([True, False], ["none", "lzw"])))
def test_a_mask_band_as_gdal_applies_it(tmp_path, values, internal, compress):
    path = raster(tmp_path / "a.tif", values, compress=compress)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(path, "r+") as file:
        file.write_mask(values[..., 0] > 60)
    with rasterio.open(path) as file:
        expected = file.read(masked=True).astype(float).filled(np.nan).transpose(1, 2, 0)
    assert np.isnan(expected).any()
    assert len(assert_reads(path, expected).files) == 2 - internal


@pytest.mark.parametrize(
    "names",
    [
        [f"X{nm:.2f}" for nm in NM],
        [f"X{nm:.1f}.Nanometers" for nm in NM],
        [f"reflectance_{nm:.0f}" for nm in NM],
        [f"Band_{nm:.0f}" for nm in NM],
        [f"Rrs_{nm / 1000}" for nm in NM],
    ],
)
def test_wavelengths_in_band_names(tmp_path, values, names):
    assert_allclose(open_cube(raster(tmp_path / "a.tif", values, names=names)).wavelengths, NM)
    layers = values.transpose(2, 0, 1)
    channels = {"axes": "CYX", "Channel": {"Name": names}}
    tifffile.imwrite(tmp_path / "b.ome.tif", layers, metadata=channels)
    tifffile.imwrite(tmp_path / "c.tif", layers, imagej=True, metadata={"Labels": names})
    for name in ("b.ome.tif", "c.tif"):
        assert_allclose(open_cube(tmp_path / name).wavelengths, NM)


@pytest.mark.parametrize("first", [1, 401])
def test_band_numbers_are_no_wavelengths(tmp_path, values, first):
    names = [f"Band_{first + number}" for number in range(5)]
    assert open_cube(raster(tmp_path / "a.tif", values, names=names)).wavelengths is None


def vrt(path, sources, band="", extra="", kind="Int16"):
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}" band="{number}" {band}>{extra}'
        f"<Description>{NM[number - 1]} nm</Description><SimpleSource>"
        f'<SourceFilename relativeToVRT="1">{source}</SourceFilename><SourceBand>1</SourceBand>'
        "</SimpleSource></VRTRasterBand>"
        for number, source in enumerate(sources, 1)
    )
    path.write_text(f'<VRTDataset rasterXSize="11" rasterYSize="7">{bands}</VRTDataset>')
    return path


def test_a_vrt_of_tiffs_envi_and_another_vrt(tmp_path, values, envi):
    (tmp_path / "sub").mkdir()
    for band, name in enumerate(["a.tif", "sub/b & c.tif", "c.tif", "sub/d.tif"]):
        raster(tmp_path / name, values[..., band, None])
    vrt(tmp_path / "sub/inner.vrt", ["d.tif"])
    envi(values[..., 4:])
    sources = ["a.tif", "sub/b &amp; c.tif", tmp_path / "c.tif", "sub/inner.vrt", "scene.img"]
    cube = assert_reads(vrt(tmp_path / "s.vrt", sources), values)
    assert_array_equal(cube.wavelengths, NM)
    assert {tmp_path / "sub/d.tif", tmp_path / "scene.hdr"} <= set(cube.files)


def test_a_vrt_that_gdal_wrote_keeps_its_mask(tmp_path, values):
    with rasterio.open(raster(tmp_path / "a.tif", values), "r+") as file:
        file.write_mask(values[..., 0] > 60)
        file.build_overviews([2])
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "a.vrt", driver="VRT")
    cube = assert_reads(tmp_path / "a.vrt", np.where(values[..., :1] > 60, values, np.nan))
    assert (cube.georef.transform, cube.georef.crs) == (GRID, "EPSG:32633")


@pytest.fixture
def server():
    """The address of a server on loopback, which the test must leave without a request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()
    assert requests == []


def service(server):
    return f"<GDAL_WMTS><GetCapabilitiesUrl>{server}/c.xml</GetCapabilitiesUrl></GDAL_WMTS>"


def test_an_address_is_refused_as_it_was_typed(cli, server, tmp_path):
    for address in (f"{server}/s.tif", f"{server}/s.tif?a=1", f"/vsicurl/{server}/s.tif"):
        for words in (["info"], ["detect", "--method", "rx", "--out", tmp_path / "o"]):
            code, _, error = cli(*words, address)
            assert (code, f"{address} is an address" in error, "download it" in error) == (1, 1, 1)


def test_a_vrt_leads_nowhere_else(tmp_path, values, server):
    (inner := tmp_path / "in").mkdir()
    raster(tmp_path / "private.tif", values)
    raster(inner / "fine.tif", values)
    (inner / "service.tif").write_text(service(server))
    for source, message in [
        ("../private.tif", "outside"),
        (tmp_path / "private.tif", "outside"),
        (f"/vsicurl/{server}/a.tif", "outside"),
        (f"{server}/a.tif", "outside"),
        ("service.tif", "source of a VRT"),
        ("s.vrt", "nested"),
        ("gone.tif", "missing"),
    ]:
        with pytest.raises(ReadError, match=message):
            open_cube(vrt(inner / "s.vrt", [source]))
    for more in (
        {"band": 'subClass="VRTDerivedRasterBand"'},
        {"extra": f'<SimpleSource sourcefilename="{server}/a.tif"/>'},
    ):
        with pytest.raises(ReadError, match="gdal_translate"):
            open_cube(vrt(inner / "s.vrt", ["fine.tif"], **more))


@pytest.mark.parametrize("name", ["a.tif", "a.tif.ovr", "a.tif.msk", "a.TIF.Ovr", "a.xml"])
def test_a_service_description_is_never_followed(tmp_path, values, server, name):
    raster(tmp_path / "a.tif", values)
    (tmp_path / name).write_text(service(server))
    with pytest.raises(ReadError, match=r"web service|is not a TIFF"):
        describe(tmp_path / (name if name == "a.xml" else "a.tif"))


def test_overviews_elsewhere_are_never_followed(tmp_path, values, server):
    path = raster(tmp_path / "a.tif", values)
    (tmp_path / "a.tif.aux.xml").write_text(
        '<PAMDataset><Metadata domain="OVERVIEWS">'
        f'<MDI key="OVERVIEW_FILE">{server}/o.tif</MDI></Metadata></PAMDataset>'
    )
    with pytest.raises(ReadError, match="OVERVIEW_FILE"):
        open_cube(path)


@pytest.mark.parametrize(("name", "driver"), [("a.xml", "PDS4"), ("a.lbl", "ISIS3")])
def test_a_label_never_leads_to_a_service(tmp_path, values, server, name, driver):
    options = {"IMAGE_FORMAT" if driver == "PDS4" else "DATA_LOCATION": "GEOTIFF"}
    label = converted(tmp_path, values, name, driver, **options)
    (tmp_path / "a.tif").write_text(service(server))
    with pytest.raises(ReadError, match=r"only wraps|cut short"):
        open_cube(label)


def test_gdal_is_offline_even_for_a_driver_that_is_not_listed(tmp_path, server):
    (tmp_path / "a.xml").write_text(service(server))
    for name, driver in ((tmp_path / "a.xml", "WMTS"), (f"/vsicurl/{server}/a.tif", "GTiff")):
        with pytest.raises(rasterio.RasterioIOError), dataset(name, driver):
            pass


def test_labels_lead_nowhere_else(tmp_path, values):
    (inner := tmp_path / "in").mkdir()
    with pytest.raises(ReadError, match="outside"):
        open_cube(pds3(inner, values, "../private.img"))
    label = converted(inner, values, "a.xml", "PDS4")
    (inner / "a.img").rename(tmp_path / "a.img")
    label.write_text(label.read_text().replace(">a.img<", ">../a.img<"))
    with pytest.raises(ReadError, match="outside"):
        open_cube(label)
    with pytest.raises(ReadError, match="only wraps"):
        open_cube(converted(inner, values, "b.lbl", "ISIS3", DATA_LOCATION="GEOTIFF"))
    linked = converted(inner, values, "c.pix", "PCIDSK", INTERLEAVING="FILE")
    assert_array_equal(open_cube(linked).read(), values)
    linked.write_bytes(linked.read_bytes().replace(b"c.001   ", b"../c.001"))
    with pytest.raises(ReadError, match="only wraps"):
        open_cube(linked)


@pytest.mark.parametrize(
    ("start", "name"),
    [(b"<MRF_META>", "MRF"), (b"\x0e\x03\x13\x01\0", "HDF4"), (b"SIMPLE  = T", "FITS")],
)
def test_a_format_that_is_not_read_is_named(tmp_path, start, name):
    (tmp_path / "a.dat").write_bytes(start)
    with pytest.raises(ReadError, match=f"{name}.*gdal_translate"):
        describe(tmp_path / "a.dat")


def zarr_array(folder, array, dims, chunks, version=2, **attrs):
    folder.mkdir(parents=True)
    (folder.parent / ".zgroup").write_text('{"zarr_format": 2}')
    if version == 2:
        about = {"dtype": array.dtype.str, "chunks": chunks, "order": "C", "filters": None}
        about |= {"compressor": {"id": "zlib", "level": 1}, "fill_value": None}
        (folder / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": dims, **attrs}))
    else:
        about = {
            "node_type": "array",
            "data_type": array.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
            "chunk_key_encoding": {"name": "v2", "configuration": {"separator": "."}},
            "codecs": [],
            "fill_value": 0,
            "dimension_names": dims,
            "attributes": attrs,
        }
    about |= {"zarr_format": version, "shape": array.shape}
    (folder / (".zarray" if version == 2 else "zarr.json")).write_text(json.dumps(about))
    padded = np.pad(array, [(0, size) for size in chunks])
    for at in np.ndindex(*(-(-n // size) for n, size in zip(array.shape, chunks, strict=True))):
        spans = (slice(i * size, (i + 1) * size) for i, size in zip(at, chunks, strict=True))
        data = padded[*spans].tobytes()
        (folder / ".".join(map(str, at))).write_bytes(zlib.compress(data) if version == 2 else data)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (3, 2, 0, 1)])
def test_zarr(tmp_path, values, order, version):
    store, dims = tmp_path / "s.zarr", [("y", "x", "wavelength", "time")[axis] for axis in order]
    array = (values if len(order) == 3 else values[..., None]).transpose(order)
    chunks = [1, 3, 4, 2][-len(order) :]
    zarr_array(store / "reflectance", array, dims, chunks, version, scale_factor=0.5)
    axes = {"wavelength": NM, "y": 3999985 - 30 * np.arange(7), "x": 500015 + 30 * np.arange(11)}
    for name, centres in axes.items():
        zarr_array(store / name, np.array(centres, float), [name], [4], version)
    cube = assert_reads(store, values / 2)
    assert_array_equal(cube.wavelengths, NM)
    assert cube.georef.transform == GRID
    assert (describe(store)["format"], is_many([store]), expand([tmp_path])) == ("Zarr", 0, [store])


def test_a_zarr_codec_that_gdal_lacks_names_the_other_way(tmp_path, values):
    zarr_array(tmp_path / "s.zarr/a", values, ["y", "x", "band"], [7, 11, 5])
    about = tmp_path / "s.zarr/a/.zarray"
    about.write_text(about.read_text().replace("zlib", "pcodec"))
    with pytest.raises(ReadError, match=r"Zarr.*xarray\.open_zarr"):
        open_cube(tmp_path / "s.zarr").read()


def test_products_in_archives(tmp_path, values, envi):
    header = envi(values, f"wavelength = {{{str(NM)[1:-1]}}}")
    with zipfile.ZipFile(tmp_path / "p.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        for path in (header, header.with_suffix(".img")):
            zipped.write(path, f"p/data/{path.name}")
        zipped.writestr("p/quicklook.png", b"")
    with tarfile.open(tmp_path / "p.tar.gz", "w:gz") as tarred:
        for name, scale in (("a.tif", 1), ("b.tif", 2)):
            tarred.add(raster(tmp_path / name, values * scale), name)
    cube = assert_reads(tmp_path / "p.zip", values)
    assert (cube.files, cube.wavelengths.tolist()) == ((tmp_path / "p.zip",), NM)
    assert describe(tmp_path / "p.zip")["format"] == "ENVI"
    with pytest.raises(ReadError, match=r"several cubes: a\.tif; b\.tif"):
        open_cube(tmp_path / "p.tar.gz")
    assert_reads(f"{tmp_path}/p.tar.gz:b.tif", values * 2)
    assert_array_equal(cube.read(), values)


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as zipped:
        zipped.writestr(str(tmp_path / "escaped.tif"), b"x")
    with pytest.raises(ReadError, match="outside"):
        open_cube(tmp_path / "p.zip")
    assert not (tmp_path / "escaped.tif").exists()


MARKED = np.zeros((7, 11), bool)
MARKED[2, 3] = MARKED[5, 6:9] = True


@pytest.mark.parametrize("name", ["m.png", "m.tif"])
@pytest.mark.parametrize(
    ("paint", "ground"),
    [
        ((255, 0, 0, 255), (0, 0, 0, 255)),
        ((255, 0, 0, 255), (255, 255, 255, 0)),
        ((0, 0, 0, 255), (0, 0, 0, 0)),
        ((0, 0, 0, 255), (255, 255, 255, 0)),
        ((255, 255), (0, 255)),
    ],
)
def test_a_mask_with_alpha(tmp_path, name, paint, ground):
    Image.fromarray(np.where(MARKED[..., None], paint, ground).astype("u1")).save(tmp_path / name)
    assert_array_equal(read_mask(tmp_path / name, (7, 11)), MARKED)


def test_a_mask_with_a_layer_for_each_of_four_materials(tmp_path):
    layers = np.zeros((7, 11, 4), "u1")
    layers[*np.nonzero(MARKED), range(4)] = 1
    assert_array_equal(read_mask(raster(tmp_path / "m.tif", layers), (7, 11)), MARKED)


@pytest.mark.parametrize("name", ["m.png", "m.tif"])
def test_a_mask_with_a_palette(tmp_path, name):
    picture = Image.fromarray(MARKED.astype("u1"))
    picture.putpalette([68, 1, 84, 250, 230, 30])
    picture.save(tmp_path / name)
    assert_array_equal(read_mask(tmp_path / name, (7, 11)), MARKED)
    picture.convert("RGB").save(tmp_path / name)
    with pytest.raises(MismatchError, match="no pixel is black"):
        read_mask(tmp_path / name, (7, 11))


@pytest.mark.parametrize(
    ("grid", "crs"),
    [
        ((30, 0, 500060, 0, -30, 3999970), "EPSG:32633"),
        ((47, 0, 499950, 0, -47, 4000020), "EPSG:32633"),
        ((0.0003, 0, 15.0001, 0, -0.0003, 36.1447), "EPSG:4326"),
    ],
)
def test_a_mask_is_placed_by_its_own_grid_as_gdal_warps_it(tmp_path, grid, crs):
    from rasterio.vrt import WarpedVRT

    path = raster(tmp_path / "m.tif", MARKED[..., None].astype("u1"), grid=grid, crs=crs)
    onto = {"crs": "EPSG:32633", "transform": rasterio.Affine(*GRID), "width": 11, "height": 7}
    with rasterio.open(path) as file, WarpedVRT(file, tolerance=1e-6, **onto) as warped:
        expected = warped.read(1) > 0
    assert expected.any() and (expected != MARKED).any()
    assert_array_equal(read_mask(path, (7, 11), Georef(GRID, "EPSG:32633")), expected)
    with pytest.raises(MismatchError, match="elsewhere"):
        read_mask(path, (7, 11), Georef(GRID, "EPSG:32634"))
