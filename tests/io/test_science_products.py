"""Science products and CF's conventions, on files that are generated from their layouts."""

import pickle

import h5py
import numpy as np
import pytest
import rasterio
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform

import cubespot
from cubespot.core.errors import ReadError
from cubespot.io.kinds import kind_of
from cubespot.io.opening import open_cube

NM = np.array([443.0, 560, 665, 865, 1610])
ROWS, COLS = np.indices((7, 11))
LON, LAT = -80 + 0.01 * COLS + 1e-4 * ROWS**2, 30 + 0.01 * ROWS + 0.002 * COLS
X, Y = 500_015 + 30.0 * np.arange(11), 3_999_985 - 30.0 * np.arange(7)
GRID = (30, 0, 500_000, 0, -30, 4_000_000)


def put(file, name, data, dims=(), **attrs):
    dataset = file.create_dataset(name, data=data)
    dataset.attrs.update(attrs)
    for axis, dim in zip(dataset.dims, dims, strict=False):
        axis.label = dim


def lonlat(cube, row=3, col=4):
    return np.ravel(cube.georef.to_lonlat(np.r_[row + 0.5], np.r_[col + 0.5]))


def netcdf(tmp_path, dataset):
    """Both ways to give a Dataset: as a file, and as xarray decodes it."""
    with h5py.File(tmp_path / "a.nc", "w") as file:
        for name, variable in dataset.variables.items():
            put(file, name, variable.to_numpy(), variable.dims, **variable.attrs)
    return open_cube(tmp_path / "a.nc"), open_cube(xarray.decode_cf(dataset))


def test_a_variable_for_each_band(tmp_path, values):
    with h5py.File(path := tmp_path / "L2R.nc", "w") as file:
        for band, nm in enumerate(NM):
            put(file, f"rhos_{nm:.0f}", values[..., band] / 1e3, wavelength=nm + 0.25)
            put(file, f"rhot_{nm:.0f}", values[..., band] / 2e3, wavelength=nm + 0.25)
        file["lon"], file["lat"], file["l2_flags"] = LON, LAT, ROWS
    cube = open_cube(path)
    assert (kind_of(path), cube.quantity) == ("cube", "reflectance")
    assert_allclose(pickle.loads(pickle.dumps(cube))[2:, 3:9], values[2:, 3:9] / 1e3, rtol=1e-6)
    assert_array_equal(cube.wavelengths, NM + 0.25)
    assert_allclose(lonlat(cube), [LON[3, 4], LAT[3, 4]])
    assert "another set (rhot)" in cube.notes[0]
    assert_allclose(open_cube(path, variable="rhot").read(), values / 2e3, rtol=1e-6)
    assert open_cube(path, variable="rhos_560").shape == (7, 11, 1)
    assert open_cube(path, variable="rhos_865,rhos_443").wavelengths.tolist() == [443.25, 865.25]


def test_bands_that_are_each_packed_in_their_own_way(tmp_path, values):
    values[1, 1] = np.arange(300, 305)
    bands = {
        f"Rrs_{nm:.0f}": (
            ("number_of_lines", "pixels_per_line"),
            values[..., band],
            {"scale_factor": 1e-4 * (band + 1), "add_offset": 0.05, "_FillValue": 300 + band},
        )
        for band, nm in enumerate(NM)
    }
    errors = {name.replace("_", "_unc_"): (dims, ROWS) for name, (dims, *_) in bands.items()}
    dataset = xarray.Dataset(errors | bands)
    expected = xarray.decode_cf(dataset)[list(bands)].to_dataarray().transpose(..., "variable")
    assert expected[1, 1].isnull().all()
    for cube in netcdf(tmp_path, dataset):
        assert_allclose(cube.read(), expected, rtol=1e-5)
        assert_array_equal(cube.wavelengths, NM)


@pytest.mark.parametrize(
    "names", [["B2", "B8", "B8A", "B9", "B11"], ["blue", "green", "red", "nir", "swir16"]]
)
def test_a_dataset_of_bands_in_and_out(values, names):
    bands = {name: (("time", "y", "x"), values[None, ..., b]) for b, name in enumerate(names)}
    dataset = xarray.Dataset(dict(sorted(bands.items())), {"x": X, "y": Y}, {"crs": "epsg:32633"})
    cube = open_cube(dataset.chunk({"y": 3}))
    assert_array_equal(cube.read(), values)
    assert (cube.wavelengths, cube.georef.transform, cube.georef.crs) == (None, GRID, "EPSG:32633")
    scores = cubespot.detect(dataset, values[2, 5], "sam").to_xarray()
    assert scores.sel(x=X[5], y=Y[2]) == pytest.approx(1)


