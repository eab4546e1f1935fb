"""`cubespot demo objects`: simulate the camouflage set, train on it and search a new scene."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cubespot.core.extras import require_extra
from cubespot.core.files import atomic_file, check_outputs, is_signed
from cubespot.core.progress import log
from cubespot.io.rasters import write_raster
from cubespot.objects.metrics import BoxMetrics
from cubespot.objects.predict import predict
from cubespot.objects.train import train
from cubespot.objects.training.run import RunFolder
from cubespot.objects.validate import validate
from cubespot.runs.findings import PICTURE, REPORT, finding_names
from cubespot.runs.job import Earlier
from cubespot.simulation.camouflage import WAVELENGTHS, camouflage_scene
from cubespot.simulation.dataset import simulate

_SCENE_SIDE, _SCENE_OBJECTS = 224, 24


@dataclass(frozen=True)
class ObjectsDemo:
    """What the demonstration made. All of it is simulated."""

    model: Path
    metrics: BoxMetrics
    """On the simulated validation images."""
    scene: Path
    found: int
    """The number of boxes found in `scene`, which the model had not seen."""
    present: int
    """The number of objects in it."""
    picture: Path
    report: Path


def run_objects_demo(
    out: str | Path, *, overwrite: bool = False, minutes: float = 1.6, images: int = 150
) -> ObjectsDemo:
    """Write data/, model/, validation/, scene.tif and found/ in `out`. It needs no network."""
    require_extra("deep", "The objects demo")
    out = Path(out)
    scene_path = out / "scene.tif"
    ours = [scene_path] if is_signed(scene_path, b"cubespot") else []
    check_outputs([scene_path], ours=ours, overwrite=overwrite)
    RunFolder.claim(out / "model", resume=False, overwrite=overwrite)
    Earlier.read(out / "found").check(finding_names(report=True), overwrite=overwrite)

    log.info("Simulating leaves, blocks and pens, and fakes of the same shape and colour.")
    data = simulate(out / "data", camouflage=True, images=images, overwrite=overwrite)
    log.info("Training from scratch for %g minutes.", minutes)
    run = train(
        data.train,
        val=data.val,
        out=out / "model",
        overwrite=overwrite,
        max_minutes=minutes,
        pretrained=False,
    )
    metrics = validate(run.best, data.val, out=out / "validation", overwrite=overwrite)

    log.info("Searching a new scene.")
    scene = camouflage_scene(_SCENE_SIDE, _SCENE_OBJECTS, np.random.default_rng(2025))
    with atomic_file(scene_path) as scratch:
        write_raster(scratch, scene.values.transpose(2, 0, 1), georef=None, wavelengths=WAVELENGTHS)
    found = predict(run.best, scene_path, out=out / "found", overwrite=overwrite)
    return ObjectsDemo(
        model=run.best,
        metrics=metrics,
        scene=scene_path,
        found=sum((found.counts or {}).values()),
        present=len(scene.labels),
        picture=found.out / PICTURE,
        report=found.out / REPORT,
    )
