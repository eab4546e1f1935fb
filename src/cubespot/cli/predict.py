"""cubespot predict"""

from collections import Counter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cubespot.cli.printing import print_table
from cubespot.io.cube_options import CubeOptions
from cubespot.objects.predict import GEOJSON, PredictOptions, predict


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
    if found.tables:
        counts = Counter(label for table in found.tables for label in table.labels)
        print_table(["class", "boxes"], [[name, str(counts[name])] for name in found.classes])
        print(f"These score {found.min_score:.2f} or more; --min-score sets another limit.")
        print(f"Wrote in {out}: {', '.join(file.name for file in found.files)}")
        if unplaced := sum(not table.on_earth for table in found.tables):
            which = "the cube has" if len(found.outcomes) == 1 else f"{unplaced} of the cubes have"
            print(f"Not in a map layer ({GEOJSON}): {which} no map coordinates.")
    statuses = Counter(outcome.status for outcome in found.outcomes.values())
    if len(found.outcomes) > 1 or statuses["failed"]:
        tally = ", ".join(f"{count} {status}" for status, count in statuses.items())
        print(f"Cubes: {tally}. See {out / 'summary.csv'}")
    return 1 if statuses["failed"] else 0
