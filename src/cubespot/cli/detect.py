"""cubespot detect"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cubespot.cli.printing import print_outcomes, print_result
from cubespot.cli.search_flags import (
    CubeFlags,
    MethodFlags,
    SearchFlags,
    TargetFlags,
    flags,
    request_from,
)
from cubespot.io.finding import expand, is_many
from cubespot.materials.files import detect_file, detect_many
from cubespot.materials.saving import SaveOptions


def command(
    cubes: list[Path],
    /,
    *,
    out: Path,
    scheduler: str | None = None,
    target: TargetFlags = None,
    search: SearchFlags = None,
    save: Annotated[SaveOptions | None, flags("Output")] = None,
    reading: CubeFlags = None,
    method: MethodFlags = None,
) -> int:
    """Score a cube against a spectrum and list the detections.

    Parameters
    ----------
    cubes
        A cube; or several, a folder or a pattern, each of which gets a folder in --out.
    out
        The folder for scores.tif, detections.csv, report.html and run.json.
    scheduler
        The address of a Dask scheduler, to run on a cluster.
    """
    request = replace(request_from(target, search, method, reading), save=save or SaveOptions())
    stack = not request.cube.mosaic
    # A shell turns a pattern of bands into a list of files.
    if len(cubes) > 1 and len(scenes := expand(cubes, stack=stack)) == 1 and scenes[0] not in cubes:
        cubes = scenes
    if not is_many(cubes, stack=stack):
        print_result(detect_file(cubes[0], out, request, scheduler), out)
        return 0
    return print_outcomes(detect_many(cubes, out, request, scheduler), out)
