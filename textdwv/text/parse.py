"""Raw bytes or text to a document."""

from textdwv.errors import InputError
from textdwv.sources.raw import MAX_MESSAGE_BYTES, Raw
from textdwv.text import limits
from textdwv.text.decoding import field_text
from textdwv.text.document import Document
from textdwv.text.headers import (
    author_fields,
    message_id,
    split_message,
    text_id,
    with_line_feeds,
)
from textdwv.text.mime import Body
from textdwv.text.visible import joined


def parse(raw: Raw) -> Document:
    """Read a message or a plain text. What cannot be read is named in the document's ``error``.

    >>> document = parse(Raw(b"Subject: Lunch\\r\\n\\r\\nAt noon?\\r\\n"))
    >>> document.subject, document.text
    ('Lunch', 'At noon?')
    """
    data, error = raw.data, raw.error
    if isinstance(data, str):
        return Document(
            text_id(data), data, source=raw.source, index=raw.position, label=raw.label, error=error
        )
    original = data
    if len(data) > MAX_MESSAGE_BYTES:
        error = error or f"larger than {MAX_MESSAGE_BYTES >> 20} MB"
        data = data[: limits.START_BYTES]
    headers, content = split_message(with_line_feeds(data))
    if len(headers) > limits.MAX_HEADER_BYTES:
        error = error or f"more than {limits.MAX_HEADER_BYTES >> 20} MB of headers"
        headers = headers[: limits.MAX_HEADER_BYTES]
    fields = author_fields(headers)
    if not fields and not content.strip():  # Text that only looks like a field: "Note: call me".
        headers, content = b"", headers
    body = Body()
    try:
        body.read(fields, content)
    except Exception as fault:  # One message that trips a library must not stop a run.
        error = error or f"the reader failed with {type(fault).__name__}"
    return Document(
        id=message_id(fields, content),
        text=joined(body.texts),
        subject=field_text(fields.get(b"subject", b""), body.charset),
        sender=field_text(fields.get(b"from", b""), body.charset),
        date=field_text(fields.get(b"date", b"")),
        is_mail=True,
        headers=_capped(headers),
        parts=tuple(body.parts),
        attachments=tuple(body.attachments),
        raw=original,
        source=raw.source,
        index=raw.position,
        label=raw.label,
        error=error or body.error,
    )


def _capped(headers: bytes) -> bytes:
    """Keep the last lines of a long header block, since delivery prepends to the author's."""
    if len(headers) <= limits.MAX_KEPT_HEADER_BYTES:
        return headers
    return headers[-limits.MAX_KEPT_HEADER_BYTES :].partition(b"\n")[2]


def as_document(item: object) -> Document:
    """Accept a document, a text, a message's bytes or an ``email.message.Message``."""
    if isinstance(item, Document):
        return item
    if isinstance(item, str):
        return parse(Raw(item))
    if isinstance(item, bytes | bytearray | memoryview):
        return parse(Raw(bytes(item)))
    from email.message import Message

    if isinstance(item, Message):
        try:
            return parse(Raw(item.as_bytes()))
        except UnicodeEncodeError:  # It was built from a string that is not ASCII.
            return parse(Raw(item.as_string().encode(errors="replace")))
    raise InputError(
        f"Cannot read an object of type {type(item).__name__}. "
        "Pass a string, a message's bytes or a Document."
    )
