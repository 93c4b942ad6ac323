"""What ``sort`` needs of a Maildir or an IMAP account."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, Protocol

from textdwv.fields import Named
from textdwv.sources.folder import Folder
from textdwv.sources.raw import Raw
from textdwv.text.headers import author_fields, message_id, split_message, with_line_feeds

PASS_SECONDS = 300  # A watch looks at every folder at least this often.

_RECEIVED = Named("received")

Listing = dict[str, str]  # By key, the label that a message's junk keywords give it, or "".


class Sighting(NamedTuple):
    key: str
    fingerprint: str
    arrived: int  # The time of delivery, which most clients keep when they copy a message.


class Mailbox(Protocol):
    """A key names one message within its folder. Keys that are no longer there are passed over."""

    name: str
    can_move: bool  # Otherwise mail is copied, and the original removed.
    refusals: list[str]  # A sentence for each message that could not be read.

    def folders(self) -> list[Folder]: ...

    def listing(self, folder: str) -> Listing:
        """List the messages that are not marked as deleted, oldest first."""

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Sighting]: ...

    def read(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]: ...

    def headers(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        """Read at least the fields that say who wrote to whom."""

    def flags(self, folder: str, keys: Sequence[str]) -> dict[str, set[str]]:
        """Return the flags and keywords as they are now."""

    def add_flag(self, folder: str, keys: Sequence[str], flag: str) -> None: ...

    def keeps_arrival_times(self, inbox: str) -> bool:
        """Whether mail that the user moves can be expected to keep its time of arrival."""

    def is_safe_target(self, folder: str, inbox: str, keys: Sequence[str]) -> bool:
        """Whether a folder, which may be yet to create, keeps these as surely as the inbox."""

    def create(self, folder: str) -> None: ...

    def move(self, folder: str, keys: Sequence[str], target: str) -> dict[str, str | None]:
        """Move each message in one step, with its flags. Return its new key, if that is known."""

    def copy(self, folder: str, keys: Sequence[str], target: str) -> list[str]:
        """Copy messages with their flags, and return the keys of those copied."""

    def remove(self, folder: str, keys: Sequence[str]) -> list[str]:
        """Remove the originals of copies, and return the keys of those that are gone."""

    def arrivals(self, folder: str) -> int:
        """Return a number that grows by one with each message that enters, however briefly."""

    def wait(self, listed: Mapping[str, Listing | None]) -> None:
        """Return when these listings, or the arrivals, may be out of date. The inbox is first."""

    def reconnect(self) -> None: ...

    def close(self) -> None: ...


def fingerprint(message: bytes, size: int = 0) -> str:
    """Hash what a move keeps. The route tells a second delivery of a message from the first."""
    headers, body = split_message(with_line_feeds(message))
    content = message_id(author_fields(headers), body).encode()
    route = b" ".join(b" ".join(map(b":".join, _RECEIVED.all(headers))).split())
    return sha256(b"%b %d %b" % (content, size, route)).hexdigest()[:32]
