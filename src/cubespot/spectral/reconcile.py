"""The one place where targets are made to fit a cube: bands, missing values, units and scale."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cubespot.core.bands import describe_bands
from cubespot.core.cube import Cube
from cubespot.core.errors import MismatchError, OptionError
from cubespot.core.resampling import on_bands
from cubespot.core.spectrum import Spectrum
from cubespot.io.reading import describe_shape, list_some
from cubespot.io.units import to_bands, without_markers
from cubespot.spectral.atmosphere import shows_atmosphere
from cubespot.spectral.encoding import check_encoding
from cubespot.spectral.units import LIKE_A_PIXEL, SceneScale, distance, peaks, scale_factor

_MIN_BANDS, _MIN_SHARE = 3, 0.05
_BAND_BY_BAND = "taken band by band, since the cube has no wavelengths"
_LIBRARY_SHARE = 0.8
"""Of the bands that a library's typical spectrum covers, at least this share stays in use."""


class RadianceError(MismatchError):
    """A target in reflectance met a cube in radiance, which must be corrected first."""


@dataclass(frozen=True, eq=False)
class Reconciled:
    """Targets as the detectors need them."""

    names: tuple[str, ...]
    values: np.ndarray
    """(k, bands) float64 in the units of `cube.read()`. Bands to leave out are NaN in every row."""
    notes: tuple[str, ...]
    """One line for each decision."""
    kept: tuple[int, ...]
    """Which of the given spectra the rows are: those that cover too little are skipped."""


