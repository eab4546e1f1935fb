"""Every detector, by the name that users give."""

from typing import Any

from cubespot.core.errors import OptionError
from cubespot.materials.detectors import classical
from cubespot.materials.detectors.auto.detector import Auto
from cubespot.materials.detectors.detector import Detector
from cubespot.materials.detectors.diffusion.paper import PaperDiffusion
from cubespot.materials.detectors.diffusion.practical import PracticalDiffusion
from cubespot.materials.detectors.feature_fit import FeatureFit
from cubespot.materials.detectors.hcem import HierarchicalEnergy

DEFAULT_METHOD = "auto"

DETECTORS: dict[str, type[Detector]] = {
    "auto": Auto,
    "diffusion": PracticalDiffusion,
    "diffusion-paper": PaperDiffusion,
    "ace": classical.AdaptiveCoherence,
    "mf": classical.MatchedFilter,
    "cem": classical.ConstrainedEnergy,
    "hcem": HierarchicalEnergy,
    "tcimf": classical.InterferenceMinimised,
    "sam": classical.SpectralAngle,
    "sff": FeatureFit,
    "rx": classical.ReedXiaoli,
}

METHOD_OPTIONS = {name: field for d in DETECTORS.values() for name, field in d.model_fields.items()}
"""Every method's own options."""


def make_detector(method: str, **options: Any) -> Detector:
    """The named detector with its options checked."""
    if method.lower() not in DETECTORS:
        raise OptionError(f"There is no method '{method}'. Choose from: {', '.join(DETECTORS)}.")
    return DETECTORS[method.lower()](**options)
