"""JSON and JSON Lines to rows."""

import json
import re
from collections.abc import Iterator
from itertools import chain, compress, count, islice
from typing import Any

from textdwv.errors import UnreadableError
from textdwv.sources.raw import MAX_MESSAGE_BYTES, Frame
from textdwv.sources.stream import Page, Stream, line_pages
from textdwv.sources.tables.cells import (
    MAX_DEPTH,
    SAMPLE_ROWS,
    Row,
    Table,
    is_known_name,
    is_object,
)

MAX_DOCUMENT_BYTES = 512 << 20  # A JSON document, unlike JSON Lines, is loaded whole.

# People paste line breaks into strings, and pandas and Python write NaN for an empty cell.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_NOT_JSON = (ValueError, RecursionError)


def read(stream: Stream, suffix: str) -> Table:
    """Read JSON Lines or a document. A document may be one long line."""
    is_document = suffix == "json" or (not suffix and stream.head.lstrip().startswith(b"["))
    rest = line_pages(stream, MAX_DOCUMENT_BYTES if is_document else MAX_MESSAGE_BYTES)
    first: list[Page] = []
    opening: list[str] = []
    while len(opening) < 3 and (page := next(rest, None)):
        first.append(page)
        stream.check_growth(sum(len(page.records) for page in first))
        opening += islice(filter(str.strip, page.records), 3 - len(opening))
    # It is JSON Lines if its first line is a whole value, or else the next two are.
    several = len(opening) > 1 and opening[0].strip() not in ("[", "{")
    whole = [x for x in opening if several and x[0] in '{["' and not _line((0, x)).error]
    if whole and (whole[0] is opening[0] or len(whole) == len(opening) - 1 > 1):
        return Table(Frame("jsonl"), _line, _numbered(chain(first, rest)))
    pieces, size = [], 0
    for page in chain(first, rest):
        pieces.append("".join(page.records))
        stream.check_growth(size := size + len(pieces[-1]))
        if size > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES >> 20
            raise UnreadableError(f"JSON has a limit of {limit} MB. Export it as JSON Lines.")
    values = _values("".join(pieces))
    is_row = suffix in ("jsonl", "ndjson") and len(opening) == 1 and opening[0].startswith("{")
    rows = _unwrap(values[0]) if len(values) == 1 and not is_row else values
    if len(opening) == len(values) == 1 and rows == values:
        return Table(Frame("jsonl"), _line, _numbered(iter(first)))
    pages = (rows[at : at + SAMPLE_ROWS] for at in range(0, len(rows), SAMPLE_ROWS))
    return Table(Frame("json"), _row, (Page(page, page) for page in pages))


def starts_well(text: str) -> bool:
    """Whether the start of a file, which may end anywhere, is JSON."""
    try:
        _DECODER.raw_decode(text.lstrip())
    except _NOT_JSON:
        return bool(re.match(r'[\s\[]*\{\s*"[^"]*"\s*:', text))
    return True


def _numbered(lines: Iterator[Page]) -> Iterator[Page]:
    """A record is a line that is not blank, after its number."""
    numbers = count(1)
    for texts, originals in lines:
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


def _values(text: str) -> list[Any]:
    """Parse one JSON value, or several in a row as jq prints them."""
    values, position, text = [], 0, text.strip()
    try:
        while position < len(text):
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
            while position < len(text) and text[position] in ", \t\r\n":
                position += 1
    except _NOT_JSON as error:
        raise UnreadableError(f"It is not valid JSON ({error}). Export it again.") from None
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
    has_text = any(isinstance(value.get(name), str) for name in ("text", "body", "content"))
    if len(tables) == 1 and not has_text:
        return tables[0]
    if members and len(lists) == len(members) and len(set(map(len, lists))) == 1:
        return [dict(zip(value, cells, strict=True)) for cells in zip(*lists, strict=True)]
    are_objects = members and all(isinstance(member, dict) for member in members)
    if are_objects and all(key.isdigit() for key in members[0]):
        return [{name: column.get(key) for name, column in value.items()} for key in members[0]]
    nested = dict(_nested_tables(value))
    if len(nested) > 1 and not are_objects:
        raise UnreadableError(
            f"It holds several tables, among them {' and '.join([*nested][:2])}. "
            f"Take one out, as with jq {next(iter(nested))}"
        )
    return nested.popitem()[1] if len(nested) == 1 else members if are_objects else [value]


def _nested_tables(value: dict[str, Any], path: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each list of objects with its path, but none inside an object that has a text."""
    texts = (name for name, x in value.items() if isinstance(x, str) and " " in x)
    if path.count(".") < MAX_DEPTH and not any(map(is_known_name, texts)):
        for name, member in value.items():
            if isinstance(member, dict):
                yield from _nested_tables(member, f"{path}.{name}")
            elif isinstance(member, list) and is_object(member):
                yield f"{path}.{name}", member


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
