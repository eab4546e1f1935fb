"""The base of every set of options: one declaration gives flags, help and saved metadata."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from cubespot.core.errors import OptionError


class Options(BaseModel):
    """Frozen, validated options. A string under a field is its help text."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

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
