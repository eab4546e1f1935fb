"""Write docs/commands.md from the command's own help: python docs/write_commands.py"""

from pathlib import Path

from cubespot.cli import COMMANDS, make_app

INTRODUCTION = """# Commands

Written by `python docs/write_commands.py`; `cubespot COMMAND --help` says the same.

A command exits with 0 on success, 1 on bad input or a failed scene, 2 on a bad flag and 130 when
interrupted. Rows and columns count from 0, and band numbers from 1. A switch is turned off with
`--no-` in front, as in `--no-report`.

Any command takes `--config FILE`, a TOML file with its flags under the command's name. Flags on the
command line win.

```toml
[detect]
method = "ace"
target = ["paint.csv"]
drop-wavelengths = "1340-1460,1790-1960"
```
"""


def arguments(name):
    found = make_app()[name].assemble_argument_collection(parse_docstring=True)
    return [argument for argument in found if argument.show]


def row(argument):
    default = argument.field_info.default
    plain = isinstance(default, str | int | float | tuple) and default not in ((), False)
    shown = " ".join(default) if plain and isinstance(default, tuple) else default
    note = "Required" if argument.required else f"`{shown}`" if plain else ""
    choices = ", ".join(f"`{choice}`" for choice in argument.get_choices() or ())
    text = " ".join((argument.parameter.help or "").split()).replace("|", "\\|")
    return f"| `{argument.name}` | {text}{f' One of {choices}.' if choices else ''} | {note} |"


def page():
    parts, seen = [INTRODUCTION], {}
    for name, summary in (pair for group in COMMANDS.values() for pair in group.items()):
        rows, shared = [], {}
        for argument in arguments(name):
            line = row(argument)
            # Sets of options that several commands take are spelled out once.
            if argument.keys and seen.setdefault(line, name) != name:
                shared.setdefault(seen[line], []).append(f"`{argument.name}`")
            else:
                rows.append(line)
        parts.append(f"## {name}\n\n{summary}\n\n| Flag | Meaning | Default |\n|---|---|---|")
        parts[-1] += "".join(f"\n{line}" for line in rows) + "\n"
        parts += [f"As for [{n}](#{n}): {', '.join(flags)}.\n" for n, flags in shared.items()]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), "utf-8")
