"""cubespot list"""

from pathlib import Path
from typing import Annotated

from cubespot.cli.printing import print_list, print_outcomes, printable
from cubespot.cli.search_flags import flags
from cubespot.materials.relisting import Relisted, relist_batch
from cubespot.materials.selection import ListOptions
from cubespot.runs.record import read_run


def command(
    result: Path,
    /,
    *,
    out: Path | None = None,
    overwrite: bool = False,
    options: Annotated[ListOptions | None, flags("List")] = None,
) -> int:
    """List a saved result again, with another threshold or size, and without a new search.

    Parameters
    ----------
    result
        The folder that `cubespot detect` wrote.
    out
        Another folder, for the scores with their new tables, outlines and class map.
    overwrite
        Replace an earlier result in it.
    """
    options = options or ListOptions()
    if out is not None and "scenes" in read_run(result):
        return print_outcomes(relist_batch(result, options, out, overwrite), out)
    saved = Relisted(result, options)
    if out is not None:
        saved.save(out, overwrite=overwrite)
    for note in saved.notes:
        print(note)
    print_list(saved.detections, saved.objects, saved.record["method"], saved.cube.origin)
    if not saved.detections:
        print(printable(str(saved.best_candidate)))
    if out is not None:
        print(f"\nSaved in {out}")
    return 0
