"""Tell the format of a text by its content, and hand it to that format's module."""

from pathlib import Path

from cubespot.core.spectrum import Spectrum
from cubespot.io.spectra.foreign import refuse_foreign_text
from cubespot.io.spectra.jcamp import JCAMP_RECORD, read_jcamp
from cubespot.io.spectra.profiles import GEOJSON_TYPE, read_geojson
from cubespot.io.spectra.roi import ROI_EXPORT, read_rois
from cubespot.io.spectra.text import read_table
from cubespot.io.spectra.usgs import RECORD_TITLE, read_usgs

_HEAD_LETTERS = 20_000


def read_any_text(path: Path, text: str, sheet: str = "") -> list[Spectrum]:
    """`sheet` names the text, where it is one of several in a workbook."""
    head = text[:_HEAD_LETTERS]
    if RECORD_TITLE.match(head):
        return [read_usgs(path, text)]
    if GEOJSON_TYPE.search(head):
        return read_geojson(path, text)
    if JCAMP_RECORD.search(head):
        return read_jcamp(path, text)
    if ROI_EXPORT.search(head):
        return read_rois(path, text)
    refuse_foreign_text(path.name, head)
    return read_table(path, text, sheet)
