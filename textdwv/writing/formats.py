"""Pages of documents to a file. Each format takes them in the form in which it holds them."""

import csv
import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from math import isfinite
from types import SimpleNamespace
from typing import IO, Any

from textdwv.errors import InputError, needs_extra
from textdwv.sources.raw import Frame

ARROW_FORMATS = ("parquet", "arrow", "arrow stream")
ROW_GROUP_BYTES = 64 << 20

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
# Where ";" is the list separator, a spreadsheet starts a new cell there, whatever the quoting.
_INNER_FORMULA = re.compile(r'([;\t\n][ "]*+)(?=[=+@]|-[^\s-])')
_SHOWN_AS = {
    datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss",
}  # fmt: skip


def as_text(value: object) -> str:
    """Return a value as a cell of text. Bytes that are no UTF-8 become base64.

    >>> as_text(None), as_text(True), as_text({"a": [1]}), as_text(b"\\xff")
    ('', 'true', '{"a": [1]}', '/w==')
    """
    if isinstance(value, bool | dict | list):
        return as_json(value)
    if not isinstance(value, bytes):
        return "" if value is None else str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        from base64 import b64encode

        return b64encode(value).decode()


def as_json(value: object, ascii: bool = False) -> str:
    """JSON has no NaN or infinity, so those become null."""
    try:
        return _ENCODERS[ascii].encode(value)
    except ValueError:
        lenient = json.dumps(value, default=as_text)
        return as_json(json.loads(lenient, parse_constant=lambda _: None), ascii)


_ENCODERS = [
    json.JSONEncoder(ensure_ascii=ascii, allow_nan=False, check_circular=False, default=as_text)
    for ascii in (False, True)
]


def csv_cell(value: object) -> str:
    """Return a value's text, with an apostrophe before any that a spreadsheet would run."""
    text = as_text(value)
    if not isinstance(value, str | bytes | list | dict) or _NUMBER.fullmatch(text):
        return text
    return "'" * bool(_FORMULA.match(text)) + _INNER_FORMULA.sub(r"\1'", text)


def csv_lines(rows: Iterable[Iterable[object]], separator: str = ",") -> bytes:
    r"""Lines end in LF. Python quotes a lone CR only where it is part of the line end.

    >>> csv_lines([["a\rb", 1]])
    b'"a\rb",1\n'
    """
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), delimiter=separator).writerows(rows)
    return "".join([f"{line[:-2]}\n" for line in lines]).encode(errors="replace")


def write(file: IO[bytes], frame: Frame, pages: Iterable[Any]) -> None:
    """Write a whole file. A page is an Arrow table, or a list of rows or of encoded lines."""
    if frame.format in ARROW_FORMATS:
        _write_arrow(file, frame, pages)
    elif frame.format == "xlsx":
        _write_workbook(file, chain(frame.head, chain.from_iterable(pages)))
    else:
        for data in _json(pages) if frame.format == "json" else _lines(frame, pages):
            file.write(data.decode().encode(frame.encoding) if frame.encoding else data)


def _lines(frame: Frame, pages: Iterable[Sequence[bytes]]) -> Iterator[bytes]:
    """A file's last line may lack its end, which it gets only if another line follows."""
    yield BOM_UTF8 * frame.has_mark + frame.head
    line_end = b""
    for data in filter(None, map(b"".join, pages)):
        yield line_end + data
        line_end = b"" if data.endswith((b"\n", b"\r")) else b"\n"


def _json(pages: Iterable[Sequence[object]]) -> Iterator[bytes]:
    yield b"["
    for number, row in enumerate(chain.from_iterable(pages)):
        yield (b",\n" if number else b"\n") + as_json(row).encode(errors="backslashreplace")
    yield b"\n]\n"


def _write_arrow(file: IO[bytes], frame: Frame, pages: Iterable[Any]) -> None:
    from pyarrow import Table, ipc, parquet

    kinds = {"parquet": parquet.ParquetWriter, "arrow": ipc.new_file}
    with kinds.get(frame.format, ipc.new_stream)(file, frame.head) as writer:
        group, size = [], 0
        for page in filter(len, pages):
            group += page.to_batches()
            if (size := size + page.nbytes) >= ROW_GROUP_BYTES:
                writer.write_table(Table.from_batches(group, frame.head))
                group, size = [], 0
        if group:
            writer.write_table(Table.from_batches(group, frame.head))


def _write_workbook(file: IO[bytes], rows: Iterable[Sequence[object]]) -> None:
    """Write the cells' values. Text is never a formula."""
    from shutil import copyfileobj
    from tempfile import TemporaryDirectory

    with needs_extra("formats", "Writing a workbook"):
        from xlsxwriter import Workbook

    # XlsxWriter seeks, which a compressed file cannot.
    with TemporaryDirectory(prefix="textdwv-") as folder, open(f"{folder}/book", "w+b") as draft:
        book = Workbook(draft, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        styles = {kind: book.add_format({"num_format": x}) for kind, x in _SHOWN_AS.items()}
        sheet = book.add_worksheet()
        for row, cells in enumerate(rows):
            for column, value in enumerate(cells):
                if value not in (None, "") and _write_cell(sheet, row, column, value, styles):
                    raise InputError(
                        f"Row {row + 1:,} is past a workbook's limits of 1,048,576 rows, "
                        "16,384 columns and 32,767 characters a cell. Write another format."
                    )
        book.close()
        draft.seek(0)
        copyfileobj(draft, file)


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> int:
    """Write a value, or its text if a workbook would alter it. Return XlsxWriter's error code."""
    if isinstance(value, bool):
        return sheet.write_boolean(row, column, value)
    is_short = isinstance(value, int | Decimal) and len(str(value)) <= 15
    if is_short or (isinstance(value, float) and isfinite(value)):
        return sheet.write_number(row, column, value)
    style = styles.get(type(value))
    if style and not getattr(value, "tzinfo", None) and getattr(value, "year", 1901) > 1900:
        return sheet.write_datetime(row, column, value, style)
    text = as_text(value).encode(errors="replace").decode()
    if text.startswith("<r>"):  # XlsxWriter would take it for its own markup.
        return sheet.write_rich_string(row, column, "<", "r", text[2:])
    return sheet.write_string(row, column, text)
