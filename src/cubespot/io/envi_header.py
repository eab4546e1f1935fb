"""The text header of ENVI images and spectral libraries."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cubespot.core.bands import Bands
from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Quantity
from cubespot.io.reading import list_some, read_text, siblings
from cubespot.io.units import divisor_named, quantity_named, to_bands

MAX_HEADER_BYTES = 16 * 2**20
_DATA_SUFFIXES = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".sli", ".bin", ".hyspex")
_SIDECARS: tuple[str, ...] = (
    ".hdr",
    ".xml",
    ".sta",
    ".enp",
    ".ovr",
    ".txt",
    ".csv",
    ".json",
    ".png",
    ".jpg",
)
_SIDECARS += (".prj", ".stx", ".clr", ".lbl")
_NUMBER = r"(\d{1,6}(?:\.\d{1,20})?)"
_UNIT = r"(nm|nanomet\w+|[uµμ]m|micromet\w+|microns?)"
_WAVELENGTH_IN_NAME = (
    rf"(?<![\d.]){_NUMBER}[ _.]?{_UNIT}(?![a-z])",
    rf"\({_NUMBER}()\)$",
    rf"^(?:wavelength|wvl?|wl)?[ _:=]*{_NUMBER}()$",
)
# As R and other tools name columns. The number may as well count the bands.
_PERHAPS_WAVELENGTH = re.compile(
    r"(?:x|b|band|ch|channel|nm|r|rrs|rho\w?|rfl|sr|toa|(?:refl?|rad|wave)[a-z]*)[ _.:=-]*"
    + _NUMBER
)
_REFLECTANCE_GAINS = "data reflectance gain values"


@dataclass(frozen=True)
class Header:
    """Values by lower-case key, without their braces."""

    path: Path
    fields: dict[str, str]

    def text(self, *keys: str) -> str:
        """The values of whichever keys are present, joined."""
        return " ".join(self.fields[key] for key in keys if key in self.fields)

    def items(self, key: str) -> list[str]:
        """A list's items, without the empty ones that leading and trailing commas make."""
        return [" ".join(item.split()) for item in self.text(key).split(",") if item.strip()]

    def named_bands(self, pattern: re.Pattern[str], path: Path, count: int) -> list[re.Match[str]]:
        """The match in every band's description, or in the file's name; none if a band lacks it."""
        for labels in (self.items("band names"), [path.stem]):
            found = [match for label in labels if (match := pattern.search(label.upper()))]
            if len(found) == count:
                return found
        return []

    def numbers(self, key: str) -> np.ndarray | None:
        """A list of numbers, or None if the key is absent or empty."""
        text = self.text(key)
        # With decimal commas, semicolons or spaces part the items.
        if "." not in text and re.search(r"\d,\d", text) and re.search(r"[;\s]\s*-?\d+,\d", text):
            items = re.split(r",?[;\s]+", text.strip(", \n"))
            if all(item.count(",") <= 1 for item in items):
                text = " ".join(items).replace(",", ".")
        try:
            values = [float(item) for item in re.split(r"[,;\s]+", text) if item]
        except ValueError as error:
            raise self.error(f"'{key}' must hold only numbers ({str(error)[:80]})") from None
        return np.array(values) if values else None

    def number(self, key: str, default: float | None = None) -> float | None:
        """One number; a comment or unit may follow it."""
        text = re.split(r"[;\s]", self.text(key))[0].strip(",")
        try:
            return float(text.replace(",", ".")) if text else default
        except ValueError:
            raise self.error(f"'{key}' must be a number, not '{text[:40]}'") from None

    def count(self, key: str, default: int | None = None) -> int:
        """A whole number that is not negative."""
        value = self.number(key, default)
        if value is None:
            raise self.error(f"'{key}' is missing")
        if value < 0 or not float(value).is_integer():
            raise self.error(f"'{key}' must be a whole number, not {value:g}")
        return int(value)

    def per_band(self, key: str, count: int, notes: list[str]) -> np.ndarray | None:
        """One number for each band; a list of another length is noted and left unused."""
        values = self.numbers(key)
        if values is not None and values.size != count:
            notes.append(f"'{key}' lists {values.size} values for {count} bands and is not used.")
            return None
        return values

    def bands(self, count: int) -> tuple[Bands, list[str]]:
        """Wavelengths, widths and bad bands, and notes."""
        notes: list[str] = []
        key = next((k for k in ("wavelength", "wavelengths") if k in self.fields), "wavelength")
        centres = self.per_band(key, count, notes)
        units = self.text("wavelength units", "wavelength unit")
        if units.lower() in ("", "unknown"):
            units = "".join(self.items("z plot titles")[:1])
            # Agilent's FTIR microscopes write wavenumbers, and only this description tells.
            units = "wavenumber" if self.text("description") == "IR Image" else units
        if centres is None and len(names := self.items("band names")) == count:
            centres, named_units = wavelengths_in_names(names)
            units = named_units or units
        bands, more = to_bands(centres, self.per_band("fwhm", count, notes), units)
        if (flags := self.per_band("bbl", count, notes)) is not None:
            if flags.any():
                bands = replace(bands, good=(flags != 0) & (bands.good is None or bands.good))
            else:
                notes.append("'bbl' marks every band as bad and is not used.")
        gains = self.numbers(_REFLECTANCE_GAINS)
        if gains is not None and gains.size == count and gains.any() and not gains.all():
            bands = replace(bands, good=(gains != 0) & (bands.good is None or bands.good))
        return bands, notes + more

    def has_reflectance_gains(self) -> bool:
        """Whether it gives gains that turn the stored values into reflectance."""
        gains = self.numbers(_REFLECTANCE_GAINS)
        if gains is None or not gains.any():
            return False
        offsets = self.numbers("data reflectance offset values")
        return bool((gains != 1).any() or (offsets is not None and offsets.any()))

    def divisor(self) -> float:
        """What stored values are divided by to give reflectance."""
        declared = self.number("reflectance scale factor")
        if declared is not None and 1e-12 < declared < 1e12:
            # A few writers give the multiplier. Reflectance is never stored as tiny numbers.
            return declared if declared >= 1 else 1 / declared
        return 1.0

    def titled_divisor(self) -> float:
        """The scale that only a plot title or band name gives, as in 'reflectance [%*100]'."""
        titles = self.items("z plot titles")[1:2] + self.items("band names")[:1]
        return max((divisor_named(t) for t in titles if "refl" in t.lower()), default=1.0)

    def quantity(self) -> Quantity | None:
        """Reflectance or radiance, from the most to the least deliberate statement."""
        return quantity_named(
            "reflectance" if self.has_reflectance_gains() else "",
            self.text("data units", "units", "radiance units"),
            "reflectance" if self.divisor() != 1 else "",
            " ".join(self.items("z plot titles")[1:2] + self.items("band names")[:1]),
            f"{self.path.name} {self.text('description')}",
        )

    def error(self, problem: str) -> ReadError:
        """An error about this header."""
        return ReadError(f"In the ENVI header {self.path.name}, {problem}. Correct the header.")


