"""Rows as a table, JSON Lines or CSV. In each of them, hostile text stays text."""

import io
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, partial
from itertools import chain
from typing import Annotated, Any

import typer
import ujson  # It writes a row of scores three times as fast as the standard library.

from textdwv.cli.terminal import fit, printable, terminal_width
from textdwv.text.controls import without_controls

Row = Mapping[str, Any]

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
# Where ";" is the list separator, a spreadsheet starts a new cell there, whatever the quoting.
_INNER_FORMULA = re.compile(r'([;\t\n][ "]*+)(?=[=+@]|-[^\s-])')
_json = partial(ujson.dumps, separators=(", ", ": "), escape_forward_slashes=False, default=str)

_WIDTHS = {
    "verdict": 6,
    "label": 6,
    "confidence": 10,
    "index": 6,
    "id": 12,
    "date": 10,
    "action": 6,
    "margin": 6,
    "support": 7,
    "suggested": 9,
}
_SHARES = {"subject": 2, "text": 2, "labels": 2}  # Of the free room. Others get 1.


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


FormatOption = Annotated[
    Format | None,
    typer.Option("--format", help="Default: table in a terminal, otherwise jsonl."),
]


def chosen_format(format: Format | None) -> Format:
    return format or (Format.TABLE if sys.stdout.isatty() else Format.JSONL)


@dataclass(frozen=True)
class Formatter:
    """Turns rows into bytes. It pickles, so workers can format their own rows.

    A row maps field names to values. Its "scores" maps labels to numbers, and its "columns" holds
    the cells kept from a table. JSON Lines leaves out a field that is missing or None.
    """

    format: Format
    fields: Sequence[str]  # For JSON Lines and CSV.
    shown: Sequence[str]  # For the table, whose last column gives way to a row's error.
    labels: Sequence[str] = ()
    kept: Sequence[str] = ()
    width: int = field(default_factory=terminal_width)
    top: int | None = None  # Only so many scores, the best first.

    def header(self) -> bytes:
        if self.format is Format.JSONL:
            return b""
        if self.format is Format.TABLE:
            return self._line([printable(name).upper() for name in self._widths]).encode()
        scores = [f"score_{label}" for label in self.labels]
        if self.top:
            scores = [f"top{n + 1}{end}" for n in range(self._top) for end in ("", "_score")]
        names = [name for x in self.fields for name in (scores if x == "scores" else [x])]
        return _csv([names + [self._kept_name(name) for name in self.kept]])

    def rows(self, rows: Iterable[Row]) -> bytes:
        if self.top:
            rows = ({**row, "scores": _best(row["scores"], self.top)} for row in rows)
        if self.format is Format.CSV:
            return _csv(map(self._csv_cells, rows))
        if self.format is Format.TABLE:
            return "".join(map(self._table_line, rows)).encode()
        return "".join(map(self._json_line, rows)).replace("\x7f", "\\u007f").encode()

    @property
    def _top(self) -> int:
        return min(self.top or 0, len(self.labels))

    def _kept_name(self, name: str) -> str:
        """A kept column never takes the name of one of ours, nor that of another kept one."""
        if name.casefold() not in self._own_names:
            return name
        while (name := f"input_{name}") in self.kept:
            pass
        return name

    @cached_property
    def _own_names(self) -> set[str]:
        return {*self.fields, *(f"score_{label}".casefold() for label in self.labels)}

    def _json_line(self, row: Row) -> str:
        record = {name: value for name in self.fields if (value := row.get(name)) is not None}
        if columns := row.get("columns"):
            record |= {self._kept_name(name): cell for name, cell in columns.items()}
        return _json(record) + "\n"

    def _csv_cells(self, row: Row) -> list[object]:
        cells: list[object] = []
        for name in self.fields:
            if name == "scores" and self.top:
                cells += chain.from_iterable(row[name].items())
            elif name == "scores":
                cells += map((row.get(name) or {}).get, self.labels)
            else:
                cells.append(row.get(name))
        return cells + list(map((row.get("columns") or {}).get, self.kept))

    @cached_property
    def _widths(self) -> dict[str, int]:
        names = [*self.shown, *map(self._kept_name, self.kept)]
        label = min(max(map(len, self.labels), default=0), self.width // 4)
        fixed = {name: max(_WIDTHS[name], len(name)) for name in names if name in _WIDTHS}
        fixed |= {
            name: max(fixed[name], label)
            for name in ("verdict", "label", "suggested")
            if name in fixed
        }
        if "scores" in names:  # Each is a label, a blank, five characters and a comma.
            needed = (self._top or len(self.labels)) * (label + 8) - 2
            fixed["scores"] = min(max(needed, 6), self.width // 2)
        shares = {name: _SHARES.get(name, 1) for name in names if name not in fixed}
        room = self.width - sum(fixed.values()) - 2 * (len(names) - 1)
        free = {name: max(room * n // sum(shares.values()), 6) for name, n in shares.items()}
        return {name: (fixed | free)[name] for name in names}

    def _table_line(self, row: Row) -> str:
        values = [row.get(name) for name in self.shown]
        if row.get("error"):
            values[-1] = f"[{row['error']}] {values[-1] or ''}"
        values += map((row.get("columns") or {}).get, self.kept)
        return self._line([self._table_cell(value) for value in values])

    def _table_cell(self, value: object) -> str:
        if isinstance(value, dict):
            value = [f"{name} {self._table_cell(item)}" for name, item in value.items()]
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        if isinstance(value, float):
            return f"{value:.3f}"
        return "" if value is None else printable(str(value)[: 8 * self.width])

    def _line(self, cells: list[str]) -> str:
        return "  ".join(map(fit, cells, self._widths.values())).rstrip() + "\n"


def _best(scores: Mapping[str, float], count: int) -> dict[str, float]:
    return {
        label: scores[label]
        for label in sorted(scores, key=scores.__getitem__, reverse=True)[:count]
    }


def _csv(rows: Iterable[Sequence[object]]) -> bytes:
    import csv

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue().encode()


def _csv_cell(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run."""
    if isinstance(value, dict | list):
        value = _json(value)
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    text = without_controls(value.replace("\r\n", "\n"))
    return "'" * bool(_FORMULA.match(text)) + _INNER_FORMULA.sub(r"\1'", text)
