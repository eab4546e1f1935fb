"""What a stored model says about itself. Nothing here needs torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cubespot.core.errors import ReadError
from cubespot.core.options import Options

FORMAT = 1
METADATA_KEY = "cubespot"
SIGNATURE = b"sda_widths"
"""Bytes that every description holds, by which a model file is known without opening it."""

Width = Annotated[int, Field(ge=1, le=1024)]
Depth = Annotated[int, Field(ge=1, le=8)]


class Architecture(Options):
    """The layers. The defaults are those of the default preset."""

    encoder: str = Field(default="mobilenetv4_conv_small", pattern=r"^\w+$")
    """A timm architecture."""
    strides: tuple[Width, Width, Width] = (4, 8, 16)
    widths: tuple[Width, Width, Width] = (32, 64, 96)
    """Channels of the neck at each stride."""
    depth: Depth = 1
    """Residual blocks in each stage of the neck."""
    streams: Literal[1, 2] = 2
    """With one stream, a single encoder takes all bands."""
    local_contrast: bool = True
    """Whether the encoders see local contrast. SDA always sees the spectra themselves."""
    scl: bool = True
    sgg: bool = True
    sda: bool = True
    top_k: float = Field(default=0.5, gt=0, le=1)
    """The share of keys that each SCL query keeps."""
    scl_blocks: Depth = 1
    scl_grid: Width = 4
    """SCL pools each window to this many tokens a side."""
    heads: Width = 4
    expansion: Depth = 2
    """Width of the feed-forward layers, as a multiple of their input."""
    components: Width = 8
    """Principal components that SDA takes."""
    sda_widths: tuple[Width, Width, Width] = (16, 32, 64)
    sda_laterals: bool = True
    """Whether SDA's finer features also join the neck."""


class Description(Options):
    """All that is needed, besides the weights, to rebuild a model and feed it."""

    format: int = FORMAT
    architecture: Architecture
    classes: tuple[str, ...] = Field(min_length=1)
    bands: int = Field(ge=1, le=100_000)
    wavelengths: tuple[float, ...] | None = None
    """Band centres in nm."""
    window: int = Field(ge=16, le=2048)
    """Side of a training crop, and of an attention window, in network pixels."""
    span: int = Field(ge=1, le=65_536)
    """Side of the same square in source pixels."""
    level: float = Field(default=1.0, gt=0)
    """The size of a bright value in the training set, to notice cubes in other units."""
    nms_iou: float = Field(default=0.5, gt=0, le=1)
    views: Literal[1, 2, 4, 8] = 1
    """How many mirrored and turned views of a scene prediction averages."""
    min_score: float = Field(default=0.25, ge=0, le=1)
    """The score below which boxes are dropped unless the caller gives another."""
    training: dict[str, Any] = Field(default_factory=dict)
    """How it was trained and what it scored, for people to read."""
    checksum: int = 0
    """The CRC-32 of the stored weights."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.wavelengths is not None and len(self.wavelengths) != self.bands:
            raise ValueError("there must be one wavelength for each band")
        if self.window % (self.architecture.strides[-1] * self.architecture.scl_grid):
            raise ValueError("the window must hold a whole number of SCL tokens")
        return self


def parse_description(metadata: Mapping[str, str] | None, path: Path) -> Description:
    """The description among the metadata of the model file at `path`."""
    if METADATA_KEY not in (metadata or {}):
        raise ReadError(
            f"{path} is not a cubespot model: it has no description. "
            "Use a file that `cubespot train` or `cubespot export` wrote."
        )
    try:
        fields = json.loads((metadata or {})[METADATA_KEY])
        if fields["format"] <= FORMAT:
            return Description(**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, f"its description is invalid: {error}") from error
    raise ReadError(
        f"{path} has model format {fields['format']}, and this cubespot reads up to {FORMAT}. "
        "Upgrade cubespot."
    )


def damaged(path: Path, cause: str) -> ReadError:
    """The error for a model file that cannot be used."""
    return ReadError(
        f"{path} is damaged or is not a model ({cause}). Copy it again, or use the run's other "
        "checkpoint (best.safetensors or last.safetensors)."
    )
