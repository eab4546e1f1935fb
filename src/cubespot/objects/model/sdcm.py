"""The whole detector (Fig. 3): tensors in, tensors out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cubespot.objects.description import Description
from cubespot.objects.model.bands import SpectralFilter
from cubespot.objects.model.contrast import local_contrast
from cubespot.objects.model.encoder import feature_widths, make_encoder
from cubespot.objects.model.head import Cells, Head
from cubespot.objects.model.layers import conv
from cubespot.objects.model.neck import Neck
from cubespot.objects.model.scl import SemanticConsistency
from cubespot.objects.model.sda import SpectralDiscrepancy, SpectralExtractor
from cubespot.objects.model.sgg import SpectralGate


class Network(nn.Module):
    """The trained layers.

    Attention and gating act within windows the size of a training crop. So a large tile is
    treated as the crops were, at a cost that grows only with its area.
    """

    def __init__(self, description: Description, inputs: list[int]) -> None:
        """`inputs` gives each stream's channels."""
        super().__init__()
        design = description.architecture
        sides = [description.window // stride for stride in design.strides]
        encoders = [make_encoder(design.encoder, channels, design.strides) for channels in inputs]
        self.inputs, self.local_contrast = inputs, design.local_contrast
        self.encoders = nn.ModuleList(encoders)
        self.scl, self.sgg, self.merge = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for level, (width, side) in enumerate(zip(feature_widths(encoders[0]), sides, strict=True)):
            joined = width * len(inputs)
            if design.scl and len(inputs) == 2:
                self.scl.append(SemanticConsistency(width, side, design))
            self.sgg.append(SpectralGate(joined, side) if design.sgg else nn.Identity())
            self.merge.append(conv(joined, design.widths[level]))
        self.extractor = SpectralExtractor(design) if design.sda else None
        self.sda = SpectralDiscrepancy(sides[-1], design) if design.sda else None
        self.laterals = nn.ModuleList(
            nn.Conv2d(design.sda_widths[level], design.widths[level], 1)
            for level in range(2 if design.sda and design.sda_laterals else 0)
        )
        self.neck = Neck(design)
        self.head = Head(len(description.classes), design)

    def forward(self, channels: Tensor) -> Cells:
        """(n, channels, h, w) from the spectral filter; h and w are multiples of the window."""
        *images, components = channels.split(
            [*self.inputs, channels.shape[1] - sum(self.inputs)], dim=1
        )
        if self.local_contrast:
            images = [local_contrast(_packed(image).float()) for image in images]
        encoded = [
            encoder(_packed(image)) for encoder, image in zip(self.encoders, images, strict=True)
        ]
        levels = []
        for level, streams in enumerate(zip(*encoded, strict=True)):
            joined = torch.cat(self.scl[level](*streams) if self.scl else streams, dim=1)
            levels.append(self.merge[level](self.sgg[level](joined)))
        if self.extractor is not None and self.sda is not None:
            spectral = self.extractor(_packed(components))
            levels[-1] = self.sda(spectral[-1], levels[-1])
            for level, lateral in enumerate(self.laterals):
                levels[level] = levels[level] + lateral(spectral[level])
        return self.head(self.neck(*levels))


class Sdcm(nn.Module):
    """The network with its preprocessing and box decoding, as it is stored and exported."""

    def __init__(self, description: Description) -> None:
        super().__init__()
        self.description = description
        self.filter = SpectralFilter(description.bands, description.architecture)
        self.network = Network(description, self.filter.streams)

    def forward(self, cubes: Tensor) -> tuple[Tensor, Tensor]:
        """Find candidate boxes in (n, rows, cols, bands) cubes whose sides are multiples of `span`.

        Returns (n, cells, 4) xyxy in source pixels and (n, cells, classes) scores.
        """
        window, span = self.description.window, self.description.span
        channels = self.filter(cubes)
        # Resizing, even to the same size, is how the exporter learns that sides are whole windows.
        if window != span or torch.compiler.is_exporting():
            size = [side // span * window for side in channels.shape[2:]]
            channels = functional.interpolate(channels, size, mode="bilinear")
        cells = self.network(channels)
        scores = cells.confidence.sigmoid()[..., None] * cells.classes.softmax(dim=-1)
        return cells.boxes() * (span / window), scores


def _packed(image: Tensor) -> Tensor:
    return image.contiguous(memory_format=torch.channels_last)
