"""The header fields that say who sent a message, with what, and by which route."""

from typing import NamedTuple

from textdwv.fields import Named
from textdwv.text.document import Document

MAX_FIELD_BYTES = 300  # One long field must not drown the others.
MAX_EXTENSION_BYTES = 120  # An "X-" field holds one name or address.
MAX_HOPS = 12  # From the top, where the receiver's own are.

# Only named fields are read, so that no filter's verdict, mailbox state, signature or time can
# count, whatever it is called. Nor do the fields of a reply, which anyone can invent.
_FIELDS = Named(
    "received", "from", "to", "cc", "reply-to", "sender", "return-path", "errors-to", "message-id",
    "list-(?:id|post|unsubscribe)", "mailing-list",
    "mail-followup-to", "precedence", "auto-submitted", "mime-version",
    "content-(?:type|transfer-encoding|disposition|class|language)", "user-agent", "organization",
    "importance",
    "x-(?:mailer|mimeole|priority|msmail-priority|originating-ip|sender|accept-language"
    "|beenthere|mailman-version|loop)",
)  # fmt: skip
# Numbers in headers are mostly serial, so only their shape counts. Common signs only part words.
_SHAPES = bytes.maketrans(b'123456789.@<>()[]:;,/-_="', b"0" * 9 + b" " * 16)


class Route(NamedTuple):
    """What the header view reads of a message."""

    text: bytes  # The fields that count, and the attachments' names.
    hops: list[bytes]  # The Received fields, less their dates.
    first: dict[bytes, bytes]  # The value of each other field, by lower-case name.


def header_fields(document: Document) -> Route:
    """Read the first field of each name, and the route. So no kind can crowd out another.

    Servers write above the author's fields. So where they did, a hop below is the sender's own.
    """
    pieces: list[bytes] = []
    hops: list[bytes] = []
    room_for_hops = MAX_HOPS
    first: dict[bytes, bytes] = {}
    for name, value in _FIELDS.all(document.headers):
        key = name.lower()
        if key == b"received":
            if len(hops) == room_for_hops:
                continue
            hops.append(value := value.partition(b";")[0][:MAX_FIELD_BYTES])
        elif key in first:
            continue
        else:
            first[key] = value
            if key == b"from" and hops:
                room_for_hops = len(hops)
        room = MAX_EXTENSION_BYTES if key[:2] == b"x-" else MAX_FIELD_BYTES
        pieces.append((b"\n%b:%b" % (name, value))[:room])
    pieces += b"\n", " ".join(document.attachments)[:MAX_FIELD_BYTES].encode(errors="replace")
    return Route(b"".join(pieces), hops, first)


def header_words(route: Route) -> bytes:
    return route.text.translate(_SHAPES)