def test_numbered_lists_of_spectra_are_no_cube(tmp_path, rng):
    np.savez(tmp_path / "a.npz", **{f"class{n}": rng.random((20, 30)) for n in range(4)})
    assert kind_of(tmp_path / "a.npz") == "spectra"


def prisma(path, values, level):
    """Each detector lists its bands downwards, with unused ones, and the two overlap."""
    lists = {"Vnir": ([0, 975, 700, 410], [0, 3, 1, 0]), "Swir": ([2490, 945, 0], [4, 2, 0])}
    with h5py.File(path, "w") as file:
        swath = file.create_group(f"HDFEOS/SWATHS/PRS_L{level}_HCO")
        for number, (name, (nm, bands)) in enumerate(lists.items(), 1):
            stored = values[..., bands].transpose(0, 2, 1).astype("u2")
            swath[f"Data Fields/{name.upper()}_Cube"] = stored
            file[f"HDFEOS/SWATHS/PRS_L{level}_HRC/Data Fields/{name.upper()}_Cube"] = stored * 2
            file.attrs[f"List_Cw_{name}"], file.attrs[f"List_Fwhm_{name}"] = nm, np.divide(nm, 100)
            file.attrs[f"L2Scale{name}Min"], file.attrs[f"L2Scale{name}Max"] = 0.1, 0.1 + number
            file.attrs[f"ScaleFactor_{name}"], file.attrs[f"Offset_{name}"] = 65535 / number, -0.1
        suffix = "_VNIR" if level == "1" else ""
        swath[f"Geolocation Fields/Latitude{suffix}"] = LAT
        swath[f"Geolocation Fields/Longitude{suffix}"] = LON
        file[f"HDFEOS/SWATHS/PRS_L{level}_AOT/Geolocation Fields/Latitude"] = LAT + 1
        file.attrs.update(Product_ULcorner_easting=X[0], Product_ULcorner_northing=Y[0])
        file.attrs.update(Product_LRcorner_easting=X[-1], Product_LRcorner_northing=Y[-1])
        file.attrs["Epsg_Code"] = 32632
    return path


@pytest.mark.parametrize("level", ["1", "2B", "2C", "2D"])
def test_prisma(tmp_path, values, level):
    values[0, 0] = 0
    cube = open_cube(path := prisma(tmp_path / "a.he5", values, level))
    expected = values * np.array([1, 1, 2, 1, 2]) / 65535 + 0.1
    expected[0, 0] = np.nan
    assert_allclose(cube.read(), expected, rtol=1e-6)
    assert cube.wavelengths.tolist() == [410, 700, 945, 975, 2490]
    assert_allclose(cube.bands.fwhm, cube.wavelengths / 100)
    assert cube.quantity == ("reflectance" if level in ("2C", "2D") else "radiance")
    if level == "2D":
        assert (cube.georef.transform, cube.georef.crs) == (GRID, "EPSG:32632")
    else:
        assert_allclose(lonlat(cube), [LON[3, 4], LAT[3, 4]])
    vnir = open_cube(path, variable="VNIR_Cube")
    assert_allclose(vnir.read(), expected[..., [0, 1, 3]], rtol=1e-6)


def test_prisma_without_its_scale_is_refused(tmp_path, values):
    with h5py.File(prisma(tmp_path / "a.he5", values, "2D"), "r+") as file:
        del file.attrs["L2ScaleSwirMax"]
    with pytest.raises(ReadError, match="L2ScaleSwirMax is missing"):
        open_cube(tmp_path / "a.he5")


