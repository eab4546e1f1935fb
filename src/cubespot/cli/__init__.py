"""The `cubespot` command. Each subcommand is a module here, imported only when it runs."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from cubespot import __version__
from cubespot.core.errors import CubespotError

COMMANDS = {
    "Start here": {
        "demo": "Simulate a scene, search it and show the result.",
        "info": "Say what a cube, library, dataset or model is.",
        "convert": "Write a cube, calibrated, as GeoTIFF or ENVI.",
    },
    "Find a material": {
        "detect": "Score a cube against a spectrum and list the detections.",
        "list": "List a saved result again, with another threshold or size.",
        "sensitivity": "Measure the smallest share of a pixel that can be found.",
        "evaluate": "Score a score map against a truth mask.",
        "benchmark": "Run the accuracy protocols on the public scenes.",
    },
    "Find objects": {
        "train": "Train a box detector on labelled cubes.",
        "validate": "Measure a model on a labelled dataset.",
        "predict": "Find boxes in new cubes.",
        "export": "Convert a model to ONNX.",
        "simulate": "Make a labelled dataset from spectra.",
    },
}


def make_app() -> App:
    app = App(
        name="cubespot",
        help="Find materials and objects in hyperspectral images.",
        help_epilogue="Any command takes --config FILE: a TOML file of flags under [command].",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), negative_none=(), json_list=False),
    )
    for group, commands in COMMANDS.items():
        for name, summary in commands.items():
            module = "relist" if name == "list" else name  # which would hide the builtin
            app.command(f"cubespot.cli.{module}:command", name=name, help=summary, group=group)
    return app


def _take_config(app: App, words: list[str]) -> list[str]:
    """Read flags from the TOML file that `--config FILE` names. Returns the other words."""
    split = (word.split("=", 1) if word.startswith("--config=") else [word] for word in words)
    words = [part for parts in split for part in parts]
    if "--config" not in words[:-1]:
        return words
    from cubespot.cli.config import read_config

    at = words.index("--config")
    rest = words[:at] + words[at + 2 :]
    commands = [name for group in COMMANDS.values() for name in group]
    if rest and rest[0] in commands:
        app.config = read_config(words[at + 1], rest[0], commands)
    return rest


def _cause(error: CycloptsError) -> str:
    """Our own message where a set of options refused a value, in place of pydantic's wrapping."""
    from pydantic import ValidationError

    if isinstance(cause := error.__cause__, ValidationError):
        problem = cause.errors()[0]
        return str(problem.get("ctx", {}).get("error", problem["msg"]))
    return str(error)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code. Our own errors print without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors != "backslashreplace":
        sys.stdout.reconfigure(errors="backslashreplace")  # cp1252 has no Greek, for one
    log, handler = logging.getLogger("cubespot"), logging.StreamHandler(sys.stderr)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        app = make_app()
        words = _take_config(app, list(sys.argv[1:] if arguments is None else arguments))
        code = app(words, exit_on_error=False, print_error=False, result_action="return_value")
    except CycloptsError as error:
        print(f"Error: {_cause(error)}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        print("Error: Out of memory. Try a part of the cube with --window.", file=sys.stderr)
        return 1
    except (CubespotError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
    return code or 0
