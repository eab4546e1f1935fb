"""Finds the scenes of the accuracy protocols: in a folder, or by a checked download."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from cubespot.core.errors import ReadError


def _pinned() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("public_scenes.toml").read_text("utf-8"))


class NoPublicCopyError(ReadError):
    """A scene can only come from a folder."""


@dataclass(frozen=True)
class PublicScenes:
    """Call it with a scene's file name to get its path."""

    folder: Path | None = None
    """Holds the scenes, or a `scenes` folder that does. Nothing is downloaded if it is given."""
    host: str = "https://raw.githubusercontent.com"
    cache: Path | None = None

    def __call__(self, name: str) -> Path:
        if self.folder is None:
            return self._download(name)
        for path in (self.folder / within / name for within in ("", "scenes", "formats/sli")):
            if path.is_file():
                return path
        raise ReadError(f"{self.folder} has no {name}. Add it, or leave out --data to download.")

    def _download(self, name: str) -> Path:
        import pooch

        if (source := _pinned().get(name)) is None:
            raise NoPublicCopyError(f"{name} has no public address. Give its folder with --data.")
        url = f"{self.host}/{source['path']}"
        cache = self.cache or pooch.os_cache("cubespot")
        try:
            return Path(pooch.retrieve(url, f"sha256:{source['sha256']}", name, cache))
        except ValueError:
            raise ReadError(
                f"{url} does not have the pinned checksum, so it was discarded. "
                "Try again, or give a folder of the scenes with --data."
            ) from None
        except OSError as error:
            raise ReadError(
                f"Cannot download {url} ({type(error).__name__}). "
                "Check the network, or give a folder of the scenes with --data."
            ) from None
