"""Named arrays, as MATLAB, HDF5, NetCDF and NumPy files hold them."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.source import ArraySource, Source
from cubespot.io.raw import Axes
from cubespot.io.reading import describe_shape, list_some


@dataclass(frozen=True, eq=False)
class Variable:
    """A numeric array, or a piece of text, that is read only when asked for."""

    name: str
    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    window_source: Callable[[Axes], Source] | None = None
    """Given where the format can be read by window. A 2-D array has a third axis of one."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    dims: tuple[str, ...] = ()
    """The names of its axes, if it has any."""

    @classmethod
    def of(cls, name: str, array: np.ndarray, **more: Any) -> "Variable":
        """A variable for an array in memory."""
        return cls(name, array.shape, lambda: array, **more)

    @property
    def leaf(self) -> str:
        """The last part of its name, in lower case."""
        return self.name.replace(".", "/").rpartition("/")[2].lower()

    @property
    def size(self) -> int:
        """How many values it has."""
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        """How many of its axes are longer than one."""
        return sum(size > 1 for size in self.shape)

    def text(self, *keys: str) -> str:
        """The text of whichever attributes are present, joined."""
        return " ".join(as_text(self.attrs[key]) for key in keys if key in self.attrs)

    def numbers(self, *keys: str) -> np.ndarray:
        """The numbers in whichever attributes are present."""
        return _numbers(self.attrs, keys)

    def number(self, *keys: str) -> float | None:
        """The first of them."""
        return next(iter(self.numbers(*keys).tolist()), None)

    def source(self, axes: Axes = (0, 1, 2)) -> Source:
        """A source for a 2-D or 3-D variable."""
        if self.window_source is not None:
            return self.window_source(axes)
        return ArraySource(np.atleast_3d(real_numbers(self.load(), self.name)).transpose(axes))


@dataclass(frozen=True, eq=False)
class Container:
    """A file's variables by full name."""

    path: Path
    format: str
    variables: dict[str, Variable]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    groups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The attributes of each group."""
    elsewhere: tuple[str, ...] = ()
    """The names that point into other files. They are never followed."""

    def numbers(self, *keys: str) -> np.ndarray:
        """The numbers in whichever of the file's attributes are present."""
        return _numbers(self.attrs, keys)

    def named(self, name: str) -> Variable:
        """The variable with this full name or, failing that, this last part, in any case."""
        return find_variable(list(self.variables.values()), name, self.path.name)


def find_variable(every: Sequence[Variable], name: str, owner: str) -> Variable:
    """As `Container.named`. `owner` is what the message calls their file."""
    wanted = name.strip("/")
    found = (
        [v for v in every if v.name == wanted]
        or [v for v in every if v.name.lower() == wanted.lower()]
        or [v for v in every if v.leaf == wanted.lower()]
    )
    if len(found) != 1:
        raise ReadError(
            f"{owner} has {'more than one' if found else 'no'} variable '{name}'. "
            f"Choose from: {describe_variables(found or every)}."
        )
    return found[0]


def _numbers(attrs: Mapping[str, Any], keys: Sequence[str]) -> np.ndarray:
    found = []
    for word in " ".join(as_text(attrs[key]) for key in keys if key in attrs).split():
        with suppress(ValueError):  # a unit, or 'None'
            found.append(float(word.strip(",")))
    return np.array(found)


def describe_variables(variables: Sequence[Variable]) -> str:
    """Names and shapes for a message, largest first."""
    ordered = sorted(variables, key=lambda variable: -variable.size)
    return list_some([f"{v.name} ({describe_shape(v.shape) or 1})" for v in ordered]) or "none"


def as_text(value: Any) -> str:
    """An attribute as text, however it is wrapped."""
    items = np.ravel(value).tolist()
    return " ".join(i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in items)


def check_real(dtype: np.dtype, name: str) -> None:
    """Refuse complex numbers, text and objects."""
    if dtype.kind not in "biuf":
        raise ReadError(f"{name} holds {dtype.name} values. Only real numbers can be used.")


def real_numbers(array: np.ndarray, name: str) -> np.ndarray:
    """The array as native real numbers, copied only if it must be."""
    check_real(array.dtype, name)
    kind = np.uint8 if array.dtype.kind == "b" else array.dtype.newbyteorder("=")
    return array.astype(kind, copy=False)
