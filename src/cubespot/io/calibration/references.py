"""Reflectance as (counts - dark) / (white - dark), worked out as the scan is read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.source import Source
from cubespot.io.calibration.captures import only_one, references_beside
from cubespot.io.calibration.patches import column_totals, mean_of, named_pixels, patch_mean
from cubespot.io.cubes.dispatch import open_source
from cubespot.io.reading import check_size, describe_shape, split_selector

# A line scanner's white is the same on every line, but for noise. A frame camera's is not.
_EVEN = 0.02
_DARKEST, _BRIGHTEST = 0.003, 3.0
Unpack = Callable[[Cube], Cube]


@dataclass
class _Calibrated(Source):
    counts: Cube
    dark: np.ndarray
    """Like `per_white`, (rows, cols, bands), where the first two may be 1."""
    per_white: np.ndarray

    def __post_init__(self) -> None:
        self.shape, self.chunk = self.counts.shape, self.counts.source.chunk
        self.dtype = np.dtype(np.float32)

    def read(self, rows: slice, cols: slice) -> np.ndarray:
        values = self.counts.read(rows, cols)
        values -= np.broadcast_to(self.dark, self.shape)[rows, cols]
        values *= np.broadcast_to(self.per_white, self.shape)[rows, cols]
        return values


def calibrated(
    cube: Cube, white: Any = None, dark: Any = None, unpack: Unpack = replace, *, find: bool = True
) -> Cube:
    """The cube by its references, if it has any. With `find`, those beside it count too."""
    asked = white is not None or dark is not None
    if isinstance(white, str) and white.lower() == "none":
        return cube
    described = cube.quantity or cube.scale_given or cube.gain is not None
    if find and cube.files and (asked or not described):
        beside = references_beside(cube.files[0])
        white = only_one("white", beside["white"], cube.name) if white is None else white
        if white is not None and dark is None:
            dark = only_one("dark", beside["dark"], cube.name)
    if white is None:
        if asked:
            raise OptionError("--dark needs --white: a scan or a panel of a white surface.")
        return cube
    counts, sample = cube.screened()
    if not asked and np.nanmedian(sample) < _BRIGHTEST:  # it has been calibrated already
        return cube
    bright, cube = _reference(cube, counts, white, "white", unpack)
    black = np.zeros((1, 1, 1), np.float32)
    if dark is None or (isinstance(dark, str) and dark.lower() == "none"):
        cube = replace(cube, notes=(*cube.notes, "No dark reference, so dark is taken as 0."))
    else:
        black, cube = _reference(cube, counts, dark, "dark", unpack)
    span = np.where(bright > black, bright - black, np.nan)
    _check(cube, sample, black, span)
    return replace(
        cube,
        source=_Calibrated(counts, black, 1 / span),
        gain=None,
        offset=None,
        nodata=None,
        valid_range=None,
        rule=None,
        quantity="reflectance",
        scale_given=True,
        offset_given=True,
    )


def _check(cube: Cube, sample: np.ndarray, black: np.ndarray, span: np.ndarray) -> None:
    if np.isnan(span).mean() > 0.5:
        raise MismatchError(
            f"The white reference of {cube.name} is no brighter than the dark one. Swap them?"
        )
    typical = (np.nanquantile(sample, 0.9) - np.nanmedian(black)) / np.nanquantile(span, 0.9)
    if not _DARKEST < typical < _BRIGHTEST:
        raise MismatchError(
            f"By its references, {cube.name} would reflect {typical:.1%}. They must be in its "
            "units and of its exposure: name others with --white and --dark, or give --white none."
        )


def _reference(
    cube: Cube, counts: Cube, given: Any, kind: str, unpack: Unpack
) -> tuple[np.ndarray, Cube]:
    """(rows or 1, cols or 1, bands) float32 counts, and the cube with a note of their source."""
    if (mask := named_pixels(counts, given)) is not None:
        values, what = patch_mean(counts, mask, f"--{kind}"), f"{mask.sum():,} of its own pixels"
    elif _is_spectrum(given):
        from cubespot.io.calibration.surfaces import spectrum_on

        values, files = spectrum_on(counts, given)
        cube, what = cube.also_from(*files), files[0].name if files else "a spectrum"
    else:
        scan = open_source(given)
        is_mask = scan.shape == (*counts.shape[:2], 1) != counts.shape
        scan = scan if is_mask or scan.shape[2] == counts.shape[2] else unpack(scan)
        cube, what = cube.also_from(*scan.files), scan.name if scan.files else "an array"
        if is_mask:
            values = patch_mean(counts, scan.read()[..., 0] > 0, f"the mask of --{kind}")
        else:
            values = _on_columns(replace(scan, valid_range=counts.valid_range), counts, kind)
    note = f"{cube.name}: calibrated to reflectance with {what} as {kind}."
    values = values.astype(np.float32).reshape((1,) * (3 - values.ndim) + values.shape)
    return values, replace(cube, notes=(*cube.notes, note))


def _is_spectrum(given: Any) -> bool:
    if not isinstance(given, str | PathLike):
        return not isinstance(given, Cube) and np.ndim(given) == 1
    from cubespot.io.kinds import kind_of

    return kind_of(split_selector(given)[0]) == "spectra"


def _on_columns(scan: Cube, counts: Cube, kind: str) -> np.ndarray:
    """A line scanner's mean line, or a frame camera's whole frame."""
    # A dark frame may be all zeros, which in a scene would be fill.
    scan = replace(scan, quantity="score", nodata=scan.nodata or None)
    (_, width, bands), left = counts.shape, _first_column(scan, counts)
    if scan.shape[2] != bands or left is None:
        raise MismatchError(
            f"The {kind} reference {scan.name} is {describe_shape(scan.shape)}, but {counts.name} "
            f"is {describe_shape(counts.shape)}. It needs the same bands and columns; any number "
            f"of rows will do. Or give --{kind} its mean spectrum, as a text file."
        )
    if scan.shape == counts.shape and _is_frame(scan):
        check_size(scan.name, 4 * int(np.prod(scan.shape)))
        return scan.read()
    return mean_of(column_totals(scan))[left : left + width]


def _first_column(scan: Cube, counts: Cube) -> int | None:
    """Where in a reference the scan starts. One that was cut says so by its origin or its grid."""
    if scan.shape[1] in (1, counts.shape[1]):
        return 0
    left = counts.origin[1] if counts.file_shape and counts.file_shape[1] == scan.shape[1] else None
    if left is None and counts.georef is not None:
        own = counts.georef.transform
        other = (1, 0, 0) if scan.georef is None else scan.georef.transform
        left = round((own[2] - other[2]) / own[0]) if own[:2] == other[:2] else None
    return left if left is not None and 0 <= left <= scan.shape[1] - counts.shape[1] else None


def _is_frame(scan: Cube) -> bool:
    rows = np.linspace(0, scan.shape[0] - 1, 9).astype(int)
    levels = [np.nanmean(scan[int(row)]) for row in rows]
    return bool(np.ptp(levels) > _EVEN * np.mean(levels))
