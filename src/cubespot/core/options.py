"""The base of every set of options: one declaration gives flags, help and saved metadata."""

import os
import zlib
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from cubespot.core.errors import OptionError


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str | os.PathLike):
        return None if value is None else os.fspath(value)
    digest = f" {zlib.crc32(value.tobytes()):08x}" if hasattr(value, "tobytes") else ""
    return f"<{type(value).__name__}{digest}>"


FileOrObject = Annotated[
    str | None, PlainValidator(lambda value: value), PlainSerializer(_as_text, when_used="json")
]
"""Text on the command line; the library takes a path, or the thing itself, too."""


class Options(BaseModel):
    """Frozen, validated options. A string under a field is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def pick(cls, keywords: Mapping[str, Any]) -> Self:
        """These options from among a function's `locals()`. None leaves an option its default."""
        given = {name: keywords.get(name) for name in cls.model_fields}
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(str(part) for part in problem["loc"])
            if problem["type"] == "extra_forbidden":
                known = ", ".join(type(self).model_fields) or "none"
                raise OptionError(f"There is no option '{name}' here. Options: {known}.") from None
            reason = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "string_pattern_mismatch":
                reason = f"not understood. {type(self).model_fields[name].description}"
            where = f"Option {name} = {problem['input']!r}: " if name else ""
            raise OptionError(f"{where}{reason}") from None
