"""What ``sort`` needs of a Maildir or an IMAP account."""

import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple, Protocol

from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.raw import Raw
from textdwv.sources.tree import Folder
from textdwv.text.headers import author_fields, message_id, split_message, with_line_feeds

PASS_SECONDS = 300  # A watch looks at every folder at least this often.

_RECEIVED = re.compile(rb"(?im)^received:.*+(?:\n[ \t].*+)*+")


class Sighting(NamedTuple):
    key: str
    fingerprint: str
    arrived: int  # The time of delivery, which most clients keep when they copy a message.


class Mailbox(Protocol):
    """A key names one message within its folder. Keys that are no longer there are passed over."""

    name: str

    def folders(self) -> list[Folder]: ...

    def keys(self, folder: str) -> list[str]:
        """List the messages that are not marked as deleted, oldest first."""

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Sighting]: ...

    def read(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]: ...

    def create(self, folder: str) -> None: ...

    def move(self, folder: str, keys: Sequence[str], target: str) -> Iterator[str]:
        """Move each message in one step, with its flags, and yield the keys of those moved."""

    def wait(self, inbox: str) -> None:
        """Return when something may have changed since the folders were last listed."""

    def reconnect(self) -> None: ...


def open_mailbox(name: str, password_command: str | None = None) -> Mailbox:
    if is_address(name):
        from textdwv.delivery.sort.imap import ImapMailbox

        return ImapMailbox(Address.parse(name), password_command)
    from textdwv.delivery.sort.maildir import Maildir

    return Maildir(name)


def fingerprint(message: bytes, size: int = 0) -> str:
    """Hash what a move keeps. The route tells a second delivery of a message from the first."""
    headers, body = split_message(with_line_feeds(message))
    content = message_id(author_fields(headers), body).encode()
    route = b" ".join(b" ".join(_RECEIVED.findall(headers)).split())
    return sha256(b"%b %d %b" % (content, size, route)).hexdigest()[:32]
