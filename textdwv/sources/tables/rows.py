"""A table's rows as documents."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import methodcaller
from typing import Any

from textdwv.sources.batch import SHARD_DOCUMENTS, Found, State
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import MAX_MESSAGE_BYTES, Packed, Raw
from textdwv.sources.tables.cells import Cells, Row, Table, as_text, cell_at, flattened
from textdwv.sources.tables.columns import MESSAGE_COLUMN, Choice

_TRIMMED: dict[str, Callable[[str], str]] = {"xlsx": str.strip}
_TRIMMED |= dict.fromkeys(("csv", "tsv"), methodcaller("lstrip", " "))
_STATE = State()
_SURPLUS = "The row has more cells than the header. Quote text that holds the separator."
# What our CSV puts before text that a spreadsheet would run.
_APOSTROPHE = re.compile(r"""(^|[;\t\n][ "]*)'(?=\s*[=+\-@＝＋－＠]|\t)""")


@dataclass(frozen=True)
class Rows:
    """A shard of records, which whoever reads it parses."""

    row_of: Callable[[Any], Row]
    choice: Choice
    format: str
    header: Sequence[str]
    dropped: Sequence[str] | None  # Unless it is None, the other cells are kept.
    records: Sequence[Any]
    source: str = ""
    position: int = 0

    @property
    def count(self) -> int:
        return len(self.records)

    def read(self) -> list[Raw]:
        return [
            Raw(data, self.source, position, None, columns, error)
            for position, (data, _, columns, error) in enumerate(self._read(), self.position)
        ]

    def labelled(self, default: str | None) -> Iterator[Found]:
        """Yield the rows with their labels. ``default`` stands in for a column of them."""
        labels = self.choice.labels
        for data, cells, columns, error in self._read():
            yield Found(data, _STATE, labels.label(cells) if labels else default, columns, error)

    def kept_columns(self) -> list[str]:
        names = chain(self.header, *(row.cells for row in map(self.row_of, self.records)))
        return [name for name in dict.fromkeys(names) if name not in (self.dropped or ())]

    def cells(self, number: int) -> Cells:
        """Return all that a row holds, to be written in another format."""
        row = self.row_of(self.records[number])
        if self.format == "xlsx":
            return {name: None if cell == "" else cell for name, cell in row.cells.items()}
        return {"error": row.error} if row.error else self._whole(row)

    def _whole(self, row: Row) -> Cells:
        if not row.surplus:
            return row.cells
        if self.choice.text_is_last:
            return row.cells | {self.header[-1]: f"{row.cells[self.header[-1]]}{row.surplus}"}
        return row.cells | {str(len(self.header) + 1): row.surplus[1:]}

    def _read(self) -> Iterator[tuple[str | bytes, Cells, Cells | None, str | None]]:
        names, _, takes_surplus, is_ours = self.choice
        kept, trimmed = None, _TRIMMED.get(self.format, str)
        for row in map(self.row_of, self.records):
            cells, surplus, error = row
            text = ""
            for name in names:
                if type(cell := cells.get(name)) is not str:
                    cell = as_text(cell_at(cells, name))
                if cell := trimmed(cell):
                    text = f"{text}\n\n{cell}" if text else cell
            if takes_surplus:
                text += surplus
            elif surplus:
                error = _SURPLUS
            if not text and not error and names[-1] not in flattened(cells):
                error = f"The row has no text in {names[-1]!r}."
            if self.dropped is not None:
                kept = {name: x for name, x in self._whole(row).items() if name not in self.dropped}
            data: str | bytes = _APOSTROPHE.sub(r"\1", text) if is_ours else text
            if is_ours and names == [MESSAGE_COLUMN]:
                data = _message(text)
                error = error or (None if data else f"The row's {MESSAGE_COLUMN!r} is damaged.")
            yield data, cells, kept, error


def pages_of(
    table: Table, choice: Choice, options: ReadOptions, source: str, with_originals: bool
) -> Iterator[tuple[Rows, Any]]:
    """Yield a table's shards, each with its rows' originals."""
    pages, dropped, position = table.pages, None, 0
    if options.keep_columns:
        dropped = [] if options.keep_text else choice.text
    elif table.narrowed:
        needed = [*choice.text, *(choice.labels.columns if choice.labels else ())]
        pages = table.narrowed(needed, with_originals)
    for records, originals in pages:
        for start in range(0, len(records), SHARD_DOCUMENTS):
            some = slice(start, start + SHARD_DOCUMENTS)
            rows = Rows(
                table.row_of,
                choice,
                table.frame.format,
                table.header,
                dropped,
                records[some],
                source,
                position,
            )
            yield rows, originals[some]
            position += rows.count


def _message(cell: str) -> bytes:
    """Decode a cell of the review queue, if its record is whole and of a sane size."""
    import zlib
    from base64 import b64decode

    inflater = zlib.decompressobj()
    try:
        packed = Packed(b64decode(cell))
        inflater.decompress(packed.partition(b"\0")[2], MAX_MESSAGE_BYTES)
    except (ValueError, zlib.error):
        return b""
    return packed if inflater.eof else b""
