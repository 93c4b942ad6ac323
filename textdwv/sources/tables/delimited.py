"""CSV and its relatives: the separator and the rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from textdwv.errors import InputError
from textdwv.sources.decoding import Block
from textdwv.sources.raw import MAX_MESSAGE_BYTES, Frame
from textdwv.sources.tables.cells import SAMPLE_ROWS, Records, Row, is_ham_or_spam, paged
from textdwv.sources.tables.layout import MAX_TITLE_ROWS, Cells, count_names, layout

SEPARATORS = "\t;|,"  # Rarest in prose first, which settles ties.
SAMPLE_LINES = 300
SAMPLE_LINE_CHARS = 50_000
MAX_COLUMNS = 20_000  # Excel has 16,384.
MAX_PASSES = 10  # After a quote that never closes, the lines that it took are read again.


def read(blocks: Iterator[Block], separator: str | None) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))
    unclaimed: deque[bytes] = deque()  # The bytes of the lines that no record has taken yet.

    def texts(block: Block) -> list[str]:
        unclaimed.extend(block.originals)
        return block.texts

    def claim(count: int) -> bytes:
        return unclaimed.popleft() if count == 1 else b"".join([claim(1) for _ in range(count)])

    lines = chain.from_iterable(map(texts, blocks))
    opening, head = list(islice(lines, SAMPLE_LINES)), b""
    if opening and (declared := re.fullmatch(r'(?i)"?sep=(.)"?\s*', opening[0])):  # Excel's hint.
        del opening[0]
        separator, head = separator or declared[1], claim(1)
    starts = [line[:SAMPLE_LINE_CHARS] for line in opening]
    separator = separator or max(SEPARATORS, key=lambda s: _fit(starts, s))
    # Only spaces before a quote need the parser's help; it would eat those after commas in prose.
    padded = re.search(rf'(?m)(?:"|^\w*|\d){re.escape(separator)} +"', "".join(starts))
    claimed = ((c, claim(n)) for c, n in _records(chain(opening, lines), separator, bool(padded)))
    pairs = (pair for pair in claimed if "".join(pair[0]).strip())
    sample = list(islice(pairs, SAMPLE_ROWS))
    if sample and max(len(cells) for cells, _ in sample) > MAX_COLUMNS:
        raise InputError(f"The table has over {MAX_COLUMNS:,} columns. Check its separator.")
    header, start = layout([cells for cells, _ in sample])
    head += b"".join(original for _, original in sample[:start])
    repeated = (
        sample[start - 1][0] if start else None
    )  # Files that were joined repeat their header.
    pages = paged(pair for pair in chain(sample[start:], pairs) if pair[0] != repeated)
    frame = Frame("csv", (separator, *header), head)
    return Records(partial(_row, header, separator), pages, frame, header)


def _records(
    lines: Iterable[str], separator: str, padded: bool = True
) -> Iterator[tuple[Cells, int]]:
    """Yield each record and its number of lines. A stray quote spoils no line but its own."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield line

    is_tsv, done, repeated = separator == "\t", 0, 0
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=separator, skipinitialspace=padded and not is_tsv, strict=True
            ):
                if is_tsv and len(taken) > 1 and _are_whole_rows(taken, cells):
                    raise csv.Error
                yield cells, len(taken)
                done += len(taken)
                taken.clear()
            return
        except csv.Error:
            line, *rest = taken
            again.extendleft(reversed(rest))
            taken.clear()
        done, repeated = done + 1, repeated + len(rest)
        if repeated > MAX_PASSES * (done + len(again)) + SAMPLE_LINES**2:
            raise InputError(f"The table's quotes do not pair, as in line {done}. Export it again.")
        line = line.rstrip("\r\n")[:MAX_MESSAGE_BYTES]
        yield line.split(separator) if is_tsv else next(csv.reader([line], delimiter=separator)), 1


def _are_whole_rows(lines: list[str], cells: Cells) -> bool:
    """Most TSV has no quoting, and there two stray quotes can enclose several rows."""
    return len(cells) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)


def _fit(lines: list[str], separator: str) -> tuple[bool, float]:
    """How well a separator explains the lines: it frees known names, or gives even rows."""
    records = [cells for cells, _ in _records(lines, separator) if "".join(cells).strip()]
    wide = [cells for cells in records if len(cells) > 1]
    if len(wide) <= len(records) / 2 and not any(count_names(cells) > 1 for cells in wide):
        return False, 0.0 if separator == "," else -1.0
    named = any(count_names(cells) > 1 for cells in wide[:MAX_TITLE_ROWS])
    labelled = sum(is_ham_or_spam(cells[0]) or is_ham_or_spam(cells[-1]) for cells in wide)
    even = Counter(map(len, wide)).most_common(1)[0][1]
    return named, (even + labelled) / len(records)


def _row(header: list[str], separator: str, cells: Cells) -> Row:
    row: dict[str, object] = {}
    for name, cell in zip(header, cells):  # noqa: B905
        row[name] = cell.lstrip(" ")
    extra = cells[len(header) :]
    return Row(row, (separator + separator.join(extra)).rstrip(separator + " ") if extra else "")
