"""What a source yields, and the unit in which it is handed to workers."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

MAX_MESSAGE_BYTES = 64 << 20  # Above the 50 MB that Gmail accepts.
EDGE_BYTES = 1 << 20  # Read from each end of a larger message: its text lies around the padding.
TOO_LARGE = f"Larger than {MAX_MESSAGE_BYTES >> 20} MB, so only its start and end were read."


class Html(str):
    """A web page, whose visible text is the document."""


class Packed(bytes):
    """A message that has been read before: its id, a zero byte and its ``text.records`` record."""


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
