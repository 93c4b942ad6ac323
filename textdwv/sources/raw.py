"""What a source yields, and the unit in which it is handed to workers."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Raw(NamedTuple):
    """One unparsed document: ``data`` is bytes for a message and a string for plain text."""

    data: bytes | str
    source: str = ""
    position: int = 0
    label: str | None = None
    columns: Mapping[str, object] | None = None  # The other cells of a table's row.
    error: str | None = None  # Why it could not be read.


class Shard(Protocol):
    """A picklable batch of documents that any process can read."""

    def read(self) -> list[Raw]: ...
