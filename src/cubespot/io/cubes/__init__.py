"""Open a cube of any format."""

from typing import TYPE_CHECKING, Any

from cubespot.core.cube import Cube

if TYPE_CHECKING:
    from cubespot.io.cubes.options import CubeOptions

__all__ = ["CubeOptions", "open_cube"]


def open_cube(source: Any, **options: Any) -> Cube:
    """Open a cube lazily.

    `source` is a path (or 'FILE:VARIABLE'), a (rows, cols, bands) array, an `xarray.DataArray`
    or a `Cube`. `options` are those of `CubeOptions`; `mask` may also be an array.
    """
    from cubespot.io.cubes.dispatch import open_source

    options = {name: value for name, value in options.items() if value is not None}
    if not options:
        return open_source(source)

    from cubespot.io.cubes.options import CubeOptions
    from cubespot.io.cubes.overrides import apply_options

    mask = options.pop("mask", None)
    chosen = CubeOptions(**options)
    cube = open_source(source, variable=chosen.variable, band_axis=chosen.band_axis)
    return apply_options(cube, chosen, mask)


def __getattr__(name: str) -> Any:
    # Declaring the options imports pydantic, which takes longer than opening most files.
    if name == "CubeOptions":
        from cubespot.io.cubes.options import CubeOptions

        return CubeOptions
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