def read_header(path: Path) -> Header:
    """Parse a header. A key that is repeated takes its last value, as in ENVI."""
    fields: dict[str, str] = {}
    lines = iter(read_text(path, MAX_HEADER_BYTES).split("\n"))
    for line in lines:
        key, equals, value = line.partition("=")
        if not equals or key.lstrip().startswith(";"):
            if (
                line.lstrip().startswith("{")
                and fields.get(last := next(reversed(fields), "")) == ""
            ):
                key, value = last, line
            else:
                continue
        key, parts = " ".join(key.lower().replace("_", " ").split()), [value.strip()]
        if parts[0].startswith("{"):
            while "}" not in parts[-1]:
                if (more := next(lines, None)) is None:
                    raise Header(path, {}).error(f"the brace after '{key[:40]}' is never closed")
                if not more.lstrip().startswith(";") or more.rstrip().endswith("}"):
                    parts.append(more)
            fields[key] = "\n".join(parts)[1:].rpartition("}")[0].strip()
        else:
            fields[key] = parts[0]
    return Header(path, fields)


def wavelengths_in_names(names: list[str]) -> tuple[np.ndarray | None, str]:
    """Centres and their unit from band names such as 'Band 1 (0.45 um)' or '450.2 Nanometers'."""
    for pattern in _WAVELENGTH_IN_NAME:
        found = [re.search(pattern, name.strip().lower()) for name in names]
        matches = [match for match in found if match]
        if matches and len(matches) == len(names):
            centres = np.array([float(match[1]) for match in matches])
            if matches[0][2] or (centres != np.round(centres)).any() or centres.min() > 300:
                return centres, matches[0][2]
    found = [_PERHAPS_WAVELENGTH.fullmatch(name.strip().lower()) for name in names]
    if len(names) > 1 and all(found):
        centres = np.array([float(match[1]) for match in found if match])
        whole = (centres == np.round(centres)).all()
        in_nm = centres.min() > 300 and not (whole and np.median(np.diff(centres)) == 1)
        if in_nm or (not whole and 0.3 < centres.min() < 1 and np.ptp(centres) < 15):
            return centres, ""
    return None, ""


def find_header(data: Path) -> Path | None:
    """The header beside a data file: x.img.hdr or x.hdr."""
    stems = dict.fromkeys((data.name, data.stem))
    named = [data.with_name(stem + suffix) for stem in stems for suffix in (".hdr", ".HDR")]
    return next((path for path in named if len(path.name) < 250 and path.is_file()), None)


def find_data(header: Header, size: int | None) -> Path:
    """The data file beside a header. `size` is the bytes that it should have; None for a TIFF."""
    stem = header.path.stem.lower()
    beside = siblings(header.path)
    found = [
        path
        for name, path in beside.items()
        if name == stem
        or (
            name.rpartition(".")[0] == stem
            and not name.endswith(_SIDECARS)
            and f"{name}.hdr" not in beside
        )
    ]
    suffixes = (".tif", ".tiff") if size is None else _DATA_SUFFIXES
    usual = [path for path in found if path.name.lower()[len(stem) :] in suffixes]
    fitting = [path for path in found if path.stat().st_size == size]
    found = [path for path in usual if path in fitting] or fitting or usual or found
    if not found:
        raise ReadError(
            f"{header.path.name} is only a header: its data file, such as {header.path.stem}.img, "
            "is not beside it. Put the two in one folder."
        )
    if len(found) > 1 and found[0].name.lower() != stem:
        raise ReadError(
            f"{header.path.name} could describe several files: "
            f"{list_some([path.name for path in found])}. Name the data file instead."
        )
    return found[0]
