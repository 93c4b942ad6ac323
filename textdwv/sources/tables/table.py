"""A table of any format as named columns and a stream of rows."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from textdwv.errors import InputError
from textdwv.sources.folder import binary_format, split_name
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import MAX_MESSAGE_BYTES, Frame
from textdwv.sources.stream import Block, Stream, blocks, decode, is_binary
from textdwv.sources.tables import delimited, records
from textdwv.sources.tables.cells import SAMPLE_ROWS, Page, Records, Row

_DEFAULTS = ReadOptions()
_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[{"\]]|$))')
_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class Table(NamedTuple):
    """Without a header, the columns are "1", "2" and so on. Blank rows are left out."""

    columns: list[str]
    sample: list[Row]  # The first rows, to judge the columns by.
    records: Records  # All rows, the sample included.

    @property
    def rows(self) -> Iterator[Row]:
        return (
            self.records.row_of(record) for page in self.records.pages for record in page.records
        )


def read_table(name: str, stream: Stream, options: ReadOptions = _DEFAULTS) -> Table:
    """Read a table from an open stream, whatever its format, separator, encoding and title rows."""
    format = binary_format(name, stream.head)
    if format == "workbook":
        from textdwv.sources.tables import sheets

        return _sampled(sheets.read(name, stream.seekable(), options.sheet))
    if format in ("parquet", "arrow", "arrow stream"):
        from textdwv.sources.tables import columnar

        return _sampled(columnar.read(name, stream.seekable(), format))
    if format or (is_binary(stream.head) and not options.lines):
        raise InputError(f"{name} is not a text file. Save the table as CSV, or give --encoding.")
    opening = stream.head.decode(errors="replace").removeprefix("\ufeff")
    suffix = split_name(name)[1]
    is_whole = suffix == "json" or (not suffix and opening.lstrip().startswith("["))
    text = blocks(name, stream, records.MAX_DOCUMENT_BYTES if is_whole else MAX_MESSAGE_BYTES)
    found = _text_records(name, opening, text, options)
    has_mark = stream.head.startswith(BOM_UTF8)
    frame = found.frame._replace(has_mark=has_mark, encoding=stream.recoded_from)
    return _sampled(found._replace(frame=frame), 1 if stream.is_live else SAMPLE_ROWS)


def opening_table(head: bytes) -> Table:
    """Read the first bytes of a file as a delimited table."""
    texts = decode(head).splitlines(keepends=True)
    return _sampled(delimited.read(iter([Block(texts, [b""] * len(texts))]), None))


def is_json(opening: str) -> bool:
    return bool(_JSON_START.match(opening))


def _text_records(name: str, opening: str, text: Iterator[Block], options: ReadOptions) -> Records:
    if split_name(name)[1] in ("json", "jsonl", "ndjson") or (
        is_json(opening) and not options.lines
    ):
        return records.read(name, text)
    labelled = split_name(name)[1] != "csv" and not options.separator and is_fasttext(opening)
    if labelled or options.lines:
        return _lines(text, labelled)
    return delimited.read(text, options.separator)


def _sampled(found: Records, size: int = SAMPLE_ROWS) -> Table:
    first, sample = [], list[Row]()
    while len(sample) < size and (page := next(found.pages, None)):
        first.append(page)
        sample += map(found.row_of, page.records[: SAMPLE_ROWS - len(sample)])
    columns = found.columns or list(dict.fromkeys(key for row in sample for key in row.cells))
    return Table(columns, sample, found._replace(pages=chain(first, found.pages)))


def is_fasttext(opening: str) -> bool:
    labelled = [bool(_LABEL.search(line)) for line in opening.strip().splitlines()[:50]]
    return sum(labelled) > len(labelled) / 2 and labelled[0]  # Or else that line is a header.


def _lines(blocks: Iterator[Block], labelled: bool) -> Records:
    pages = (Page(*block) for block in blocks)
    if labelled:
        return Records(_labelled_row, pages, Frame("lines"), ["label", "text"])
    return Records(_plain_row, pages, Frame("lines"), ["text"])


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
