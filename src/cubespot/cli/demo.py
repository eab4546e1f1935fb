"""cubespot demo"""

from pathlib import Path
from typing import Literal

from cubespot.cli.printing import print_result, print_table
from cubespot.core.extras import has_extra, require_extra


def command(
    job: Literal["material", "objects"] = "material",
    /,
    *,
    out: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Simulate a scene, search it and show the result. Needs no network.

    Parameters
    ----------
    job
        Find a material (seconds), or train a box detector and find objects (two minutes).
    out
        The folder to write into. By default, a new one named cubespot-demo here.
    overwrite
        Replace an earlier demo in that folder.
    """
    out = out or _unused_folder(overwrite)
    if job == "objects":
        _objects(out, overwrite)
    else:
        _material(out, overwrite)


def _unused_folder(overwrite: bool) -> Path:
    folder, number = Path("cubespot-demo"), 1
    while folder.exists() and not overwrite:
        number += 1
        folder = Path(f"cubespot-demo-{number}")
    return folder


def _material(out: Path, overwrite: bool) -> None:
    from cubespot.simulation.material_demo import SCENE, TARGET, run_demo

    print("Simulated farmland holds 10 patches of one paint, from 12 pixels down to 15% of one.\n")
    demo = run_demo(out, overwrite=overwrite)
    rows = [
        [method, f"{f['auc']:.4f}", f"{f['ap']:.3f}", f"{f['hits']}", f"{f['false']}"]
        for method, f in demo.figures.items()
    ]
    print_table(["method", "ROC AUC", "AP", "found", "false"], rows)
    if not has_extra("deep"):
        print('For the diffusion methods and box detection, install the rest: pip install ".[all]"')
    print_result(demo.result, out)
    print(f"The same search: cubespot detect {out / SCENE} --target {out / TARGET} --out mine")


def _objects(out: Path, overwrite: bool) -> None:
    require_extra("deep", "The objects demo")
    from cubespot.simulation.objects_demo import run_objects_demo

    demo = run_objects_demo(out, overwrite=overwrite)
    print(f"mAP50 on the simulated validation images: {demo.metrics.map50:.3f}")
    print(f"Found {demo.found} boxes in a new simulated scene of {demo.present} objects.")
    print(f"Saved in {out}. Open {demo.report}")
    print(f"The same search: cubespot predict {demo.model} {demo.scene} --out mine")
