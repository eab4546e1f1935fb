from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cubespot.core.errors import ReadError
from cubespot.io.spectra import read_library, read_spectrum

FIXTURE = [HealthCheck.function_scoped_fixture]


def block(table, count, form="XYDATA=(X++(Y..Y))", **records):
    records = {
        "TITLE": "paint",
        "JCAMP-DX": "4.24 $$ a remark",
        "XUNITS": "NANOMETERS",
        "YUNITS": "REFLECTANCE",
        "FIRSTX": 400,
        "LASTX": 400 + 10 * (count - 1),
        "NPOINTS": count,
    } | records
    lines = "".join(f"##{label}={value}\n" for label, value in records.items())
    return f"{lines}##{form}\n{table}\n##END=\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.jdx"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def lettered(number, positive, negative):
    digits = str(abs(number))
    return (negative if number < 0 else positive)[int(digits[0])] + digits[1:]


def encoded(values, style):
    if style in ("plain", "packed", "exponent"):
        form = {"plain": " {}", "packed": "{:+}", "exponent": " {:.6E}"}[style]
        return "".join(map(form.format, values))
    tokens = [lettered(value, "@ABCDEFGHI", "@abcdefghi") for value in values]
    if "dif" in style:
        tokens[1:] = [lettered(b - a, "%JKLMNOPQR", "%jklmnopqr") for a, b in pairwise(values)]
    if "dup" in style:
        runs = [(token, len([*same])) for token, same in groupby(tokens)]
        tokens = [token + (lettered(n, " STUVWXYZs", "") if n > 1 else "") for token, n in runs]
    return "".join(tokens)


@settings(max_examples=150, suppress_health_check=FIXTURE)
@given(
    values=st.lists(st.integers(-9, 9) | st.integers(-900, 60000), min_size=2, max_size=40),
    style=st.sampled_from(["plain", "packed", "exponent", "sqz", "sqzdup", "dif", "difdup"]),
    width=st.integers(2, 14),
)
def test_every_way_to_write_a_curve(saved, values, style, width):
    extra = "dif" in style  # each line ends with the value that the next starts with
    lines = [
        f"{800 + 20 * start}{encoded(values[start : start + width + extra], style)}"
        for start in range(0, len(values), width)
    ]
    text = block("\n".join(lines), len(values), XFACTOR=0.5, YFACTOR="1E-4")
    spectrum = read_spectrum(saved(text))
    assert (spectrum.name, spectrum.quantity) == ("paint", "reflectance")
    assert_allclose(spectrum.values, np.array(values) / 1e4, atol=1e-12)
    assert_allclose(spectrum.wavelengths, 400 + 10 * np.arange(len(values)))


def test_a_table_compressed_by_hand(saved):
    spectrum = read_spectrum(saved(block("400A0J%Uj2\n450aB?", 8)))
    assert_allclose(spectrum.values, [10, 11, 11, 11, 11, -1, 2, np.nan])


def test_wavenumbers_and_absorbance_under_any_name(saved):
    text = block("10000 1 2\n5000 0", 3, XUNITS="1/CM", YUNITS="Absorbance", FIRSTX=1e4, LASTX=5e3)
    spectrum = read_spectrum(saved(text.lower().replace("\n", "\r\n"), "a.txt"))
    assert_allclose([spectrum.wavelengths, spectrum.values], [[1e3, 4e3 / 3, 2e3], [0.1, 0.01, 1]])


def test_linked_blocks_and_points(saved):
    points = block(
        "4, 1; 5.5, 2\n9, 3", 3, "XYPOINTS=(XY..XY)", XUNITS="MICROMETERS", XFACTOR=0.1, TITLE="b"
    )
    others = block("400 1 2", 2) + block("400 1 2", 2, YUNITS="TRANSMITTANCE")
    first, second = read_library(saved(f"##TITLE=all\n##BLOCKS=3\n{points}{others}##END=\n"))
    assert (first.name, second.name) == ("b", "paint")
    assert_allclose([first.wavelengths, first.values], [[400, 550, 900], [1, 2, 3]])
    assert "passed over" in second.notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (block("400 1 2 3", 4), "NPOINTS"),
        (block("400 1 2 3", 3).replace("##END=", ""), "cut short"),
        (block("400AJJ\n420DJ", 4), "do not add up"),
        (block("400 1 2\n900 3 4", 4), "evenly"),
        (block("400As99999999999", 4), "10,000,000"),
        (block("400 1 2", 2, YFACTOR="much"), "YFACTOR"),
        (block("400 1 2", 2, XUNITS="HZ"), "needs wavelengths"),
        (block("400 1 2", 2, YUNITS="TRANSMITTANCE"), "no reflectance"),
        (block("400 1 2", 2, YUNITS="ABSORBANCE", STATE="gas"), "of a gas"),
        (block("400 1 2", 2, DATATYPE="RAMAN SPECTRUM"), "RAMAN"),
        (block("400,1 410,2", 2, "PEAK TABLE=(XY..XY)"), "peak tables"),
    ],
    ids=range(11),
)
def test_refusals_name_the_cause(saved, text, message):
    with pytest.raises(ReadError, match=message):
        read_library(saved(text))
