"""The header fields that say who sent a message, with what, and by which route."""

import re
from collections import Counter
from operator import itemgetter

from textdwv.fields import VALUE
from textdwv.text.document import Document

MAX_FIELD_BYTES = 300  # One long field must not drown the others.
MAX_HOPS = 12  # From the top, where the receiver's own are.
MAX_REPEATS = 2  # Of any other field.
USUAL_FIELDS = 24  # With more than so many, the repeats are counted.

# Only named fields are read, so that no filter's verdict, mailbox state, signature or time can
# count, whatever it is called. A Received field ends at the semicolon before its date.
_NAMES = rb"""
    from|to|cc|reply-to|sender|return-path|errors-to|message-id|in-reply-to|references
    |list-(?:id|post|unsubscribe)|mailing-list|mail-followup-to|precedence|auto-submitted
    |mime-version|content-(?:type|transfer-encoding|disposition|class|language)
    |user-agent|organization|importance|thread-index
    |x-(?:mailer|mimeole|priority|msmail-priority|originating-ip|sender|accept-language
        |beenthere|mailman-version|loop)
"""
_FIELD = re.compile(
    rb"\n(?=[acefilmoprstux])(?:received:[^;\n]*+(?:\n[ \t][^;\n]*+)*+|(?:%b):%b)"
    % (_NAMES, VALUE),
    re.IGNORECASE | re.VERBOSE,
)
_CAPPED = itemgetter(slice(MAX_FIELD_BYTES))
# Numbers in headers are mostly serial, so only their shape counts. Common signs only part words.
_SHAPES = bytes.maketrans(b'123456789.@<>()[]:;,/-_="', b"0" * 9 + b" " * 16)


def header_fields(document: Document) -> bytes:
    """Return the fields and the attachments' names. Each kind of field has room of its own."""
    fields = _FIELD.findall(b"\n" + document.headers)
    if len(fields) > USUAL_FIELDS:
        fields = _without_repeats(fields)
    attached = " ".join(document.attachments)[:MAX_FIELD_BYTES].encode(errors="replace")
    return b"".join([*map(_CAPPED, fields), b"\n", attached])


def _without_repeats(fields: list[bytes]) -> list[bytes]:
    seen: Counter[bytes] = Counter()
    kept = []
    for field in fields:
        name = field.partition(b":")[0].lower()
        seen[name] += 1
        if seen[name] <= (MAX_HOPS if name == b"\nreceived" else MAX_REPEATS):
            kept.append(field)
    return kept


def header_words(fields: bytes) -> bytes:
    return fields.translate(_SHAPES)
