"""Band selection and the spectral filter: what turns a cube into the network's channels."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn

from cubespot.background.moments import Moments
from cubespot.objects.description import Architecture

STREAM_BANDS = 3
INFRARED_FROM_NM = 760.0
_MAX_CANDIDATES = 128
_VARIANCE_FLOOR = 0.01


def select_bands(gram: np.ndarray, count: int = STREAM_BANDS) -> np.ndarray:
    """Optimal neighbourhood reconstruction, from the Gram matrix of bands in spectral order.

    Returns the `count` bands from which the others are best rebuilt, each by least squares from
    its nearest kept neighbour on either side. With too few bands, some repeat.
    """
    total = len(gram)
    if total <= count:
        return np.linspace(0, total - 1, count).round().astype(int)

    def error(kept: list[int], dropped: slice) -> float:
        cross = gram[kept, dropped]
        weights = np.linalg.lstsq(gram[np.ix_(kept, kept)], cross, rcond=1e-10)[0]
        return float(np.trace(gram[dropped, dropped]) - (cross * weights).sum())

    candidates = range(0, total, -(-total // _MAX_CANDIDATES))
    between = {(a, b): error([a, b], slice(a + 1, b)) for a, b in combinations(candidates, 2)}
    best = {band: (error([band], slice(0, band)), [band]) for band in candidates}
    for _ in range(count - 1):
        best = {
            band: min(
                (cost + between[last, band], [*chain, band])
                for last, (cost, chain) in best.items()
                if last < band
            )
            for band in candidates
            if band > min(best)
        }
    ends = (
        (cost + error([last], slice(last + 1, total)), kept) for last, (cost, kept) in best.items()
    )
    return np.array(min(ends)[1])


def split_bands(usable: np.ndarray, wavelengths: np.ndarray | None) -> list[np.ndarray]:
    """The visible and the infrared bands in spectral order, or failing that the two halves."""
    if wavelengths is not None:
        usable = usable[np.argsort(wavelengths[usable], kind="stable")]
        infrared = wavelengths[usable] > INFRARED_FROM_NM
        if infrared.any() and not infrared.all():
            return [usable[~infrared], usable[infrared]]
    return np.array_split(usable, 2) if len(usable) > 1 else [usable, usable]


class SpectralFilter(nn.Module):
    """One linear map: standardise, then take each stream's bands and the principal components."""

    mean: Tensor
    deviation: Tensor
    projection: Tensor

    def __init__(self, bands: int, design: Architecture) -> None:
        super().__init__()
        self.streams = [STREAM_BANDS] * 2 if design.streams == 2 else [bands]
        self.components = design.components if design.sda else 0
        self.register_buffer("mean", torch.zeros(bands))
        self.register_buffer("deviation", torch.ones(bands))
        self.register_buffer("projection", torch.zeros(bands, sum(self.streams) + self.components))

    def fit(self, moments: Moments, usable: np.ndarray, wavelengths: np.ndarray | None) -> None:
        """Fit to training pixels. Only the bands listed in `usable` get any weight."""
        deviation = np.ones(len(moments.mean))
        deviation[usable] = np.sqrt(np.diag(moments.covariance)[usable])
        identity = np.zeros((len(deviation), len(deviation)))
        identity[usable, usable] = 1
        columns = [identity]
        if len(self.streams) == 2:
            # The longest wavelength comes first, as red does for pretrained encoders.
            columns = [
                identity[:, bands[select_bands(moments.select(bands).covariance)][::-1]]
                for bands in split_bands(usable, wavelengths)
            ]
        correlation = moments.covariance / np.outer(deviation, deviation)
        variances, axes = np.linalg.eigh(correlation[np.ix_(usable, usable)])
        variances, axes = variances[::-1][: self.components], axes[:, ::-1][:, : self.components]
        components = np.zeros((len(deviation), self.components))
        # Fully whitened, the faint components let a network memorise its training scenes.
        floor = _VARIANCE_FLOOR * len(usable)
        components[usable, : len(variances)] = axes / np.sqrt(variances + floor)

        self.mean.copy_(torch.from_numpy(moments.mean))
        self.deviation.copy_(torch.from_numpy(deviation))
        self.projection.copy_(torch.from_numpy(np.hstack([*columns, components])))

    def forward(self, cubes: Tensor) -> Tensor:
        """(n, rows, cols, bands) gives (n, channels, rows, cols). NaN counts as the mean."""
        centred = cubes - self.mean
        centred = torch.where(centred.isnan(), 0.0, centred)
        return (centred @ (self.projection / self.deviation[:, None])).permute(0, 3, 1, 2)
