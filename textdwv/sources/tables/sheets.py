"""A sheet of an Excel or OpenDocument workbook to rows."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from textdwv.errors import InputError
from textdwv.labels import key
from textdwv.sources.raw import Frame
from textdwv.sources.tables.cells import SAMPLE_ROWS, Records, Row, as_text, paged
from textdwv.sources.tables.delimited import layout


def read(name: str, file: IO[bytes], wanted: str | None) -> Records:
    try:
        book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted and not (names := [n for n in book.sheet_names if key(n) == key(wanted)]):
            choices = " or ".join(map(repr, book.sheet_names))
            raise InputError(f"{name} has no sheet {wanted!r}. Give --sheet {choices}.")
        sheets = (
            book.get_sheet_by_name(n, load_merged_cells=False) for n in names or book.sheet_names
        )
        sheet = max(sheets, key=lambda sheet: sheet.height)
    except CalamineError as error:
        raise InputError(f"Cannot read {name}: {error}. Save it again, or as CSV.") from error
    rows = (row for row in (sheet.iter_rows() if sheet.height else ()) if any(_texts(row)))
    sample = list(islice(rows, SAMPLE_ROWS))
    header, start = layout(list(map(_texts, sample)))
    pages = paged((_texts(row), row) for row in chain(sample[start:], rows))
    note = f"sheet {sheet.name!r}" if len(book.sheet_names) > 1 else ""
    frame = Frame("xlsx", tuple(header), sample[:start])
    return Records(partial(_row, header), pages, frame, header, note)


def _texts(row: Sequence[object]) -> list[str]:
    """A workbook stores every number as a float."""
    return [as_text(int(x) if isinstance(x, float) and x.is_integer() else x).strip() for x in row]


def _row(header: list[str], cells: list[str]) -> Row:
    return Row(dict(zip(header, cells, strict=False)))
