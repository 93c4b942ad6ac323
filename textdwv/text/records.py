"""The stored form of an example."""

import json
import zlib

from textdwv.text.document import Document, Part
from textdwv.text.parse import text_of


def pack(document: Document) -> bytes:
    d = document
    parts = d.parts if d.is_mail else [(d.text, False)]
    fields = [
        d.is_mail,
        d.subject,
        d.sender,
        d.date,
        d.headers.decode("latin-1"),
        parts,
        d.attachments,
    ]
    return zlib.compress(json.dumps(fields).encode(), 1)


def unpack(id: str, data: bytes) -> Document:
    is_mail, subject, sender, date, headers, parts, attachments = json.loads(zlib.decompress(data))
    if not is_mail:
        return Document(id, parts[0][0])
    parts = tuple(Part(*part) for part in parts)
    return Document(
        id,
        text_of(parts),
        subject,
        sender,
        date,
        True,
        headers.encode("latin-1"),
        parts,
        tuple(attachments),
    )
