"""Apply the user's options to a cube as its file describes it."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.io.calibration.references import calibrated
from cubespot.io.cube_options import CubeOptions, parse_limits, parse_ranges, parse_window
from cubespot.io.cubes.pictures import unpack_mosaic
from cubespot.io.reading import describe_shape, split_selector
from cubespot.io.units import to_bands


def apply_options(cube: Cube, options: CubeOptions, *, find_references: bool) -> Cube:
    """The cube as the user describes it."""
    cube = replace(cube, rule=None)
    cube = _unpacked(cube, options)
    if options.wavelengths:
        cube = _with_wavelengths(cube, options.wavelengths)
    if options.scale is not None:
        cube = replace(cube, gain=np.full(cube.shape[2], options.scale), scale_given=True)
    if options.offset is not None:
        offset = np.full(cube.shape[2], options.offset) if options.offset else None
        cube = replace(cube, offset=offset, offset_given=True)
    if options.nodata is not None:
        cube = replace(cube, nodata=options.nodata)
    if options.valid_range:
        cube = replace(cube, valid_range=parse_limits(options.valid_range))
    if options.quantity:
        cube = replace(cube, quantity=options.quantity)
    if options.drop_bands or options.drop_wavelengths:
        cube = _without_bands(cube, options)
    if options.surface:
        from cubespot.io.calibration.surfaces import by_empirical_line

        if options.white is not None or options.dark is not None:
            raise OptionError("Calibrate by --surface, or by --white and --dark, but not by both.")
        cube = by_empirical_line(cube, options.surface)
    else:
        unpack = partial(_unpacked, options=options)
        cube = calibrated(cube, options.white, options.dark, unpack, find=find_references)
    if options.mask is not None:
        cube = _masked(cube, options.mask)
    if options.window:
        whole, cube = cube, cube.window(*parse_window(options.window))
        if 0 in cube.shape:
            raise OptionError(
                f"The window {options.window} holds no pixel of {whole.name}, which has "
                f"{describe_shape(whole.shape[:2])} rows and columns."
            )
    return cube


def _unpacked(cube: Cube, options: CubeOptions) -> Cube:
    if options.mosaic:
        top, left = map(int, (options.mosaic_offset or "0,0").split(","))
        return unpack_mosaic(cube, options.mosaic, (top, left))
    if options.mosaic_offset:
        raise OptionError("--mosaic-offset needs --mosaic.")
    return cube


def _with_wavelengths(cube: Cube, text: str) -> Cube:
    count = cube.shape[2]
    try:
        if text.count(":") == 1:
            first, last = map(float, text.split(":"))
            centres = np.linspace(first, last, count) if abs(first) + abs(last) < 1e30 else None
        else:
            centres = np.array([float(word) for word in text.replace(",", " ").split()])
        bands, notes = to_bands(centres)
    except ValueError:
        from cubespot.io.spectra.axis_file import read_axis

        path, variable = split_selector(text)
        bands, notes = read_axis(path, variable)
        cube = cube.also_from(path)
    if bands.wavelengths is None:
        raise OptionError("--wavelengths must give band centres in nm or micrometres.")
    if (given := bands.wavelengths.size) != count:
        remedy = f" Add --band-axis {cube.shape.index(given)}?" if given in cube.shape else ""
        raise MismatchError(
            f"--wavelengths gives {given} values, but {cube.name} has {count} bands.{remedy}"
        )
    if cube.bands.good is not None:
        bands = replace(bands, good=cube.bands.good & (bands.good is None or bands.good))
    kept = [note for note in cube.notes if "wavelength" not in note]
    return replace(cube, bands=bands, notes=(*kept, *notes))


def _without_bands(cube: Cube, options: CubeOptions) -> Cube:
    count = cube.shape[2]
    good = np.ones(count, bool) if cube.bands.good is None else cube.bands.good.copy()
    for low, high in parse_ranges(options.drop_bands or ""):
        if low < 1 or high > count or low % 1 or high % 1:
            raise OptionError(f"--drop-bands takes band numbers from 1 to {count}.")
        good[int(low) - 1 : int(high)] = False
    for ends in parse_ranges(options.drop_wavelengths or ""):
        if cube.wavelengths is None:
            raise OptionError(
                f"{cube.name} has no wavelengths. Give --wavelengths, or use --drop-bands."
            )
        low, high = np.multiply(ends, 1000 if ends[1] < 100 else 1)
        if low == high:
            raise OptionError("--drop-wavelengths takes ranges, such as 1340-1460.")
        good &= (cube.wavelengths < low) | (cube.wavelengths > high)
    if not good.any():
        raise OptionError(f"No band of {cube.name} would be left. Drop fewer.")
    return replace(cube, bands=replace(cube.bands, good=good))


def _masked(cube: Cube, source: Any) -> Cube:
    from cubespot.io.masks import read_mask

    mask = read_mask(source, cube.shape[:2], cube.georef)
    if not mask.any():
        raise MismatchError("The mask is zero everywhere, so no pixel would be left to search.")
    if isinstance(source, str | os.PathLike):
        cube = cube.also_from(split_selector(source)[0])
    return replace(cube, mask=mask if cube.mask is None else mask & cube.mask)
