"""The header fields that say who sent a message, with what, and by which route."""

import re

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


def header_fields(document: Document) -> bytes:
    """Return the fields that count, and the attachments' names.

    Only the first field of a name counts, so that no kind can crowd out another. Servers write
    above the author's fields, so where they did, a hop below is the sender's own work.
    """
    kept, seen, hops = [], set(), 0
    for field, name in _FIELD.findall(b"\n" + document.headers):
        if not name:  # A hop has none.
            hops += 1
            if hops <= MAX_HOPS:
                kept.append(field[:MAX_FIELD_BYTES])
            continue
        name = name.lower()
        if hops and name == b"from":
            hops = MAX_HOPS
        if name not in seen:
            seen.add(name)
            kept.append(field[: MAX_EXTENSION_BYTES if name[:2] == b"x-" else MAX_FIELD_BYTES])
    attached = " ".join(document.attachments)[:MAX_FIELD_BYTES].encode(errors="replace")
    return b"".join([*kept, b"\n", attached])


def header_words(fields: bytes) -> bytes:
    return fields.translate(_SHAPES)
