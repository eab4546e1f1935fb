"""Pick a spectrum by name."""

import re
import unicodedata
from difflib import get_close_matches

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.reading import list_some


def pick(spectra: list[Spectrum], wanted: str, library: str) -> Spectrum:
    """The spectrum with that exact name or, failing that, the only one whose name holds it."""
    key = _folded(wanted)
    names = [_folded(spectrum.name) for spectrum in spectra]
    as_words = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)")
    found = (
        [i for i, spectrum in enumerate(spectra) if spectrum.name == wanted]
        or [i for i, name in enumerate(names) if name == key]
        or [i for i, name in enumerate(names) if key in name]
        or [i for i, name in enumerate(names) if f"'{name}'" in key]
        or [i for i, s in enumerate(spectra) if s.path and key == _folded(s.path.stem)]
    )
    # 'Sample 1' is plainly not 'Sample 12'.
    if len(found) > 1 and key[-1:].isdigit():
        found = [i for i in found if as_words.search(names[i])] or found
    if len(found) == 1:
        return spectra[found[0]]
    if found:
        raise ReadError(
            f"'{wanted}' fits {len(found)} spectra in {library}: "
            f"{list_some([spectra[i].name for i in found])}. Give more of the name."
        )
    near = get_close_matches(key, {name[: len(key) + 2] for name in names}, n=3, cutoff=0.7)
    close = [s.name for s, name in zip(spectra, names, strict=True) if name.startswith((*near,))]
    offered = close or [spectrum.name for spectrum in spectra]
    damaged = any("\ufffd" in name for name in names)
    raise ReadError(
        f"{library} has no spectrum named '{wanted}'. "
        f"{'The closest are' if close else 'It has'}: {list_some(offered)}."
        + (" Some letters are unreadable: save the file as UTF-8." if damaged else "")
    )


def _folded(name: str) -> str:
    """Without case, repeated spaces or underscores, and with accents in one form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
