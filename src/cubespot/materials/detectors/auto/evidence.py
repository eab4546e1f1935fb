"""All the features of one search, from pixels to planes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cubespot.background.background import Background
from cubespot.engine.scene import Scene
from cubespot.engine.spatial import Smoother
from cubespot.engine.windows import widened
from cubespot.materials.detectors.auto.context import Click, click_context, scene_context
from cubespot.materials.detectors.auto.features import (
    HALO,
    Chosen,
    Examples,
    Features,
    Surroundings,
    pair_features,
)
from cubespot.materials.detectors.auto.filters import ANSWERS, SCREENS, Filters
from cubespot.materials.detectors.auto.spaces import Spaces, some_pixels
from cubespot.materials.detectors.detector import Query

MOST_SCORED_EVERYWHERE = 12
"""Of more spectra than this, each pixel is scored only for its few best candidates."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """Fitted to a scene and its targets. Each pixel is compared with one target in each slot."""

    spaces: Spaces
    filters: Filters
    typical: np.ndarray
    examples: Examples
    context: Features
    """(k,) features that hold for every pixel."""

    @classmethod
    def of(
        cls, scene: Scene, background: Background, query: Query, sampled: Scene | None = None
    ) -> "Evidence":
        """`sampled` gives the statistics, if they are not to come from the scene itself."""
        spaces = Spaces.of(sampled or scene, background)
        filters = Filters.of(spaces, query.targets)
        context, typical = scene_context(spaces, filters, some_pixels(sampled or scene))
        clicks = [place and _click(scene, spaces, typical, place) for place in query.places]
        clicked, examples = click_context(spaces, filters, clicks)
        return cls(spaces, filters, typical, examples, context | clicked)

    @property
    def screened(self) -> bool:
        return len(self.filters) > MOST_SCORED_EVERYWHERE

    @property
    def slots(self) -> int:
        return len(SCREENS) if self.screened else len(self.filters)

    @property
    def layers(self) -> int:
        """How many planes `measure` gives."""
        return self.spaces.layers + self.slots * (ANSWERS + self.screened)

    def measure(self, pixels: np.ndarray) -> np.ndarray:
        """From (n, bands) centred pixels to (layers, n) planes: all that needs every band."""
        planes, squares = self.spaces.measure(pixels)
        if not self.screened:
            return np.vstack([planes, *self.filters.answers(pixels, squares)])
        chosen = self.filters.candidates(pixels)
        answers = self.filters.answers_to(pixels, squares, chosen)
        return np.vstack([planes, *answers, chosen], dtype=np.float32)

    def features(self, image: np.ndarray) -> Iterator[tuple[Chosen, Features]]:
        """For each slot of an image of those planes: its targets, and (rows, cols) features."""
        image, around = _surroundings(self.spaces, self.typical, image)
        answers = image[self.spaces.layers :][: self.slots * ANSWERS]
        for slot, own in enumerate(np.split(answers, self.slots)):
            chosen = image[slot - self.slots].astype(np.intp) if self.screened else slot
            pairs = pair_features(around, self.filters, self.examples, own, chosen)
            yield chosen, around.features | pairs


def _surroundings(
    spaces: Spaces, typical: np.ndarray, image: np.ndarray
) -> tuple[np.ndarray, Surroundings]:
    valid = ~np.isnan(image[0])
    if not valid.all():
        image = np.where(valid, image, np.float32(0))
    return image, Surroundings(spaces, typical, spaces.split(image), Smoother(valid))


def _click(
    scene: Scene, spaces: Spaces, typical: np.ndarray, place: tuple[int, int]
) -> Click | None:
    window, inner = widened((slice(place[0], place[0] + 1), slice(place[1], place[1] + 1)), HALO)
    image = scene.apply(lambda pixels: spaces.measure(pixels)[0], spaces.layers, window)
    _, around = _surroundings(spaces, typical, image)
    at = inner[0].start, inner[1].start
    return (around, at) if around.smooth.valid[at] else None
