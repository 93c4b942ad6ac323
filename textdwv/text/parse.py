"""Raw bytes or text to documents."""

from collections.abc import Iterable

from textdwv.errors import InputError
from textdwv.sources.raw import (
    EDGE_BYTES,
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    Html,
    Packed,
    Raw,
    join_edges,
)
from textdwv.text import limits
from textdwv.text.body import Body, joined, read_part
from textdwv.text.document import Document, Part
from textdwv.text.headers import (
    Fields,
    author_fields,
    message_id,
    split_message,
    text_id,
    with_line_feeds,
)
from textdwv.text.links import distinct
from textdwv.text.mime import Entity, field_text
from textdwv.text.records import unpack


def parse(item: object) -> Document:
    """Read a message or a plain text. What cannot be read is named in the document's ``error``.

    >>> document = parse(b"Subject: Lunch\\r\\n\\r\\nAt noon?\\r\\n")
    >>> document.subject, document.text
    ('Lunch', 'At noon?')
    """
    return parse_all([item])[0]


def parse_all(items: Iterable[object]) -> list[Document]:
    """Read a batch of raws, texts, messages' bytes or ``email`` messages. Documents pass through.

    Each step runs over the whole batch, and bodies of a kind are read together. That keeps the
    processor in one piece of code, and saves a fifth of the time.
    """
    opened = list(map(_open, items))
    for message in sorted((m for m in opened if isinstance(m, _Message)), key=_Message.kind):
        message.read_body()
    return [item.document() if isinstance(item, _Message) else item for item in opened]


class _Message:
    """A message that is split into its header block and its content."""

    def __init__(self, raw: Raw, data: bytes) -> None:
        self._raw, self._original, self._error = raw, data, raw.error
        if len(data) > MAX_MESSAGE_BYTES:
            self._error = self._error or TOO_LARGE
            data = join_edges(data[:EDGE_BYTES], data[-EDGE_BYTES:])
        headers, content = split_message(with_line_feeds(data))
        self._fields = self._shown = author_fields(headers[: limits.MAX_HEADER_BYTES])
        if len(headers) > limits.MAX_HEADER_BYTES:
            self._error = self._error or f"more than {limits.MAX_HEADER_BYTES >> 20} MB of headers"
            self._shown = author_fields(headers[-limits.MAX_HEADER_BYTES :]) | self._fields
        if not self._fields and not content.strip():  # It only looks like a field: "Note: call".
            headers, content = b"", headers
        self._headers, self._content, self._body = headers, content, Body()

    def kind(self) -> tuple[bytes, int]:
        """Return the start of the media type, and the size."""
        return self._fields.get(b"content-type", b"")[:12], len(self._content)

    def read_body(self) -> None:
        try:
            self._body.read(Entity(self._shown, self._content))
        except Exception as fault:  # One message that trips a library must not stop a run.
            self._error = self._error or f"the reader failed with {type(fault).__name__}"

    def document(self) -> Document:
        raw, fields, body = self._raw, self._shown, self._body
        return Document(
            id=message_id(self._fields, self._content),
            text=joined(body.texts + body.hidden),
            subject=field_text(fields.get(b"subject", b""), body.charset),
            sender=field_text(fields.get(b"from", b""), body.charset),
            date=field_text(fields.get(b"date", b"")),
            is_mail=True,
            headers=_capped(self._headers, fields),
            parts=tuple(body.parts),
            attachments=tuple(body.attachments),
            raw=self._original,
            source=raw.source,
            index=raw.position,
            label=raw.label,
            error=self._error or body.error,
            links=distinct(body.links),
        )


def _open(item: object) -> Document | _Message:
    if isinstance(item, Document):
        return item
    raw = item if isinstance(item, Raw) else Raw(_data(item))
    if isinstance(raw.data, bytes):
        return _unpacked(raw, raw.data) if type(raw.data) is Packed else _Message(raw, raw.data)
    text = read_part(Part(str(raw.data), True))[0] if isinstance(raw.data, Html) else raw.data
    return Document(
        text_id(text), text,
        source=raw.source, index=raw.position, label=raw.label, error=raw.error,
    )  # fmt: skip


def _unpacked(raw: Raw, data: Packed) -> Document:
    id, _, record = data.partition(b"\0")
    document = unpack(id.decode(errors="replace"), record)
    document.source, document.index, document.label = raw.source, raw.position, raw.label
    return document


def _data(item: object) -> str | bytes:
    if isinstance(item, str):
        return item
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    from email.message import Message

    if isinstance(item, Message):
        try:
            return item.as_bytes()
        except UnicodeEncodeError:  # It was built from a string that is not ASCII.
            return item.as_string().encode(errors="replace")
    raise InputError(
        f"Cannot read an object of type {type(item).__name__}. "
        "Pass a string, a message's bytes or a Document."
    )


def _capped(headers: bytes, author: Fields) -> bytes:
    """Of a long header block, keep the top, which the receiver wrote, the author's and the end."""
    if len(headers) <= limits.MAX_KEPT_HEADER_BYTES:
        return headers
    half = limits.MAX_KEPT_HEADER_BYTES // 2
    fields = [
        b"%b:%b" % (name, value[: limits.MAX_FIELD_CHARS].rstrip())
        for name, value in author.items()
    ]
    return b"\n".join([headers[:half].rstrip(), *fields, headers[-half:].partition(b"\n")[2]])
