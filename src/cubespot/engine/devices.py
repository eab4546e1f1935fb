"""Where a network runs. Naming a device needs no torch, since ONNX models use the same names."""

from typing import TYPE_CHECKING

from cubespot.core.errors import OptionError

if TYPE_CHECKING:
    import torch


def parse_device(name: str) -> tuple[str, int | None]:
    """'cpu', 'cuda' or 'cuda:N' as a kind and a number."""
    kind, _, number = name.partition(":")
    if name not in ("cpu", "cuda") and (kind != "cuda" or not number.isdecimal()):
        raise OptionError(f"There is no device '{name}'. Use cpu, cuda or cuda:N.")
    return kind, int(number) if number else None


def find_device(name: str) -> "torch.device":
    """The torch device for 'cpu', 'cuda' or 'cuda:N'."""
    import torch

    kind, number = parse_device(name)
    if kind == "cuda" and not (
        torch.cuda.is_available() and (number or 0) < torch.cuda.device_count()
    ):
        raise OptionError(f"torch finds no GPU for --device {name}. Use --device cpu.")
    return torch.device(name)
