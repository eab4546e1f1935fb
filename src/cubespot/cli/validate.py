"""cubespot validate"""

from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cubespot.cli.printing import print_table
from cubespot.io.cube_options import CubeOptions
from cubespot.objects.validate import validate


def command(
    model: Path,
    dataset: Path,
    /,
    *,
    json: bool = False,
    out: Path | None = None,
    split: str = "val",
    min_score: float | None = None,
    views: int | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    cube: Annotated[CubeOptions | None, Parameter(name="*", group="Reading the cubes")] = None,
) -> None:
    """Measure a model on a labelled dataset.

    Parameters
    ----------
    model
        A .safetensors or .onnx model, or the folder that `cubespot train` wrote.
    dataset
        A COCO file, or a YOLO, VOC, HOD3K or HOD-1 folder.
    json
        Print JSON instead of the table.
    out
        A folder for metrics.json and the precision-recall, confusion and band-importance plots.
    split
        Which part to use, if the dataset has several: train, val or test.
    min_score
        The score at which to count precision, recall and confusion. By default, the model's own.
    views
        Average 1, 2, 4 or 8 mirrored and turned views. By default, the model's own number.
    device
        cpu, cuda or cuda:N.
    overwrite
        Replace an earlier result in --out.
    """
    metrics = validate(
        model,
        dataset,
        split=split,
        out=out,
        overwrite=overwrite,
        min_score=min_score,
        views=views,
        device=device,
        **(cube.model_dump() if cube else {}),
    )
    if json:
        print(dumps(metrics.as_dict()))
        return
    rows = [
        [c.name, str(c.boxes), *map(_figure, (c.ap50, c.ap50_95, c.precision, c.recall))]
        for c in metrics.per_class
    ]
    print_table(["class", "boxes", "AP50", "AP50:95", "precision", "recall"], rows)
    print(f"Precision and recall count boxes that score {metrics.threshold:.2f} or more.")
    print(f"mAP50 {metrics.map50:.3f}, mAP50:95 {metrics.map50_95:.3f} ({metrics.images} images)")
    if out is not None:
        print(f"Wrote the plots and metrics.json in {out}")


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
