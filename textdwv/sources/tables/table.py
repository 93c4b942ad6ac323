"""A table of any format as named columns, and its rows as documents."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import methodcaller
from typing import Any

from textdwv.errors import UnreadableError
from textdwv.sources.folder import binary_format, split_name
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import MAX_MESSAGE_BYTES, SHARD_DOCUMENTS, Found, Frame, Packed, Raw, State
from textdwv.sources.stream import Page, Stream, decode, is_binary, line_pages
from textdwv.sources.tables import delimited, records
from textdwv.sources.tables.cells import (
    SAMPLE_ROWS,
    Cells,
    Row,
    Table,
    flattened,
    is_ham_or_spam,
    is_known_name,
    repeats,
)
from textdwv.sources.tables.columns import MESSAGE_COLUMN, Choice, text_of

SAMPLE_PAGES = 9  # A page ends at 8 MB.

_DEFAULTS, _OPENING = ReadOptions(), ReadOptions(backslash_escapes=False)
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[{"\]]|$))')
_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_TRIMMED: dict[str, Callable[[str], str]] = {"xlsx": str.strip}
_TRIMMED |= dict.fromkeys(("csv", "tsv"), methodcaller("lstrip", " "))
_STATE = State()
_SURPLUS = "The row has more cells than the header. Quote text that holds the separator."
# What our CSV puts before text that a spreadsheet would run.
_APOSTROPHE = re.compile(r"""(^|[;\t\n][ "]*)'(?=\s*[=+\-@＝＋－＠]|\t)""")


def read_table(
    name: str, stream: Stream, options: ReadOptions = _DEFAULTS, partition: Cells | None = None
) -> Table:
    """Read a table from an open stream. Each row also gets the cells of ``partition``."""
    format = binary_format(name, stream.head)
    separator = (options.separator or "").encode()  # Hive's is a control character.
    if format == "workbook":
        table = delimited.read_sheet(stream.on_disk(), options)
    elif format in ("parquet", "arrow", "arrow stream"):
        from textdwv.sources.tables import columnar

        table = columnar.read(stream.on_disk(), format)
    elif format or (is_binary(stream.head.replace(separator, b"")) and not options.lines):
        raise UnreadableError("It is not a text file. Save the table as CSV, or give --encoding.")
    else:
        table, has_mark = _text_table(name, stream, options), stream.head.startswith(BOM_UTF8)
        frame = table.frame._replace(has_mark=has_mark, encoding=stream.recoded_from)
        table = table._replace(frame=frame)
    if partition:
        table = table._replace(row_of=partial(_in_partition, partition, table.row_of))
    return _sampled(table, 1 if stream.is_live else SAMPLE_ROWS)


def looks_like_table(head: bytes) -> bool:
    """Whether text that has no telling file name is a table, and not prose with commas."""
    text = decode(head)
    if _JSON_START.match(text):
        return records.starts_well(text)
    if _is_fasttext(text):
        return True
    lines = text.splitlines(keepends=True)
    table = _sampled(delimited.read_csv([Page(lines, [b""] * len(lines))], _OPENING))
    names, rows = table.header, list(table.rows)
    even = sum(len(row.cells) == len(names) and not row.surplus for row in rows)
    if len(names) == 1:
        return names[0].casefold() == "text" and even > 0
    columns = table.by_column.values()
    return even > len(rows) / 2 and (
        any(is_known_name(name) and " " not in name for name in names)
        or any(cells and all(map(is_ham_or_spam, cells)) for cells in columns)
        or (4 < even == len(rows) and any(map(repeats, columns)))
    )


def _text_table(name: str, stream: Stream, options: ReadOptions) -> Table:
    opening = stream.head.decode(errors="replace").removeprefix("\ufeff")
    suffix = split_name(name)[1]
    if suffix in ("json", "jsonl", "ndjson") or (_JSON_START.match(opening) and not options.lines):
        return records.read(stream, suffix)
    pages = line_pages(stream)
    if suffix != "csv" and not options.separator and _is_fasttext(opening):
        return Table(Frame("lines"), _labelled_row, pages, ["label", "text"])
    if options.lines:
        return Table(Frame("lines"), _plain_row, pages, ["text"])
    return delimited.read_csv(pages, options)


def _sampled(table: Table, size: int = SAMPLE_ROWS) -> Table:
    first, sample = list[Page](), list[Cells]()
    while len(sample) < size and len(first) < SAMPLE_PAGES and (page := next(table.pages, None)):
        first += [page] if page.records else []
        rows = map(table.row_of, page.records[: SAMPLE_ROWS - len(sample)])
        sample += (flattened(row.cells) for row in rows)
    return table._replace(sample=sample, pages=chain(first, table.pages))


def _in_partition(partition: Cells, row_of: Callable[[Any], Row], record: Any) -> Row:
    row = row_of(record)
    return row._replace(cells=row.cells | partition | row.cells)  # Its own come first, and win.


def _is_fasttext(opening: str) -> bool:
    labelled = [bool(_LABEL.search(line)) for line in opening.strip().splitlines()[:50]]
    return sum(labelled) > len(labelled) / 2 and labelled[0]  # Or else that line is a header.


def _plain_row(line: str) -> Row:
    return Row({"text": line.rstrip("\r\n")})


def _labelled_row(line: str) -> Row:
    """
    >>> _labelled_row("__label__a __label__b Some text").cells
    {'label': ['a', 'b'], 'text': 'Some text'}
    """
    pieces = _LABEL.split(line)
    labels = pieces[1::2]
    label = labels[0] if len(labels) == 1 else labels or None
    return Row({"label": label, "text": "".join(pieces[::2]).strip()})


@dataclass(frozen=True)
class Rows:
    """A shard of records, which whoever reads it parses."""

    row_of: Callable[[Any], Row]
    choice: Choice
    format: str
    header: Sequence[str]
    dropped: Sequence[str] | None  # Unless it is None, the other cells are kept.
    source: str
    records: Sequence[Any] = ()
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
        """Return the cells with any beyond the header."""
        if not row.surplus:
            return row.cells
        if self.choice.text_is_last:
            return row.cells | {self.header[-1]: f"{row.cells[self.header[-1]]}{row.surplus}"}
        return row.cells | {str(len(self.header) + 1): row.surplus[1:]}

    def _read(self) -> Iterator[tuple[str | bytes, Cells, Cells | None, str | None]]:
        names, _, takes_surplus, is_ours = self.choice
        kept, trimmed, last = None, _TRIMMED.get(self.format, str), [*names][-1]
        for row in map(self.row_of, self.records):
            cells = self._whole(row)
            text = text_of(cells, names, trimmed)
            error = _SURPLUS if row.surplus and not takes_surplus else row.error
            if not text and not error and last not in flattened(cells):
                error = f"The row has no text in {last!r}."
            if self.dropped is not None:
                kept = {name: x for name, x in cells.items() if name not in self.dropped}
            data: str | bytes = _APOSTROPHE.sub(r"\1", text) if is_ours else text
            if is_ours and last == MESSAGE_COLUMN:
                data = _message(text)
                error = error or (None if data else f"The row's {MESSAGE_COLUMN!r} is damaged.")
            yield data, cells, kept, error


def shards_of(
    table: Table, choice: Choice, options: ReadOptions, source: str, with_originals: bool
) -> Iterator[tuple[Rows, Any]]:
    """Yield a table's shards, each with its rows' originals."""
    pages, dropped, position = table.pages, None, 0
    if options.keep_columns:
        dropped = [] if options.keep_text else list(choice.text)
    elif table.narrowed:
        needed = [*choice.text, *(choice.labels.columns if choice.labels else ())]
        pages = table.narrowed(needed, with_originals)
    empty = Rows(table.row_of, choice, table.frame.format, table.header, dropped, source)
    for page in pages:
        for start in range(0, len(page.records), SHARD_DOCUMENTS):
            some = slice(start, start + SHARD_DOCUMENTS)
            rows = replace(empty, records=page.records[some], position=position)
            yield rows, page.originals[some]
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
