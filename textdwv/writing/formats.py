"""A writer for each format. It takes documents in the form in which that format holds them."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import isfinite
from typing import IO, Any

from textdwv.errors import InputError, needs_extra
from textdwv.sources.batch import Found, Span, SpanReader
from textdwv.sources.raw import Frame
from textdwv.sources.stream import SUFFIXES, library

ARROW_FORMATS = ("parquet", "arrow", "arrow stream")
ROW_GROUP_BYTES = 64 << 20

_ENVELOPE = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
_FROM_LINE = re.compile(rb"(?m)^(?=>*+From )")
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


class Writer(ExitStack):
    """Writes lines of text as they are. Open any of these with ``writer``."""

    def __init__(self, file: IO[bytes], frame: Frame) -> None:
        super().__init__()
        self.file, self.frame, self._owed = file, frame, b""

    def start(self) -> None:
        self._put(BOM_UTF8 * self.frame.has_mark + self.frame.head)

    def write(self, items: Any) -> None:
        if data := b"".join(items):
            self._put(self._owed + data)
            self._owed = b"" if data.endswith((b"\n", b"\r")) else b"\n"

    def finish(self) -> None:
        pass

    def _put(self, data: bytes) -> None:
        encoding = self.frame.encoding
        self.file.write(data.decode().encode(encoding) if encoding else data)


class _Json(Writer):
    def start(self) -> None:
        self._put(b"[")

    def write(self, items: Sequence[object]) -> None:
        for row in items:
            self._put(self._owed + b"\n" + as_json(row).encode(errors="backslashreplace"))
            self._owed = b","

    def finish(self) -> None:
        self._put(b"\n]\n")


class _Mbox(Writer):
    """A message that lay in no mbox gets an envelope, and the quoting that can be undone."""

    def start(self) -> None:
        self._reader = self.enter_context(SpanReader())

    def write(self, items: Sequence[Found]) -> None:
        for found in items:
            if found.original:
                envelope, *rest = (_bytes(piece, self._reader) for piece in found.original)
                data = (envelope or _ENVELOPE) + b"".join(rest)
            else:
                message = _FROM_LINE.sub(b">", whole(found, self._reader))
                data = _ENVELOPE + message + b"\n" * (2 - message.endswith(b"\n"))
            self._put(self._owed + data)
            is_closed = data.endswith((b"\n\n", b"\n\r\n"))
            self._owed = b"" if is_closed else b"\n" * (2 - data.endswith(b"\n"))


class _Arrow(Writer):
    def start(self) -> None:
        from pyarrow import ipc, parquet

        kinds = {"parquet": parquet.ParquetWriter, "arrow": ipc.new_file}
        new = kinds.get(self.frame.format, ipc.new_stream)
        self._writer = self.enter_context(new(self.file, self.frame.head))
        self._waiting: list[Any] = []
        self._size = 0

    def write(self, items: Any) -> None:
        if len(items):
            self._waiting += items.to_batches()
            self._size += items.nbytes
        if self._size >= ROW_GROUP_BYTES:
            self.finish()

    def finish(self) -> None:
        from pyarrow import Table

        if self._waiting:
            self._writer.write_table(Table.from_batches(self._waiting, self.frame.head))
        self._waiting, self._size = [], 0


class _Workbook(Writer):
    """The cells' values. Text is never a formula."""

    def start(self) -> None:
        from tempfile import TemporaryDirectory

        with needs_extra("formats", "Writing a workbook"):
            from xlsxwriter import Workbook

        folder = self.enter_context(TemporaryDirectory(prefix="textdwv-"))
        self._book = Workbook(
            self.file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        )
        self._styles = {k: self._book.add_format({"num_format": x}) for k, x in _SHOWN_AS.items()}
        self._sheet, self._row = self._book.add_worksheet(), 0
        self.write(self.frame.head)

    def write(self, items: Sequence[Sequence[object]]) -> None:
        for cells in items:
            for column, value in enumerate(cells):
                if value not in (None, "") and self._cell(self._row, column, value):
                    raise InputError(
                        f"Row {self._row + 1:,} is past a workbook's limits of 1,048,576 rows, "
                        "16,384 columns and 32,767 characters a cell. Write another format."
                    )
            self._row += 1

    def finish(self) -> None:
        self._book.close()

    def _cell(self, row: int, column: int, value: Any) -> int:
        """Write a value, or its text if a workbook would alter it. Return XlsxWriter's status."""
        if isinstance(value, bool):
            return self._sheet.write_boolean(row, column, value)
        if (isinstance(value, float) and isfinite(value)) or (
            isinstance(value, int | Decimal) and len(str(value)) <= 15
        ):
            return self._sheet.write_number(row, column, value)
        style = self._styles.get(type(value))
        if style and not getattr(value, "tzinfo", None) and getattr(value, "year", 1901) > 1900:
            return self._sheet.write_datetime(row, column, value, style)
        text = as_text(value).encode(errors="replace").decode()
        if text.startswith("<r>"):  # XlsxWriter would take it for its own markup.
            return self._sheet.write_rich_string(row, column, "<", "r", text[2:])
        return self._sheet.write_string(row, column, text)


_WRITERS = {"json": _Json, "mbox": _Mbox, "xlsx": _Workbook} | dict.fromkeys(ARROW_FORMATS, _Arrow)


@contextmanager
def writer(file: IO[bytes], frame: Frame) -> Iterator[Writer]:
    with _WRITERS.get(frame.format, Writer)(file, frame) as opened:
        opened.start()
        yield opened
        opened.finish()


@contextmanager
def compressed(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    """Compress what is written, if the file's name asks for it."""
    compression = SUFFIXES.get(name.rpartition(".")[2].lower())
    with library(compression).open(file, "wb") if compression else nullcontext(file) as opened:
        yield opened


def whole(found: Found, reader: SpanReader) -> bytes:
    """Return all of a document's bytes, or refuse if only a part was read."""
    content = found.original[0] if found.original else found.content
    if isinstance(content, str) or (found.error and isinstance(content, bytes)):
        raise InputError(
            f"Cannot copy a document from here. {found.error or ''} Select from a plain file."
        )
    return _bytes(content, reader)


def _bytes(piece: bytes | Span, reader: SpanReader) -> bytes:
    return piece if isinstance(piece, bytes) else reader.at(piece, piece[1], piece[2])
