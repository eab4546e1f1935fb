"""cubespot info"""

from json import dumps
from typing import Annotated, Any

from cyclopts import Parameter

from cubespot.cli.printing import printable
from cubespot.info import describe
from cubespot.io.cube_options import CubeOptions

_TITLES = {
    "shape": "rows x cols x bands",
    "dtype": "stored as",
    "wavelength_range_nm": "wavelengths (nm)",
    "fwhm_nm": "band widths (nm)",
    "crs": "coordinate system",
    "nodata": "no-data value",
}
_JOINERS = {"shape": " x ", "pixel_size": " x "}
_JOINERS |= dict.fromkeys(("wavelength_range_nm", "fwhm_nm", "typical_values"), " to ")
_JOINERS |= dict.fromkeys(("scale", "offset", "samples"), " to ")
_ONE_A_LINE = ("files", "names", "notes", "missing")
_ONLY_IN_JSON = ("transform", "wavelengths_nm")
_MOST_LINES = 20


def command(
    file: str,
    /,
    *,
    json: bool = False,
    cube: Annotated[CubeOptions | None, Parameter(name="*", group="Reading a cube")] = None,
) -> None:
    """Say what a cube, library, dataset or model is, what will be dropped and what is missing.

    Parameters
    ----------
    file
        A file or folder. FILE:NAME picks one spectrum or variable.
    json
        Print JSON, with every name and wavelength.
    """
    facts = describe(file, **(cube.model_dump() if cube else {}))
    if json:
        print(dumps(facts, indent=2))
        return
    shown = {
        _TITLES.get(key, key.replace("_", " ")): _lines(key, value)
        for key, value in facts.items()
        if key not in _ONLY_IN_JSON and value not in (None, [], {})
    }
    width = max(map(len, shown))
    for title, lines in shown.items():
        for number, line in enumerate(lines):
            print(f"{'' if number else title:{width}}  {printable(line)}")


def _lines(key: str, value: Any) -> list[str]:
    if isinstance(value, dict):
        lines = [f"{name}: {_text(key, item)}" for name, item in value.items()]
    else:
        lines = value if key in _ONE_A_LINE else [_text(key, value)]
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {more} more (see --json)"] if more > 0 else lines


def _text(key: str, value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {count}" for name, count in value.items())
    if isinstance(value, list):
        return _JOINERS.get(key, ", ").join(_text(key, item) for item in value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)
