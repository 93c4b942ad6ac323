"""A table's rows as documents."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from textdwv.sources.batch import Found, State
from textdwv.sources.raw import MAX_MESSAGE_BYTES, Packed, Raw
from textdwv.sources.tables.cells import Row, as_text
from textdwv.sources.tables.columns import MESSAGE_COLUMN, Choice

_STATE = State()
_SURPLUS = "The row has more cells than the header. Quote text that holds the separator."
# What our CSV puts before text that a spreadsheet would run.
_APOSTROPHE = re.compile(r"""(^|[;\t\n][ "]*)'(?=\s*[=+\-@＝＋－＠]|\t)""")


@dataclass(frozen=True)
class Rows:
    """A shard of records, which whoever reads it parses."""

    row_of: Callable[[Any], Row]
    choice: Choice
    dropped: Sequence[str] | None  # Unless it is None, the other cells are kept.
    records: Sequence[Any]
    source: str = ""
    position: int = 0

    @property
    def count(self) -> int:
        return len(self.records)

    def read(self) -> list[Raw]:
        return [
            Raw(data, self.source, position, None, columns, error)
            for position, (data, _, columns, error) in enumerate(self._read(), self.position)
        ]

    def labelled(self, default: str | None) -> Iterator[Found]:
        """Yield the rows with their labels. ``default`` stands in for a column of them."""
        labels = self.choice.labels
        for data, cells, columns, error in self._read():
            yield Found(data, _STATE, labels.label(cells) if labels else default, columns, error)

    def _read(self) -> Iterator[tuple[str | bytes, dict[str, object], Any, str | None]]:
        names, _, takes_surplus, is_ours = self.choice
        kept = None
        for cells, surplus, error in map(self.row_of, self.records):
            text = ""
            for name in names:
                if cell := as_text(cells.get(name)):
                    text = f"{text}\n\n{cell}" if text else cell
            if takes_surplus:
                text += surplus
            elif surplus:
                error = _SURPLUS
            if not text and not error and names[-1] not in cells:
                error = f"The row has no {names[-1]!r}."
            if self.dropped is not None:
                kept = {name: cell for name, cell in cells.items() if name not in self.dropped}
                if surplus and takes_surplus and names[-1] in kept:
                    kept[names[-1]] = as_text(kept[names[-1]]) + surplus
            data: str | bytes = _APOSTROPHE.sub(r"\1", text) if is_ours else text
            if is_ours and names == [MESSAGE_COLUMN]:
                data = _message(text)
                error = error or (None if data else f"The row's {MESSAGE_COLUMN!r} is damaged.")
            yield data, cells, kept, error


def _message(cell: str) -> bytes:
    """Decode a cell of the review queue, if its record is whole and of a sane size."""
    import zlib
    from base64 import b64decode

    inflater = zlib.decompressobj()
    try:
        packed = Packed(b64decode(cell))
        inflater.decompress(packed.partition(b"\0")[2], MAX_MESSAGE_BYTES)
    except (ValueError, zlib.error):
        return b""
    return packed if inflater.eof else b""
