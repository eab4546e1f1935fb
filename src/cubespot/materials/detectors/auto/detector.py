"""The detector: features, the network, then the prior and competition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cubespot.background.background import Background
from cubespot.core.images import release
from cubespot.engine.scene import Scene, Spatial
from cubespot.engine.windows import by_cell, squarish_windows, tiles
from cubespot.materials.detectors.auto.evidence import Evidence
from cubespot.materials.detectors.auto.features import HALO, Chosen, Features
from cubespot.materials.detectors.auto.network import Conditioned, Network, shipped_network
from cubespot.materials.detectors.auto.odds import (
    is_white_noise,
    noise_ceiling,
    prior_shifts,
    to_probabilities,
)
from cubespot.materials.detectors.detector import Detector, Query, Scorer
from cubespot.materials.maps import ScoreMaps
from cubespot.materials.picking import find_pixels

_KEPT_CANDIDATES = 3
_MOST_PICKED = 64
_SPOT_SIDE = 32


class Auto(Detector):
    """The probability that a pixel holds the material, from a trace to a whole field."""

    gives_probability: ClassVar[bool] = True

    def network(self) -> Network:
        return shipped_network()

    def fit(self, scene: Scene, background: Background, query: Query) -> "AutoScorer":
        if query.picked and not any(query.places) and len(query.targets) <= _MOST_PICKED:
            query = replace(query, places=tuple(find_pixels(scene, query.targets)))
        evidence = Evidence.of(scene, background, query)
        clicked = np.bincount(query.materials, [place is not None for place in query.places]) > 0
        network = self.network().given(evidence.context)
        white_noise = is_white_noise(background.basis.variances, background.count)
        return AutoScorer(evidence, network, query.materials, clicked, white_noise)


@dataclass(frozen=True, eq=False)
class AutoScorer(Scorer):
    evidence: Evidence
    network: Conditioned
    materials: np.ndarray
    """(k,): of each target."""
    clicked: np.ndarray
    """(materials,) bool."""
    white_noise: bool
    shifts: np.ndarray | None = None
    """(materials,): the prior, once a scene has been scored."""

    def score(self, scene: Scene, query: Query) -> tuple[ScoreMaps, "AutoScorer"]:
        evidence, spatial = self.evidence, Spatial(self._log_odds, HALO)
        odds = self._maps(scene.map(evidence.measure, evidence.layers, "Scoring", spatial))
        return self._settled(odds, scene, share=1)

    def score_sample(self, scene: Scene) -> tuple[ScoreMaps, "AutoScorer"]:
        """As `score`, for the small picture that the scene's sample makes."""
        sample = scene.sample
        rows, cols = sample.grid
        image = np.full((self.evidence.layers, rows.max() + 1, cols.max() + 1), np.nan, np.float32)
        for _, some in tiles((1, len(rows)), (1, scene.reader.block_pixels)):
            image[:, rows[some], cols[some]] = self.evidence.measure(sample.values[some])
        return self._settled(self._maps(self._log_odds(image)), scene, len(rows) / scene.count)

    def score_at(
        self, scene: Scene, materials: np.ndarray, rows: np.ndarray, cols: np.ndarray
    ) -> np.ndarray:
        """The (n,) probabilities of some pixels, scoring little else. The prior must be settled."""
        assert self.shifts is not None
        places, groups = _covering(scene, rows, cols)
        evidence, spatial = self.evidence, Spatial(self._log_odds, HALO)
        parts = scene.map_windows(evidence.measure, evidence.layers, "Confirming", spatial, places)
        found = np.empty(len(rows), np.float32)
        for group, ((down, across), part) in zip(groups, parts, strict=True):
            maps = to_probabilities(self._maps(part), self.shifts)
            found[group] = maps.at(
                materials[group], rows[group] - down.start, cols[group] - across.start
            )
        return found

    def _settled(
        self, odds: ScoreMaps, scene: Scene, share: float
    ) -> tuple[ScoreMaps, "AutoScorer"]:
        shifts = self.shifts
        if shifts is None:
            shifts = prior_shifts(odds, scene.count, self.clicked, share)
        maps = to_probabilities(odds, shifts)
        release(maps.planes)
        return maps, replace(self, shifts=shifts)

    def _log_odds(self, image: np.ndarray) -> np.ndarray:
        """A plane for each material; or the best few candidates' planes, and then their owners."""
        slots = [
            (self.materials[chosen], self._slot_odds(features, chosen, image[0]))
            for chosen, features in self.evidence.features(image)
        ]
        owners, odds = (np.array(part) for part in zip(*slots, strict=True))
        odds[:, np.isnan(image[0])] = np.nan
        if not self.evidence.screened:
            return np.array([odds[owners == n].max(axis=0) for n in range(len(self.clicked))])
        return _best_few(odds, owners)

    def _slot_odds(self, features: Features, chosen: Chosen, any_plane: np.ndarray) -> np.ndarray:
        odds = self.network(features, chosen)
        if not self.white_noise:
            return odds
        deviations = np.where(
            np.isnan(any_plane), any_plane, 3 * np.sinh(features["matched_filter"])
        )
        return np.minimum(odds, noise_ceiling(deviations))

    def _maps(self, planes: np.ndarray) -> ScoreMaps:
        if not self.evidence.screened:
            return ScoreMaps.of(planes)
        count = len(self.clicked)
        odds, owners = np.split(planes, 2)
        return ScoreMaps(odds, count, owners.astype(np.min_scalar_type(count)))


def _best_few(odds: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Several screens may name one material. Only its best score stays."""
    kept, kept_owners = [], []
    for _ in range(_KEPT_CANDIDATES):
        best = odds.argmax(axis=0)[None]
        kept.append(np.take_along_axis(odds, best, axis=0))
        kept_owners.append(np.take_along_axis(owners, best, axis=0))
        odds = np.where(owners == kept_owners[-1], np.minimum(odds, -np.inf), odds)
    return np.concatenate([*kept, *kept_owners], dtype=np.float32)


def _covering(
    scene: Scene, rows: np.ndarray, cols: np.ndarray
) -> tuple[Sequence[tuple[slice, slice]], list[np.ndarray]]:
    """Windows that hold some pixels, and the indices of those in each: small ones, if few do."""
    small = np.unique(rows // _SPOT_SIDE * scene.cube.shape[1] + cols // _SPOT_SIDE)
    height = width = _SPOT_SIDE
    if len(small) * (4 * _SPOT_SIDE) ** 2 > scene.count:
        height, width = (side.stop for side in squarish_windows(scene.cube)[0])
    groups = by_cell(rows, cols, (height, width))
    spans = [(rows[group], cols[group]) for group in groups]
    return [(slice(r.min(), r.max() + 1), slice(c.min(), c.max() + 1)) for r, c in spans], groups
