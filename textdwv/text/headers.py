"""A message's header block, its author's fields and its id."""

import re
from hashlib import sha256

# Ids are stored in models: changing these names, or how they are hashed, orphans every example.
_AUTHOR_FIELD = re.compile(
    rb"\n(from|to|cc|subject|date|message-id|content-type|content-transfer-encoding)"
    rb"[ \t]*+:(.*+(?:\n[ \t].*+)*+)",
    re.IGNORECASE,
)
_FROM_QUOTES = re.compile(rb"\n>++(?=From )")
_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?\n*+(?:>?From (?![ \t]*+:).*+\n?)*+")
_FIELD_LINES = re.compile(rb"(?:[!-9;-~]++[ \t]*+:.*+\n?(?:[ \t].*+\n?)*+)*+")
_LATER_FIELD = re.compile(rb"\n[\w-]++[ \t]*+:[ \t]")
_BLANK_LINE = re.compile(rb"\n\n")
_RETURNS = re.compile(rb"\r(?<!\r\r)\r*+\n")

Fields = dict[bytes, bytes]


def with_line_feeds(data: bytes) -> bytes:
    """Turn CRLF, CR and doubly converted line ends into LF."""
    if 0x0D not in data:
        return data
    if 0x0A not in data:
        return data.replace(b"\r", b"\n")
    data = data.replace(b"\r\n", b"\n")
    return _RETURNS.sub(b"\n", data) if 0x0D in data else data


def split_message(data: bytes) -> tuple[bytes, bytes]:
    """Return the header block, less any envelope line, and the body.

    A line that is no field starts the body, unless more fields follow before the blank line.

    >>> split_message(b"From bob\\nSubject: Hi\\nNo blank line")
    (b'Subject: Hi\\n', b'No blank line')
    """
    start = _end_of(_ENVELOPE, data, 0)
    end = _end_of(_FIELD_LINES, data, start)
    if data[end : end + 1] != b"\n":
        blank = _BLANK_LINE.search(data, end)
        if not blank or not _LATER_FIELD.search(data, end, blank.start()):
            return data[start:end], data[end:]
        end = blank.start() + 1
    return data[start:end], data[end + 1 :]


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start


def author_fields(headers: bytes) -> Fields:
    """Return the first value of each field that delivery leaves alone, by lower-case name."""
    found = _AUTHOR_FIELD.findall(b"\n" + headers)
    return {name.lower(): value for name, value in reversed(found)}


def message_id(fields: Fields, body: bytes) -> str:
    """Hash the author's fields, in any order or folding, and the body, however mbox quoted it."""
    words = b" \0 ".join(map(b": ".join, sorted(fields.items()))).split()
    digest = sha256(b"mail\n%b\n" % b" ".join(words))
    body = b"\n" + body
    digest.update((_FROM_QUOTES.sub(b"\n", body) if 0x3E in body else body).rstrip())
    return digest.hexdigest()[:32]


def text_id(text: str) -> str:
    """Hash a plain text, whatever its line ends."""
    data = with_line_feeds(text.encode(errors="surrogatepass"))
    return sha256(b"text\n" + data.rstrip()).hexdigest()[:32]
