"""JSON and JSON Lines to rows."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from textdwv.errors import InputError
from textdwv.sources.tables.cells import Row

# People paste line breaks into strings, and pandas and Python write NaN for an empty cell.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_NOT_JSON = (ValueError, RecursionError)


def read(name: str, lines: Iterator[str]) -> Iterator[Row]:
    numbered = ((n, line) for n, line in enumerate(lines, start=1) if not line.isspace())
    opening = list(islice(numbered, 3))
    # JSON Lines has a whole value on a line, though its first line may be the broken one.
    whole = [line for _, line in opening if line[0] in '{["' and not _line(0, line).error]
    if (
        len(opening) > 1
        and whole
        and opening[0][1].strip() not in ("[", "{")
        and (whole[0] is opening[0][1] or len(whole) == len(opening) - 1 > 1)
    ):
        return (_line(number, line) for number, line in chain(opening, numbered))
    values = _values(name, "".join(line for _, line in chain(opening, numbered)))
    return map(_row, _unwrap(values[0]) if len(values) == 1 else values)


def _line(number: int, line: str) -> Row:
    try:
        return _row(_DECODER.decode(line.rstrip(", \r\n")))
    except _NOT_JSON:
        return Row({}, error=f"Line {number} is not valid JSON.")


def _values(name: str, text: str) -> list[Any]:
    """Parse one JSON value, or several in a row as jq prints them."""
    values, position, text = [], 0, text.strip()
    try:
        while position < len(text):
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
            while position < len(text) and text[position] in ", \t\r\n":
                position += 1
    except _NOT_JSON as error:
        raise InputError(
            f"{name} is not valid JSON ({error}). Mend it or export it again."
        ) from None
    return values


def _unwrap(value: Any) -> list[Any]:
    """Return the rows of a document: a list, a list under a key, or any layout of pandas."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        names = list(map(str, value["columns"]))
        return [dict(zip(names, row, strict=False)) for row in value["data"] if type(row) is list]
    members = list(value.values())
    lists = [member for member in members if isinstance(member, list) and member]
    tables = [member for member in lists if isinstance(member[0], dict)]
    if len(tables) == 1 and not isinstance(value.get("text"), str):
        return tables[0]
    if members and len(lists) == len(members) and len(set(map(len, lists))) == 1:
        return [dict(zip(value, cells, strict=True)) for cells in zip(*lists, strict=True)]
    if members and all(isinstance(member, dict) for member in members):
        if not all(key.isdigit() for key in members[0]):
            return members
        return [{name: column.get(key) for name, column in value.items()} for key in members[0]]
    return [value]


def _row(value: Any) -> Row:
    if isinstance(value, dict):
        return Row(value)
    cells = value if isinstance(value, list) else [value]
    return Row({str(number): cell for number, cell in enumerate(cells, start=1)})
