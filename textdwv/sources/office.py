"""PDF and Word files as text, and Outlook's as messages. Call these through ``isolation``."""

import os
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, parse
from zipfile import ZipFile

from textdwv.errors import UnreadableError, needs_extra
from textdwv.fields import Named, end_of_fields
from textdwv.sources.stream import OVERGROWN, most_unpacked

MAX_CHARS = 1_000_000

_WORD_PARTS = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
# A text box is stored twice, and tracked changes keep what was deleted or moved away.
_UNSEEN = {"Fallback", "del", "moveFrom", "pPr", "rPr"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}

_TRANSPORT_HEADERS = 0x007D  # PidTagTransportMessageHeaders. Mail that never travelled has none.
_MESSAGE_ID = 0x1035  # PidTagInternetMessageId
_MIME = Named("content-.+?", "mime-version")  # They describe a body that Outlook has taken apart.


def pdf_text(path: str) -> str:
    with needs_extra("formats", "Reading PDF"):
        from pypdfium2 import PdfDocument

    text = ""
    with PdfDocument(path) as document:
        for page in document:
            text += page.get_textpage().get_text_bounded() + "\n\n"
            page.close()
            if len(text) > MAX_CHARS:
                break
    # PDFium marks a word that is hyphenated across lines with U+0002.
    return text.replace("\r\n", "\n").replace("\x02", "").strip()[:MAX_CHARS]


def word_text(path: str) -> str:
    """Return what Word shows of the body, its tables and text boxes, and then the notes."""
    with ZipFile(path) as package:
        names = sorted(filter(_WORD_PARTS.fullmatch, package.namelist()))
        if not names:
            raise ValueError("it holds no document")
        if sum(package.getinfo(n).file_size for n in names) > most_unpacked(os.path.getsize(path)):
            raise UnreadableError(f"{OVERGROWN} Save its text.")
        styles = Element("")
        if "word/styles.xml" in package.namelist():
            styles = parse(package.open("word/styles.xml")).getroot()
        hidden = {_attribute(s, "styleId") for s in styles if _is_hidden(s, set(), False)} - {None}
        roots = (parse(package.open(name)).getroot() for name in names)
        text = "".join(piece for root in roots for piece in _shown(root, hidden, False))
    return text.strip()[:MAX_CHARS]


def _shown(parent: Element, hidden_styles: set[str | None], inherited: bool) -> Iterator[str]:
    for element in parent:
        name = element.tag.rpartition("}")[2]
        if name == "t":
            yield element.text or ""
        elif name == "p":
            is_hidden = _attribute(element.find("{*}pPr/{*}pStyle"), "val") in hidden_styles
            yield "\n"
            yield from _shown(element, hidden_styles, is_hidden)
            yield "\n" * parent.tag.endswith("}txbxContent")  # The text around a box goes on.
        elif name in _CHARACTERS:
            yield _CHARACTERS[name]
        elif name not in _UNSEEN and not (
            name == "r" and _is_hidden(element, hidden_styles, inherited)
        ):
            yield from _shown(element, hidden_styles, inherited)


def _is_hidden(element: Element, hidden_styles: set[str | None], inherited: bool) -> bool:
    """Whether a run or a style has the property "vanish", itself or by its style."""
    if (properties := element.find(element.tag.rpartition("}")[0] + "}rPr")) is None:
        return inherited
    if (vanish := properties.find("{*}vanish")) is not None:
        return _attribute(vanish, "val") not in ("0", "false", "off")
    return inherited or _attribute(properties.find("{*}rStyle"), "val") in hidden_styles


def _attribute(element: Element | None, name: str) -> str | None:
    """Word's strict and transitional formats differ in their namespace."""
    return None if element is None else element.get(f"{element.tag.rpartition('}')[0]}}}{name}")


def as_message(path: str) -> bytes:
    from email.message import EmailMessage
    from email.utils import format_datetime

    from oxmsg import Message

    saved = Message.load(path)
    received = (saved.properties.str_prop_value(_TRANSPORT_HEADERS) or "").encode(errors="replace")
    if received.startswith(b"Microsoft Mail Internet Headers"):
        received = received.partition(b"\n")[2]
    received = _MIME.without(received[: end_of_fields(received)].replace(b"\r", b"")).strip()
    built = EmailMessage()
    fields = {
        "From": saved.sender,
        "To": ", ".join(recipient.email_address for recipient in saved.recipients),
        "Subject": saved.subject,
        "Date": saved.sent_date and format_datetime(saved.sent_date),
        "Message-ID": saved.properties.str_prop_value(_MESSAGE_ID),
    }
    for name, value in fields.items():
        if value and Named(name).topmost(received) is None:
            built[name] = " ".join(value.strip("\0").split())
    html = saved.html_body
    built.set_content((html or saved.body or "").strip("\0"), "html" if html else "plain")
    for attachment in saved.attachments:
        kind, _, subtype = (attachment.mime_type or "").strip("\0").partition("/")
        if not subtype or kind in ("multipart", "message"):
            kind, subtype = "application", "octet-stream"
        name = " ".join((attachment.file_name or "").strip("\0").split())
        built.add_attachment(attachment.file_bytes or b"", kind, subtype, filename=name)
        built.set_boundary("=_outlook_=")  # A random one would give a new id at each reading.
    return (received + b"\n").lstrip() + built.as_bytes()
