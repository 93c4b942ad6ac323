"""Tables of plain cells, in CSV or a workbook: the separator, the rows and the header."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.util import find_spec, module_from_spec
from itertools import chain, dropwhile, islice, repeat
from typing import Any, NamedTuple

from textdwv.errors import InputError, UnreadableError
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import MAX_MESSAGE_BYTES, Frame
from textdwv.sources.stream import Page
from textdwv.sources.tables.cells import (
    BODY_NAMES,
    OUR_NAMES,
    SAMPLE_ROWS,
    Row,
    Table,
    as_text,
    is_ham_or_spam,
    is_known_name,
    is_number,
    paged,
    repeats,
)

SEPARATORS = "\t;|,"  # Rarest in prose first, which settles ties.
SAMPLE_LINES = 300
SAMPLE_LINE_CHARS = 50_000
MAX_COLUMNS = 20_000  # Excel has 16,384.
MAX_TITLE_ROWS = 20
MAX_PASSES = 10  # After a quote that never closes, the lines that it took are read again.

Cells = list[str]
Line = tuple[str, bytes]  # Decoded, and as in the file.

# The limit on a cell belongs to the module, so this instance leaves the host program's alone.
_spec: Any = find_spec("_csv")
csv = module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(MAX_MESSAGE_BYTES)


class Dialect(NamedTuple):
    separator: str
    quote: str
    is_padded: bool = True  # Spaces may come before a quote.
    backslashes: bool | None = False  # Whether they escape quotes. None stops where they seem to.


def read_csv(pages: Iterable[Page], options: ReadOptions) -> Table:
    separator = options.separator
    lines: Iterator[Line] = chain.from_iterable(zip(*page, strict=True) for page in pages)
    opening, head = list(islice(lines, SAMPLE_LINES)), b""
    if opening and (declared := re.fullmatch(r'(?i)"?sep=(.)"?\s*', opening[0][0])):
        separator, head = separator or declared[1], opening.pop(0)[1]  # Excel's hint.
    dialect = _dialect([text[:SAMPLE_LINE_CHARS] for text, _ in opening], separator, options)
    separator, quote = dialect[:2]
    pairs = (pair for pair in _records(chain(opening, lines), dialect) if "".join(pair[0]).strip())
    sample = list(zip(*next(paged(pairs)), strict=True))
    if sample and max(len(cells) for cells, _ in sample) > MAX_COLUMNS:
        raise UnreadableError(f"It has over {MAX_COLUMNS:,} columns. Check its separator.")
    header, start = _layout([cells for cells, _ in sample], options.header)
    head += b"".join(original for _, original in sample[:start])
    repeated = sample[start - 1][0] if start else None  # Joined files repeat their header.
    rows = paged(pair for pair in chain(sample[start:], pairs) if pair[0] != repeated)
    frame = Frame("tsv" if separator == "\t" else "csv", (separator, quote, *header), head)
    note = "cells in single quotes (--quote overrides)" * (quote == "'" and not options.quote)
    return Table(frame, partial(_row, header, separator), rows, header, note)


def _dialect(lines: list[str], separator: str | None, options: ReadOptions) -> Dialect:
    text = "".join(lines)
    dialects = (
        Dialect(s, options.quote or _quote(text, s), True, bool(options.backslash_escapes))
        for s in separator or SEPARATORS
    )
    separator, quote, *_ = max(dialects, key=partial(_fit, lines))
    # Only spaces before a quote need the parser's help; it would eat those after commas in prose.
    padded = re.search(rf"(?m)(?:{quote}|^\w*|\d){re.escape(separator)} +{quote}", text)
    return Dialect(separator, quote, bool(padded), options.backslash_escapes)


def _quote(text: str, separator: str) -> str:
    """Return ' if it encloses more cells that need quotes than " does, or one in most rows.

    >>> _quote("a,'Hi, you'", ","), _quote("'a','Hi'", ","), _quote("a,'Tis late", ",")
    ("'", "'", '"')
    """
    edges = re.escape(separator) + r"\r\n"
    double, single = r'"(?:[^"]++|"")*+"', r"'(?:[^'\\]++|''|\\'|\\)*+'"
    cells = re.findall(rf"(?<![^{edges}]) *+((?:{double}|{single})(?![^{edges}])|')", text)
    needed = Counter(x[0] for x in cells if re.search(f"[{edges}{x[0]}]", x[1:-1]))
    unclosed = cells.count("'")  # Apostrophes that start a cell.
    if needed:
        return "'" if needed["'"] > needed['"'] + unclosed else '"'
    enclosed = sum(cell[0] == "'" for cell in cells) - unclosed
    return "'" if enclosed > len(text.splitlines()) / 2 + unclosed else '"'


def read_sheet(path: str, options: ReadOptions) -> Table:
    import pickle

    from textdwv.sources.office import isolated, sheet_rows

    remedy = "Delete any stray cell far from the table, name one --sheet, or save it as CSV."
    note, pickled = isolated(sheet_rows, path, options.sheet, format="a workbook", remedy=remedy)
    rows = chain.from_iterable(map(pickle.loads, pickled))
    sample = list(islice(rows, SAMPLE_ROWS))
    header, start = _layout([list(map(as_text, row)) for row in sample], options.header)
    pages = paged((row, row) for row in chain(sample[start:], rows))
    frame = Frame("xlsx", tuple(header), sample[:start])
    return Table(frame, partial(_sheet_row, header), pages, header, note)


def _sheet_row(header: list[str], cells: list[object]) -> Row:
    """Cells beyond the header keep their columns' numbers."""
    stray = enumerate(cells[len(header) :], len(header) + 1)
    return Row(dict(zip(header, cells, strict=False)) | {str(n): x for n, x in stray if x != ""})


