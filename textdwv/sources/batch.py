"""Shards: runs of documents, each held inline or named by its place in a file."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from textdwv.sources.mail.state import State
from textdwv.sources.raw import EDGE_BYTES, MAX_MESSAGE_BYTES, TOO_LARGE, Raw, join_edges

SHARD_DOCUMENTS = 250  # Enough to spread the fixed cost of a batch's array operations.
SHARD_BYTES = 2 << 20
MAX_QUOTED_LINES = 100_000  # Each costs some 200 bytes to unquote; any beyond stay as they are.

_QUOTED_FROM = re.compile(rb"\n>(?=>*+From )")


# Where a message lies on disk: its path, start and size, and whether its "From " lines are quoted.
Span = tuple[str, int, int, bool]
Content = bytes | str | Span


class Found(NamedTuple):
    """A document as its file presents it, before it is labelled, numbered or skipped."""

    content: Content
    state: State = State()
    label: str | None = None  # From a table's cell or a TREC index.
    columns: Mapping[str, object] | None = None
    error: str | None = None


# The fields of a Raw. Plain tuples, here and in Span, pickle five times as fast as named ones.
Entry = tuple[Content, str, int, str | None, Mapping[str, object] | None, str | None]


@dataclass(frozen=True)
class Batch:
    entries: list[Entry]

    @property
    def count(self) -> int:
        return len(self.entries)

    def read(self) -> list[Raw]:
        raws = []
        with _Reader() as reader:
            for content, source, position, label, columns, error in self.entries:
                if isinstance(content, tuple):
                    content, error = reader.read(content)
                raws.append(Raw(content, source, position, label, columns, error))
        return raws


def batches(entries: Iterable[Entry]) -> Iterator[Batch]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += entry[0][2] if isinstance(entry[0], tuple) else len(entry[0])
        if len(batch) == SHARD_DOCUMENTS or size >= SHARD_BYTES:
            yield Batch(batch)
            batch, size = [], 0
    if batch:
        yield Batch(batch)


def unquote(message: bytes) -> bytes:
    r"""Undo an mbox's quoting.

    >>> unquote(b"To: a\n\n>From me\n>>From you\n")
    b'To: a\n\nFrom me\n>From you\n'
    """
    return _QUOTED_FROM.sub(b"\n", message, count=MAX_QUOTED_LINES)


class _Reader:
    """Reads spans, and keeps the last file open for the next."""

    def __enter__(self) -> "_Reader":
        self._path: str | None = None
        return self

    def __exit__(self, *_: object) -> None:
        if self._path:
            self._path = None
            self._file.close()

    def read(self, span: Span) -> tuple[bytes, str | None]:
        path, start, size, quoted = span
        try:
            if path != self._path:
                self.__exit__()
                self._file = open(_current_name(path), "rb", buffering=0)  # noqa: SIM115
                self._path = path
            if size > MAX_MESSAGE_BYTES:
                end = start + size - EDGE_BYTES
                return join_edges(self._at(start, EDGE_BYTES), self._at(end, EDGE_BYTES)), TOO_LARGE
            data = self._at(start, size)
        except OSError as error:
            return b"", f"Cannot read the file: {error.strerror}."
        if len(data) < size:
            return data, "The file became shorter while it was being read."
        return unquote(data) if quoted else data, None

    def _at(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


def _current_name(path: str) -> str:
    """Follow a Maildir message that a client has renamed, to change its flags, since the scan."""
    if os.path.exists(path):
        return path
    from glob import escape, iglob

    directory, name = os.path.split(path)
    unique = os.path.join(os.path.dirname(directory), "cur", name.partition(":")[0])
    return next(iglob(escape(unique) + ":2,*"), path)
