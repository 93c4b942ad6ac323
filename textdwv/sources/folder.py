"""What every kind of source is listed as: folders of files, each file of some kind."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from textdwv.sources.batch import Found, State

INBOX = "INBOX"


class Kind(Enum):
    MBOX = auto()
    MESSAGE = auto()
    EMLX = auto()
    OUTLOOK = auto()
    TEXT = auto()
    DOCUMENT = auto()  # HTML, PDF or Word.
    ARCHIVE = auto()
    TABLE = auto()
    INDEX = auto()  # TREC's list of labels and message files.
    EMPTY = auto()
    BINARY = auto()


class File(NamedTuple):
    path: str
    kind: Kind | None  # None for a file that the user named, which may be a pipe.
    state: State = State()


class Folder(NamedTuple):
    """The files whose documents share a label."""

    path: str
    name: str  # From the top of its account or corpus, joined by "/". The top itself is "".
    files: list[File]
    is_maildir: bool = False
    flags: tuple[str, ...] = ()  # An IMAP folder's attributes,
    read: Callable[..., Iterator[Found]] | None = None  # and its ``Account.read``.

    @property
    def is_mailbox(self) -> bool:
        """Whether it holds only mail, which is listed when it is read."""
        return self.is_maildir or self.read is not None
