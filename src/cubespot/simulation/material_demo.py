"""The material demo: simulate a scene, write it as a user's files, and search those."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cubespot.core.extras import has_extra
from cubespot.core.files import is_signed
from cubespot.io.rasters import write_raster
from cubespot.materials.detect import detect
from cubespot.materials.evaluate import evaluate
from cubespot.materials.result import Result
from cubespot.materials.saving import SaveOptions
from cubespot.runs.folder import replacing
from cubespot.runs.job import Earlier
from cubespot.runs.tables import write_rows
from cubespot.simulation.hidden_paint import material_scene

SCENE, TARGET, TRUTH = "simulated-scene.tif", "simulated-paint.csv", "simulated-truth.tif"
_PEERS = ("ace", "mf", "cem", "sam", "rx")


@dataclass(frozen=True)
class Demo:
    """The default search, and how each method did on the same scene."""

    result: Result
    figures: dict[str, dict[str, float]]


def run_demo(out: Path, *, overwrite: bool = False) -> Demo:
    """Write the simulated files and the default method's result into `out`."""
    Earlier.read(out).check(SaveOptions().names(), overwrite=overwrite)
    is_ours = is_signed(out / SCENE, b"cubespot")
    scene = material_scene()
    with replacing(out, (SCENE, TARGET, TRUTH), is_ours=is_ours, overwrite=overwrite) as stage:
        bands = np.moveaxis(scene.cube.read(), 2, 0)
        write_raster(stage / SCENE, bands, georef=None, wavelengths=scene.cube.wavelengths)
        write_raster(stage / TRUTH, scene.truth[None].astype(np.uint8), georef=None)
        titles = ["wavelength_nm", scene.target.name]
        samples = np.column_stack([np.asarray(scene.target.wavelengths), scene.target.values])
        write_rows(stage / TARGET, titles, [dict(zip(titles, s, strict=True)) for s in samples])
    result = detect(out / SCENE, out / TARGET)
    result.save(out, overwrite=overwrite, truth=out / TRUTH)
    peers = (*(["diffusion"] if has_extra("deep") else []), *_PEERS)
    figures = {}
    for found in (result, *(detect(out / SCENE, out / TARGET, method) for method in peers)):
        hits = sum(scene.truth[d.peak_row, d.peak_col] for d in found.detections())
        counts = {"hits": hits, "false": len(found.detections()) - hits, "seconds": found.seconds}
        figures[found.method] = evaluate(found, scene.truth) | counts
    return Demo(result, figures)
