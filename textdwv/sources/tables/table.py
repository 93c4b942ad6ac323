"""A table of any format as named columns and a stream of rows."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from textdwv.errors import UnreadableError
from textdwv.sources.folder import binary_format, split_name
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Frame
from textdwv.sources.stream import Block, Stream, blocks, decode, is_binary
from textdwv.sources.tables import delimited, records
from textdwv.sources.tables.cells import (
    SAMPLE_ROWS,
    Cells,
    Page,
    Row,
    Table,
    flattened,
    is_ham_or_spam,
    is_known_name,
    repeats,
    sample_of,
)

SAMPLE_PAGES = 9  # A page ends at 8 MB.

_DEFAULTS, _OPENING = ReadOptions(), ReadOptions(backslash_escapes=False)
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[{"\]]|$))')
_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def read_table(
    name: str, stream: Stream, options: ReadOptions = _DEFAULTS, partition: Cells | None = None
) -> Table:
    """Read a table from an open stream. Each row also gets the cells of ``partition``."""
    format = binary_format(name, stream.head)
    if format == "workbook":
        from textdwv.sources.tables import sheets

        table = sheets.read(stream.on_disk(), options)
    elif format in ("parquet", "arrow", "arrow stream"):
        from textdwv.sources.tables import columnar

        table = columnar.read(stream.on_disk(), format)
    elif format or (is_binary(stream.head) and not options.lines):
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
    table = _sampled(delimited.read(iter([Block(lines, [b""] * len(lines))]), _OPENING))
    names, rows = table.header, list(table.rows)
    even = sum(len(row.cells) == len(names) and not row.surplus for row in rows)
    if len(names) == 1:
        return names[0].casefold() == "text" and even > 0
    columns = sample_of(table).values()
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
    pages = (Page(*block) for block in blocks(stream))
    if suffix != "csv" and not options.separator and _is_fasttext(opening):
        return Table(Frame("lines"), _labelled_row, pages, ["label", "text"])
    if options.lines:
        return Table(Frame("lines"), _plain_row, pages, ["text"])
    return delimited.read(blocks(stream), options)


def _sampled(table: Table, size: int = SAMPLE_ROWS) -> Table:
    first, sample = list[Page](), list[Cells]()
    while len(sample) < size and len(first) < SAMPLE_PAGES and (page := next(table.pages, None)):
        first += [page] if page.records else []
        rows = map(table.row_of, page.records[: SAMPLE_ROWS - len(sample)])
        sample += (flattened(row.cells) for row in rows)
    return table._replace(sample=sample, pages=chain(first, table.pages))


def _in_partition(partition: Cells, row_of: Callable[[Any], Row], record: Any) -> Row:
    row = row_of(record)
    return row._replace(cells=row.cells | partition | row.cells)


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
