"""What one file or pipe holds, and the documents in it."""

import os
import re
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from itertools import islice

from textdwv.errors import InputError
from textdwv.fields import end_of_fields
from textdwv.sources.batch import Batch, Found, State
from textdwv.sources.decoding import blocks, decode, is_binary
from textdwv.sources.folder import Kind
from textdwv.sources.mail import mbox
from textdwv.sources.mail.state import apple_state
from textdwv.sources.raw import (
    EDGE_BYTES,
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    Frame,
    Html,
    Original,
    Raw,
    join_edges,
)
from textdwv.sources.stream import CHUNK_BYTES, Stream

MAIL_KINDS = (Kind.MBOX, Kind.MESSAGE, Kind.EMLX, Kind.OUTLOOK)
NOT_A_DOCUMENT = "Not mail, text, a table or a document that textdwv reads. Export it as one."
MBOX, MESSAGE, FILE = Frame("mbox"), Frame("message"), Frame("file")

_TEXT_TABLES = ("csv", "tsv", "tab", "json", "jsonl", "ndjson")
_WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
_OTHERS = "mbox|mbx|mbs|eml|emlx|msg|txt|html|htm|pdf|docx|parquet|arrow|feather"
_SUFFIXES = re.compile(
    rf"(?i)(?:\.({'|'.join([_OTHERS, *_TEXT_TABLES, *_WORKBOOKS])}))?(?:\.(?:gz|bz2|xz|zst|lz4))?$"
)
_MAGIC = {
    b"%PDF": "pdf", b"PAR1": "parquet", b"ARRO": "arrow", b"\xff\xff\xff\xff": "arrow stream",
    b"PK\x03\x04": "zip", b"\xd0\xcf\x11\xe0": "compound",
}  # fmt: skip
_KINDS = {
    "pdf": Kind.DOCUMENT, "docx": Kind.DOCUMENT, "msg": Kind.OUTLOOK, "zip": Kind.ARCHIVE,
    "tar": Kind.ARCHIVE, "unknown": Kind.BINARY,
}  # fmt: skip
_PAGE = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!doctype html|html[\s>])")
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


def binary_format(path: str, head: bytes) -> str | None:
    """Name a format by its first bytes. Office files share theirs, so the name counts too."""
    format = _MAGIC.get(head[:4]) or ("tar" if head[257:262] == b"ustar" else None)
    if not format or (format != "pdf" and b"\0" not in head):
        return None
    suffix = split_name(path)[1]
    if format == "compound":
        return "workbook" if suffix == "xls" else "msg" if suffix == "msg" else "unknown"
    if format != "zip":
        return format
    is_office = head.startswith((b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/"), 30)
    if suffix in _WORKBOOKS or (is_office and b"xl/" in head):
        return "workbook"
    if suffix == "docx" or (is_office and b"word/" in head):
        return "docx"
    return "unknown" if is_office or head.startswith(b"mimetype", 30) else "zip"


def kind_of(path: str, head: bytes) -> Kind:
    """Tell a file's kind from its name and first bytes. Tables in text are known by name only."""
    if format := binary_format(path, head):
        return _KINDS.get(format, Kind.TABLE)
    stem, suffix = split_name(path)
    if suffix == "eml":
        return Kind.MESSAGE
    if not head.strip():
        return Kind.TEXT if suffix == "txt" else Kind.EMPTY
    if suffix in _TEXT_TABLES:
        return Kind.TABLE
    if mbox.ENVELOPE.match(head) or (suffix in ("mbox", "mbx", "mbs") and not is_binary(head)):
        return Kind.MBOX
    if suffix in ("html", "htm", "pdf", "docx") or _PAGE.match(head):
        return Kind.DOCUMENT
    if suffix in (*_WORKBOOKS, "parquet", "arrow", "feather"):
        return Kind.TABLE
    count = _BYTE_COUNT.match(head)
    if count and (suffix == "emlx" or _mail_fields(head[count.end() :])):
        return Kind.EMLX
    # Prose may well open with "Subject:" or "To:", so a .txt file needs two such fields.
    fields = _mail_fields(head)
    if fields.count(b"") > 1 or (suffix != "txt" and (fields or suffix == "emlx")):
        return Kind.MESSAGE
    if is_binary(head):
        return Kind.BINARY
    line = _INDEX_LINE.match(head[:1024].decode(errors="replace").partition("\n")[0])
    if line and (stem == "index" or os.path.isfile(os.path.join(os.path.dirname(path), line[2]))):
        return Kind.INDEX
    return Kind.TEXT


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
        text = decode(data, stream.encoding)
        is_exact = with_originals and stream.is_pipe and not error
        original = (data,) if is_exact else None
        yield Found(text if kind is Kind.TEXT else Html(text), error=error, original=original)
    elif kind is not Kind.EMPTY:
        yield Found("", error=NOT_A_DOCUMENT, failed=True)


def original(path: str, found: Found) -> Original:
    """Return a document that is no row of a table as ``select`` needs it."""
    if found.original and len(found.original) > 1:
        return MBOX, path, found
    return FILE if isinstance(found.content, str) else MESSAGE, path, found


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
    return Batch([(found.content, path, 0, None, None, found.error)]).read()[0]


def _mail_fields(head: bytes) -> list[bytes]:
    """Return, for each well-known field in the opening header, the space before its colon."""
    head = head.removeprefix(BOM_UTF8)
    return _MAIL_FIELD.findall(head, 0, end_of_fields(head))


def _converted(stream: Stream, format: str) -> Found:
    from textdwv.sources import office

    try:
        content: str | bytes
        if format == "msg":
            from textdwv.sources.mail.outlook import as_message

            content = as_message(stream.seekable())
        else:
            content = (office.pdf_text if format == "pdf" else office.word_text)(stream.seekable())
    except InputError:
        raise
    except Exception as error:  # Each library has its own kinds.
        why = str(error).rstrip(".") or type(error).__name__
        return Found("", error=f"Cannot read it as {format.upper()}: {why}.", failed=True)
    if not content:
        return Found("", error="It has no text. Run OCR on a scan first.", failed=True)
    return Found(content)


def _message(stream: Stream) -> Found:
    if is_binary(stream.head[:200]) and not _mail_fields(stream.head):
        return Found(
            b"", error="Not a message: it is encrypted, or in another format.", failed=True
        )
    envelope = mbox.ENVELOPE.match(stream.head)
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
    for line in (line for block in blocks(path, stream) for line in block.texts):
        if match := _INDEX_LINE.match(line):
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
