"""What a mail client has recorded about a message."""

import re
from collections.abc import Mapping

from textdwv.sources.raw import State

MOZILLA_READ, MOZILLA_EXPUNGED, MOZILLA_IMAP_DELETED = 0x0001, 0x0008, 0x00200000
APPLE_READ, APPLE_DELETED, APPLE_DRAFT = 1 << 0, 1 << 1, 1 << 6

_APPLE_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_PLACEHOLDER = re.compile(
    rb"\n\r?\nHaving a size of [^\s,]{1,20}, this message is over the MaxSize limit\.\s+"
    rb"Flag it and sync again \(Sync mode \w{1,10}\) to fetch its real contents\.\s*"
    rb"(?:The original message is flagged as important\.\s*)?\Z"
)
_PLACEHOLDER_BYTES = 300


def mbox_state(fields: Mapping[bytes, bytes]) -> State:
    """Read the state from header fields with lower-case names. Unmarked mail counts as read."""
    deleted = b"D" in fields.get(b"x-status", b"") and fields[b"x-status"].strip().isupper()
    unread = b"R" not in fields.get(b"status", b"R")
    if b"x-mozilla-status" in fields:
        state = mozilla_state(fields[b"x-mozilla-status"], fields.get(b"x-mozilla-status2", b""))
        deleted, unread = deleted or state.deleted, state.unread
    return State(deleted, unread, fields.get(b"x-gmail-labels"))


def mozilla_state(low: bytes, high: bytes = b"") -> State:
    flags = _hexadecimal(low) | _hexadecimal(high)
    return State(bool(flags & (MOZILLA_EXPUNGED | MOZILLA_IMAP_DELETED)), not flags & MOZILLA_READ)


def maildir_state(name: str, is_new: bool = False) -> State:
    """Read the state from a file name. Windows tools write ``;`` or ``!`` for the colon.

    >>> maildir_state("17.M1.host,S=90:2,ST")[:2], maildir_state("17.M1.host,S=90:2,")[:2]
    ((True, False), (False, True))
    """
    match = re.search("[:;!]2,([A-Za-z]*)$", name)
    if not match:
        return State(unread=is_new)
    return State("T" in match[1], "S" not in match[1], draft="D" in match[1])


def apple_state(property_list: bytes) -> State:
    match = _APPLE_FLAGS.search(property_list)
    flags = int(match[1]) if match else APPLE_READ
    deleted, draft = bool(flags & APPLE_DELETED), bool(flags & APPLE_DRAFT)
    return State(deleted, not flags & APPLE_READ, draft=draft)


def is_placeholder(message: bytes) -> bool:
    """Whether this is the stub that mbsync keeps for a message above its ``MaxSize``.

    The note must be the whole body, so that a sender cannot hide spam by imitating it.
    """
    note = _PLACEHOLDER.search(message, max(len(message) - _PLACEHOLDER_BYTES, 0))
    return bool(note and not re.search(rb"\n\r?\n", message[: note.start()]))


def _hexadecimal(value: bytes) -> int:
    return int(value, 16) if re.fullmatch(rb"\s*[0-9A-Fa-f]+\s*", value) else 0
