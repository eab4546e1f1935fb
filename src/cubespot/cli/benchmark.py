"""cubespot benchmark"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from cubespot.benchmark.public_scenes import PublicScenes
from cubespot.benchmark.run import PROTOCOLS, benchmark
from cubespot.cli.printing import print_table

_USUAL = tuple(name for name in PROTOCOLS if name != "paper")
Names = Annotated[tuple[str, ...], Parameter(consume_multiple=True)]


def command(
    *,
    methods: Annotated[Names, Parameter(alias="--method")] = ("auto", "ace", "mf", "cem"),
    protocols: Annotated[Names, Parameter(alias="--protocol")] = _USUAL,
    data: Path | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Run the accuracy protocols on the public scenes.

    Parameters
    ----------
    methods
        The detectors to compare, each at its defaults. On each scene, auto has the weights that
        were fitted without it.
    protocols
        Any of click, lists, field, implant, area, panels, crowd, minerals, absent, library, noise,
        central and paper.
    data
        The folder of scenes. Without it they are downloaded once and cached.
    out
        A folder for benchmark.json and the plots.
    overwrite
        Replace an earlier result in that folder.
    json
        Print every run as JSON instead of the table.
    """
    methods, protocols = (tuple(",".join(names).split(",")) for names in (methods, protocols))
    found = benchmark(methods, protocols, PublicScenes(data), out=out, overwrite=overwrite)
    if json:
        print(found.as_json())
        return
    rows = [
        [protocol, method, *(_cell(figures, key) for key in _COLUMNS)]
        for protocol in protocols
        for method, by_protocol in found.summary().items()
        if (figures := by_protocol.get(protocol))
    ]
    print_table(["protocol", "method", *(title for title, _ in _COLUMNS.values())], rows)


_COLUMNS = {
    "auc": ("ROC AUC", ".4f"),
    "ap": ("AP", ".3f"),
    "iou": ("IoU", ".3f"),
    "found": ("objects found", ".3f"),
    "share": ("pixels mapped", ".3f"),
    "panels": ("panels", "d"),
    "false": ("false objects", "g"),
    "detections": ("false detections", ".2f"),
    "seconds": ("seconds a run", ".3f"),
}


def _cell(figures: dict[str, float], key: str) -> str:
    return format(figures[key], _COLUMNS[key][1]) if key in figures else ""
