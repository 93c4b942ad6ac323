"""CSV and its relatives: the separator and the rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from textdwv.sources.raw import MAX_MESSAGE_BYTES
from textdwv.sources.tables.cells import SAMPLE_ROWS, Row, is_ham_or_spam
from textdwv.sources.tables.layout import MAX_TITLE_ROWS, Cells, count_names, layout

SEPARATORS = "\t;|,"  # Rarest in prose first, which settles ties.
SAMPLE_LINES = 300


def read(lines: Iterator[str]) -> tuple[list[str], Iterator[Row]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))
    opening = list(islice(lines, SAMPLE_LINES))
    declared = opening and re.fullmatch(r'(?i)"?sep=(.)"?\s*', opening[0])  # Excel's hint.
    if declared:
        del opening[0]
    separator = declared[1] if declared else max(SEPARATORS, key=lambda s: _fit(opening, s))
    # Only spaces before a quote need the parser's help; it would eat those after commas in prose.
    padded = re.search(rf'(?m)(?:"|^\w*|\d){re.escape(separator)} +"', "".join(opening))
    records = _records(chain(opening, lines), separator, bool(padded))
    sample = list(islice(records, SAMPLE_ROWS))
    header, start = layout(sample)
    rows = (_row(cells, header, separator) for cells in chain(sample[start:], records))
    # Files that were joined repeat their header.
    return header, (row for row in rows if list(row.cells.values()) != header)


def _records(lines: Iterable[str], separator: str, padded: bool = True) -> Iterator[Cells]:
    """Split lines into records that are not blank. A stray quote spoils no line but its own."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield line

    is_tsv = separator == "\t"
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=padded and not is_tsv, strict=True
            ):
                if is_tsv and len(taken) > 1 and _are_whole_rows(taken, cells):
                    raise csv.Error
                taken.clear()
                if "".join(cells).strip():
                    yield cells
            return
        except csv.Error:
            line, *rest = taken
            again.extendleft(reversed(rest))
            taken.clear()
        line = line.rstrip("\r\n")[:MAX_MESSAGE_BYTES]
        yield line.split(separator) if is_tsv else next(csv.reader([line], delimiter=separator))


def _are_whole_rows(lines: list[str], cells: Cells) -> bool:
    """Most TSV has no quoting, and there two stray quotes can enclose several rows."""
    return len(cells) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)


def _fit(lines: list[str], separator: str) -> tuple[bool, float]:
    """How well a separator explains the lines: it frees known names, or gives even rows."""
    records = list(_records(lines, separator))
    wide = [cells for cells in records if len(cells) > 1]
    if len(wide) <= len(records) / 2 and not any(count_names(cells) > 1 for cells in wide):
        return False, 0.0 if separator == "," else -1.0
    named = any(count_names(cells) > 1 for cells in wide[:MAX_TITLE_ROWS])
    labelled = sum(is_ham_or_spam(cells[0]) or is_ham_or_spam(cells[-1]) for cells in wide)
    even = Counter(map(len, wide)).most_common(1)[0][1]
    return named, (even + labelled) / len(records)


def _row(cells: Cells, header: list[str], separator: str) -> Row:
    surplus = separator.join(["", *cells[len(header) :]]).rstrip(separator + " ")
    return Row({name: cell.lstrip(" ") for name, cell in zip(header, cells, strict=False)}, surplus)
