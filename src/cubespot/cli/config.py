"""--config FILE: a command's flags from a TOML file, none of which is ever passed over."""

import tomllib
from collections.abc import Sequence

from cyclopts.config import Dict

from cubespot.core.errors import OptionError
from cubespot.core.progress import log
from cubespot.io.reading import existing_file, read_text


def read_config(name: str, command: str, commands: Sequence[str]) -> Dict:
    """The flags under the command's name, in any letter case, and those above every table."""
    path = existing_file(name)
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise OptionError(f"{path.name} is not valid TOML: {error}. Correct it.") from None
    tables = {key: value for key, value in document.items() if isinstance(value, dict)}
    flags = {key: value for key, value in document.items() if key not in tables}
    for title, table in tables.items():
        if title.lower() not in commands:
            raise OptionError(
                f"{path.name} has a table [{title}], which is no command. Call it [{command}]."
            )
        if title.lower() == command:
            flags |= table
    if not flags:
        log.warning("%s has no flags under [%s].", path.name, command)
    spelled = {key.replace("_", "-"): value for key, value in flags.items()}
    return Dict({command: spelled}, source=path.name)
