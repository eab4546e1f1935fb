"""Export a model to ONNX, with its preprocessing and box decoding inside."""

import logging
import warnings
from pathlib import Path

import torch

from cubespot.core.files import atomic_file
from cubespot.objects.description import METADATA_KEY
from cubespot.objects.model.sdcm import Sdcm


def export_onnx(model: Sdcm, path: Path) -> None:
    """Write one file whose graph takes (1, rows, cols, bands) for any multiples of the span."""
    description = model.description
    example = torch.zeros(1, 2 * description.span, 3 * description.span, description.bands)
    exporter_log = logging.getLogger("torch.onnx")
    level = exporter_log.level
    exporter_log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                model.eval().to(memory_format=torch.contiguous_format),
                (example,),
                input_names=["cube"],
                output_names=["xyxy", "scores"],
                dynamic_shapes=({1: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC},),
                verbose=False,
            )
    finally:
        exporter_log.setLevel(level)
    assert program is not None
    # The exporter notes each node's stack trace, with paths on this machine.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    program.model.metadata_props[METADATA_KEY] = description.model_dump_json()
    with atomic_file(path) as scratch:
        scratch.write_bytes(program.model_proto.SerializeToString())
