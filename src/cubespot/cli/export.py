"""cubespot export"""

from cubespot.objects.export import export


def command(model: str, /, *, out: str, overwrite: bool = False) -> None:
    """Convert a model to ONNX, which `cubespot predict` runs faster and without torch.

    Parameters
    ----------
    model
        A .safetensors model, or the folder that `cubespot train` wrote.
    out
        The .onnx file to write.
    overwrite
        Replace that file if it exists.
    """
    print(f"Wrote {export(model, out=out, overwrite=overwrite)}")
