"""CSV, TSV, JSON and JSON Lines as named columns and a stream of rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from textdwv.errors import InputError
from textdwv.sources.decoding import is_binary, lines
from textdwv.sources.stream import Stream
from textdwv.sources.tables import delimited, records
from textdwv.sources.tables.cells import SAMPLE_ROWS, Row

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[{"\]]|$))')


class Table(NamedTuple):
    """Without a header, the columns are "1", "2" and so on. Blank rows are left out."""

    columns: list[str]
    sample: list[Row]  # The first rows, to judge the columns by.
    rows: Iterator[Row]  # All rows, the sample included.


def read_table(name: str, stream: Stream) -> Table:
    """Read a table from an open stream, whatever its separator, encoding and title rows."""
    if is_binary(stream.head):
        raise InputError(f"{name} is not a text file. Save the table as CSV.")
    return parse_table(name, lines(stream.chunks()))


def parse_table(name: str, text: Iterator[str]) -> Table:
    opening = list(islice(text, 50))
    text = chain(opening, text)
    if is_json("".join(opening)) or re.search(r"(?i)\.(?:nd)?jsonl?(?:\.\w+)?$", name):
        rows = records.read(name, text)
        sample = list(islice(rows, SAMPLE_ROWS))
        columns = list(dict.fromkeys(key for row in sample for key in row.cells))
    else:
        columns, rows = delimited.read(text)
        sample = list(islice(rows, SAMPLE_ROWS))
    return Table(columns, sample, chain(sample, rows))


def is_json(opening: str) -> bool:
    return bool(_JSON_START.match(opening))
