"""The header fields that say who sent a message, with what, and by which route."""

import re
from operator import itemgetter

from textdwv.text.document import Document

MAX_FIELD_BYTES = 300  # One long field must not drown the others.
MAX_HEADER_BYTES = 4000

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
    rb"\n(?=[acefilmoprstux])(?:received:[^;\n]*+(?:\n[ \t][^;\n]*+)*+|(?:%b):.*+(?:\n[ \t].*+)*+)"
    % _NAMES,
    re.IGNORECASE | re.VERBOSE,
)
_CAPPED = itemgetter(slice(MAX_FIELD_BYTES))
# Numbers in headers are mostly serial, so only their shape counts. Common signs only part words.
_SHAPES = bytes.maketrans(b'123456789.@<>()[]:;,/-_="', b"0" * 9 + b" " * 16)


def header_fields(document: Document) -> bytes:
    """Return the fields and the attachments' names. A long route loses its latest hops."""
    fields = map(_CAPPED, _FIELD.findall(b"\n" + document.headers))
    attached = " ".join(document.attachments)[:MAX_FIELD_BYTES].encode(errors="replace")
    return b"".join([*fields, b"\n", attached])[-MAX_HEADER_BYTES:]


def header_words(fields: bytes) -> bytes:
    return fields.translate(_SHAPES)
