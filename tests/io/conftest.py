import numpy as np
import pytest

ENVI_TYPES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}


@pytest.fixture
def values(rng):
    """A cube whose three sizes differ, so that swapped axes cannot pass."""
    return rng.integers(1, 250, (7, 11, 5)).astype(np.int16)


@pytest.fixture
def envi(tmp_path):
    """Write an ENVI image without cubespot, and give the path of its header."""

    def write(array, extra="", *, interleave="bil", name="scene.img", header=None, offset=0):
        order = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave.lower()]
        (tmp_path / name).write_bytes(b"\1" * offset + array.transpose(order).tobytes())
        path = tmp_path / (header or name.rsplit(".", 1)[0] + ".hdr")
        path.write_text(
            f"ENVI\nlines = {array.shape[0]}\nsamples = {array.shape[1]}\n"
            f"bands = {array.shape[2]}\ndata type = {ENVI_TYPES[array.dtype.str[1:]]}\n"
            f"interleave = {interleave}\nbyte order = {int(array.dtype.str[0] == '>')}\n"
            f"header offset = {offset}\n{extra}\n",
            encoding="utf-8",
        )
        return path

    return write
