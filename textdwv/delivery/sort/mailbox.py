"""What ``sort`` needs of a Maildir or an IMAP account, and what a message's flags say."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from hashlib import sha256
from typing import NamedTuple, Protocol, cast

from textdwv.fields import Named
from textdwv.labels import HAM, SPAM
from textdwv.sources.folder import Folder
from textdwv.sources.options import Budget
from textdwv.sources.raw import Raw
from textdwv.text.document import Document
from textdwv.text.headers import author_fields, message_id, split_message, with_line_feeds
from textdwv.text.mime import field_text
from textdwv.text.parse import parse

PASS_SECONDS = 300  # A watch looks at every folder at least this often.

# Flags have their IMAP names, in lower case.
DELETED = "\\deleted"
FLAGGED = "\\flagged"
PHISHING = "$Phishing"  # As it is set, from RFC 9051.
# RFC 9051 has the names with "$". Thunderbird and Apple Mail write the others.
KEYWORDS = {"$junk": SPAM, "junk": SPAM, "$notjunk": HAM, "notjunk": HAM, "nonjunk": HAM}

_NEUTRAL = {"\\recent", DELETED, "junk", "junkrecorded"}
# Servers set other keywords that start with "$", such as $HasAttachment, on their own.
_USERS_OWN = ("$notjunk", "$forwarded", "$label", "$mailflagbit", "$important", "$mdnsent")
_RECEIVED = Named("received")

Listing = dict[str, str]  # By key, the label that a message's junk keywords give it, or "".


class Identity(NamedTuple):
    key: str
    fingerprint: str
    arrived: int  # The time of delivery, which most clients keep when they copy a message.


class Mailbox(Protocol):
    """A key names one message within its folder. Keys that are no longer there are passed over."""

    name: str
    can_move: bool  # Otherwise mail is copied, and the original removed.
    paths: dict[str, str]  # Of the folders that are on disk, as last listed.
    refusals: list[str]  # A sentence for each message that could not be read.

    def folders(self) -> list[Folder]: ...

    def listing(self, folder: str) -> Listing:
        """List the messages that are not marked as deleted, oldest first."""

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Identity]: ...

    def read(
        self, folder: str, keys: Sequence[str], budget: Budget | None = None
    ) -> Iterator[tuple[str, Raw]]:
        """With a budget, a server sends excerpts, and leaves out the oldest mail if need be."""

    def headers(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        """Read at least the fields that say who wrote to whom."""

    def flags(self, folder: str, keys: Sequence[str]) -> dict[str, set[str]]:
        """Return the flags and keywords as they are now."""

    def set_flag(self, folder: str, keys: Sequence[str], flag: str, wanted: bool) -> None: ...

    def search(self, folder: str, field: str, words: Sequence[str]) -> list[str]:
        """Return the messages whose header field holds all these words, in any letter case."""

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

    def connect(self) -> None:
        """Connect again, if there is a server."""
        return None

    def close(self) -> None: ...


def search(mailbox: Mailbox, query: str) -> Iterator[Document]:
    """Yield the messages that have this Message-ID, or all of these words in their subject.

    Headers are compared first, so that only the messages that are taken are downloaded.
    """
    field = "message-id" if re.fullmatch(r"<\S+>|\S+@\S+", query.strip()) else "subject"
    typed = query.replace("<", " ").replace(">", " ").split()
    words, texts, seen = [word.casefold() for word in typed], {}, set()
    for folder in mailbox.folders():
        for key, raw in mailbox.headers(folder.name, mailbox.search(folder.name, field, typed)):
            texts[folder.name, key] = header_text(cast(bytes, raw.data), field).casefold()
    places = [place for place, text in texts.items() if text.split() == words]
    if not places and field == "subject":
        places = [place for place, text in texts.items() if all(word in text for word in words)]
    for name, key in reversed(places):
        for _, raw in mailbox.read(name, [key]):
            if (document := parse(raw)).id not in seen:
                seen.add(document.id)
                yield document


def fingerprint(message: bytes, size: int = 0) -> str:
    """Hash what a move keeps. The route tells a second delivery of a message from the first."""
    headers, body = split_message(with_line_feeds(message))
    content = message_id(author_fields(headers), body).encode()
    route = b" ".join(b" ".join(map(b":".join, _RECEIVED.all(headers))).split())
    return sha256(b"%b %d %b" % (content, size, route)).hexdigest()[:32]


def header_text(headers: bytes, name: str) -> str:
    r"""Return a header field, decoded, and without the angle brackets of an id.

    >>> header_text(b"Subject: =?utf-8?q?caf=C3=A9?=\n", "subject")
    'café'
    """
    value = Named(name).first(headers).get(name.encode(), b"")
    return field_text(value).replace("<", " ").replace(">", " ")


def keyword_label(flags: Set[str]) -> str:
    """Return spam or ham if the keywords agree on one, else "".

    >>> [keyword_label(flags) for flags in ({"$junk"}, {"nonjunk", "a"}, {"$junk", "$notjunk"})]
    ['spam', 'ham', '']
    """
    said = {KEYWORDS[flag] for flag in flags & KEYWORDS.keys()}
    return said.pop() if len(said) == 1 else ""


def is_marked(flags: Set[str]) -> bool:
    r"""Whether the user has read, starred, answered or tagged a message.

    >>> [is_marked({flag}) for flag in ("\\seen", "todo", "$label1", "$hasattachment", "$junk")]
    [True, True, True, False, False]
    """
    return any(flag.startswith(_USERS_OWN) or flag[0] != "$" for flag in flags - _NEUTRAL)
