"""Train a box detector: labelled cubes in, a folder of checkpoints out."""

import os
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

from cubespot.core.extras import require_extra
from cubespot.core.progress import log
from cubespot.io.cube_options import CubeOptions
from cubespot.io.labels import Dataset, has_validation, read_dataset
from cubespot.io.opening import CubeLike, Image, Numbers, Ranges, Spans
from cubespot.objects.training.options import TrainOptions
from cubespot.objects.training.run import Run, RunFolder
from cubespot.runs.folder import locked


def train(
    data: str | Path | Dataset,
    *,
    out: str | Path,
    val: str | Path | Dataset | None = None,
    resume: bool = False,
    overwrite: bool = False,
    preset: Literal["default", "paper"] = "default",
    max_minutes: float | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    pretrained: bool = True,
    encoder: str | None = None,
    encoder_weights: str | Path | None = None,
    batch_size: int = 8,
    learning_rate: float | None = None,
    crop: int | None = None,
    upscale: float | None = None,
    scl: bool = True,
    sgg: bool = True,
    sda: bool = True,
    top_k: float = 0.5,
    streams: int = 2,
    variable: str | None = None,
    band_axis: int | None = None,
    wavelengths: Numbers | None = None,
    scale: float | None = None,
    offset: float | None = None,
    white: CubeLike | None = None,
    dark: CubeLike | None = None,
    surface: str | Sequence[str] | None = None,
    nodata: float | None = None,
    valid_range: Numbers | None = None,
    quantity: Literal["reflectance", "radiance"] | None = None,
    drop_bands: Ranges | None = None,
    drop_wavelengths: Ranges | None = None,
    mask: Image | None = None,
    window: Spans | None = None,
    mosaic: int | None = None,
    mosaic_offset: Numbers | None = None,
) -> Run:
    """Train SDCM, writing best.safetensors, last.safetensors and training.json.

    Parameters
    ----------
    data
        Labels as `read_dataset` takes or returns them.
    out
        The run's folder.
    val
        Labels that choose the best weights and their score threshold. By default, the validation
        split of `data`, if that has one.
    resume
        Go on with the interrupted run in `out`, under its own options.
    overwrite
        Replace an earlier run in `out`, once this one has finished.
    preset
        The small, quick model, or the paper's model, loss and schedule.
    max_minutes, epochs
        Limits on the run. With neither: 10 minutes, or 50 epochs for the paper's preset.
    seed
        Seeds the starting weights and the augmentation.
    device
        cpu, cuda or cuda:N.
    pretrained, encoder, encoder_weights
        Whether to start from ImageNet weights, another timm model, and a local copy of its weights.
    batch_size, learning_rate, crop, upscale
        In place of what the preset and the boxes choose.
    scl, sgg, sda, top_k, streams
        The paper's modules; see docs/sdcm.md.
    variable, band_axis, wavelengths, scale, offset, white, dark, surface, nodata, valid_range, \
quantity, drop_bands, drop_wavelengths, mask, window, mosaic, mosaic_offset
        As for `open_cube`.

    Returns
    -------
    Run
        With the paths `.best` and `.last`, and the best `.map50` and `.map50_95`.

    Examples
    --------
    >>> run = cubespot.train("made", out="quick", epochs=1, crop=64, pretrained=False)
    >>> run.best.name
    'best.safetensors'
    """
    settings, reading = TrainOptions.pick(locals()), dict(CubeOptions.pick(locals()))
    started, out = time.monotonic(), Path(out)
    # Under torchrun, the first process alone writes.
    with locked(out) if os.environ.get("RANK", "0") == "0" else nullcontext():
        folder = RunFolder.claim(out, resume=resume, overwrite=overwrite)
        require_extra("deep", "Training")
        if val is None and not isinstance(data, Dataset) and has_validation(data):
            val = data
        training, validation = _read(data, "train", reading), None
        if val is None:
            log.info("With no --val, the final weights count as the best.")
        else:
            validation = _read(val, "val", reading).with_classes(training.classes)
        from cubespot.objects.training.loop import fit

        return fit(training, validation, folder, settings, resume=resume, started=started)


def _read(data: str | Path | Dataset, split: str, reading: dict[str, Any]) -> Dataset:
    dataset = data if isinstance(data, Dataset) else read_dataset(data, split=split, **reading)
    for note in dataset.notes:
        log.info("%s", note)
    return dataset
