"""The options of a training run, and the two presets. Nothing here needs torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from cubespot.core.options import Options
from cubespot.objects.description import Architecture


@dataclass(frozen=True)
class Preset:
    """A model and the recipe that trains it."""

    architecture: Architecture
    weights: str
    """The timm weights that the encoders start from."""
    window: int | None
    """The side of a crop in network pixels, or None to choose it from the boxes."""
    epochs: int | None
    """The length of a run that is given no limit, or None for `DEFAULT_MINUTES`."""
    paper_recipe: bool
    """Whether to use Eq. 12, SGD and polynomial decay."""
    learning_rate: float
    nms_iou: float


DEFAULT_MINUTES = 10.0
PRESETS = {
    "default": Preset(
        Architecture(),
        weights="mobilenetv4_conv_small.e2400_r224_in1k",
        window=None,
        epochs=None,
        paper_recipe=False,
        learning_rate=3e-3,
        nms_iou=0.5,
    ),
    "paper": Preset(
        Architecture(
            encoder="cs3darknet_m",
            strides=(8, 16, 32),
            widths=(128, 256, 512),
            depth=2,
            scl_blocks=2,
            scl_grid=10,
            heads=8,
            expansion=4,
            sda_widths=(64, 128, 256),
            sda_laterals=False,
            local_contrast=False,
        ),
        weights="cs3darknet_m.c2ns_in1k",
        window=640,
        epochs=50,
        paper_recipe=True,
        learning_rate=0.01,
        nms_iou=0.6,
    ),
}


class TrainOptions(Options):
    """How to train a box detector."""

    preset: Literal["default", "paper"] = "default"
    """The small, quick model, or the paper's model, loss and schedule."""
    max_minutes: float | None = Field(default=None, gt=0)
    """Fit the schedule to at most this time. With no limit: 10 minutes, or 50 epochs for paper."""
    epochs: int | None = Field(default=None, ge=1)
    """Finish after this many passes over the training set. Such a run repeats for a seed."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the starting weights and the augmentation."""
    device: str = "cpu"
    """cpu, cuda or cuda:N."""
    pretrained: bool = True
    """Start the encoders from ImageNet weights, which are downloaded once."""
    encoder: str | None = Field(default=None, pattern=r"^\w+(\.[\w.-]+)?$")
    """Another timm model for the encoders, such as resnet18.a1_in1k."""
    encoder_weights: Path | None = None
    """A local safetensors file of the encoder's timm weights, in place of the download."""
    batch_size: int = Field(default=8, ge=2, le=1024)
    """Crops in each step of each process."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The peak rate, in place of the preset's."""
    crop: int | None = Field(default=None, ge=64, le=2048, multiple_of=64)
    """The side of a training crop after scaling, in place of the automatic choice."""
    upscale: float | None = Field(default=None, ge=1 / 16, le=32)
    """How much to enlarge cubes, in place of the choice made from the box sizes."""
    scl: bool = True
    """Use semantic consistency learning between the two streams."""
    sgg: bool = True
    """Use the spectral gated generator."""
    sda: bool = True
    """Use the spectral discrepancy aware module."""
    top_k: float = Field(default=0.5, gt=0, le=1)
    """The share of keys that each SCL query keeps."""
    streams: int = Field(default=2, ge=1, le=2)
    """2 for visible and infrared encoders; 1 for one encoder that takes all bands."""

    def architecture(self) -> Architecture:
        """The preset's layers, changed as these options ask."""
        changes = self.model_dump(include={"scl", "sgg", "sda", "top_k", "streams"})
        if self.encoder is not None:
            changes["encoder"] = self.encoder.partition(".")[0]
        return PRESETS[self.preset].architecture.model_copy(update=changes)
