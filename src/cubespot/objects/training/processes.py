"""The processes that train together under torchrun; usually there is just one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    device: torch.device
    index: int = 0
    count: int = 1

    def in_step(self, network: nn.Module) -> nn.Module:
        """The network with its gradients averaged over the processes."""
        if self.count == 1:
            return network
        # Some encoders have weights past the last stride that is used.
        return nn.parallel.DistributedDataParallel(network, find_unused_parameters=True)

    def gather(self, own: T) -> list[T]:
        """Every process's value, in order. It waits for all of them."""
        everyone = [own] * self.count
        if self.count > 1:
            distributed.all_gather_object(everyone, own)
        return everyone


@contextmanager
def joined(device: torch.device) -> Iterator[Processes]:
    """Join the processes that the environment names. Nothing of it outlives the block."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    starts = not distributed.is_initialized()
    if starts:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        if starts:
            distributed.destroy_process_group()