@pytest.mark.parametrize(
    ("system", "corners", "crs", "grid"),
    [
        ("UTM\nZoneCode=-11", "(500000,4e6)|(500150.00,3999790.00)", "EPSG:32711", GRID),
        (
            "GEO",
            "(-10030000,45000000)|(-8000000,38000000)",
            "EPSG:4326",
            (0.5, 0, -10.5, 0, -1, 45),
        ),
    ],
)
def test_a_tanager_grid_as_wide_as_it_has_bands(tmp_path, values, system, corners, crs, grid):
    first, last = corners.split("|")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        fields, stored = file.create_group("HDFEOS/GRIDS/HYP/Data Fields"), values[:, :5]
        put(fields, "surface_reflectance", stored.transpose(2, 0, 1), wavelengths=NM)
        put(fields, "surface_reflectance_uncertainty", stored.transpose(2, 0, 1))
        file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(
            f'GridName="HYP"\n\tXDim=5\n\tYDim=7\n\tUpperLeftPointMtrs={first}\n'
            f"\tLowerRightMtrs={last}\n\tProjection=HE5_GCTP_{system}\n\tSphereCode=12\n"
        )
    cube = open_cube(tmp_path / "a.h5")
    assert_array_equal(cube.read(), stored)
    assert (cube.quantity, cube.georef.crs, cube.georef.transform) == ("reflectance", crs, grid)


def test_a_tanager_swath(tmp_path, values):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        swath = file.create_group("HDFEOS/SWATHS/HYP")
        put(swath, "Data Fields/toa_radiance", values.transpose(2, 0, 1), wavelengths=NM)
        swath["Geolocation Fields/Latitude"], swath["Geolocation Fields/Longitude"] = LAT, LON
    cube = open_cube(tmp_path / "a.h5")
    assert (cube.format, cube.quantity, cube.shape) == ("Tanager", "radiance", values.shape)
    assert_allclose(lonlat(cube), [LON[3, 4], LAT[3, 4]])


@pytest.mark.parametrize("level", ["1B", "2"])
def test_pace(tmp_path, values, level):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        if level == "2":
            dims = ("number_of_lines", "pixels_per_line", "wavelength_3d")
            put(file, "geophysical_data/Rrs", values, dims)
            put(file, "geophysical_data/Rrs_unc", values * 0, dims)
            file["sensor_band_parameters/wavelength"] = NM + 9
            file["sensor_band_parameters/wavelength_3d"] = NM
        for name, own in (
            {"blue": [0, 2], "red": [1], "SWIR": [3, 4]}.items() if level == "1B" else ()
        ):
            put(file, f"observation_data/rhot_{name}", values[..., own].transpose(2, 0, 1))
            file[f"sensor_band_parameters/{name}_wavelength"] = NM[own]
        put(file, "navigation_data/latitude", np.where(ROWS == 0, -999, LAT), _FillValue=-999.0)
        put(file, "navigation_data/longitude", (LON * 1e6).round().astype("i4"), scale_factor=1e-6)
    cube = open_cube(tmp_path / "a.nc")
    assert_array_equal(cube.read(), values)
    assert_array_equal(cube.wavelengths, NM)
    assert cube.quantity == "reflectance"
    assert_allclose(lonlat(cube), [LON[3, 4], LAT[3, 4]])
    assert np.isnan(lonlat(cube, row=0)).all()
    assert "11 pixels have none" in cube.notes[-1]


@pytest.mark.parametrize(
    ("attrs", "missing"),
    [
        ({"_FillValue": np.int16(-2), "missing_value": np.int16([7, 8])}, [65534, 7, 8]),
        ({"valid_range": np.int16([8, -25536])}, [65534, 7, 40001]),
        ({"valid_min": np.int16(8)}, [7]),
        ({"valid_max": np.int16(-25536)}, [65534, 40001]),
    ],
)
@pytest.mark.filterwarnings("ignore:variable .* has multiple fill values")
def test_unsigned_values_and_every_kind_of_missing_one(tmp_path, rng, attrs, missing):
    counts = rng.integers(20_000, 40_000, (30, 40, 5)).astype("u2")
    counts[2, :5, 1] = 65534, 7, 8, 40000, 40001
    attrs = attrs | {"_Unsigned": "true", "scale_factor": 1e-5}
    dataset = xarray.Dataset({"rho": (("y", "x", "band"), counts.view("i2"), attrs)})
    for cube in netcdf(tmp_path, dataset):
        expected = np.where(np.isin(counts, missing), np.nan, counts * 1e-5)
        assert_allclose(cube.read(), expected, rtol=1e-6)


@pytest.mark.parametrize("limits", [[0.0, 0.2], [0.0, 200.0]])
def test_a_valid_range_of_floats_in_either_unit(tmp_path, values, limits):
    attrs = {"scale_factor": 1e-3, "valid_range": limits}
    for cube in netcdf(tmp_path, xarray.Dataset({"rho": (("y", "x", "band"), values, attrs)})):
        assert_allclose(cube.read(), np.where(values > 200, np.nan, values / 1e3), rtol=1e-6)


