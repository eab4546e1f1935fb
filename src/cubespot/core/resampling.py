"""Put spectra on a cube's bands, through each band's whole Gaussian response."""

import numpy as np

from cubespot.core.bands import Bands

_SIGMA_PER_FWHM = 1 / np.sqrt(8 * np.log(2))
_REACH_SIGMAS = 4.0
# A band whose half-maximum points lie within the spectrum has 88% of its response there.
_MIN_RESPONSE = 0.85
_MULTISPECTRAL, _LONGEST_OVERLAP_NM = 30, 150
_GAP_NM, _GAP_RATIO, _GAP_NEIGHBOURS = 20.0, 4.0, 5


def on_bands(values: np.ndarray, axis: np.ndarray, bands: Bands) -> tuple[np.ndarray, str]:
    """(k, samples) values at `axis` as (k, bands), and what was done to them."""
    centres = bands.wavelengths
    assert centres is not None
    if (samples := matching_samples(axis, centres)) is not None:
        same = np.array_equal(samples, np.arange(axis.size))
        how = "" if same else "matched to the cube's bands by wavelength, without resampling"
        return np.where(samples >= 0, values[:, samples], np.nan), how
    fwhm = widths_from_spacing(centres) if bands.fwhm is None else bands.fwhm
    how = "sorted by wavelength and " if (np.diff(axis) < 0).any() else ""
    how += "resampled to the cube's bands with Gaussian responses"
    how += ", as wide as the band spacing" if bands.fwhm is None else " of their stated widths"
    return resample(values, axis, centres, fwhm), how


def widths_from_spacing(centres: np.ndarray) -> np.ndarray:
    """(bands,) widths in nm for a sensor that states none: the distance between its bands.

    A running median in stored order keeps removed bands and overlapping detectors from counting.
    """
    if centres.size < 2:
        return np.full(centres.size, 10.0)
    steps = np.abs(np.diff(centres))
    ordered = np.diff(np.sort(centres))
    if np.median(steps) > 3 * np.median(ordered):  # stored in no order
        return widths_from_spacing(np.sort(centres))[np.argsort(np.argsort(centres))]
    around = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 3, mode="symmetric"), 6)
    widths = np.median(around, axis=1)
    if centres.size > _MULTISPECTRAL and np.array_equal(np.sort(steps), np.sort(ordered)):
        widths = _across_overlaps(centres, widths)
    return np.clip(widths, 1e-5 * centres, 0.1 * centres)


def _across_overlaps(centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Where two detectors' bands are sorted together, each is two steps from its own next."""
    padded = np.pad(centres, 1, mode="edge")
    doubled, found = np.abs(padded[2:] - padded[:-2]), widths.copy()
    for band in np.flatnonzero(widths < 0.85 * np.quantile(widths, 0.75)):
        near = np.abs(centres - centres[band]) < _LONGEST_OVERLAP_NM
        sides = widths[: band + 1][near[: band + 1]], widths[band:][near[band:]]
        if (usual := min(map(np.max, sides))) > 1.2 * widths[band]:
            found[band] = min(usual, doubled[band])
    return found


def matching_samples(axis: np.ndarray, centres: np.ndarray) -> np.ndarray | None:
    """For a spectrum that is on the cube's bands already, each band's sample (-1 for none).

    Blurring such a spectrum once more would be wrong. None for any other spectrum.
    """
    spacing = float(np.median(widths_from_spacing(centres)))
    tolerance = min(0.6, 0.2 * spacing)  # micrometres are often rounded to three places
    if axis.shape == centres.shape and np.abs(axis - centres).max() <= tolerance:
        return np.arange(axis.size)
    order = np.argsort(axis, kind="stable")
    nearest = order[np.searchsorted((axis[order][1:] + axis[order][:-1]) / 2, centres)]
    hit = np.abs(axis[nearest] - centres) <= tolerance
    inside = (axis >= centres.min() - tolerance) & (axis <= centres.max() + tolerance)
    if hit.sum() < 2 or np.median(widths_from_spacing(axis)[nearest[hit]]) < 0.6 * spacing:
        return None
    # Either may have bands removed, but one must be part of the other.
    spanned = (centres >= axis.min()) & (centres <= axis.max())
    if hit[spanned].all() or hit.sum() >= inside.sum() >= spanned.sum() * 0.6:
        return np.where(hit, nearest, -1)
    return None


def resample(
    values: np.ndarray, axis: np.ndarray, centres: np.ndarray, fwhm: np.ndarray
) -> np.ndarray:
    """(k, samples) values at `axis`, in any order, as (k, bands); all in nm.

    A band is NaN where the spectrum ends, has a gap or is missing: nothing is extrapolated.
    """
    order = np.argsort(axis, kind="stable")
    weights = _response(axis[order], centres, fwhm)
    known = ~np.isnan(values[:, order])
    covered = known @ weights.T
    total = np.where(known, values[:, order], 0) @ weights.T
    return total / np.where(covered >= _MIN_RESPONSE, covered, np.nan)


def _response(axis: np.ndarray, centres: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    """(bands, samples) weights that integrate each Gaussian over the lines between samples."""
    if axis.size < 2:
        return np.zeros((centres.size, axis.size))
    steps, sigma = np.diff(axis), fwhm * _SIGMA_PER_FWHM
    per_sample = 2 * _REACH_SIGMAS * sigma.max() / max(float(np.median(steps)), 1e-6)
    grid = np.linspace(-_REACH_SIGMAS, _REACH_SIGMAS, int(np.clip(3 * per_sample, 128, 2048)))
    nodes = centres[:, None] + sigma[:, None] * grid
    left = np.clip(np.searchsorted(axis, nodes) - 1, 0, axis.size - 2)
    usable = (nodes >= axis[0]) & (nodes <= axis[-1]) & ~_gaps(steps)[left]
    mass = usable * np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()
    along = (nodes - axis[left]) / np.maximum(steps[left], 1e-12)
    cells, size = np.arange(centres.size)[:, None] * axis.size + left, centres.size * axis.size
    weights = np.bincount(cells.ravel(), (mass * (1 - along)).ravel(), size)
    weights += np.bincount(cells.ravel() + 1, (mass * along).ravel(), size)
    return weights.reshape(centres.size, axis.size)


def _gaps(steps: np.ndarray) -> np.ndarray:
    """Which steps span removed samples: far wider than those on both sides of them."""
    padded = np.pad(steps, _GAP_NEIGHBOURS, mode="reflect" if steps.size > 1 else "edge")
    usual = np.median(np.lib.stride_tricks.sliding_window_view(padded, _GAP_NEIGHBOURS), axis=1)
    beside = np.maximum(usual[: steps.size], usual[_GAP_NEIGHBOURS + 1 :])
    return (steps > _GAP_NM) & (steps > _GAP_RATIO * beside)
