"""cubespot sensitivity"""

from dataclasses import asdict
from json import dumps
from pathlib import Path

from cubespot.cli.printing import print_table, printable
from cubespot.cli.search_flags import CubeFlags, MethodFlags, SearchFlags, TargetFlags, request_from
from cubespot.materials.sensitivity import RELIABLE, Sensitivity, sensitivity


def command(
    cube: Path,
    /,
    *,
    trials: int = 100,
    json: bool = False,
    target: TargetFlags = None,
    search: SearchFlags = None,
    reading: CubeFlags = None,
    method: MethodFlags = None,
) -> None:
    """Implant the target in the scene, and report the smallest share of a pixel that is found.

    Parameters
    ----------
    cube
        The scene.
    trials
        Implants at each fill fraction.
    json
        Print JSON instead of the table.
    """
    request = request_from(target, search, method, reading)
    result = request.run(request.open(cube))
    found = sensitivity(result, trials=trials)
    if json:
        print(dumps([asdict(one) | {"smallest_fill": one.smallest_fill} for one in found]))
        return
    for note in result.notes:
        print(printable(note))
    for one in found:
        print()
        shares = zip(one.fills, one.above_threshold, one.listed, strict=True)
        rows = [[f"{100 * fill:g}%", f"{above:.0%}", f"{seen:.0%}"] for fill, above, seen in shares]
        print_table(["fill", "above threshold", "listed"], rows)
        print(printable(_verdict(one, result.method)))


def _verdict(found: Sensitivity, method: str) -> str:
    if found.smallest_fill is None:
        return (
            f"Even a whole pixel of {found.material} is listed by {method} less than "
            f"{RELIABLE:.0%} of the time: an empty list does not show that it is absent."
        )
    return (
        f"{found.material} is listed by {method} at least {RELIABLE:.0%} of the time when it fills "
        f"{100 * found.smallest_fill:g}% of a pixel or more, and has exactly this spectrum. "
        "A sample that differs from it needs more."
    )
