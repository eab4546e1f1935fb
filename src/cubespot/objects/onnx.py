"""Run an exported model with ONNX Runtime, which needs no torch."""

from pathlib import Path

import numpy as np
import onnxruntime

from cubespot.core.errors import OptionError
from cubespot.engine.devices import parse_device
from cubespot.engine.executors import usable_cores
from cubespot.objects.description import damaged, parse_description

_ERRORS_ONLY = 3


class OnnxRunner:
    """What the predictor calls for an ONNX model."""

    def __init__(self, path: Path, device: str) -> None:
        options = onnxruntime.SessionOptions()
        # Left alone, it starts a thread for each core of the machine, allowed or not.
        options.intra_op_num_threads = usable_cores()
        options.log_severity_level = _ERRORS_ONLY
        providers = [_provider(device)]
        try:
            self.session = onnxruntime.InferenceSession(path.read_bytes(), options, providers)
        except Exception as error:  # its errors share no base class
            raise damaged(path, "ONNX Runtime cannot load it") from error
        self.description = parse_description(self.session.get_modelmeta().custom_metadata_map, path)

    def __call__(self, tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        xyxy, scores = self.session.run(None, {"cube": tile[None]})
        return xyxy[0], scores[0]

    def band_importance(self, tile: np.ndarray) -> np.ndarray:
        raise OptionError("Band importance needs gradients. Use the .safetensors model for it.")


def _provider(device: str) -> tuple[str, dict[str, str]]:
    kind, number = parse_device(device)
    if kind == "cpu":
        return "CPUExecutionProvider", {}
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        raise OptionError(
            f"This ONNX Runtime cannot use --device {device}. Install onnxruntime-gpu, or use cpu."
        )
    return "CUDAExecutionProvider", {"device_id": str(number or 0)}
