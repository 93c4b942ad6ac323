"""The documents in one file or pipe that is no table."""

import os
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from textdwv.charsets import to_text
from textdwv.errors import UnreadableError
from textdwv.sources.folder import ENVELOPE, INDEX_LINE, Kind, binary_format, mail_fields
from textdwv.sources.mail import mbox
from textdwv.sources.mail.state import apple_state
from textdwv.sources.raw import (
    EDGE_BYTES,
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    Entries,
    Found,
    Html,
    Raw,
    State,
    join_edges,
)
from textdwv.sources.stream import CHUNK_BYTES, Stream, decode, is_binary, line_pages

NOT_A_DOCUMENT = "Not mail, text, a table or a document that textdwv reads. Export it as one."
NOT_A_MESSAGE = "Not a message: it is encrypted, or in another format."


def documents(
    path: str, stream: Stream, kind: Kind, with_originals: bool = False
) -> Iterator[Found]:
    """Yield the documents of anything but a table."""
    if kind is Kind.MBOX:
        yield from mbox.messages(stream, with_originals)
    elif kind is Kind.MESSAGE:
        yield _message(stream)
    elif kind is Kind.EMLX:
        yield _emlx(stream)
    elif kind is Kind.INDEX:
        yield from _listed(path, stream)
    elif kind in (Kind.DOCUMENT, Kind.OUTLOOK) and (format := binary_format(path, stream.head)):
        yield _converted(stream, format)
    elif kind in (Kind.TEXT, Kind.DOCUMENT) and not is_binary(stream.head):
        data, error = _whole(stream)
        is_text = kind is Kind.TEXT
        text = decode(data, stream.encoding) if is_text or stream.encoding else to_text(data)
        is_exact = with_originals and stream.is_pipe and not error
        original = (data,) if is_exact else None
        yield Found(text if is_text else Html(text), error=error, original=original)
    elif kind is not Kind.EMPTY:
        yield Found("", error=NOT_A_DOCUMENT, failed=True)


def message_file(path: str, state: State) -> Found:
    """Return the one message in a file, such as a Maildir's."""
    try:
        with Stream(path) as stream:
            found = _message(stream)
            if stream.error:
                found = found._replace(error=stream.error, failed=True)
            return found._replace(state=state)
    except OSError as error:
        failed = not isinstance(error, FileNotFoundError)  # A client may have moved it since.
        return Found(b"", state, error=f"Cannot read {path}: {error.strerror}.", failed=failed)


def read_message_file(path: str) -> Raw:
    found = message_file(path, State())
    return Entries([(found.content, path, 0, None, None, found.error)]).read()[0]


def _converted(stream: Stream, format: str) -> Found:
    from textdwv.sources import office

    parse: Any = {"pdf": office.pdf_text, "msg": office.as_message}.get(format, office.word_text)
    try:
        path = stream.on_disk()
        content = office.isolated(parse, path, format=format.upper(), remedy="Save its text.")
    except UnreadableError as error:
        return Found("", error=str(error), failed=True)
    if not content:
        return Found("", error="It has no text. Run OCR on a scan first.", failed=True)
    return Found(content)


def _message(stream: Stream) -> Found:
    if is_binary(stream.head[:200]) and not mail_fields(stream.head):
        return Found(b"", error=NOT_A_MESSAGE, failed=True)
    envelope = ENVELOPE.match(stream.head)
    start = envelope.end() if envelope else 3 * stream.head.startswith(BOM_UTF8)
    if stream.path:
        return Found((stream.path, start, os.path.getsize(stream.path) - start, False, None))
    data, error = _whole(stream)
    return Found(data[start:], error=error)


def _emlx(stream: Stream) -> Found:
    """Apple's format: a byte count, the message, a property list."""
    data, error = _whole(stream)
    count, _, data = data.partition(b"\n")
    end = int(count)
    if not data[end : end + 9].lstrip().startswith(b"<?xml"):  # Converted line ends void the count.
        start_of_list = data.rfind(b"<?xml")
        end = start_of_list if b"<plist" in data[start_of_list:] else len(data)
    return Found(data[:end], apple_state(data[end:]), error=error)


def _listed(path: str, stream: Stream) -> Iterator[Found]:
    for line in (line for page in line_pages(stream) for line in page.records):
        if match := INDEX_LINE.match(line):
            found = message_file(os.path.join(os.path.dirname(path), match[2]), State())
            yield found._replace(label=match[1], original=())
        elif line.strip():
            yield Found(b"", error="This line of the index is not a label and a path.")


def _whole(stream: Stream) -> tuple[bytes, str | None]:
    """Read a stream that holds one document, or only its ends if it is too large."""
    data = bytearray()
    chunks = stream.chunks()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_MESSAGE_BYTES:
            # A decompression bomb has no end worth waiting for.
            last = deque(islice(chunks, 4 * MAX_MESSAGE_BYTES // CHUNK_BYTES), maxlen=64)
            end = (bytes(data[-EDGE_BYTES:]) + b"".join(last))[-EDGE_BYTES:]
            return join_edges(bytes(data[:EDGE_BYTES]), end), TOO_LARGE
    return bytes(data), None
