"""The parsed form of a message or a plain text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

Link = tuple[str, str]  # The host that it leads to, and the host that its text names, or "".

# In a text, this line comes before what its pages seem to hide.
HIDDEN = "\n\n⟦hidden text⟧\n"


class Part(NamedTuple):
    """A decoded text part of a message, capped in size. HTML keeps its markup."""

    content: str
    is_html: bool = False


@dataclass(slots=True, unsafe_hash=True)  # A frozen one takes five times as long to make.
class Document:
    """A message or a plain text. ``id`` hashes the content, wherever it was read from."""

    id: str
    text: str = field(repr=False)  # What a reader sees, without the subject.
    subject: str = ""
    sender: str = ""
    date: str = ""
    is_mail: bool = False
    headers: bytes = field(default=b"", repr=False)  # As received, with LF line ends, capped.
    parts: tuple[Part, ...] = field(default=(), repr=False)
    attachments: tuple[str, ...] = ()  # "type/subtype name" of each part that is not text.
    raw: bytes | None = field(default=None, repr=False)  # The message exactly as it was read.
    source: str = ""
    index: int = 0
    label: str | None = None  # The label that its source gave it.
    error: str | None = None  # Why it could not be read.
    links: tuple[Link, ...] = ()  # A message's distinct ones.
    columns: Mapping[str, str] | None = field(default=None, compare=False)  # If from a table.
