"""Documents before they are parsed, and the shards in which workers get them.

A shard holds each document's content, or else names its place in a file.
"""

import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, Protocol, Self

from textdwv.errors import InputError

MAX_MESSAGE_BYTES = 64 << 20  # Above the 50 MB that Gmail accepts.
EDGE_BYTES = 1 << 20  # Read from each end of a larger message: its text lies around the padding.
TOO_LARGE = f"Larger than {MAX_MESSAGE_BYTES >> 20} MB, so only its start and end were read."

SHARD_DOCUMENTS = 250  # Enough to spread the fixed cost of a batch's array operations.
SHARD_BYTES = 8 << 20
MAX_QUOTED_LINES = 100_000  # Unquoting takes 200 bytes a line, so any more stay quoted.

HEADER_BYTES = 1 << 16
TAIL_BYTES = 4096

_QUOTED_FROM = re.compile(rb"\n>(?=>*+From )")
_BLANK_LINE = re.compile(rb"(?m)^\r?\n")


class Html(str):
    """A web page, whose visible text is the document."""


class Packed(bytes):
    """A message that has been read before: its id, a zero byte and its ``text.records`` record."""


class Excerpt(bytes):
    """A message with only the start of each large part. Its id is not the whole message's."""


class Raw(NamedTuple):
    """One unparsed document: ``data`` is bytes for a message and a string for plain text."""

    data: bytes | str
    source: str = ""
    position: int = 0
    label: str | None = None
    columns: Mapping[str, object] | None = None  # The other cells of a table's row.
    error: str | None = None  # Why it could not be read.


class Frame(NamedTuple):
    """What a file holds around its documents, so that some of them can be written alike."""

    format: str
    columns: object = None  # Documents go into one file only if this and the format are equal.
    head: Any = b""  # What comes before the first document.
    has_mark: bool = False  # A byte-order mark.
    encoding: str | None = None  # Where the originals are UTF-8 but the file was not.


class Shard(Protocol):
    """A picklable batch of documents that any process can read."""

    @property
    def count(self) -> int: ...

    def read(self) -> list[Raw]: ...


def join_edges(start: bytes, end: bytes) -> bytes:
    r"""Join the two ends of an oversized message at line ends, so that it still parses.

    >>> join_edges(b"one\ntw", b"ur\nfive\n")
    b'one\nfive\n'
    """
    return start[: start.rfind(b"\n") + 1 or None] + end[end.find(b"\n") + 1 :]


class Version(NamedTuple):
    """An mbox as it was when its messages were listed. It may grow, but not otherwise change."""

    inode: int
    size: int
    changed: int
    tail: int  # A checksum of its last bytes, which any compaction moves.

    @classmethod
    def of(cls, file: IO[bytes], size: int | None = None) -> Self:
        """Describe an open file, with the tail that it has before ``size``."""
        status, position = os.fstat(file.fileno()), file.tell()
        end = status.st_size if size is None else size
        file.seek(max(end - TAIL_BYTES, 0))
        tail = zlib.crc32(file.read(min(end, TAIL_BYTES)))
        file.seek(position)
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, tail)

    def check(self, file: IO[bytes] | None, path: str) -> None:
        """Stop unless the file is as it was, or has only grown."""
        if file:
            now = self.of(file, self.size)
            has_grown = now.size > self.size and (now.inode, now.tail) == (self.inode, self.tail)
            if now == self or has_grown:
                return
        raise InputError(f"{path} was rewritten while it was being read. Run the command again.")


# Where a message lies on disk: its path, start and size, whether its "From " lines are quoted, and
# the version of an mbox.
Span = tuple[str, int, int, bool, Version | None]
Content = bytes | str | Span


class State(NamedTuple):
    deleted: bool = False
    unread: bool = False
    gmail_labels: bytes | None = None  # As in the header, still encoded.
    header: bytes = b""  # Fields that identify a message on a server, if they were asked for.
    draft: bool = False
    junk: bool = False  # Marked so, wherever it lies.


class Found(NamedTuple):
    """A document as its file presents it, before it is labelled, numbered or skipped."""

    content: Content
    state: State = State()
    label: str | None = None  # From a table's cell or a TREC index.
    columns: Mapping[str, object] | None = None
    error: str | None = None
    failed: bool = False  # The error concerns the whole file, or all the rest of it.
    original: tuple[bytes | Span, ...] | None = None  # Its bytes in the file, if they are wanted.


