"""Convert a trained model to ONNX."""

from pathlib import Path

from cubespot.core.errors import OptionError
from cubespot.core.extras import require_extra
from cubespot.core.files import check_outputs, is_signed
from cubespot.core.progress import log
from cubespot.objects.description import SIGNATURE
from cubespot.objects.loading import model_file


def export(model: str | Path, *, out: str | Path, overwrite: bool = False) -> Path:
    """Write `model` as one ONNX file that holds its preprocessing, classes and thresholds."""
    source, out = model_file(model), Path(out)
    if source.suffix.lower() == ".onnx":
        raise OptionError(f"{source} is already ONNX. Give the run's best.safetensors.")
    if out.suffix.lower() != ".onnx":
        raise OptionError(f"--out must name a file that ends in .onnx, not {out}.")
    ours = [out] if is_signed(out, SIGNATURE) else []
    check_outputs([out], ours=ours, overwrite=overwrite, inputs=[source])
    require_extra("deep", "Exporting a model")
    require_extra("onnx", "Exporting a model")
    from cubespot.objects.model.export import export_onnx
    from cubespot.objects.model.stored import read_model

    network, _ = read_model(source)
    log.info("Converting %s. This takes up to a minute.", source.name)
    export_onnx(network, out)
    return out
