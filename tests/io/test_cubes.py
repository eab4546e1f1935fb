"""Every format but ENVI, on files written here by other libraries."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import rasterio.shutil
import tifffile
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat

from cubespot.core.errors import ReadError
from cubespot.io.opening import open_cube
from cubespot.io.rasters import write_raster

NM = np.array([450.0, 550, 650, 750, 850])
GRID = (30.0, 0.0, 500000.0, 0.0, -30.0, 4000000.0)


def geotiff(path, values, **options):
    rows, cols, count = values.shape
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(*GRID)}
    with rasterio.open(
        path, "w", "GTiff", cols, rows, count, dtype=values.dtype, **grid, **options
    ) as f:
        f.write(values.transpose(2, 0, 1))


def hdf5(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("group/cube", data=values, **options)


def matlab_73(path, values):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cube"], file["map"] = values.T, values[..., 0].T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def pages(path, values, **options):
    first, *rest = (Image.fromarray(band) for band in values.astype("u1").transpose(2, 0, 1))
    first.save(path, save_all=True, append_images=rest, **options)


WRITERS = {
    "pixel.tif": geotiff,
    "band.tif": lambda p, v: geotiff(p, v, interleave="band", endianness="big"),
    "tiled.tif": lambda p, v: geotiff(p, v, tiled=True, blockxsize=16, blockysize=16),
    "lzw.tif": lambda p, v: geotiff(p, v, compress="lzw", interleave="band"),
    "deflate.tif": lambda p, v: geotiff(p, v, compress="deflate", predictor=2, blockysize=8),
    "pages.tif": pages,
    "pages-lzw.tif": lambda p, v: pages(p, v, compression="tiff_lzw"),
    "stack.tif": lambda p, v: tifffile.imwrite(p, v.transpose(2, 0, 1), photometric="minisblack"),
    "c.npy": np.save,
    "fortran.npy": lambda p, v: np.save(p, np.asfortranarray(v.astype(">f4"))),
    "a.npz": lambda p, v: np.savez_compressed(p, cube=v, truth=v[..., 0]),
    "v5.mat": lambda p, v: savemat(p, {"map": v[..., 0], "data": v}),
    "struct.mat": lambda p, v: savemat(p, {"hsi": {"Data": v, "info": {"note": "x"}}}),
    "unmixing.mat": lambda p, v: savemat(
        p, {"Y": v.reshape(-1, 5, order="F").T, "lines": v.shape[0], "cols": v.shape[1]}
    ),
    "v73.mat": matlab_73,
    "plain.h5": hdf5,
    "gzip.h5": lambda p, v: hdf5(p, v, chunks=(8, 16, 2), compression="gzip", shuffle=True),
    "lzf.h5": lambda p, v: hdf5(p, v.astype(">i2"), compression="lzf"),
    "classic.nc": lambda p, v: xarray.DataArray(v.T, dims=("band", "x", "y")).to_netcdf(p),
}
IN_MEMORY = ("a.npz", "v5.mat", "struct.mat", "unmixing.mat", "classic.nc")


@pytest.mark.parametrize("name", WRITERS)
def test_windows_from_threads_and_after_pickling(tmp_path, rng, name):
    values = rng.integers(1, 250, (37, 41, 5)).astype(np.int16)
    WRITERS[name](tmp_path / name, values)
    sent = pickle.dumps(open_cube(tmp_path / name))
    cube = pickle.loads(sent)
    windows = [(slice(r, r + 19), slice(c, c + 23)) for r in (0, 7, 30) for c in (0, 17, 41)]
    with ThreadPoolExecutor(4) as pool:
        for window, read in zip(windows, pool.map(lambda w: cube.read(*w), windows), strict=True):
            assert_array_equal(read, values[window])
    assert cube.files == (tmp_path / name,)
    assert name in IN_MEMORY or len(sent) < 3000


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused(tmp_path, rng, name):
    path = tmp_path / name
    WRITERS[name](path, rng.integers(1, 250, (37, 41, 5)).astype(np.int16))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ReadError, match="cut short"):
        open_cube(path).read()


@pytest.mark.parametrize("written", [0, 4])
def test_chunks_that_were_never_written_hold_the_fill_value(tmp_path, values, written):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        options = {"chunks": (2, 4, 5), "compression": "gzip", "fillvalue": 3}
        file.create_dataset("x", values.shape, "i2", **options)[:written] = values[:written]
    values[written:] = 3
    assert_array_equal(open_cube(tmp_path / "a.h5").read(), values)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_an_array_saved_as_a_tiff_in_either_order(tmp_path, rng, order, compression):
    rows = 30 if compression else 20
    cube = rng.random((rows, 30, 3)) @ rng.random((3, 40)) + rng.normal(0, 0.01, (rows, 30, 40))
    tifffile.imwrite(tmp_path / "a.tif", cube.transpose(order), compression=compression)
    assert_array_equal(open_cube(tmp_path / "a.tif").stored(), cube)


def test_wavelengths_survive_gdals_conversion_to_envi(tmp_path, values):
    write_raster(tmp_path / "a.tif", values.transpose(2, 0, 1), georef=None, wavelengths=NM)
    rasterio.shutil.copy(tmp_path / "a.tif", tmp_path / "b.img", driver="ENVI")
    assert_array_equal(open_cube(tmp_path / "b.hdr").wavelengths, NM)


def test_geotiff_scales_and_tags(tmp_path, values):
    values[1, 2] = -5
    geotiff(tmp_path / "a.tif", values, nodata=-5)
    with rasterio.open(tmp_path / "a.tif", "r+") as file:
        file.scales, file.offsets = [0.5] * 5, [1] * 5
        file.descriptions = [f"band {i} ({nm} Nanometers)" for i, nm in enumerate(NM)]
    cube = open_cube(tmp_path / "a.tif")
    assert_array_equal(cube.wavelengths, NM)
    assert_array_equal(cube.read(), np.where(values == -5, np.nan, values * 0.5 + 1))
    assert (cube.georef.crs, cube.georef.transform) == ("EPSG:32633", GRID)


def test_several_cubes_need_a_name(tmp_path, values):
    path = tmp_path / "two.mat"
    savemat(path, {"clean": values, "noisy": values + 1, "wavelengths": NM / 1000})
    with pytest.raises(ReadError, match=r"clean \(7 x 11 x 5\); noisy.*--variable"):
        open_cube(path)
    for cube in (open_cube(path, variable="Noisy"), open_cube(f"{path}:noisy")):
        assert_array_equal(cube.read(), values + 1)
        assert_array_equal(cube.wavelengths, NM)


@pytest.mark.parametrize("order", "CF")
def test_a_list_of_pixels_is_folded_so_that_the_image_is_whole(tmp_path, order):
    image = np.indices((9, 14, 3)).sum(axis=0) + 1.0
    savemat(tmp_path / "a.mat", {"Y": image.reshape(-1, 3, order=order).T, "H": 9, "W": 14})
    assert_array_equal(open_cube(tmp_path / "a.mat").read(), image)


def test_netcdf_conventions(tmp_path, values):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        data = file.create_dataset("rho", data=values.transpose(2, 0, 1))
        data.attrs.update(scale_factor=0.01, add_offset=1, _FillValue=3, grid_mapping="utm")
        file.create_dataset("utm", data=0).attrs["crs_wkt"] = "EPSG:32633"
        centres = {
            "wavelength": NM,
            "y": 3999985 - 30 * np.arange(7),
            "x": 500015 + 30 * np.arange(11),
        }
        for axis, (name, coordinates) in enumerate(centres.items()):
            file.create_dataset(name, data=coordinates).make_scale(name)
            data.dims[axis].attach_scale(file[name])
    cube = open_cube(tmp_path / "a.nc")
    assert_allclose(cube.read(), np.where(values == 3, np.nan, values * 0.01 + 1), rtol=1e-6)
    assert_array_equal(cube.wavelengths, NM)
    assert (cube.georef.crs, cube.georef.transform) == ("EPSG:32633", GRID)


def test_emit_is_placed_through_its_lookup_table(tmp_path, values):
    # The swath lies on its side, with an empty border and one pixel that two cells show.
    rows, cols = (np.pad(np.rot90(index + 1), 1) for index in np.indices((7, 11)))
    rows[0, 1], cols[0, 1] = rows[1, 1], cols[1, 1]
    with h5py.File(tmp_path / "emit.nc", "w") as file:
        file["radiance"], file["location/glt_y"], file["location/glt_x"] = values, rows, cols
        file["sensor_band_parameters/wavelengths"] = NM
        file["sensor_band_parameters/fwhm"] = np.full(5, 8.5)
        file["sensor_band_parameters/good_wavelengths"] = [1, 1, 0, 1, 1]
        file.attrs.update(geotransform=[10, 0.5, 0, 50, 0, -0.5], spatial_ref="EPSG:4326")
    cube = open_cube(tmp_path / "emit.nc")
    assert (cube.format, cube.quantity, cube.bands.fwhm[0]) == ("EMIT", "radiance", 8.5)
    assert cube.bands.good.tolist() == [True, True, False, True, True]
    band = cube.read()[..., 0]
    expected = np.where(rows > 0, band[rows - 1, cols - 1], np.nan)
    assert_array_equal(cube.georef.place(band), expected)

    part = cube.window(slice(2, 5), slice(3, 9))
    inside = (rows > 2) & (rows <= 5) & (cols > 3) & (cols <= 9)
    assert_array_equal(part.georef.place(band[2:5, 3:9]), np.where(inside, expected, np.nan))
    ((row, col),) = np.argwhere((rows == 4) & (cols == 6))
    position = part.georef.to_lonlat(np.r_[1.5], np.r_[2.5])
    assert_allclose(np.ravel(position), [10 + (col + 0.5) / 2, 50 - (row + 0.5) / 2], atol=1e-5)


def test_neon(tmp_path, values):
    with h5py.File(tmp_path / "neon.h5", "w") as file:
        site = file.create_group("SERC/Reflectance")
        site.attrs["Band_Window_1_Nanometers"] = [600, 700]
        data = site.create_dataset("Reflectance_Data", data=values, compression="gzip")
        data.attrs.update(Scale_Factor=[10000.0], Data_Ignore_Value=[-9999.0])
        site["Metadata/Spectral_Data/Wavelength"], site["Metadata/Spectral_Data/FWHM"] = NM, NM / 90
        site["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = values[..., :3]
        site["Metadata/Coordinate_System/EPSG Code"] = b"32618"
        site["Metadata/Coordinate_System/Map_Info"] = (
            b"UTM,  1.000,  1.000,  500000.00,  4000000.0,  3.0e+01,  3.0e+01,  18,  North,  "
            b"WGS-84,  units=Meters, 0"
        )
    cube = open_cube(tmp_path / "neon.h5")
    assert_allclose(cube.read(), values / [1e4, 1e4, np.nan, 1e4, 1e4], rtol=1e-6)
    assert_array_equal(cube.wavelengths, NM)
    assert (cube.format, cube.georef.crs, cube.georef.transform) == ("NEON", "EPSG:32618", GRID)


@pytest.fixture
def enmap(tmp_path, values):
    values[0, 0] = -32768
    geotiff(tmp_path / "ENMAP01-L2A-SPECTRAL_IMAGE_COG.TIF", values)
    bands = "".join(
        f"<bandID><wavelengthCenterOfBand>{nm}</wavelengthCenterOfBand><FWHMOfBand>7</FWHMOfBand>"
        "<GainOfBand>0.0001</GainOfBand><OffsetOfBand>0</OffsetOfBand></bandID>"
        for nm in NM
    )
    path = tmp_path / "ENMAP01-L2A-METADATA.XML"
    path.write_text(
        f"<level_X><specific><bandCharacterisation>{bands}</bandCharacterisation></specific>"
        "</level_X>"
    )
    return path


def test_enmap_by_image_metadata_or_folder(enmap, values):
    for path in (*enmap.parent.iterdir(), enmap.parent):
        cube = open_cube(path)
        assert (cube.format, cube.quantity) == ("EnMAP", "reflectance")
        assert_array_equal(cube.wavelengths, NM)
        assert_allclose(cube.read(), np.where(values < 0, np.nan, values / 1e4), rtol=1e-6)


def test_an_xml_entity_bomb_is_refused(enmap):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    enmap.write_text(f'<!DOCTYPE x [<!ENTITY e0 "a">{levels}]><level_X>&e12;</level_X>')
    with pytest.raises(ReadError, match="entities"):
        open_cube(enmap)


def test_an_empty_dataset_that_claims_a_petabyte(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (10**6, 10**6, 125), "f8", chunks=(8, 8, 125))
    with pytest.raises(ReadError, match="the limits are"):
        open_cube(tmp_path / "a.h5")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).touch, (self.path,)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "bare.npy"])
def test_pickled_arrays_are_refused_unopened(tmp_path, name):
    trap = np.array([Trap(tmp_path / "sprung")])
    save = {
        "a.npy": np.save,
        "a.npz": np.savez,
        "bare.npy": lambda p, x: p.write_bytes(pickle.dumps(x)),
    }
    save[name](tmp_path / name, trap)
    with pytest.raises(ReadError, match="pickled"):
        open_cube(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_files_that_point_at_other_files_are_refused(tmp_path, values):
    values.tofile(tmp_path / "private")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", values.shape, "i2", external=str(tmp_path / "private"))
    with pytest.raises(ReadError, match="other files"):
        open_cube(tmp_path / "a.h5")


@pytest.mark.parametrize(("size", "top", "left"), [(4, 0, 0), (5, 1, 3)])
def test_snapshot_mosaic(tmp_path, rng, size, top, left):
    frame = rng.integers(1, 60000, (31, 43)).astype(np.uint16)
    Image.fromarray(frame).save(tmp_path / "frame.png")
    cube = open_cube(tmp_path / "frame.png", mosaic=size, mosaic_offset=(top, left))
    assert cube.shape == ((31 - top) // size, (43 - left) // size, size**2)
    for band in range(size**2):
        samples = frame[top + band // size :: size, left + band % size :: size]
        assert_array_equal(cube[2:, 1:, band], samples[2 : cube.shape[0], 1 : cube.shape[1]])


def test_pictures(tmp_path, values):
    colour = values[..., :3].astype(np.uint8)
    Image.fromarray(colour).save(tmp_path / "a.png")
    Image.fromarray(colour).save(tmp_path / "a.jpg")
    assert_array_equal(open_cube(tmp_path / "a.png").read(), colour)
    with Image.open(tmp_path / "a.jpg") as picture:
        assert_array_equal(open_cube(tmp_path / "a.jpg").read(), np.asarray(picture))