MERCATOR = {
    "grid_mapping_name": "transverse_mercator",
    "longitude_of_central_meridian": 15,
    "scale_factor_at_central_meridian": 0.9996,
    "false_easting": 500,
}


@pytest.mark.parametrize("mapping", [{"crs_wkt": rasterio.CRS.from_epsg(32633).wkt}, MERCATOR])
def test_axes_in_kilometres(tmp_path, values, mapping):
    axes = {name: (name, axis / 1e3, {"units": "km"}) for name, axis in (("x", X), ("y", Y))}
    data = (("x", "y", "band"), values.swapaxes(0, 1), {"grid_mapping": "map"})
    for cube in netcdf(tmp_path, xarray.Dataset({"rho": data, "map": ((), 0, mapping)}, axes)):
        assert_allclose(lonlat(cube), np.ravel(transform(32633, 4326, X[4:5], Y[3:4])))


@pytest.mark.parametrize("start", [243, 179.7, 359.7])
@pytest.mark.parametrize("power", [1, 2], ids=["even", "uneven"])
def test_longitudes_to_360(tmp_path, values, start, power):
    lon, lat = (start + 0.1 * np.arange(11)) % 360, 40 - 0.1 * np.arange(7) ** power
    dataset = xarray.Dataset({"rho": (("lat", "lon", "band"), values)}, {"lon": lon, "lat": lat})
    for cube in netcdf(tmp_path, dataset):
        assert_allclose(lonlat(cube), [(lon[4] + 180) % 360 - 180, lat[3]])


def test_a_system_is_never_fetched_from_a_path(tmp_path, values):
    (tmp_path / "system.prj").write_text(rasterio.CRS.from_epsg(32633).wkt)
    attrs = {"crs": str(tmp_path / "system.prj")}
    array = xarray.DataArray(values, {"x": X, "y": Y}, ("y", "x", "band"), attrs=attrs)
    assert open_cube(array).georef.crs is None
    assert "33N" in open_cube(array.assign_attrs(crs=rasterio.CRS.from_epsg(32633))).georef.crs


@pytest.mark.parametrize("kind", ["link", "virtual"])
def test_values_in_other_files_are_named_and_not_read(tmp_path, values, kind):
    with h5py.File(tmp_path / "private.h5", "w") as file:
        file["x"] = values
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["quality"] = ROWS
        if kind == "link":
            file["cube"] = h5py.ExternalLink(tmp_path / "private.h5", "x")
        else:
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[:] = h5py.VirtualSource(tmp_path / "private.h5", "x", values.shape)
            file.create_virtual_dataset("cube", layout)
    assert kind_of(tmp_path / "a.h5") == "cube"
    for variable in (None, "cube"):
        with pytest.raises(ReadError, match=r"cube in a\.h5 lie in other files"):
            open_cube(tmp_path / "a.h5", variable=variable)


def as_rioxarray(values, **attrs):
    coords = {"band": np.arange(1, 6), "x": X, "y": Y, "spatial_ref": 0}
    attrs |= {"wavelength": NM[0], "wavelength_units": "Nanometers"}  # those of the first band
    return xarray.DataArray(values.transpose(2, 0, 1), coords, ("band", "y", "x"), attrs=attrs)


@pytest.mark.parametrize("picked", [[0, 1, 2, 3, 4], [4, 2, 0]])
def test_the_band_numbers_of_rioxarray_are_no_wavelengths(tmp_path, values, picked):
    array = as_rioxarray(values)
    assert open_cube(array[picked]).wavelengths is None
    named = as_rioxarray(values, long_name=tuple(f"{nm} Nanometers" for nm in NM))
    assert_array_equal(open_cube(named[picked]).wavelengths, NM[picked])
    flagged = named.assign_attrs(bbl="1, 1, 0, 1, 1").assign_coords(wavelength=("band", NM))
    assert open_cube(flagged[picked]).bands.good.tolist() == [band != 2 for band in picked]
    grid = {"transform": rasterio.Affine(*GRID), "width": 11, "height": 7, "dtype": "int16"}
    with rasterio.open(tmp_path / "a.tif", "w", count=5, **grid) as file:
        file.write(array.to_numpy())
        for band, nm in enumerate(NM, 1):
            file.update_tags(band, wavelength=nm)
    array.encoding["source"] = str(tmp_path / "a.tif")
    assert_array_equal(open_cube(array[picked]).wavelengths, NM[picked])
