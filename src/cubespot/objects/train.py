"""Train a box detector: labelled cubes in, a folder of checkpoints out."""

import time
from pathlib import Path
from typing import Any

from cubespot.core.errors import OptionError, OutputError, ReadError
from cubespot.core.extras import require_extra
from cubespot.core.files import check_outputs
from cubespot.core.progress import log
from cubespot.io.cube_options import CubeOptions
from cubespot.io.labels import Dataset, dataset_splits, read_dataset
from cubespot.objects.training.options import TrainOptions
from cubespot.objects.training.run import BEST, LAST, RECORD, Run


def train(
    data: str | Path | Dataset,
    *,
    out: str | Path,
    val: str | Path | Dataset | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Run:
    """Train SDCM on COCO, YOLO or VOC labels, writing best.safetensors and last.safetensors.

    `val` chooses the best weights and their score threshold; it defaults to the validation split
    of `data`, if that has one. `resume` goes on with the run in `out`, under that run's own
    options. Other keywords are the fields of `TrainOptions`, such as `max_minutes` and `seed`,
    and those of `CubeOptions`.
    """
    started = time.monotonic()
    reading = {name: options.pop(name) for name in CubeOptions.model_fields if name in options}
    settings, out = TrainOptions(**options), Path(out)
    _check_folder(out, resume=resume, overwrite=overwrite)
    require_extra("deep", "Training")
    if val is None and not isinstance(data, Dataset) and "val" in dataset_splits(data):
        val = data
    training = _read(data, "train", reading)
    validation = None if val is None else _read(val, "val", reading).with_classes(training.classes)
    if validation is None:
        log.info("With no --val, the final weights count as the best.")
    from cubespot.objects.training.loop import fit

    return fit(
        training, validation, out, settings, resume=resume, overwrite=overwrite, started=started
    )


def _check_folder(out: Path, *, resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise OptionError("Choose one of --resume and --overwrite.")
    if resume and not (out / LAST).is_file():
        raise ReadError(f"There is no {out / LAST} to resume. Leave out --resume to start a run.")
    if not (resume or overwrite) and (out / LAST).exists() and not (out / RECORD).exists():
        raise OutputError(
            f"{out} holds a run that has not finished. Pass --resume to go on with it, "
            "--overwrite to replace it, or another --out."
        )
    check_outputs((out / name for name in (BEST, LAST, RECORD)), overwrite=resume or overwrite)


def _read(data: str | Path | Dataset, split: str, reading: dict[str, Any]) -> Dataset:
    dataset = data if isinstance(data, Dataset) else read_dataset(data, split=split, **reading)
    for note in dataset.notes:
        log.info("%s", note)
    return dataset
