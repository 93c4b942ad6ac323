"""A sheet of an Excel or OpenDocument workbook to rows."""

import pickle
from collections.abc import Iterator
from functools import partial
from itertools import chain, compress, count, islice, repeat
from operator import ne
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from textdwv.errors import InputError
from textdwv.labels import key
from textdwv.sources.isolation import isolated
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Frame
from textdwv.sources.tables.cells import SAMPLE_ROWS, Row, Table, as_text, paged
from textdwv.sources.tables.delimited import layout

MAX_BLANK_COLUMN = 256  # Empty columns further right only lead up to a stray cell.

_REMEDY = "Delete any stray cell far from the table, name one --sheet, or save it as CSV."


def read(path: str, options: ReadOptions) -> Table:
    note, pickled = isolated(_load, path, options.sheet, format="a workbook", remedy=_REMEDY)
    rows = chain.from_iterable(map(pickle.loads, pickled))
    sample = list(islice(rows, SAMPLE_ROWS))
    header, start = layout([list(map(as_text, row)) for row in sample], options.header)
    pages = paged((row, row) for row in chain(sample[start:], rows))
    return Table(
        Frame("xlsx", tuple(header), sample[:start]), partial(_row, header), pages, header, note
    )


def _row(header: list[str], cells: list[object]) -> Row:
    """Cells beyond the header keep their columns' numbers."""
    stray = enumerate(cells[len(header) :], len(header) + 1)
    return Row(dict(zip(header, cells, strict=False)) | {str(n): x for n, x in stray if x != ""})


def _load(path: str, wanted: str | None) -> tuple[str, list[bytes]]:
    """Return a note on the chosen sheet, and its rows in pickled pages, which take less room."""
    with open(path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if wanted and not (names := [name for name in book.sheet_names if key(name) == key(wanted)]):
        choices = " or ".join(map(repr, book.sheet_names))
        raise InputError(f"There is no sheet {wanted!r}. Give --sheet {choices}.")
    sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in names or book.sheet_names)
    sheet = max(sheets, key=lambda sheet: sum(1 for _ in _filled_rows(sheet)))
    used = set(range(min(sheet.width, MAX_BLANK_COLUMN)))
    for row in _filled_rows(sheet) if sheet.width > MAX_BLANK_COLUMN else ():
        used.update(compress(count(), map(ne, row, repeat(""))))
    columns = sorted(used)
    rows = ([_value(row[n]) for n in columns] for row in _filled_rows(sheet))
    pages = iter(lambda: list(islice(rows, SAMPLE_ROWS)), [])
    return f"sheet {sheet.name!r}" * (len(book.sheet_names) > 1), list(map(pickle.dumps, pages))


def _filled_rows(sheet: Any) -> Iterator[list[Any]]:
    rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
    return (row for row in rows if any(str(cell).strip() for cell in row if cell != ""))


def _value(cell: object) -> object:
    """A workbook stores every number as a float."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return cell.value if isinstance(cell, CellError) else cell