# The fields of a Raw. Plain tuples, here and in Span, pickle five times as fast as named ones.
Entry = tuple[Content, str, int, str | None, Mapping[str, object] | None, str | None]


@dataclass(frozen=True)
class Entries:
    """The shard for anything but a table's rows without labels."""

    entries: list[Entry]

    @property
    def count(self) -> int:
        return len(self.entries)

    def read(self) -> list[Raw]:
        raws = []
        with SpanReader() as reader:
            for content, source, position, label, columns, error in self.entries:
                if isinstance(content, tuple):
                    content, error = reader.read(content)
                raws.append(Raw(content, source, position, label, columns, error))
        return raws


def sharded(items: Iterable[Entry | Shard]) -> Iterator[Shard]:
    """Gather entries into shards. What is a shard already keeps its place among them."""
    entries: list[Entry] = []
    size = 0
    for item in items:
        if isinstance(item, tuple):
            entries.append(item)
            size += size_of(item[0])
            if len(entries) < SHARD_DOCUMENTS and size < SHARD_BYTES:
                continue
        if entries:
            yield Entries(entries)
            entries, size = [], 0
        if not isinstance(item, tuple):
            yield item
    if entries:
        yield Entries(entries)


def size_of(content: Content) -> int:
    return content[2] if isinstance(content, tuple) else len(content)


def loaded(found: Found) -> Found:
    """Return a document with its bytes in place of their span."""
    if not isinstance(found.content, tuple):
        return found
    with SpanReader() as reader:
        data, error = reader.read(found.content)
    return found._replace(content=data, error=error)


def header_of(found: Found) -> bytes:
    """Return a message's header block, at little cost."""
    start = found.content
    if isinstance(start, tuple):
        span = (start[0], start[1], min(start[2], HEADER_BYTES), False, start[4])
        start = loaded(Found(span)).content
    start = start if isinstance(start, bytes) else b""
    return _BLANK_LINE.split((start or found.state.header)[:HEADER_BYTES], maxsplit=1)[0]


def unquote(message: bytes) -> bytes:
    r"""Undo an mbox's quoting.

    >>> unquote(b"To: a\n\n>From me\n>>From you\n")
    b'To: a\n\nFrom me\n>From you\n'
    """
    return _QUOTED_FROM.sub(b"\n", message, count=MAX_QUOTED_LINES)


class SpanReader:
    """Reads spans, and keeps the last file open. On leaving an mbox, it checks the version."""

    def __enter__(self) -> Self:
        self._file: IO[bytes] | None = None
        self._path = ""
        self._version: Version | None = None
        return self

    def __exit__(self, *_: object) -> None:
        file, version, self._file, self._version = self._file, self._version, None, None
        with file or nullcontext():
            if version:
                version.check(file, self._path)

    def read(self, span: Span) -> tuple[bytes, str | None]:
        _, start, size, quoted, _ = span
        try:
            if size > MAX_MESSAGE_BYTES:
                edges = (self.at(span, at, EDGE_BYTES) for at in (start, start + size - EDGE_BYTES))
                return join_edges(*edges), TOO_LARGE
            data = self.at(span, start, size)
        except OSError as error:
            return b"", f"Cannot read the file: {error.strerror}."
        if len(data) < size:
            return data, "The file became shorter while it was being read."
        return unquote(data) if quoted else data, None

    def at(self, span: Span, start: int, size: int) -> bytes:
        """Return any bytes of a span's file."""
        if not self._file or span[0] != self._path or span[4] != self._version:
            self.__exit__()
            self._path, self._version = span[0], span[4]
            self._file = open(current_name(span[0]), "rb", buffering=0)  # noqa: SIM115
        self._file.seek(start)
        return self._file.read(size)


def current_name(path: str) -> str:
    """Follow a Maildir message that a client has renamed, to change its flags, since the scan."""
    if os.path.exists(path):
        return path
    from glob import escape, iglob

    directory, name = os.path.split(path)
    unique = os.path.join(os.path.dirname(directory), "cur", name.partition(":")[0])
    return next(iglob(escape(unique) + ":2,*"), path)
