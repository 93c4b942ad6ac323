"""The stored form of an example.

A record is a zlib stream of items. An item is a tag byte, a four-byte little-endian length and
that many bytes, which are UTF-8 in all but the header block:

    T  a plain text, the only item of its record
    M  a message's header block    S  its subject    F  its sender    D  its date
    P  a plain part    H  an HTML part    A  an attachment's type and name

The last three repeat, in order. A reader skips tags that it does not know.
"""

import struct
import zlib
from collections.abc import Iterator

from textdwv.errors import ModelError
from textdwv.text.document import Document, Part
from textdwv.text.visible import joined, part_text

_ITEM = struct.Struct("<cI")


def pack(document: Document) -> bytes:
    """Return what a model keeps of a document."""
    texts = [(b"T", document.text)]
    items = []
    if document.is_mail:
        items = [(b"M", document.headers)]
        texts = [(b"S", document.subject), (b"F", document.sender), (b"D", document.date)]
        texts += [(b"H" if part.is_html else b"P", part.content) for part in document.parts]
        texts += [(b"A", name) for name in document.attachments]
    items += [(tag, text.encode(errors="surrogatepass")) for tag, text in texts]
    return zlib.compress(b"".join([_ITEM.pack(tag, len(data)) + data for tag, data in items]), 1)


def unpack(id: str, data: bytes) -> Document:
    """Rebuild a document, without its source, label or raw bytes.

    >>> unpack("7", pack(Document("7", "Win a prize"))).text
    'Win a prize'
    """
    try:
        items = list(_items(zlib.decompress(data)))
        texts = [
            (tag, item.decode(errors="surrogatepass")) for tag, item in items if tag in b"TSFDPHA"
        ]
    except (zlib.error, struct.error, UnicodeDecodeError) as error:
        raise ModelError(f"Example {id} is damaged. Restore the model from a backup.") from error
    single = dict(texts)
    if b"T" in single:
        return Document(id, single[b"T"])
    parts = tuple(Part(text, tag == b"H") for tag, text in texts if tag in b"PH")
    return Document(
        id=id,
        text=joined(part_text(part) if part.is_html else part.content for part in parts),
        subject=single.get(b"S", ""),
        sender=single.get(b"F", ""),
        date=single.get(b"D", ""),
        is_mail=True,
        headers=dict(items).get(b"M", b""),
        parts=parts,
        attachments=tuple(text for tag, text in texts if tag == b"A"),
    )


def _items(record: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = 0
    while end < len(record):
        tag, size = _ITEM.unpack_from(record, end)
        end += _ITEM.size + size
        yield tag, record[end - size : end]
