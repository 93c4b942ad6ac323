"""Transfer encodings and encoded words, read as leniently as mail clients do."""

import re
from binascii import a2b_base64, a2b_qp

from stringzilla import contains

from textdwv.charsets import to_text
from textdwv.text.limits import MAX_FIELD_CHARS
from textdwv.text.normalise import without_unseen

_MAX_ENCODED_BYTES = 256 << 10  # Mail servers refuse less.
_END_OF_JIS = b"\x1b(B"  # ISO-2022-JP lets no other escape follow this one directly.
_FOOTER = re.compile(rb"\n(?:(?<==\n)|\n)(?=[-_]{2}|[^\s]++ ++[^\s])")
_PADDED_BREAK = re.compile(rb"=[ \t]++\n")  # Transports may add blanks (RFC 2045, section 6.7).
_NOT_BASE64 = bytes(b for b in range(256) if not (bytes([b]).isalnum() or b in b"+/="))
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]*+)[^?\s]*+\?([bqBQ])\?([^?]*+)\?=(?:\s++(?==\?))?")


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
