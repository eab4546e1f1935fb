"""Pictures and arrays as text for a page, each within its share of the page's size."""

import base64
import io
import zlib
from typing import Any

import numpy as np
from PIL import Image

from cubespot.report.overlay import Overlay
from cubespot.report.palette import NO_DATA, heat

_LOSSLESS_PIXELS = 400_000
_MISSING = 2**16 - 1


def data_url(kind: str, content: bytes) -> str:
    """An image as an address that needs no network."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def flattened(rgba: np.ndarray) -> Image.Image:
    """An RGB image, with the map's own background where there is no data."""
    image = Image.new("RGB", rgba.shape[1::-1], NO_DATA)
    top = Image.fromarray(rgba)
    image.paste(top, mask=top)
    return image


def pack_picture(rgba: np.ndarray, most_bytes: int) -> str:
    """A PNG if it is small, otherwise the best JPEG that fits."""
    image, file = flattened(rgba), io.BytesIO()
    if image.width * image.height <= _LOSSLESS_PIXELS:
        image.save(file, "png", compress_level=3)
        return data_url("png", file.getvalue())
    for quality in (88, 70, 45, 20):
        file = io.BytesIO()
        # Colour is kept for every pixel, as a target may be no larger than one.
        image.save(file, "jpeg", quality=quality, subsampling=0)
        if file.tell() <= most_bytes:
            break
    return data_url("jpeg", file.getvalue())


def pack_array(array: np.ndarray) -> str:
    """Little-endian bytes, deflated, in base 64."""
    raw = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(deflater.compress(raw.tobytes()) + deflater.flush()).decode()


def pack_overlay(overlay: Overlay, most_bytes: int) -> dict[str, Any]:
    """The overlay, made coarser until it fits."""
    levels = pack_array(overlay.levels)
    materials = pack_array(overlay.materials) if len(overlay.thresholds) > 1 else ""
    if (len(levels) + len(materials)) * 3 / 4 > most_bytes:
        return pack_overlay(overlay.pooled(2), most_bytes)
    return {
        "shape": overlay.levels.shape,
        "step": overlay.step,
        "levels": levels,
        "materials": materials,
        "colours": overlay.colours.tolist(),
        "ramp": heat(np.linspace(0, 1, 11)).tolist(),
    }


def pack_spectra(spectra: np.ndarray) -> dict[str, Any]:
    """(n, bands) spectra as 16-bit codes, each between its own lowest and highest value."""
    known = np.isfinite(spectra)
    values = np.where(known, spectra, 0).astype(float)
    low, unit = values.min(axis=1), np.ptp(values, axis=1) / (_MISSING - 1)
    codes = np.round((values - low[:, None]) / np.where(unit > 0, unit, 1)[:, None])
    codes = np.where(known, codes, _MISSING).astype(np.uint16)
    return {"low": low.tolist(), "unit": unit.tolist(), "codes": pack_array(codes)}
