"""cubespot simulate"""

from pathlib import Path
from shlex import quote
from typing import Annotated

from cyclopts import Parameter

from cubespot.cli.printing import print_table, printable
from cubespot.io.cube_options import CubeOptions
from cubespot.simulation.dataset import SimulateOptions, simulate


def command(
    *,
    out: Path,
    options: Annotated[SimulateOptions | None, Parameter(name="*", negative="")] = None,
    cube: Annotated[
        CubeOptions | None, Parameter(name="*", group="Reading the backgrounds")
    ] = None,
    overwrite: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Make a labelled dataset from spectra.

    Parameters
    ----------
    out
        The folder for train.json, val.json and images/.
    overwrite
        Replace a dataset that is already there.
    """
    made = simulate(out, overwrite=overwrite, **dict(options or {}), **dict(cube or {}))
    for note in made.notes:
        print(printable(note))
    print_table(["class", "boxes"], [[name, str(count)] for name, count in made.counts.items()])
    print(f"Wrote simulated images of {made.bands} bands. Train on them with:")
    print(f"  cubespot train {quote(str(made.train))} --val {quote(str(made.val))} --out run")
