"""cubespot train"""

from typing import Annotated

from cyclopts import Parameter

from cubespot.io.cube_options import CubeOptions
from cubespot.objects.train import train
from cubespot.objects.training.options import TrainOptions


def command(
    data: str,
    /,
    *,
    out: str,
    val: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    options: Annotated[TrainOptions | None, Parameter(name="*")] = None,
    cube: Annotated[CubeOptions | None, Parameter(name="*", group="Reading the cubes")] = None,
) -> None:
    """Train a box detector on labelled cubes.

    Parameters
    ----------
    data
        The training labels: a COCO file, or a YOLO, VOC, HOD3K or HOD-1 folder.
    out
        The folder for best.safetensors, last.safetensors and training.json.
    val
        Labels that choose the best weights. By default, the validation split of DATA.
    resume
        Go on with the interrupted run in --out, under its own options.
    overwrite
        Replace an earlier run in --out.
    """
    given = {
        name: value for part in (options, cube) if part for name, value in part if value is not None
    }
    run = train(data, out=out, val=val, resume=resume, overwrite=overwrite, **given)
    print(f"Trained for {run.steps} steps in {run.minutes:.1f} minutes.")
    if run.map50 is not None:
        print(f"On the validation set: mAP50 {run.map50:.3f}, mAP50:95 {run.map50_95:.3f}.")
    print(f"Wrote {run.best}")
