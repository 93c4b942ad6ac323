"""The stored form of an example.

A record is a stream of items, compressed by zlib or, where that would be slow, by Zstandard. An
item is a tag byte, a four-byte little-endian length and that many bytes, which are UTF-8 in all but
the header block:

    M  a message's header block; a plain text has none
    S  the subject    F  the sender    D  the date
    T  the text, unless the parts give it
    L  the links, a line each: the host, a space and the host that the link names
    P  a plain part    H  an HTML part    A  an attachment's type and name

The last three repeat, in order. A reader skips tags that it does not know. Without T or L, the
text or the links are read from the parts.
"""

import struct
import zlib
from collections.abc import Iterator

from textdwv.errors import ModelError
from textdwv.sources.stream import library
from textdwv.text.body import joined, read_part
from textdwv.text.document import Document, Part
from textdwv.text.links import distinct

_SHORT_BYTES = 1000
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ITEM = struct.Struct("<cI")


def pack(document: Document, only_zlib: bool = False) -> bytes:
    """Return what a model keeps of a document."""
    parts = document.parts
    texts = [(b"S", document.subject), (b"F", document.sender), (b"D", document.date)]
    texts += [(b"L", "\n".join(map(" ".join, document.links)))]
    texts = [(tag, text) for tag, text in texts if text]
    if not _follows_from_parts(document):
        texts.append((b"T", document.text))
    texts += [(b"H" if part.is_html else b"P", part.content) for part in parts]
    texts += [(b"A", name) for name in document.attachments]
    items = [(b"M", document.headers)] if document.is_mail else []
    items += [(tag, text.encode(errors="surrogatepass")) for tag, text in texts]
    record = b"".join([_ITEM.pack(tag, len(data)) + data for tag, data in items])
    return (zlib if only_zlib or len(record) <= _SHORT_BYTES else library("zstd")).compress(
        record, 1
    )


def _follows_from_parts(document: Document) -> bool:
    """Tell whether the parts give the text. They need not in a document that was built by hand."""
    if document.raw is not None and any(part.is_html for part in document.parts):
        return True  # Reading the HTML again would double the cost of training.
    return document.text == joined(
        read_part(p)[0] if p.is_html else p.content for p in document.parts
    )


def unpack(id: str, data: bytes) -> Document:
    """Rebuild a document, without its source, label or raw bytes.

    >>> unpack("7", pack(Document("7", "Win a prize"))).text
    'Win a prize'
    """
    codec = library("zstd") if data.startswith(_ZSTD_MAGIC) else zlib
    damage = getattr(codec, "ZstdError", zlib.error)
    try:
        items = list(_items(codec.decompress(data)))
        texts = [
            (tag, item.decode(errors="surrogatepass")) for tag, item in items if tag in b"TSFDLPHA"
        ]
    except (damage, struct.error, UnicodeDecodeError) as error:
        raise ModelError(f"Example {id} is damaged. Restore the model from a backup.") from error
    single = dict(texts)
    parts = tuple(Part(text, tag == b"H") for tag, text in texts if tag in b"PH")
    read = list(map(read_part, parts))
    links = [line.partition(" ")[::2] for line in single.get(b"L", "").splitlines()]
    headers = dict(items).get(b"M")
    return Document(
        id=id,
        text=single.get(b"T", joined(text for text, _ in read)),
        subject=single.get(b"S", ""),
        sender=single.get(b"F", ""),
        date=single.get(b"D", ""),
        is_mail=headers is not None,
        headers=headers or b"",
        parts=parts,
        attachments=tuple(text for tag, text in texts if tag == b"A"),
        links=distinct(links or [link for _, found in read for link in found]),
    )


def _items(record: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = 0
    while end < len(record):
        tag, size = _ITEM.unpack_from(record, end)
        end += _ITEM.size + size
        yield tag, record[end - size : end]
