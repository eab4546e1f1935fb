"""Find materials and objects in hyperspectral images."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `cubespot --help` and the classical detectors start quickly.
_HOMES = {
    "Cube": "core.cube",
    "CubespotError": "core.errors",
    "Detection": "targets.detections",
    "Result": "workflows.result",
    "Spectrum": "core.spectrum",
    "detect": "workflows.detect",
    "evaluate": "workflows.evaluate",
    "load_model": "workflows.models",
    "open_cube": "io.cubes",
    "predict": "workflows.predict",
    "read_dataset": "io.labels",
    "read_library": "io.spectra",
    "read_spectrum": "io.spectra",
    "sensitivity": "workflows.sensitivity",
    "simulate": "workflows.simulate",
    "train": "workflows.train",
    "validate": "workflows.validate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cubespot' has no attribute {name!r}")
    return getattr(import_module(f"cubespot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
