"""The flags that `detect` and `sensitivity` share, derived from the options' own declarations."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter
from pydantic import Field, create_model

from cubespot.core.options import Options
from cubespot.io.cube_options import CubeOptions
from cubespot.materials.detect import SearchOptions
from cubespot.materials.detectors.registry import METHOD_OPTIONS
from cubespot.materials.files import Request, TargetOptions


def flags(title: str) -> Parameter:
    """Spread a set of options into flags under one heading."""
    return Parameter(name="*", group=Group.create_ordered(title))


def _method_options() -> type[Options]:
    """Every method's options in one set. An unset flag leaves the method its own default."""
    fields: dict[str, Any] = {}
    for name, field in METHOD_OPTIONS.items():
        optional = field.annotation | None  # type: ignore[operator]
        fields[name] = (optional, Field(None, description=field.description))
    return create_model("MethodOptions", __base__=Options, **fields)


if TYPE_CHECKING:
    MethodOptions = Options
else:
    MethodOptions = _method_options()

TargetFlags = Annotated[TargetOptions | None, flags("Target")]
SearchFlags = Annotated[SearchOptions | None, flags("Search")]
CubeFlags = Annotated[CubeOptions | None, flags("Reading the cube")]
MethodFlags = Annotated[MethodOptions | None, flags("Options of single methods")]


def request_from(
    target: TargetOptions | None,
    search: SearchOptions | None,
    method: Options | None,
    cube: CubeOptions | None,
) -> Request:
    """The request that the flags spell out."""
    chosen = {} if method is None else method.model_dump(exclude_none=True)
    return Request(
        target or TargetOptions(), search or SearchOptions(), chosen, cube or CubeOptions()
    )