def _records(lines: Iterable[Line], dialect: Dialect) -> Iterator[tuple[Cells, bytes]]:
    """Yield each record's cells and bytes. A stray quote spoils no line but its own."""
    separator, quote, is_padded, backslashes = dialect
    if backslashes:  # Python takes any backslash for an escape, also in "C:\temp".
        lone = re.compile(rf"(\\[{quote}\\])|\\")
        lines = ((lone.sub(lambda x: x[1] or "\\\\", text), data) for text, data in lines)
    source = iter(lines)
    again: deque[Line] = deque()  # Lines that a stray quote took in, to be parsed once more.
    taken: list[Line] = []  # Those of the current record.

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, None):
            taken.append(line)
            yield line[0]

    def checked_bytes() -> bytes:
        """Return the record's bytes, or stop if it needs an option for its backslashes."""
        text, data = taken[0]
        if len(taken) > 1:
            text, data = "".join([line[0] for line in taken]), b"".join([line[1] for line in taken])
        if backslashes is None and escaped in text and _is_escaped(text, separator, quote):
            raise InputError(
                f"Line {done + 1} writes a quote as {escaped}, as Spark does. Add "
                "--backslash-escapes, or --no-backslash-escapes if the backslash is text."
            )
        return data

    is_tsv, escaped, done, repeated = separator == "\t", f"\\{quote}", 0, 0
    escape = "\\" if backslashes else None
    reader = partial(csv.reader, delimiter=separator, quotechar=quote, escapechar=escape)
    while True:
        try:
            for cells in reader(feed(), skipinitialspace=is_padded and not is_tsv, strict=True):
                if is_tsv and len(taken) > 1 and _are_whole_rows(taken, cells):
                    raise csv.Error
                yield cells, checked_bytes()
                done += len(taken)
                taken.clear()
            return
        except csv.Error:
            checked_bytes()
            (line, data), *rest = taken
            again.extendleft(reversed(rest))
            taken.clear()
        done, repeated = done + 1, repeated + len(rest)
        if repeated > MAX_PASSES * (done + len(again)) + SAMPLE_LINES**2:
            raise UnreadableError(f"Its quotes do not pair, as in line {done}. Export it again.")
        line = line.rstrip("\r\n")[:MAX_MESSAGE_BYTES]
        yield line.split(separator) if is_tsv else next(reader([line])), data


def _is_escaped(text: str, separator: str, quote: str = '"') -> bool:
    r"""Whether a record starts well only if backslashes escape its quotes.

    >>> _is_escaped(r'1,"a \"b\""', ","), _is_escaped(r'1,"C:\"', ",")
    (True, False)
    """
    mark, q = re.escape(separator), quote
    doubled = rf" *+{q}(?:[^{q}]++|{q}{q})*+{q}|[^{q}\n{mark}]*+"
    escaped = rf" *+{q}(?:[^{q}\\]++|\\.)*+(?:{q}|\Z)|(?:[^{q}\\\n{mark}]++|\\.)*+"
    is_doubled, is_escaped = (
        re.match(rf"(?s)(?:(?>{cell}){mark})*+(?>{cell})\r?(?:\n|\Z)", text)
        for cell in (doubled, escaped)
    )
    return bool(is_escaped and not is_doubled)


def _are_whole_rows(lines: list[Line], cells: Cells) -> bool:
    """Most TSV has no quoting, and there two stray quotes can enclose several rows."""
    return len(cells) > 1 and all(text.count("\t") == len(cells) - 1 for text, _ in lines)


def _fit(lines: list[str], dialect: Dialect) -> tuple[bool, float]:
    """How well a separator explains the lines: it frees known names, or gives even rows."""
    parsed = _records(zip(lines, repeat(b"")), dialect)
    records = [cells for cells, _ in parsed if "".join(cells).strip()]
    wide = [cells for cells in records if len(cells) > 1]
    if len(wide) <= len(records) / 2 and not any(_count_names(cells) > 1 for cells in wide):
        return False, 0.0 if dialect.separator == "," else -1.0
    named = any(_count_names(cells) > 1 for cells in wide[:MAX_TITLE_ROWS])
    labelled = sum(is_ham_or_spam(cells[0]) or is_ham_or_spam(cells[-1]) for cells in wide)
    even = Counter(map(len, wide)).most_common(1)[0][1]
    return named, (even + labelled) / len(records)


def _row(header: list[str], separator: str, cells: Cells) -> Row:
    extra = cells[len(header) :]
    surplus = (separator + separator.join(extra)).rstrip(separator + " ") if extra else ""
    return Row(dict(zip(header, cells, strict=False)), surplus)


