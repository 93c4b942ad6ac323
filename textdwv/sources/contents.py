"""What one file or pipe holds, and the documents in it."""

import os
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice

from textdwv.fields import end_of_fields
from textdwv.sources.batch import Batch, Found
from textdwv.sources.decoding import decode, is_binary, lines
from textdwv.sources.mail import mbox
from textdwv.sources.mail.state import State, apple_state
from textdwv.sources.raw import EDGE_BYTES, MAX_MESSAGE_BYTES, TOO_LARGE, Raw, join_edges
from textdwv.sources.stream import CHUNK_BYTES, Stream


class Kind(Enum):
    MBOX = auto()
    MESSAGE = auto()
    EMLX = auto()
    TEXT = auto()
    TABLE = auto()
    INDEX = auto()  # TREC's list of labels and message files.
    EMPTY = auto()
    BINARY = auto()


MAIL_KINDS = (Kind.MBOX, Kind.MESSAGE, Kind.EMLX)
NOT_A_DOCUMENT = "Neither mail nor text. Unpack an archive; save a spreadsheet as CSV."

_SUFFIXES = re.compile(
    r"(?i)(?:\.(mbox|mbx|mbs|eml|emlx|txt|csv|tsv|tab|json|jsonl|ndjson))?(?:\.(?:gz|bz2|xz))?$"
)
_TABLE_SUFFIXES = ("csv", "tsv", "tab", "json", "jsonl", "ndjson")
_MAIL_FIELD = re.compile(
    rb"(?im)^(?:from|to|subject|received|return-path|delivered-to|message-id"
    rb"|mime-version|content-type|dkim-signature)([ \t]*):"
)
_BYTE_COUNT = re.compile(rb"(\d{1,12}) *\r?\n")
_INDEX_LINE = re.compile(r"(?i)(spam|ham) +(\S.*?)\s*$")


def split_name(path: str) -> tuple[str, str]:
    """Return a file's name without the suffixes that name its format, and the format's suffix.

    >>> split_name("mail/comp.graphics.MBOX.gz"), split_name("comp.graphics")
    (('comp.graphics', 'mbox'), ('comp.graphics', ''))
    """
    stem, suffix = _SUFFIXES.split(os.path.basename(path), maxsplit=1)[:2]
    return stem, (suffix or "").lower()


def kind_of(path: str, head: bytes) -> Kind:
    """Tell a file's kind from its name and first bytes. Tables are known by name only."""
    stem, suffix = split_name(path)
    if suffix == "eml":
        return Kind.MESSAGE
    if not head.strip():
        return Kind.TEXT if suffix == "txt" else Kind.EMPTY
    if suffix in _TABLE_SUFFIXES:
        return Kind.BINARY if is_binary(head) else Kind.TABLE
    if suffix in ("mbox", "mbx", "mbs") or mbox.ENVELOPE.match(head):
        return Kind.MBOX
    count = _BYTE_COUNT.match(head)
    if count and (suffix == "emlx" or _mail_fields(head[count.end() :])):
        return Kind.EMLX
    # Prose may well open with "Subject:" or "To:", so a .txt file needs two such fields.
    fields = _mail_fields(head)
    if fields.count(b"") > 1 or (suffix != "txt" and (fields or suffix)):
        return Kind.MESSAGE
    if is_binary(head):
        return Kind.BINARY
    line = _INDEX_LINE.match(head[:1024].decode(errors="replace").partition("\n")[0])
    if line and (stem == "index" or os.path.isfile(os.path.join(os.path.dirname(path), line[2]))):
        return Kind.INDEX
    return Kind.TEXT


def documents(path: str, stream: Stream, kind: Kind) -> Iterator[Found]:
    """Yield the documents of anything but a table."""
    if kind is Kind.MBOX:
        yield from mbox.messages(stream)
    elif kind is Kind.MESSAGE:
        yield _message(stream)
    elif kind is Kind.EMLX:
        yield _emlx(stream)
    elif kind is Kind.INDEX:
        yield from _listed(path, stream)
    elif kind is Kind.TEXT:
        data, error = _whole(stream)
        yield Found(decode(data), error=error)
    elif kind is Kind.BINARY:
        yield Found("", error=NOT_A_DOCUMENT)


def message_file(path: str, state: State) -> Found:
    """Return the one message in a file, such as a Maildir's."""
    try:
        with Stream(path) as stream:
            found = _message(stream)
            return found._replace(state=state, error=found.error or stream.error)
    except OSError as error:
        return Found(b"", state, error=f"Cannot read {path}: {error.strerror}.")


def read_message_file(path: str) -> Raw:
    found = message_file(path, State())
    return Batch([(found.content, path, 0, None, None, found.error)]).read()[0]


def _mail_fields(head: bytes) -> list[bytes]:
    """Return, for each well-known field in the opening header, the space before its colon."""
    head = head.removeprefix(BOM_UTF8)
    return _MAIL_FIELD.findall(head, 0, end_of_fields(head))


def _message(stream: Stream) -> Found:
    envelope = mbox.ENVELOPE.match(stream.head)
    start = envelope.end() if envelope else 3 * stream.head.startswith(BOM_UTF8)
    if stream.path:
        return Found((stream.path, start, os.path.getsize(stream.path) - start, False))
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
    for line in lines(stream.chunks()):
        if match := _INDEX_LINE.match(line):
            found = message_file(os.path.join(os.path.dirname(path), match[2]), State())
            yield found._replace(label=match[1])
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
