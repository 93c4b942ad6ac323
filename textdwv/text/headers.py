"""A message's header block, its author's fields and its id."""

import re
from hashlib import sha256

from stringzilla import contains, count, find  # Twenty times as fast as the methods of bytes.

from textdwv.fields import Named, end_of_fields
from textdwv.sources.raw import MAX_QUOTED_LINES
from textdwv.text.document import Document

# Ids are stored in models: changing these names, or how they are hashed, orphans every example.
_AUTHOR = Named(
    "from", "to", "cc", "subject", "date", "message-id", "content-t(?:ype|ransfer-encoding)"
)
_FROM_QUOTES = re.compile(rb"\n>++(?=From )")
_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?\n*+(?:>?From (?![ \t]*+:).*+\n?)*+")
_LATER_FIELD = re.compile(rb"\n[\w-]++[ \t]*+:[ \t]")

Fields = dict[bytes, bytes]


def with_line_feeds(data: bytes) -> bytes:
    """Turn CRLF, CR and doubly converted line ends into LF."""
    if 0x0D not in data:
        return data
    if 0x0A not in data:
        return data.replace(b"\r", b"\n")
    if count(data, b"\r") == count(data, b"\r\n"):
        return data.replace(b"\r", b"")  # Replacing one byte is far quicker than two.
    # Runs of CR go by halves, since a regular expression takes memory for each match.
    returns = b"\r"
    while contains(data, returns * 2 + b"\n"):
        returns *= 2
    while returns:
        data, returns = data.replace(returns + b"\n", b"\n"), returns[: len(returns) // 2]
    return data


def split_message(data: bytes) -> tuple[bytes, bytes]:
    """Return the header block, less any envelope line, and the body.

    A line that is no field starts the body, unless more fields follow before the blank line.

    >>> split_message(b"From bob\\nSubject: Hi\\nNo blank line")
    (b'Subject: Hi\\n', b'No blank line')
    """
    start = envelope.end() if (envelope := _ENVELOPE.match(data)) else 0
    blank = find(data, b"\n\n", start)
    # Most blocks end in a field, which settles it without a look at the other lines.
    if blank < 0 or not _LATER_FIELD.match(data, max(data.rfind(b"\n", start, blank), 0)):
        end = end_of_fields(data, start)
        if blank < 0 or (end <= blank and not _LATER_FIELD.search(data, end, blank)):
            return data[start:end], data[end + (data[end : end + 1] == b"\n") :]
    return data[start : blank + 1], data[blank + 2 :]


def author_fields(headers: bytes) -> Fields:
    """Return the first value of each field that delivery leaves alone, by lower-case name."""
    return _AUTHOR.first(headers)


def message_id(fields: Fields, body: bytes) -> str:
    """Hash the author's fields, in any order or folding, and the body, however mbox quoted it."""
    named = b"\0".join(map(b":".join, sorted(fields.items())))
    digest = sha256(b"mail\n%b\n\n" % named.translate(None, b" \t\n"))
    if contains(body, b">From "):
        body = _FROM_QUOTES.sub(b"\n", b"\n" + body, count=MAX_QUOTED_LINES)[1:]
    digest.update(body.rstrip())
    return digest.hexdigest()[:32]


def spelling_id(document: Document) -> str:
    """Return an id that ignores a plain text's letter case and spaces."""
    return document.id if document.is_mail else text_id(" ".join(document.text.casefold().split()))


def text_id(text: str) -> str:
    """Hash a plain text, whatever its line ends."""
    data = with_line_feeds(text.encode(errors="surrogatepass"))
    return sha256(b"text\n" + data.rstrip()).hexdigest()[:32]
