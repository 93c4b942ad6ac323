"""The header fields that say who sent a message, with what, and by which route."""

import re
from functools import lru_cache
from operator import getitem
from typing import Any, NamedTuple

from textdwv.fields import VALUE
from textdwv.text.document import Document

MAX_FIELD_BYTES = 300  # One long field must not drown the others.
MAX_EXTENSION_BYTES = 120  # An "X-" field holds one name or address.
MAX_HOPS = 12  # From the top, where the receiver's own are.

# Only named fields are read, so that no filter's verdict, mailbox state, signature or time can
# count, whatever it is called. Nor do the fields of a reply, which anyone can invent.
_NAMES = rb"""
    from|to|cc|reply-to|sender|return-path|errors-to|message-id
    |list-(?:id|post|unsubscribe)|mailing-list|mail-followup-to|precedence|auto-submitted
    |mime-version|content-(?:type|transfer-encoding|disposition|class|language)
    |user-agent|organization|importance
    |x-(?:mailer|mimeole|priority|msmail-priority|originating-ip|sender|accept-language
        |beenthere|mailman-version|loop)
"""
_HOP = rb"received:[^;\n]*+(?:\n[ \t][^;\n]*+)*+"  # It ends at the semicolon before its date.
_FIELD = re.compile(
    rb"(\n(?=[acefilmoprstux])(?:%b|(%b):%b))" % (_HOP, _NAMES, VALUE), re.IGNORECASE | re.VERBOSE
)
# Numbers in headers are mostly serial, so only their shape counts. Common signs only part words.
_SHAPES = bytes.maketrans(b'123456789.@<>()[]:;,/-_="', b"0" * 9 + b" " * 16)


class Route(NamedTuple):
    """What the header view reads of a message."""

    text: bytes  # The fields that count, and the attachments' names.
    sender: bytes  # The value of From.
    to: bytes


def header_fields(document: Document) -> Route:
    found = _FIELD.findall(b"\n" + document.headers)
    fields, names = zip(*found, (b"", b""), strict=True)  # The last stands for a missing one.
    cuts, sender, to = _cuts(names)
    attached = " ".join(document.attachments)[:MAX_FIELD_BYTES].encode(errors="replace")
    kept: list[Any] = [*map(getitem, fields, cuts), b"\n", attached]
    text = b"".join(kept)
    return Route(text, fields[sender][6:], fields[to][4:MAX_FIELD_BYTES])


@lru_cache(maxsize=256)  # Each program writes its fields in one order.
def _cuts(names: tuple[bytes, ...]) -> tuple[list[slice], int, int]:
    """Return how much of each field counts, and the places of From and To. A hop has no name.

    Only the first field of a name counts, so that no kind can crowd out another. Servers write
    above the author's fields, so where they did, a hop below is the sender's own work.
    """
    cuts, hops = [], 0
    first: dict[bytes, int] = {}
    for place, name in enumerate(map(bytes.lower, names)):
        if name:
            counts = first.setdefault(name, place) == place
            hops = MAX_HOPS if name == b"from" and hops else hops
        else:
            counts, hops = hops < MAX_HOPS, hops + 1
        room = MAX_EXTENSION_BYTES if name.startswith(b"x-") else MAX_FIELD_BYTES
        cuts.append(slice(room if counts else 0))
    return cuts, first.get(b"from", -1), first.get(b"to", -1)


def header_words(route: Route) -> bytes:
    return route.text.translate(_SHAPES)
