"""Damaged exports give spectra or one of our own errors, and quickly."""

import re
import time
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cubespot.core.errors import ReadError
from cubespot.io.spectra import read_library

JCAMP = "##TITLE=a\n##JCAMP-DX=5\n##XUNITS=nm\n##YFACTOR=0.1\n##FIRSTX=400\n##LASTX=450\n"
ROI = "; ROI name: a\n; ROI npts: 2\n; ID X Y B1 B2 B3\n"
TEXTS = [
    JCAMP + "##NPOINTS=6\n##XYDATA=(X++(Y..Y))\n400 A0 J % T\n430 A1 B C\n##END=\n",
    JCAMP + "##XYPOINTS=(XY..XY)\n400, 1; 420, 2\n450, 3\n##END=\n",
    ROI + "1 2 3 0.1 0.2 0.3\n2 3 3 0.2 0.2 0.4\n",
    '{"features": [{"properties": {"name": "a", "p": {"y": [1, 2], "x": [400, 500]}}}]}',
    "nm;sample;dark;reference\n400;1200;80;5000\n500;1500;81;6000\n600;900;80;5500\n",
    "a,,b,\ncm-1,Abs,cm-1,Abs\n9000,0.5,9000,0.4\n8000,0.6,8000,0.3\n7000,0.2,7000,0.1\n",
    "12500\t0.1\n10000\t0.2\n7500\t0.3\n5000\t0.2\n",
]
PIECES = [*'{}[]=,;"\n\t .-%#:?', "", "0", "-1", "nan", "null", "1e308", "1e-320", "9" * 30, "²"]
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 2), st.sampled_from(PIECES)), max_size=5
)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.sampled_from(TEXTS), edits=EDITS)
def test_edited_exports(tmp_path, text, edits):
    tokens = re.findall(r"[\w.]+|\W", text)
    for place, length, piece in edits:
        start = place % (len(tokens) + 1)
        tokens[start : start + length] = [piece]
    (tmp_path / "a.txt").write_text("".join(tokens), encoding="utf-8")
    try:
        library = read_library(tmp_path / "a.txt")
    except ReadError as error:
        assert error.__cause__ is None
    else:
        assert all(s.wavelengths is None or s.wavelengths.size == s.values.size for s in library)


@pytest.mark.parametrize("start", ["", JCAMP + "##XYDATA=(X++(Y..Y))\n", ROI[:29], "x,"])
@pytest.mark.parametrize("unit", ["1", "1.", "x ", "; ", "(", "[", "<a ", "#\n", "ROI name:\n"])
def test_long_repeats_take_little_time(tmp_path, start, unit):
    (tmp_path / "a.txt").write_text(start + unit * (30_000 // len(unit)) + "\n1,1\n##END=")
    began = time.process_time()
    with suppress(ReadError):
        read_library(tmp_path / "a.txt")
    assert time.process_time() - began < 2
