"""Open a trained box detector."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cubespot.core.errors import ReadError
from cubespot.core.extras import require_extra
from cubespot.core.progress import log
from cubespot.objects.predictor import Model
from cubespot.objects.training.run import BEST


def load_model(path: str | Path, device: str = "cpu") -> Model:
    """Load a box detector. Loading never runs code from the file.

    Parameters
    ----------
    path
        A .safetensors file, a training run's folder, or an .onnx file, which needs no torch.
    device
        cpu, cuda or cuda:N.

    Returns
    -------
    Model

    Examples
    --------
    >>> cubespot.load_model("run/best.safetensors").classes[:2]
    ('leaf_real', 'leaf_fake')
    """
    path = model_file(path)
    if path.suffix.lower() == ".onnx":
        if not find_spec("onnxruntime"):
            require_extra("onnx", "Running an ONNX model")
        from cubespot.objects.onnx import OnnxRunner

        runner = OnnxRunner(path, device)
        model = Model(runner.description, runner)
    else:
        require_extra("deep", "Running a safetensors model")
        from cubespot.engine.devices import find_device
        from cubespot.objects.model.runner import TorchRunner
        from cubespot.objects.model.stored import place, read_model

        network = place(read_model(path)[0], find_device(device))
        model = Model(network.description, TorchRunner(network))
    if model.description.training.get("finished") is False:
        log.warning("%s is from a run that has not finished. `train --resume` goes on.", path)
    return model


def describe_model(path: str | Path) -> dict[str, Any]:
    """What a model file says about itself, as plain values."""
    description = load_model(path).description
    design, training = description.architecture, description.training
    best, wavelengths = training.get("best") or {}, description.wavelengths
    return {
        "format": description.format,
        "classes": list(description.classes),
        "bands": description.bands,
        "wavelength_range_nm": wavelengths and [min(wavelengths), max(wavelengths)],
        "preset": training.get("options", {}).get("preset"),
        "encoder": design.encoder,
        "modules": [name.upper() for name in ("scl", "sgg", "sda") if getattr(design, name)],
        "crop_pixels": description.span,
        "upscale": round(description.window / description.span, 3),
        "views": description.views,
        "min_score": description.min_score,
        "steps": training.get("steps"),
        "finished": training.get("finished"),
        "map50": best.get("map50"),
        "map50_95": best.get("map50_95"),
    }


def model_file(path: str | Path) -> Path:
    """The model file that a path names."""
    path = Path(path)
    path = path / BEST if path.is_dir() else path
    if not path.is_file():
        raise ReadError(f"{path} does not exist. Give a model that `cubespot train` wrote.")
    if path.suffix.lower() not in (".safetensors", ".onnx"):
        raise ReadError(
            f"{path} is not a cubespot model. Give a .safetensors or .onnx file that "
            "`cubespot train` or `cubespot export` wrote."
        )
    return path
