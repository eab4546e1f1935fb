"""Models on disk: safetensors weights, with the description as JSON in the header."""

import os
import zlib
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cubespot.core.errors import OptionError
from cubespot.core.files import atomic_file
from cubespot.objects.description import METADATA_KEY, Description, damaged, parse_description
from cubespot.objects.model.sdcm import Sdcm

RESUME = "resume."
"""The prefix of tensors that only a resumed training run needs."""


def write_model(path: Path, description: Description, tensors: dict[str, Tensor]) -> None:
    """Write atomically and durably, so that a kill leaves the earlier file or the new one."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    description = description.model_copy(update={"checksum": digest(plain)})
    with atomic_file(path) as scratch, scratch.open("wb") as file:
        file.write(save(plain, {METADATA_KEY: description.model_dump_json()}))
        file.flush()
        os.fsync(file.fileno())


def read_model(path: Path) -> tuple[Sdcm, dict[str, Tensor]]:
    """The model, on the CPU, and any tensors for resuming. No code in the file is ever run."""
    try:
        with safe_open(path, "pt") as file:
            description = parse_description(file.metadata(), path)
            # Copies, since Windows cannot replace a file while it is mapped.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise damaged(path, str(error)) from error
    if digest(tensors) != description.checksum:
        raise damaged(path, "its weights do not match their checksum")
    extra = {
        name.removeprefix(RESUME): tensors.pop(name)
        for name in list(tensors)
        if name.startswith(RESUME)
    }
    try:
        with torch.random.fork_rng(devices=[]):
            model = Sdcm(description)
        model.load_state_dict(tensors)
    except (RuntimeError, OptionError) as error:
        raise damaged(path, "its weights do not fit its description") from error
    return place(model, torch.device("cpu")).eval(), extra


def digest(tensors: dict[str, Tensor]) -> int:
    """The CRC-32 of the tensors' bytes, in the order of their names."""
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum


def place(model: Sdcm, device: torch.device) -> Sdcm:
    """Move a model to a device, in the memory order that convolutions run fastest in."""
    return model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
