"""Transfer encodings, encoded words, invitations and S/MIME, read as leniently as clients do."""

import re
from binascii import a2b_base64, a2b_qp

from stringzilla import contains

from textdwv.charsets import to_text
from textdwv.fields import Named
from textdwv.text.limits import MAX_FIELD_CHARS
from textdwv.text.normalise import without_unseen

_MAX_ENCODED_BYTES = 256 << 10  # Mail servers refuse less.
_END_OF_JIS = b"\x1b(B"  # ISO-2022-JP lets no other escape follow this one directly.
_FOOTER = re.compile(rb"\n(?:(?<==\n)|\n)(?=[-_]{2}|[^\s]++ ++[^\s])")
_PADDED_BREAK = re.compile(rb"=[ \t]++\n")  # Transports may add blanks (RFC 2045, section 6.7).
_NOT_BASE64 = bytes(b for b in range(256) if not (bytes([b]).isalnum() or b in b"+/="))
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]*+)[^?\s]*+\?([bqBQ])\?([^?]*+)\?=(?:\s++(?==\?))?")
_EVENT_FIELDS = Named(
    *(rf"{name}(?:;[^:\n]*+)?" for name in ("summary", "description", "location"))
)
_FOLD = re.compile(rb"\n[ \t]")
_ESCAPE = re.compile(rb"\\([\\;,nN])")
_SOFT_BREAK = re.compile(r" \n(?<!^-- \n)>*+ ?", re.MULTILINE)


def undo_transfer(content: bytes, encoding: bytes) -> bytes:
    """Decode a body by its Content-Transfer-Encoding, however that is spelt.

    >>> undo_transfer(b"caf=E9", b"Quoted Printable")
    b'caf\\xe9'
    """
    encoding = encoding.lower()
    if b"quoted" in encoding:
        padded = contains(content, b"= ") or contains(content, b"=\t")
        return a2b_qp(_PADDED_BREAK.sub(b"=\n", content) if padded else content)
    if b"64" not in encoding:
        return content
    if footer := _FOOTER.search(content):  # Mailing lists append theirs as plain text.
        return _from_base64(content[: footer.start()]) + content[footer.start() :]
    return _from_base64(content)


def _from_base64(data: bytes) -> bytes:
    """Decode despite stray characters, and padding that is missing or comes midway."""
    decoded = bytearray()
    for chunk in filter(None, data.translate(None, _NOT_BASE64).split(b"=")):
        decoded += a2b_base64((chunk[:-1] if len(chunk) % 4 == 1 else chunk) + b"==")
    return bytes(decoded)


def field_text(value: bytes, charset: str = "") -> str:
    """Decode a header field into one line. Raw bytes are UTF-8, or else in ``charset``.

    >>> field_text(b"Re:=?utf-8?q?caf=C3?=\\n =?utf-8?b?qQ?= at ten")
    'Re:café at ten'
    """
    value = value[:_MAX_ENCODED_BYTES]
    text = _with_words(value, charset) if 0x3F in value else _raw_text(value, charset)
    if len(text) > MAX_FIELD_CHARS:
        text = without_unseen(text)
    return " ".join(text.split())[:MAX_FIELD_CHARS]


def _with_words(value: bytes, charset: str) -> str:
    """Decode encoded words (RFC 2047), also where they touch other text."""
    pieces = _ENCODED_WORD.split(value)  # Text, then charset, encoding, payload and text in turn.
    text = _raw_text(pieces[0], charset)
    pending = b""  # Senders split characters between adjacent words.
    for at in range(1, len(pieces), 4):
        label, encoding, payload, plain = pieces[at : at + 4]
        pending += _from_base64(payload) if encoding in b"bB" else a2b_qp(payload, header=True)
        if plain or pieces[at + 4 : at + 5] != [label] or pending.endswith(_END_OF_JIS):
            text += to_text(pending, label.decode("latin-1")) + _raw_text(plain, charset)
            pending = b""
    return text


def _raw_text(data: bytes, charset: str) -> str:
    try:
        return to_text(data) if 0x1B in data else data.decode()
    except UnicodeDecodeError:
        return to_text(data, "" if "utf" in charset.lower() else charset)


def event_text(calendar: bytes) -> bytes:
    r"""Return what an invitation says (RFC 5545).

    >>> event_text(b"UID:1\nSUMMARY;LANGUAGE=en:Tea\\, ca\n ke\nLOCATION:Hall")
    b'Tea, cake\nHall'
    """
    text = b"\n".join([value for _, value in _EVENT_FIELDS.all(_FOLD.sub(b"", calendar))])
    return _ESCAPE.sub(lambda found: b"\n" if found[1] in b"nN" else found[1], text)


def unflowed(text: str) -> str:
    r"""Join the lines of a text whose writer broke them inside words (RFC 3676, DelSp).

    >>> unflowed("> insur \n> ance\n-- \nAnn")
    '> insurance\n-- \nAnn'
    """
    return _SOFT_BREAK.sub("", text)


def signed_content(data: bytes) -> bytes:
    """Return the entity in an S/MIME signature (RFC 8551). An encrypted one gives nothing."""
    from asn1crypto.cms import ContentInfo

    try:
        content = ContentInfo.load(data)["content"]["encap_content_info"]["content"].native
    except (KeyError, TypeError, ValueError, RecursionError):
        return b""
    return content if isinstance(content, bytes) else b""
