"""JSON and JSON Lines to rows."""

import json
from collections.abc import Iterator
from itertools import chain, compress, count, islice
from typing import Any

from textdwv.errors import InputError
from textdwv.sources.raw import Frame
from textdwv.sources.stream import Block
from textdwv.sources.tables.cells import SAMPLE_ROWS, Page, Records, Row

MAX_DOCUMENT_BYTES = 512 << 20  # A JSON document, unlike JSON Lines, is loaded whole.

# People paste line breaks into strings, and pandas and Python write NaN for an empty cell.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_NOT_JSON = (ValueError, RecursionError)


def read(name: str, blocks: Iterator[Block]) -> Records:
    first: list[Block] = []
    opening: list[str] = []
    while len(opening) < 3 and (block := next(blocks, None)):
        first.append(block)
        opening += islice(filter(str.strip, block.texts), 3 - len(opening))
    blocks = chain(first, blocks)
    # JSON Lines has a whole value on a line, though its first line may be the broken one.
    several = len(opening) > 1 and opening[0].strip() not in ("[", "{")
    whole = [
        line for line in opening if several and line[0] in '{["' and not _line((0, line)).error
    ]
    if whole and (whole[0] is opening[0] or len(whole) == len(opening) - 1 > 1):
        return Records(_line, _pages(blocks), Frame("jsonl"))
    block_list, size = [], 0
    for block in blocks:
        block_list.append(block)
        if (size := size + sum(map(len, block.originals))) > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES >> 20
            raise InputError(f"{name} is JSON of over {limit} MB. Export it as JSON Lines.")
    values = _values(name, "".join(line for block in block_list for line in block.texts))
    rows = _unwrap(values[0]) if len(values) == 1 else values
    if len(opening) == 1 and len(rows) == 1 and rows[0] is values[0]:
        return Records(_line, _pages(iter(block_list)), Frame("jsonl"))
    pages = (rows[at : at + SAMPLE_ROWS] for at in range(0, len(rows), SAMPLE_ROWS))
    return Records(_row, (Page(page, page) for page in pages), Frame("json"))


def _pages(blocks: Iterator[Block]) -> Iterator[Page]:
    """A record is a line that is not blank, after its number."""
    numbers = count(1)
    for texts, originals in blocks:
        filled = [not line.isspace() for line in texts]
        numbered = zip(islice(numbers, len(texts)), texts, strict=True)
        yield Page(list(compress(numbered, filled)), list(compress(originals, filled)))


def _line(record: tuple[int, str]) -> Row:
    line = record[1].lstrip()
    try:
        value, end = _DECODER.raw_decode(line)
    except _NOT_JSON:
        value, end = None, 0
    if line[end:].strip(", \t\r\n"):
        return Row({}, error=f"Line {record[0]} is not valid JSON.")
    return _row(value)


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
        return Row(_annotated(value) if "annotations" in value else value)
    cells = value if isinstance(value, list) else [value]
    return Row({str(number): cell for number, cell in enumerate(cells, start=1)})


def _annotated(task: dict[str, Any]) -> dict[str, object]:
    """Return a task that Label Studio exported as its data and its last annotation's choices."""
    try:
        done = [each for each in task["annotations"] if not each.get("was_cancelled")]
        choices = [c for a in done[-1:] for r in a["result"] for c in r["value"].get("choices", ())]
        label = choices[0] if len(choices) == 1 else choices or None
        return {"id": task.get("id"), **task["data"], "label": label}
    except (TypeError, KeyError, AttributeError):
        return task
