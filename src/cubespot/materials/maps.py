"""The score maps of a search: whole, or for a library only each pixel's best few."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from cubespot.core.images import blank_image, each_layer, release


@dataclass(frozen=True, eq=False)
class ScoreMaps:
    """A sequence of (rows, cols) float32 maps, one for each material. NaN is no data."""

    planes: np.ndarray
    """(materials, rows, cols); or (slots, rows, cols), if there are `owners`."""
    count: int
    """Of materials."""
    owners: np.ndarray | None = None
    """(slots, rows, cols): the material of each score. A pixel's other materials score 0."""

    @classmethod
    def of(cls, layers: np.ndarray) -> "ScoreMaps":
        return cls(layers, len(layers))

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, cols)."""
        return self.planes.shape[1], self.planes.shape[2]

    @property
    def valid(self) -> np.ndarray:
        """(rows, cols) bool: the pixels that were scored."""
        return ~np.isnan(self.planes[0])

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, material: int) -> np.ndarray:
        if self.owners is None:
            return self.planes[material]
        return (self.planes * (self.owners == material)).max(axis=0)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (
            each_layer(self.planes)
            if self.owners is None
            else map(self.__getitem__, range(self.count))
        )

    def stacked(self) -> np.ndarray:
        """(materials, rows, cols), on disk if it is large."""
        if self.owners is None:
            return self.planes
        layers = blank_image((self.count, *self.shape))
        for index, layer in enumerate(self):
            layers[index] = layer
            release(layers)
        return layers

    def best(self) -> np.ndarray:
        """(rows, cols): each pixel's highest score for any material."""
        return reduce(np.fmax, each_layer(self.planes))

    def peak(self) -> tuple[float, int, int, int]:
        """The highest score of all, and its material, row and column."""
        peaks = []
        for plane, owners in self.slots():
            row, col = divmod(int(np.nanargmax(plane)), self.shape[1])
            peaks.append((float(plane[row, col]), int(owners[row, col]), row, col))
        return max(peaks)

    def slots(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Every stored plane of scores, with the (rows, cols) material of each."""
        for slot, plane in enumerate(each_layer(self.planes)):
            yield (
                plane,
                np.broadcast_to(slot if self.owners is None else self.owners[slot], self.shape),
            )

    def at(self, materials: np.ndarray | int, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The (n,) scores of some pixels, each for its own material."""
        if self.owners is None:
            return self.planes[materials, rows, cols]
        return (self.planes[:, rows, cols] * (self.owners[:, rows, cols] == materials)).max(axis=0)

    def by_family(self, materials: np.ndarray) -> "ScoreMaps":
        """Whole maps of spectra joined into those of their materials: the best member counts."""
        if len(np.unique(materials)) == len(materials):
            return self
        layers = blank_image((int(materials.max()) + 1, *self.shape))
        for index in range(len(layers)):
            layers[index] = reduce(
                np.fmax, map(self.__getitem__, np.flatnonzero(materials == index).tolist())
            )
            release(self.planes)
        return replace(self, planes=layers, count=len(layers))