def reconcile(
    spectra: Sequence[Spectrum],
    cube: Cube,
    pixels: np.ndarray,
    *,
    target_scale: float | None = None,
) -> Reconciled:
    """Put spectra on the bands and scale of a cube, or say why that cannot be done.

    `pixels` is an (n, bands) sample of `cube.read()`, NaN in dead bands. `target_scale` multiplies
    every spectrum, in place of any automatic choice.
    """
    if target_scale is not None and not 0 < target_scale < np.inf:
        raise OptionError(f"--target-scale must be a positive number, not {target_scale}.")
    if not spectra:
        raise MismatchError("There is no target spectrum. Give at least one.")
    live = np.isfinite(pixels).any(axis=0) if len(pixels) else np.ones(cube.shape[2], bool)
    if cube.bands.good is not None:
        live &= cube.bands.good
    notes = _reading_notes(spectra)
    values = _on_bands(spectra, cube, live, notes)
    kept, used = _common_bands(values, live, spectra, cube, notes)
    spectra, values = [spectra[i] for i in kept], values[kept]
    values[:, ~used] = np.nan

    sample = pixels[:, used] if not used.all() else pixels
    scene = SceneScale(cube, used, sample[np.isfinite(sample).all(axis=1)])
    by_file = defaultdict(list)
    for row, spectrum in enumerate(spectra):
        by_file[spectrum.path or row].append(row)
    heights, scaled = peaks(values[:, used]), defaultdict[float, list[Spectrum]](list)
    for rows in by_file.values():
        # One of the brighter spectra speaks for its file, so that dark ones are never misjudged.
        speaker = sorted(rows, key=lambda row: heights[row])[len(rows) * 3 // 4]
        factor = _factor(spectra[speaker], values[speaker, used], scene, target_scale)
        values[rows] *= factor
        scaled[factor] += [spectra[row] for row in rows]
    for factor, group in scaled.items():
        reason = "as --target-scale asks" if target_scale else "to match the scale of the cube"
        if factor != 1:
            notes.append(f"{_label(group)} multiplied by {factor:g}, {reason}.")
    names = tuple(spectrum.name for spectrum in spectra)
    return Reconciled(names, values, tuple(dict.fromkeys(notes)), tuple(kept.tolist()))


def _reading_notes(spectra: Sequence[Spectrum]) -> list[str]:
    """Each note once, with the file that it is about."""
    files = defaultdict(set)
    for spectrum in spectra:
        for note in spectrum.notes:
            files[note].add(spectrum.path.name if spectrum.path else spectrum.name)
    lines = []
    for note, names in files.items():
        whose = min(names) if len(names) == 1 else f"{len(names)} files"
        lines.append(f"{whose}: {note}")
    return lines


def _label(spectra: Sequence[Spectrum]) -> str:
    return f"'{spectra[0].name}' is" if len(spectra) == 1 else f"{len(spectra)} spectra are"


def _on_bands(
    spectra: Sequence[Spectrum], cube: Cube, live: np.ndarray, notes: list[str]
) -> np.ndarray:
    """(k, bands), NaN where a spectrum says nothing. Spectra with one axis are done together."""
    by_axis = defaultdict(list)
    for row, spectrum in enumerate(spectra):
        axis = spectrum.wavelengths
        shape = np.shape(spectrum.values)
        if len(shape) != 1 or (axis is not None and np.shape(axis) != shape):
            raise MismatchError(
                f"'{spectrum.name}' must be one value for each band or wavelength, but has shape "
                f"({describe_shape(shape)})."
            )
        by_axis[shape, None if axis is None else np.asarray(axis, float).tobytes()].append(row)
    result, done = np.empty((len(spectra), cube.shape[2])), defaultdict[str, list[Spectrum]](list)
    for rows in by_axis.values():
        values = without_markers(np.array([spectra[row].values for row in rows]))
        result[rows], how = _fit_axis(values, spectra[rows[0]], cube, live, notes)
        done[how] += [spectra[row] for row in rows]
    notes += [f"{_label(group)} {how}." for how, group in done.items() if how]
    return result


def _fit_axis(
    values: np.ndarray, first: Spectrum, cube: Cube, live: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, str]:
    """Spectra that share the axis of `first`, on the cube's bands, and what was done to them."""
    bands, said = to_bands(first.wavelengths)
    notes += said
    if bands.wavelengths is None or cube.wavelengths is None:
        return _by_position(values, first, cube, live)
    good = slice(None) if bands.good is None else bands.good
    return on_bands(values[:, good], bands.wavelengths[good], cube.bands)


def _by_position(
    values: np.ndarray, first: Spectrum, cube: Cube, live: np.ndarray
) -> tuple[np.ndarray, str]:
    count = values.shape[1]
    if count == cube.shape[2]:
        if first.wavelengths is None:
            return values, ""
        # Cubes run from short to long wavelengths, apart from where detectors overlap.
        if (np.diff(first.wavelengths) < 0).sum() > count / 5:
            return values[:, np.argsort(first.wavelengths)], f"sorted and {_BAND_BY_BAND}"
        return values, _BAND_BY_BAND
    if cube.bands.good is not None and count == cube.bands.good.sum():
        spread = np.full((len(values), cube.shape[2]), np.nan)
        spread[:, cube.bands.good] = values
        return spread, f"taken to list only the cube's {count} good bands"
    if count in cube.shape[:2]:
        remedy = f"If its bands are axis {cube.shape.index(count)}, say so with --band-axis."
    elif first.wavelengths is not None:
        remedy = "The cube has no wavelengths: give them with --wavelengths (wavelengths=)."
    else:
        remedy = "Give one value for each band, or a spectrum with wavelengths."
    raise MismatchError(
        f"'{first.name}' has {count} values, but {cube.name} has {cube.shape[2]} bands. {remedy}"
    )


def _common_bands(
    values: np.ndarray, live: np.ndarray, spectra: Sequence[Spectrum], cube: Cube, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The spectra to keep, and the bands that all of those cover."""
    covered = ~np.isnan(values) & live
    covered &= (covered & (values != 0)).any(axis=1, keepdims=True)
    counts = covered.sum(axis=1)
    needed = max(1, min(_MIN_BANDS, live.sum()), _MIN_SHARE * live.sum())
    if counts.max() < needed:
        raise MismatchError(_too_little(spectra[int(counts.argmax())], counts.max(), cube))

    # Give up bands in order of how many spectra lack them, for as long as that pays.
    order = np.argsort(covered.sum(axis=0), kind="stable")
    given_up = np.where(covered[:, order], 0, np.arange(1, live.size + 1)).max(axis=1)
    left = live.size - np.arange(live.size + 1)
    worth = np.cumsum(np.bincount(given_up, minlength=left.size)) * left
    typical = np.quantile(counts[counts >= needed], 0.5, method="higher")
    worth[left < max(needed, _LIBRARY_SHARE * typical)] = 0
    if worth.any():
        keep = given_up <= worth.argmax()
    else:
        bands_of_the_widest = covered[counts.argmax()]
        keep = covered[:, bands_of_the_widest].all(axis=1)
    used = covered[keep].all(axis=0)

    if not keep.all():
        skipped = [spectrum for spectrum, kept in zip(spectra, keep, strict=True) if not kept]
        listed = f": {list_some([s.name for s in skipped])}" if len(skipped) > 1 else ""
        notes.append(f"{_label(skipped)} skipped for covering too few of the bands{listed}.")
    if (lost := np.flatnonzero(live & ~used)).size:
        whose = "the target has" if keep.sum() == 1 else "some targets have"
        notes.append(f"Left out, since {whose} no value there: band(s) {describe_bands(lost)}.")
    return np.flatnonzero(keep), used


def _too_little(spectrum: Spectrum, count: int, cube: Cube) -> str:
    if not np.nan_to_num(without_markers(spectrum.values)).any():
        return f"'{spectrum.name}' is zero or missing in every band. Check the spectrum."
    message = f"'{spectrum.name}' has values for only {count} usable bands of {cube.name}."
    axis = to_bands(spectrum.wavelengths)[0].wavelengths
    if axis is not None and cube.wavelengths is not None:
        message += (
            f" It spans {axis.min():.0f}-{axis.max():.0f} nm and the cube "
            f"{cube.wavelengths.min():.0f}-{cube.wavelengths.max():.0f} nm."
        )
        if axis.min() > cube.wavelengths.max() and cube.wavelengths.min() < 1e7 / axis.min():
            message += " If its axis is wavenumbers, title it 'Wavenumber (cm-1)'."
    return f"{message} Use a spectrum that covers the cube's bands."


def _factor(
    spectrum: Spectrum, target: np.ndarray, scene: SceneScale, given: float | None
) -> float:
    """The spectrum's scale factor, once it is known to measure the same thing as the cube."""
    cube, label = scene.cube, f"'{spectrum.name}'"
    if (spectrum.quantity, cube.quantity) == ("radiance", "reflectance"):
        raise MismatchError(
            f"{label} is radiance, but {cube.name} is reflectance, and no factor relates the two. "
            "Use a reflectance spectrum, or take the target from the cube with --target-pixel. "
            "If the cube is misjudged, say what it is with --quantity."
        )
    if (spectrum.quantity, cube.quantity) == ("reflectance", "radiance"):
        raise _radiance(label, "is radiance", cube)
    if given is not None or len(scene.pixels) == 0:
        return given or 1.0
    if scene.typical and (target <= 0).all() and not distance(target, scene.pixels) < LIKE_A_PIXEL:
        raise MismatchError(
            f"{label} is negative throughout, as a gas's absorption spectrum is. That is a change "
            "to the ground's spectrum, and cubespot finds only surfaces. Give a reflectance."
        )
    if spectrum.quantity != "radiance" and (sign := _sign_of_radiance(target, scene)):
        raise _radiance(label, sign, cube)
    is_fraction = spectrum.quantity == "reflectance" and bool(peaks(target) <= 1)
    factor = scale_factor(target, scene, label, is_fraction=is_fraction)
    if spectrum.quantity != "radiance":
        check_encoding(
            factor * target, scene, converted=factor > 1 or spectrum.quantity is not None
        )
    return factor


def _sign_of_radiance(target: np.ndarray, scene: SceneScale) -> str | None:
    """What shows the scene to be radiance, if the target's values do not look like that too."""
    cube, sign = scene.cube, None
    if cube.quantity == "radiance" and peaks(target) <= 1.5 and peaks(scene.mean) > 2:
        sign = "is radiance"
    elif cube.quantity != "reflectance" and cube.wavelengths is not None:
        centres = cube.wavelengths[scene.used]
        if shows_atmosphere(scene.mean, centres) and not shows_atmosphere(target, centres, 1.15):
            sign = "has the oxygen and water absorptions of radiance"
    return None if sign and distance(target, scene.pixels) < LIKE_A_PIXEL / 5 else sign


def _radiance(label: str, sign: str, cube: Cube) -> RadianceError:
    return RadianceError(
        f"{label} is reflectance, but {cube.name} {sign}. Correct the cube first, with "
        "`cubespot convert --reflectance`. If it is misjudged, say what it is with --quantity."
    )
