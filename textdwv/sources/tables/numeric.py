"""Tell a table of measurements from a table of texts, and read its rows."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import isfinite
from typing import NamedTuple
from unicodedata import normalize

from textdwv.errors import InputError, naming
from textdwv.sources.folder import Kind
from textdwv.sources.labelling import Labeller, Skip
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Found
from textdwv.sources.stream import Stream, is_pipe
from textdwv.sources.tables import columns
from textdwv.sources.tables.cells import (
    LABEL_NAMES,
    MISSING,
    Sample,
    Table,
    as_text,
    flattened,
    is_known_name,
    label_cells,
    repeats,
    words,
)
from textdwv.sources.tables.table import read_table
from textdwv.sources.tally import Place
from textdwv.sources.tree import look_at

PROSE = 25  # Characters in an average cell, beyond which a column is text and not names or codes.
MIN_COUNTED = 10  # Fewer consecutive numbers may well be measurements.
_NO_NUMBER = MISSING | {"?", "-", "na", "none"}

_PLAIN = str.maketrans("−–", "--", " '’$€£¥%")
_ACCOUNTANTS_MINUS = re.compile(r"\A(?:\((.+)\)|(.+)-)\Z")
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(?:\d*+|[1-9]\d?\d?(?:[{other}]\d\d\d)++)"
        rf"(?:[{mark}]\d*+)?(?:[eE][-+]?\d\d?\d?)?"
    )
    for mark, other in (".,", ",.")
}


class NumericRow(NamedTuple):
    values: Sequence[float]
    label: str
    place: str


class Layout(NamedTuple):
    features: list[str]
    label: str
    unused: list[str]


def numeric_layout(source: object, options: ReadOptions) -> Layout | None:
    """Return the columns of a source if it is a file of measurements."""
    path = os.path.expanduser(source) if isinstance(source, str | os.PathLike) else ""
    is_text = options.text_column or options.lines or options.multi_label
    if is_text or not os.path.isfile(path) or is_pipe(path):
        return None
    if look_at(path) not in (Kind.TABLE, Kind.TEXT):
        return None
    with naming(path), Stream(path, options.encoding) as stream:
        return _layout(read_table(path, stream, options), options)


def _layout(table: Table, options: ReadOptions) -> Layout | None:
    sample = {
        column: kept
        for column, cells in table.by_column.items()
        if (kept := [cell for cell in cells if not is_missing(cell)])
    }
    numeric = [c for c in sample if sum(map(bool, map(marks_of, sample[c]))) > len(sample[c]) / 2]
    if not numeric:
        return None
    found = columns.label_columns(table, sample, options) or _coded(sample, numeric)
    label = found[0] if len(found) == 1 else None
    others = [c for c in sample if c != label and not _counts_rows(c, sample[c])]
    features = [column for column in others if column in numeric]
    worded = [column for column in others if column not in numeric]
    if len(features) <= len(worded) or any(_is_text(column, sample[column]) for column in worded):
        return None
    if label is None:
        raise InputError("It has no clear column of labels. Name one with --label-column.")
    return Layout(features, label, [c for c in sample if c != label and c not in features])


def _coded(sample: Sample, numeric: list[str]) -> list[str]:
    """Where no name tells, the labels are the only words, or else codes at either end."""
    worded = [c for c in sample if c not in numeric and repeats(sample[c])]
    last, first = list(sample)[-1], next(iter(sample))
    ends = [c for c in (last, first) if repeats(sample[c]) and _are_codes(sample[c])]
    return ([last] if last in worded else worded) or ends[:1]


def _are_codes(cells: list[str]) -> bool:
    """Whether these are a few whole numbers, as labels are and measurements rarely."""
    values = {cell.strip().replace(",", ".").rstrip("0") for cell in cells}
    return len(values) <= 2 * len(cells) ** 0.5 and not any(v.partition(".")[2] for v in values)


def _counts_rows(name: str, cells: list[str]) -> bool:
    """A row number would give away the labels of a sorted table."""
    if words(name)[-1:] == ["id"]:
        return True
    if len(cells) < MIN_COUNTED or not all(cell.strip().isdecimal() for cell in cells):
        return False
    return all(int(after[:18]) == int(before[:18]) + 1 for before, after in pairwise(cells))


def _is_text(name: str, cells: list[str]) -> bool:
    is_label = LABEL_NAMES.intersection(words(name)[-1:])
    return (is_known_name(name) and not is_label) or sum(map(len, cells)) > PROSE * len(cells)


def read_numeric(path: str, layout: Layout, labeller: Labeller, place: Place) -> list[NumericRow]:
    """Read the rows that have a label and every number, and count the others in ``place``."""
    with naming(path), Stream(path, labeller.options.encoding) as stream:
        table = read_table(path, stream, labeller.options)
        rows = [row._replace(cells=flattened(row.cells)) for row in table.rows]
        if stream.error:
            raise InputError(stream.error)
    labels = label_cells([layout.label], table.sample, labeller.options)
    kept: dict[int, str] = {}
    for n, row in enumerate(rows):
        label = labeller.own(Found("", label=labels.label(row.cells)))
        if row.surplus:
            raise InputError(f"{path}: data row {n + 1} has more cells than the header. Mend it.")
        if isinstance(label, Skip):
            place.skipped[label.reason] += 1
        elif any(is_missing(as_text(row.cells.get(c))) for c in layout.features):
            place.skipped["with a missing number"] += 1
        else:
            kept[n] = label
            place.labels[label] += 1
    cells = {c: {n: as_text(rows[n].cells[c]) for n in kept} for c in layout.features}
    marks = {column: proven_mark(cells[column].values()) for column in cells}
    usual = next(filter(None, marks.values()), None)
    values = [_column(path, c, cells[c], marks[c] or usual) for c in cells]
    place.notes.append(f"{len(cells)} columns of numbers, labels from {layout.label!r}")
    if layout.unused:
        place.notes.append(f"left out {', '.join(map(repr, layout.unused))}")
    return [
        NumericRow(row, label, f"{path}, data row {n + 1}")
        for (n, label), row in zip(kept.items(), zip(*values, strict=True), strict=True)
    ]


def _column(path: str, name: str, cells: dict[int, str], mark: str | None) -> Sequence[float]:
    def value(n: int, cell: str) -> float:
        if not (marks := marks_of(cell)):
            fault = "is no number. Mend it, or empty it to skip the row"
        elif mark is None and "," in cell:
            fault = "may have a decimal comma or thousands. Write the numbers without commas"
        elif isfinite(found := number(cell, mark if mark and mark in marks else marks[0])):
            return found
        else:
            fault = "is too large. Mend it, or empty it to skip the row"
        raise InputError(f"{path}: {cell[:40]!r} in data row {n + 1}, column {name!r}, {fault}.")

    return [value(n, cell) for n, cell in cells.items()]


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _NO_NUMBER


def marks_of(cell: str) -> str:
    """Return the decimal marks under which a cell is a number.

    >>> [marks_of(cell) for cell in ("1.5", "1.234,5", "1,234", "7", "seven")]
    ['.', ',', '.,', '.,', '']
    """
    plain = _plain(cell)
    return "".join(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(plain))


def proven_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that the first telling cell has."""
    return next((marks for marks in map(marks_of, cells) if len(marks) == 1), None)


def number(cell: str, mark: str) -> float:
    """Read a cell that is a number under this decimal mark.

    >>> number("−1.234,5 €", ","), number("12.5%", "."), number("(3)", "."), number("3-", ".")
    (-1234.5, 0.125, -3.0, -3.0)
    """
    value = float(_plain(cell).replace("," if mark == "." else ".", "").replace(",", "."))
    return value / 100 if "%" in cell else value


def _plain(cell: str) -> str:
    plain = normalize("NFKC", cell).strip().translate(_PLAIN)
    return _ACCOUNTANTS_MINUS.sub(r"-\1\2", plain)
