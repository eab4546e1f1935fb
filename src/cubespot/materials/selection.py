"""Which of the regions of a score map are listed."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from cubespot.core.errors import OptionError
from cubespot.core.options import Options
from cubespot.materials.detections import Measure, Objects
from cubespot.materials.regions import Regions


class ListOptions(Options):
    """The options that choose from a score map, whether it is new or saved."""

    threshold: float | None = Field(default=None, allow_inf_nan=False)
    """List the pixels that score higher than this. For auto it is a probability."""
    min_area: int = Field(default=1, ge=1)
    """Leave out objects of fewer pixels."""
    top: int | None = Field(default=None, ge=1)
    """List only this many, the best first."""

    def check(self, *, probability: bool) -> None:
        """Refuse a threshold that is off the scale of the scores."""
        if probability and self.threshold is not None and not 0 < self.threshold < 1:
            raise OptionError(
                f"The scores of auto are probabilities, so --threshold must lie between 0 and 1, "
                f"not at {self.threshold:g}."
            )

    def select(
        self,
        regions: Regions,
        names: Sequence[str],
        shape: tuple[int, int],
        measure: Measure | None,
        *,
        confirm: bool,
    ) -> Objects:
        """The list. With `confirm`, objects that are too improbable are counted but left out."""
        regions = regions.without_rims() if self.threshold is None else regions
        regions = regions.without_overlaps() if len(names) > 1 else regions
        passed = regions.confirmed[regions.starts] | (not confirm)
        kept = passed & (regions.areas >= self.min_area)
        kept &= np.cumsum(kept) <= (self.top or len(kept))
        left_out = int((~passed).sum()), int((passed & ~kept).sum())
        return Objects(regions.keep(kept), names, shape, measure, *left_out)
