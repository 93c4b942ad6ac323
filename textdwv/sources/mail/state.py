"""What a mail client has recorded about a message."""

import re
from collections.abc import Mapping
from typing import NamedTuple

MOZILLA_READ, MOZILLA_EXPUNGED, MOZILLA_IMAP_DELETED = 0x0001, 0x0008, 0x00200000
APPLE_READ, APPLE_DELETED = 0b01, 0b10

_APPLE_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")


class State(NamedTuple):
    deleted: bool = False
    unread: bool = False
    gmail_labels: bytes | None = None  # As in the header, still encoded.
    header: bytes = b""  # Fields that identify a message on a server, if they were asked for.


def mbox_state(fields: Mapping[bytes, bytes]) -> State:
    """Read the state from header fields with lower-case names. Unmarked mail counts as read."""
    deleted = b"D" in fields.get(b"x-status", b"") and fields[b"x-status"].strip().isupper()
    unread = b"R" not in fields.get(b"status", b"R")
    if b"x-mozilla-status" in fields:
        flags = _hexadecimal(fields[b"x-mozilla-status"])
        flags |= _hexadecimal(fields.get(b"x-mozilla-status2", b""))
        deleted |= bool(flags & (MOZILLA_EXPUNGED | MOZILLA_IMAP_DELETED))
        unread = not flags & MOZILLA_READ
    return State(deleted, unread, fields.get(b"x-gmail-labels"))


def maildir_state(name: str, is_new: bool = False) -> State:
    """Read the state from a file name. Windows tools write ``;`` or ``!`` for the colon.

    >>> maildir_state("17.M1.host,S=90:2,ST")[:2], maildir_state("17.M1.host,S=90:2,")[:2]
    ((True, False), (False, True))
    """
    match = re.search("[:;!]2,([A-Za-z]*)$", name)
    return State("T" in match[1], "S" not in match[1]) if match else State(unread=is_new)


def apple_state(property_list: bytes) -> State:
    match = _APPLE_FLAGS.search(property_list)
    flags = int(match[1]) if match else APPLE_READ
    return State(bool(flags & APPLE_DELETED), not flags & APPLE_READ)


def _hexadecimal(value: bytes) -> int:
    return int(value, 16) if re.fullmatch(rb"\s*[0-9A-Fa-f]+\s*", value) else 0
