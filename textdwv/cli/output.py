"""Rows as a table, JSON Lines or CSV. In each of them, hostile text stays text."""

import os
import re
import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import chain
from typing import Annotated, Any

import typer
import ujson

from textdwv.cli.terminal import fit, printable, terminal_width
from textdwv.errors import InputError
from textdwv.text.controls import without_controls
from textdwv.writing.formats import as_json, csv_cell, csv_lines

Row = Mapping[str, Any]

# In a file or pipe, CSV keeps the direction marks that Hebrew and Arabic need.
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")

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
    "reasons": 14,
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

    A row maps field names to values. Its "scores" maps labels to numbers, and "kept" holds
    the cells kept from a table. JSON Lines leaves out a field that is missing or None.
    """

    format: Format
    fields: Sequence[str]  # For JSON Lines and CSV.
    shown: Sequence[str]  # For the table, whose last column gives way to a row's error.
    labels: Sequence[str] = ()
    kept: Sequence[str] = ()
    width: int = field(default_factory=terminal_width)
    top: int | None = None  # Only so many scores, the best first.
    to_terminal: bool = field(default_factory=lambda: os.isatty(1))
    to_file: bool = field(default_factory=lambda: os.path.isfile("/dev/stdout"))

    def header(self) -> bytes:
        if self.format is Format.JSONL:
            return b""
        if self.format is Format.TABLE:
            return self._line([printable(name).upper() for name in self._widths]).encode()
        return csv_lines([map(self._csv_cell, [*self.columns, *map(self.kept_name, self.kept)])])

    def rows(self, rows: Iterable[Row]) -> bytes:
        if self.top:
            rows = map(self._with_best_scores, rows)
        if self.format is Format.CSV:
            return csv_lines(map(self._csv_cells, rows))
        if self.format is Format.TABLE:
            return "".join(map(self._table_line, rows)).encode()
        return "".join([self._json_line(row) + "\n" for row in rows]).encode()

    def _json_line(self, row: Row) -> str:
        """ujson writes scores three times as fast, but a table's cells may be of any type."""
        record = self._record(row)
        if row.get("kept") or "scores" not in record:
            return as_json(record, ascii=True)
        return ujson.dumps(record, separators=(", ", ": "), escape_forward_slashes=False)

    def print(self, rows: Iterable[Row]) -> None:
        """Write the header, and each row as it comes, to standard output."""
        sys.stdout.buffer.write(self.header())
        sys.stdout.buffer.writelines(self.rows([row]) for row in rows)
        sys.stdout.flush()

    def records(self, rows: Iterable[Row]) -> list[dict[str, Any]]:
        """Return the rows' values by name: as JSON Lines has them, or else under ``columns``."""
        rows = map(self._with_best_scores, rows) if self.top else rows
        if self.format is Format.JSONL:
            return list(map(self._record, rows))
        values = (map(_harmless, self._values(row)) for row in rows)
        return [dict(zip(self.columns, row, strict=True)) for row in values]

    @cached_property
    def columns(self) -> list[str]:
        """The fields, with a column for each score."""
        scores = [f"score_{label}" for label in self.labels]
        if self.top:
            scores = [f"top{n + 1}{end}" for n in range(self._top) for end in ("", "_score")]
        return [name for x in self.fields for name in (scores if x == "scores" else [x])]

    def kept_name(self, name: str, others: Container[str] = ()) -> str:
        """A kept column never takes the name of one of ours, nor that of another kept one."""
        if name.casefold() not in self._own_names:
            return name
        while (name := f"input_{name}") in self.kept or name in others:
            pass
        return name

    @property
    def _top(self) -> int:
        return min(self.top or 0, len(self.labels))

    @cached_property
    def _own_names(self) -> set[str]:
        return {name.casefold() for name in (*self.fields, *self.columns)}

    def _with_best_scores(self, row: Row) -> Row:
        scores = row["scores"]
        best = sorted(scores, key=scores.__getitem__, reverse=True)[: self.top]
        return {**row, "scores": {label: scores[label] for label in best}}

    def _record(self, row: Row) -> dict[str, Any]:
        record = {name: value for name in self.fields if (value := row.get(name)) is not None}
        if kept := row.get("kept"):
            record |= {self.kept_name(name, kept): cell for name, cell in kept.items()}
        return record

    def _values(self, row: Row) -> list[object]:
        values: list[object] = []
        for name in self.fields:
            if name == "scores" and self.top:
                values += chain.from_iterable(row[name].items())
            elif name == "scores":
                values += map((row.get(name) or {}).get, self.labels)
            else:
                values.append(row.get(name))
        return values

    def _csv_cells(self, row: Row) -> list[object]:
        kept = row.get("kept") or {}
        if late := [name for name in kept.keys() - self.kept if not name.isdigit()]:
            raise InputError(
                f"The column {late[0]!r} appears after the header was written. Use --format jsonl."
            )
        kept_cell = csv_cell if self.to_file else self._csv_cell
        return [*map(self._csv_cell, self._values(row)), *map(kept_cell, map(kept.get, self.kept))]

    def _csv_cell(self, value: object) -> object:
        if value is None or type(value) in (int, float):
            return value
        text = csv_cell(value).replace("\r\n", "\n")
        return without_controls(text) if self.to_terminal else _harmless(text)

    @cached_property
    def _widths(self) -> dict[str, int]:
        names = [*self.shown, *map(self.kept_name, self.kept)]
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
        values += map((row.get("kept") or {}).get, self.kept)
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


def _harmless(value: object) -> object:
    return _CONTROLS.sub("\ufffd", value) if isinstance(value, str) else value
