"""Open a cube of any format."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from cubespot.core.cube import Cube
from cubespot.io.calibration.references import calibrated
from cubespot.io.cubes.dispatch import open_source

Image: TypeAlias = str | PathLike[str] | ArrayLike
CubeLike: TypeAlias = Cube | Image
Numbers: TypeAlias = str | PathLike[str] | ArrayLike
Ranges: TypeAlias = str | int | Sequence[float | Sequence[float]] | ArrayLike
Spans: TypeAlias = str | Sequence[slice | Sequence[int | None]]


def open_cube(
    source: CubeLike,
    *,
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: Numbers | None = None,
    scale: float | None = None,
    offset: float | None = None,
    white: CubeLike | None = None,
    dark: CubeLike | None = None,
    surface: str | Sequence[str] | None = None,
    nodata: float | None = None,
    valid_range: Numbers | None = None,
    quantity: Literal["reflectance", "radiance"] | None = None,
    drop_bands: Ranges | None = None,
    drop_wavelengths: Ranges | None = None,
    mask: Image | None = None,
    window: Spans | None = None,
    mosaic: int | None = None,
    mosaic_offset: Numbers | None = None,
) -> Cube:
    """Open a cube, without reading its values.

    The keywords supply what a file lacks, or override what it says. Each also takes the text of
    its flag, as docs/formats.md gives it.

    Parameters
    ----------
    source
        A path or "FILE:VARIABLE", a (rows, cols, bands) array, an xarray, an image that SPy has
        opened, or a `Cube`.
    variable
        The array to use in a MATLAB, HDF5, NetCDF or NPZ file.
    band_axis
        The axis of a plain array that holds the bands.
    wavelengths
        Band centres in nm or micrometres, or a file that lists them.
    scale, offset
        The values are `stored * scale + offset`.
    white, dark
        References that turn raw counts into reflectance; see docs/units.md.
    surface
        "PIXELS=REFLECTANCE" for each known surface of an empirical line.
    nodata
        The stored value that marks missing data.
    valid_range
        The lowest and highest stored values that are measurements.
    quantity
        What the values measure.
    drop_bands, drop_wavelengths
        Band numbers (from 1) or pairs of them, and ranges in nm, to leave out.
    mask
        An image the size of the whole cube that is zero at the pixels to leave out.
    window
        The rows and the columns to use, as two slices or two pairs.
    mosaic, mosaic_offset
        The cell size of a snapshot camera's mosaic, and where its first whole cell starts.

    Returns
    -------
    Cube

    Examples
    --------
    >>> counts = np.arange(1, 25).reshape(2, 4, 3)
    >>> cube = cubespot.open_cube(counts, wavelengths="450:650", scale=0.01, window="0:1,1:3")
    >>> cube.shape, cube.wavelengths, cube[0, 0]
    ((1, 2, 3), array([450., 550., 650.]), array([0.04, 0.05, 0.06], dtype=float32))
    """
    keywords = dict(locals())
    if all(value is None for name, value in keywords.items() if name != "source"):
        cube = open_source(source)
        return cube if cube is source else calibrated(cube)

    # Declaring the options imports pydantic, which takes longer than opening most files.
    from cubespot.io.cube_options import CubeOptions
    from cubespot.io.overrides import apply_options

    options = CubeOptions.pick(keywords)
    cube = open_source(source, variable=options.variable, band_axis=options.band_axis)
    return apply_options(cube, options, find_references=cube is not source)
