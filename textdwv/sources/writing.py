"""Documents into one file of their own format, as their sources held them."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from itertools import groupby
from typing import IO, Any

from textdwv.errors import InputError, needs_extra
from textdwv.sources.batch import Found, Span, SpanReader
from textdwv.sources.raw import Frame

BINARY_FORMATS = ("xlsx", "parquet", "arrow", "arrow stream")
ROW_GROUP_BYTES = 64 << 20

_ENVELOPE = b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n"
_FROM_LINE = re.compile(rb"(?m)^(?=>*+From )")


class Writer:
    """For the formats that are lines of text."""

    def __init__(self, file: IO[bytes], frame: Frame) -> None:
        self._file, self._frame, self._owed = file, frame, b""
        self._start()

    def _start(self) -> None:
        self._put(BOM_UTF8 * self._frame.has_mark + self._frame.head)

    def write(self, originals: Sequence[Any]) -> None:
        """Append documents that come from one file."""
        if data := b"".join(originals):
            self._put(self._owed + data)
            self._owed = b"" if data.endswith((b"\n", b"\r")) else b"\n"

    def finish(self) -> None:
        pass

    def _put(self, data: bytes) -> None:
        encoding = self._frame.encoding
        self._file.write(data.decode().encode(encoding) if encoding else data)
        self._file.flush()


class _Json(Writer):
    def _start(self) -> None:
        self._put(b"[")

    def write(self, originals: Sequence[Any]) -> None:
        for row in originals:
            text = json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace")
            self._put(self._owed + b"\n" + text)
            self._owed = b","

    def finish(self) -> None:
        self._put(b"\n]\n")


class _Mbox(Writer):
    """A message that lay in no mbox gets an envelope, and the quoting that can be undone."""

    def write(self, originals: Sequence[Found]) -> None:
        with SpanReader() as reader:
            for found in originals:
                if found.original:
                    envelope, *rest = (_bytes(piece, reader) for piece in found.original)
                    data = (envelope or _ENVELOPE) + b"".join(rest)
                else:
                    message = _FROM_LINE.sub(b">", whole(found, reader))
                    data = _ENVELOPE + message + b"\n" * (2 - message.endswith(b"\n"))
                self._put(self._owed + data)
                is_closed = data.endswith((b"\n\n", b"\n\r\n"))
                self._owed = b"" if is_closed else b"\n" * (2 - data.endswith(b"\n"))


class _Columnar(Writer):
    def _start(self) -> None:
        from pyarrow import ipc, parquet

        kinds = {"parquet": parquet.ParquetWriter, "arrow": ipc.new_file}
        self._writer = kinds.get(self._frame.format, ipc.new_stream)(self._file, self._frame.head)
        self._waiting: list[Any] = []
        self._size = 0

    def write(self, originals: Sequence[tuple[Any, int]]) -> None:
        for _, group in groupby(originals, lambda original: id(original[0])):
            batches, rows = zip(*group, strict=True)
            self._waiting.append(_taken(batches[0], list(rows)))
            self._size += self._waiting[-1].get_total_buffer_size()
        if self._size >= ROW_GROUP_BYTES:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        from pyarrow import Table

        if self._waiting:
            self._writer.write_table(Table.from_batches(self._waiting, self._frame.head))
        self._waiting, self._size = [], 0


class _Workbook(Writer):
    """The cells' values, without their formulas and styles."""

    def _start(self) -> None:
        with needs_extra("formats", "Writing a workbook"):
            from xlsxwriter import Workbook

        choices = {"strings_to_formulas": False, "strings_to_urls": False, "constant_memory": True}
        self._book = Workbook(self._file, choices | {"default_date_format": "yyyy-mm-dd hh:mm:ss"})
        self._sheet, self._rows = self._book.add_worksheet(), 0
        self.write(self._frame.head)

    def write(self, originals: Sequence[list[object]]) -> None:
        for row in originals:
            if self._sheet.write_row(self._rows, 0, row):
                raise InputError("The rows do not fit in a sheet. Save the tables as CSV.")
            self._rows += 1

    def finish(self) -> None:
        self._book.close()


_WRITERS: dict[str, type[Writer]] = {
    "json": _Json, "mbox": _Mbox, "xlsx": _Workbook,
    "parquet": _Columnar, "arrow": _Columnar, "arrow stream": _Columnar,
}  # fmt: skip


def writer(file: IO[bytes], frame: Frame) -> Writer:
    return _WRITERS.get(frame.format, Writer)(file, frame)


def whole(found: Found, reader: SpanReader) -> bytes:
    """Return all of a document's bytes, or refuse: a part of one must not pass for the whole."""
    content = found.original[0] if found.original else found.content
    if isinstance(content, str) or (found.error and isinstance(content, bytes)):
        raise InputError(
            f"Cannot copy a document from here. {found.error or ''} Select from a plain file."
        )
    return _bytes(content, reader)


def _taken(batch: Any, rows: list[int]) -> Any:
    """Arrow cannot take rows from the "view" types that Polars writes, so those are rebuilt."""
    import pyarrow as pa

    columns = [
        pa.array([column[row].as_py() for row in rows], column.type)
        if "_view" in str(column.type)
        else column.take(rows)
        for column in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def _bytes(piece: bytes | Span, reader: SpanReader) -> bytes:
    return piece if isinstance(piece, bytes) else reader.at(piece, piece[1], piece[2])
