"""Whom the user's own messages were for. Only hashes and dates are taken from them."""

import time
from collections.abc import Iterable

from textdwv.fields import Named
from textdwv.model.scoring.history import ADDRESS, MESSAGE_ID, OWN_ADDRESS, hashed
from textdwv.senders.addresses import addresses
from textdwv.text.document import Document
from textdwv.senders.identity import identity

_RECIPIENTS = Named("to", "cc", "bcc")


def written_to(documents: Iterable[Document]) -> dict[int, int]:
    """Return when each address and Message-ID was last used, in microseconds since 1970."""
    found: dict[int, int] = {}
    for document in documents:
        who = identity(document)
        if who.fields.get(b"auto-submitted", b"no").strip().lower() != b"no":
            continue  # A holiday notice answers spam too.
        people = [
            a.address for _, value in _RECIPIENTS.all(document.headers) for a in addresses(value)
        ]
        keys = [hashed(ADDRESS, address) for address in people if address != who.address]
        keys.append(hashed(OWN_ADDRESS, who.address))
        when = _sent_at(document)
        for key in keys + [hashed(MESSAGE_ID, id) for id in who.message_ids(b"message-id")]:
            found[key] = max(found.get(key, 0), when)
    return found


def _sent_at(document: Document) -> int:
    """An undated message is older than any report, and so is one that is dated in the future."""
    from email.utils import parsedate_to_datetime

    try:
        seconds = parsedate_to_datetime(document.date).timestamp()
    except (ValueError, OverflowError):
        return 1
    return max(int(seconds * 1e6), 1) if seconds < time.time() + 600 else 1
