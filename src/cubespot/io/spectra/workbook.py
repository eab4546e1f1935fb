"""Excel workbooks: each sheet is read as the text that it would be saved as."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from cubespot.core.errors import ReadError
from cubespot.core.spectrum import Spectrum
from cubespot.io.reading import MAX_TEXT_BYTES, check_size
from cubespot.io.spectra.cells import MAX_CELLS
from cubespot.io.spectra.text_formats import read_any_text


def is_workbook(path: Path) -> bool:
    """Whether a zip archive is an .xlsx file, whatever its name."""
    with zipfile.ZipFile(path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def read_workbook(path: Path) -> list[Spectrum]:
    """The spectra of each visible sheet that has some. Other sheets are named in a note."""
    texts = _sheets(path)
    spectra, problems = [], []
    for title, text in texts.items():
        try:
            spectra += read_any_text(path, text, title if len(texts) > 1 else "")
        except ReadError as error:
            problems.append(error)
    if not spectra:
        raise (problems or [ReadError(f"{path.name} is an empty workbook. Save it again.")])[0]
    notes = [f"A sheet was passed over: {problem}" for problem in problems]
    return [replace(s, notes=(*s.notes, *notes)) for s in spectra]


def _sheets(path: Path) -> dict[str, str]:
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        check_size(path.name, sum(member.file_size for member in archive.filelist), MAX_TEXT_BYTES)
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and other parts that are not read
        path.open("rb") as file,
        closing(load_workbook(file, read_only=True, keep_links=False)) as written,
        closing(load_workbook(file, read_only=True, keep_links=False, data_only=True)) as computed,
    ):
        visible = [sheet for sheet in written.worksheets if sheet.sheet_state == "visible"]
        texts = {s.title: _as_text(_rows(s, computed[s.title], path.name)) for s in visible}
    return {title: text for title, text in texts.items() if text.strip()}


def _rows(written: Any, computed: Any, file: str) -> Iterator[list[object]]:
    """A sheet's values. The results of formulas are those that the file has stored."""
    for sheet in (written, computed):
        sheet.reset_dimensions()  # some writers state a wrong size
    # Lazy, so that a sheet without formulas is parsed once.
    results, cells = enumerate(computed.iter_rows()), 0
    for index, row in enumerate(written.iter_rows()):
        if (cells := cells + len(row) + 1) > MAX_CELLS:
            raise ReadError(f"{file} has a sheet of over {MAX_CELLS:,} cells. Split it.")
        if formulas := [column for column, cell in enumerate(row) if cell.data_type == "f"]:
            row = next(found for place, found in results if place == index)
        for cell in (row[column] for column in formulas):
            if cell.value is None and cell.data_type == "n":
                raise ReadError(
                    f"The formula in cell {cell.coordinate} of {file} has no stored result. "
                    "Open the file in a spreadsheet program and save it again."
                )
        yield [cell.value for cell in row]


def _as_text(rows: Iterator[list[object]]) -> str:
    """Parted by tabs, which leave numbers that were typed as text with commas as they are."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()
