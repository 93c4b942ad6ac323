"""Raw bytes or text to a document."""

from hashlib import sha256

from fast_mail_parser import ParseError, parse_email

from textdwv.errors import InputError
from textdwv.sources.raw import Raw
from textdwv.text.document import Document, Part
from textdwv.text.html import visible_text


def text_of(parts: tuple[Part, ...]) -> str:
    return "\n".join(visible_text(p.content) if p.is_html else p.content for p in parts)


def parse(raw: Raw) -> Document:
    data = raw.data
    origin = (raw.source, raw.position, raw.label, raw.error)
    if isinstance(data, str):
        id = sha256(data.encode(errors="replace")).hexdigest()[:32]
        return Document(id, data, "", "", "", False, b"", (), (), None, *origin)
    data = data.replace(b"\r\n", b"\n")
    if data.startswith(b"From "):
        data = data.partition(b"\n")[2]
    headers, _, body = data.partition(b"\n\n")
    try:
        mail = parse_email(data, mode="lazy")
        subject, date, sender = mail.subject, mail.date, mail.headers.get("From", [""])[0]
        parts = tuple(
            Part(c[:200_000], bool(mail.text_html)) for c in mail.text_html or mail.text_plain
        )
        names = tuple(f"{a.mimetype} {a.filename}" for a in mail.attachments)
    except ParseError:
        subject = date = sender = ""
        parts, names = (Part(body[:200_000].decode("latin-1")),), ()
    id = sha256(f"{subject}{date}{sender}".encode() + body.rstrip()).hexdigest()[:32]
    return Document(
        id,
        text_of(parts),
        subject,
        sender,
        date,
        True,
        headers + b"\n",
        parts,
        names,
        raw.data,
        *origin,
    )


def as_document(item: str | bytes | Document) -> Document:
    if isinstance(item, Document):
        return item
    if isinstance(item, str | bytes):
        return parse(Raw(item))
    raise InputError(f"Cannot read a {type(item).__name__}. Pass a string, bytes or a Document.")
