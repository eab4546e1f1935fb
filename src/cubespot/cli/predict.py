"""cubespot predict"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cubespot.cli.printing import print_outcomes, print_table
from cubespot.io.cube_options import CubeOptions
from cubespot.objects.predict import PredictOptions, predict
from cubespot.runs.findings import GEOJSON


def command(
    model: Path,
    /,
    *cubes: Path,
    out: Path,
    options: Annotated[PredictOptions | None, Parameter(name="*")] = None,
    device: str = "cpu",
    overwrite: bool = False,
    cube: Annotated[CubeOptions | None, Parameter(name="*", group="Reading the cubes")] = None,
) -> int:
    """Find boxes in new cubes.

    Parameters
    ----------
    model
        A .safetensors or .onnx model, or the folder that `cubespot train` wrote.
    cubes
        Files, folders or patterns. Of several, each gets a folder of its own in --out.
    out
        The folder for the tables, the picture and report.html.
    device
        cpu, cuda or cuda:N.
    overwrite
        Replace earlier results in --out.
    """
    given = (options.model_dump() if options else {}) | (cube.model_dump() if cube else {})
    found = predict(model, cubes, out=out, overwrite=overwrite, device=device, **given)
    if found.counts is not None:
        print_table(["class", "boxes"], [[name, str(n)] for name, n in found.counts.items()])
        print(f"These score {found.min_score:.2f} or more; --min-score sets another limit.")
        print(f"Wrote in {out}: {', '.join(file.name for file in found.files)}")
        if found.off_the_map:
            many = f"{found.off_the_map} of the cubes have"
            which = many if len(found.outcomes) > 1 else "the cube has"
            print(f"Not in a map layer ({GEOJSON}): {which} no map coordinates.")
    return print_outcomes(found.outcomes.values(), out) if found.outcomes else 0
