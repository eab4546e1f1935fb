"""Pick a spectrum by name."""

import re
import unicodedata
from dataclasses import replace
from difflib import get_close_matches

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.reading import list_some


def pick(spectra: list[Spectrum], wanted: str, library: str) -> list[Spectrum]:
    """The spectrum with that exact name, the only one whose name holds it, or its whole family."""
    key = _folded(wanted)
    names = [_folded(spectrum.name) for spectrum in spectra]
    as_words = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)")
    found = (
        [i for i, spectrum in enumerate(spectra) if spectrum.name == wanted]
        or [i for i, name in enumerate(names) if name == key]
        or [i for i, name in enumerate(names) if key in name]
        or [i for i, name in enumerate(names) if f"'{name}'" in key]
        or [i for i, s in enumerate(spectra) if s.path and key == _folded(s.path.stem)]
        or [i for i, spectrum in enumerate(spectra) if key == spectrum.quantity]
    )
    # 'Sample 1' is plainly not 'Sample 12'.
    if len(found) > 1 and key[-1:].isdigit():
        found = [i for i in found if as_words.search(names[i])] or found
    if len(found) == 1:
        return [spectra[found[0]]]
    if members := _family([spectra[i] for i in found], key):
        note = f"'{wanted}' stands for {list_some([member.name for member in members])}."
        family = wanted if len(members) > 1 else None
        return [replace(s, family=family, notes=(*s.notes, note)) for s in members]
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


def _family(spectra: list[Spectrum], key: str) -> list[Spectrum]:
    """Those whose names hold the key as words of their own: not natroalunite, nor a mixture."""
    alone = re.compile(
        rf"(?<![\w+/-]){re.escape(key)}(?![^\W\d]|[+/-]){'(?![0-9])' * key[-1:].isdigit()}"
    )
    members = [spectrum for spectrum in spectra if key and alone.search(_folded(spectrum.name))]
    return [spectrum for spectrum in members if "+" not in spectrum.name] or members


def _folded(name: str) -> str:
    """Without case, repeated spaces or underscores, and with accents in one form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
