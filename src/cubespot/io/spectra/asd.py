"""Binary files of ASD FieldSpec instruments."""

import re
import struct
from pathlib import Path

import numpy as np

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.reading import MAX_TEXT_BYTES, check_size
from cubespot.io.units import to_bands, without_markers

ASD_SIGNATURE = re.compile(rb"ASD|as[2-9d]")
_HEADER_BYTES = 484
_REFLECTANCE = 1
_TYPES = {0: "<f4", 1: "<i2", 2: "<f8"}


def read_asd(path: Path) -> Spectrum:
    """Reflectance: the target's counts over those of the white reference, stored after them."""
    check_size(path.name, path.stat().st_size, MAX_TEXT_BYTES)
    data = path.read_bytes()
    first, step, number_type = struct.unpack_from("<ffB", data, 191)
    (count,) = struct.unpack_from("<H", data, 204)
    stored = np.frombuffer(data, _TYPES[number_type], count, _HEADER_BYTES)
    values, end = without_markers(stored), _HEADER_BYTES + stored.nbytes
    # The first version has no reference block, and holds the ratio itself.
    if not (data.startswith(b"ASD") and data[186] == _REFLECTANCE):
        if data.startswith(b"ASD") or not any(data[end : end + 2]):
            raise ReadError(
                f"{path.name} has no white reference, so it gives no reflectance. "
                "Export the spectrum as reflectance in text form."
            )
        (comment,) = struct.unpack_from("<H", data, end + 18)
        white = without_markers(np.frombuffer(data, stored.dtype, count, end + 20 + comment))
        values = values / np.where(np.abs(white) > 1e-30, white, np.nan)
    bands, notes = to_bands(first + step * np.arange(count), units="nm")
    return Spectrum(values, bands.wavelengths, path.stem, "reflectance", notes=(*notes,))