def _count_names(cells: Cells) -> int:
    return sum(is_known_name(cell) and not is_ham_or_spam(cell) for cell in cells)


def _layout(sample: list[Cells], has_header: bool | None) -> tuple[list[str], int]:
    """Return the names of the columns, and the number of the first record of data."""
    if not sample:
        return [], 0
    lone = sample[0][0].strip() if len(sample[0]) == 1 else ""
    if has_header or (
        has_header is None and (lone.casefold() in BODY_NAMES or {*sample[0]} >= OUR_NAMES)
    ):
        return _column_names(sample[0], sample[1:]), 1
    usual, is_prose = _usual_width(sample), _is_prose(sample)
    if has_header is False:
        return [str(n + 1) for n in range(1 if is_prose else usual)], 0
    opening = sample[:MAX_TITLE_ROWS]
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in sample]
    least = min(2, Counter(filled).most_common(1)[0][0])
    full = [n for n, cells in enumerate(opening) if len(cells) >= usual and filled[n] >= least]
    first = full[0] if full else 0
    named = [n for n, cells in enumerate(opening) if _count_names(cells) >= 2]
    named += [n for n, cells in enumerate(opening) if _count_names(cells) and n in full]
    for n in named if is_prose else (*named, first):
        if _is_header(sample[n], sample[n + 1 :], is_first=n <= first):
            return _column_names(sample[n], sample[n + 1 :]), n + 1
    if is_prose:  # A lone word above lines that are nearly all longer is their header.
        words = sum(len(cells) == 1 and cells[0].strip().isidentifier() for cells in sample[1:])
        return ([lone], 1) if lone.isidentifier() and words < (len(sample) - 1) / 10 else (["1"], 0)
    start = next(n for n, cells in enumerate(sample) if len(cells) >= min(usual, 2))
    return [str(n + 1) for n in range(usual)], start


def _usual_width(sample: list[Cells]) -> int:
    """Return the commonest number of cells, or the least if commas in the text explain the rest."""
    widths = Counter(map(len, sample))
    usual = max(widths, key=lambda width: (widths[width], width))
    least = min(width for width in widths if width >= min(usual, 2))
    ragged = widths[usual] < 0.9 * len(sample)
    return (
        least if ragged and _are_clauses([x for cells in sample for x in cells[least:]]) else usual
    )


def _are_clauses(cells: Cells) -> bool:
    """Whether the separators before these cells are mostly punctuation, which a space follows."""
    return sum(cell.startswith(" ") for cell in cells) >= 0.8 * len(cells)


def _is_prose(sample: list[Cells]) -> bool:
    """Whether these are the lines of one column, and any separators in them are punctuation."""
    rows = list(dropwhile(lambda cells: len(cells) == 1, sample))
    wide = [cells for cells in rows if len(cells) > 1]
    if not _are_clauses([cells[1] for cells in wide]):
        return len(wide) < len(sample) / 2
    if len(wide) <= 0.9 * len(rows) or len(wide) <= len(sample) / 2:
        return not wide or not all(is_ham_or_spam(c[0]) or is_ham_or_spam(c[-1]) for c in wide)
    firsts, lasts = [cells[0] for cells in wide], [cells[-1] for cells in wide]
    return len(set(map(len, wide))) > 1 and not any(
        repeats(ends) or not any(" " in cell.strip() for cell in ends) for ends in (firsts, lasts)
    )


def _is_header(cells: Cells, below: list[Cells], is_first: bool) -> bool:
    below = [other for other in below if other != cells]
    columns = [
        (cell.strip(), [other[n].strip() for other in below if n < len(other) and other[n].strip()])
        for n, cell in enumerate(cells)
        if cell.strip()
    ]
    numeric = [bool(values) and all(map(is_number, values)) for _, values in columns]
    if len(cells) > 1 and [name for name, _ in columns] == list(map(str, range(len(columns)))):
        return not all(numeric)  # pandas numbers its columns.
    if _count_names(cells) >= 2:
        return True
    if any(name in values and (repeats(values) or len(values) < 10) for name, values in columns):
        return False
    for name, values in columns:
        if is_number(name) or (is_ham_or_spam(name) and any(map(is_ham_or_spam, values))):
            return False
    if any(len(name.split()) > 4 for name, _ in columns) and not any(numeric):
        return False
    if _count_names(cells):
        return is_first or any(numeric) or any(repeats(values) for _, values in columns)
    if len(columns) == 1:
        return False
    return any(numeric) or all(len(name.split()) <= 2 for name, _ in columns)


def _column_names(cells: Cells, below: list[Cells]) -> list[str]:
    """Number the unnamed columns, and drop those at the end that only catch stray cells."""
    names = [cell.strip() for cell in cells]
    while not names[-1]:
        if sum(bool("".join(row[len(names) - 1 : len(names)])) for row in below) > len(below) / 2:
            break
        names.pop()
    unique: dict[str, None] = {}
    for number, name in enumerate(names, start=1):
        unique[f"{name} {number}".strip() if not name or name in unique else name] = None
    return list(unique)
