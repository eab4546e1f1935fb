"""Checks for the optional dependencies."""

from importlib.util import find_spec
from typing import Literal

from cubespot.core.errors import MissingExtraError

Extra = Literal["deep", "onnx", "cluster"]

_MODULES: dict[Extra, tuple[str, ...]] = {
    "deep": ("torch", "torchvision", "timm", "safetensors"),
    "onnx": ("onnxruntime", "onnx", "onnxscript"),
    "cluster": ("distributed",),
}


def has_extra(extra: Extra) -> bool:
    """Whether the extra is installed. Imports nothing."""
    return all(find_spec(module) for module in _MODULES[extra])


def require_extra(extra: Extra, feature: str) -> None:
    """Stop with the install command unless the extra that `feature` needs is installed."""
    if not has_extra(extra):
        raise MissingExtraError(
            f"{feature} needs the '{extra}' extra, which is not installed. "
            f'In the cubespot source folder, run: pip install ".[{extra}]"'
        )
