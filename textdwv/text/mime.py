"""MIME (RFC 2045 to 2047): parts, their fields and their encodings, as leniently as clients read.

The libraries either decode every part, refuse damaged ones, or have no bound on their time.
"""

import re
from binascii import a2b_base64, a2b_qp
from functools import cache, lru_cache

from stringzilla import contains

from textdwv.charsets import to_text
from textdwv.fields import Named
from textdwv.text.headers import Fields, split_message
from textdwv.text.limits import MAX_FIELD_CHARS
from textdwv.text.normalise import without_unseen

PLAIN, HTML, CALENDAR, MESSAGE = "text/plain", "text/html", "text/calendar", "message/rfc822"

_UNKNOWN = "application/octet-stream"
_FIELDS = Named("content-(?:type|transfer-encoding|disposition)")
_MEDIA_TYPE = re.compile(r"[\s\"]*+([\w.+-]++/[\w.+*-]++)")
_CHARSET = re.compile(r"charset\s*+=[\s\"']*+(?:3d\"?)?([\w.:-]{1,40})")
# Senders leave out semicolons and quotes, so the standard library's reading is too strict.
_VALUE = r"""\s*+=\s*+(?:"((?:[^"\\]++|\\.)*+)|([^;]*+))"""
_PIECE = re.compile(rf"\b(\w++)(?=\*)(?:\*(\d{{1,3}}))?(\*?){_VALUE}")
_BY_SUFFIX = {  # A mail client opens an attachment by its name, whatever its type.
    **dict.fromkeys(("htm", "html", "shtml", "xhtml", "svg"), HTML),
    **{"eml": MESSAGE, "mht": MESSAGE, "mhtml": MESSAGE, "ics": CALENDAR, "txt": PLAIN},
}
_SYNONYMS = {"message/global": MESSAGE, "application/ics": CALENDAR, "application/xhtml+xml": HTML}
_MAX_PIECES = 1_000_000  # Each takes memory, even if it is empty.
_OPENING = re.compile(rb"\n(--\S.*+)(?=\ncontent-)", re.IGNORECASE)
_DASHED_LINE = re.compile(rb"\n(--\S.*+)")


class Entity:
    __slots__ = ("_disposition", "charset", "content", "content_type", "encoding", "kind")

    def __init__(self, fields: Fields, content: bytes, usual_kind: str = PLAIN) -> None:
        self.content = content  # As it was sent.
        declared = fields.get(b"content-type", b"")[:MAX_FIELD_CHARS]
        self.content_type, self.kind, self.charset = _read_type(declared)
        self.encoding = fields.get(b"content-transfer-encoding", b"")
        self._disposition = fields.get(b"content-disposition", b"")
        if not self.kind:
            name = self._disposition and self.name()
            self.kind = _BY_SUFFIX.get(_suffix(name), _UNKNOWN) if name else usual_kind

    @classmethod
    def of_part(cls, part: bytes, usual_kind: str = PLAIN) -> "Entity":
        if part[0] == 0x0A:
            return cls({}, part[1:], usual_kind)
        headers, content = split_message(part)
        fields = _FIELDS.first(headers)
        # Text that follows its boundary with no blank line only looks like fields.
        return cls(fields, content if fields or content else part, usual_kind)

    def decoded(self) -> bytes:
        return undo_transfer(self.content, self.encoding)

    def is_attached(self) -> bool:
        return self._disposition.lstrip()[:10].lower() == b"attachment"

    def parameter(self, name: str) -> str:
        return _parameter(self.content_type, name)

    def name(self) -> str:
        disposition = self._disposition[:MAX_FIELD_CHARS].decode("latin-1")
        return _file_name(disposition, "filename") or _file_name(self.content_type, "name")

    def opens_as(self, name: str) -> str:
        """Return the kind of an attachment that has this name."""
        kind = _SYNONYMS.get(self.kind, self.kind)
        return kind if kind == MESSAGE else _BY_SUFFIX.get(_suffix(name), kind)


@lru_cache(maxsize=512)
def _read_type(value: bytes) -> tuple[str, str, str]:
    """Return a Content-Type field as text, its "type/subtype" and its charset."""
    text = value.decode("latin-1")
    lower = text.lower()
    kind, charset = _MEDIA_TYPE.match(lower), _CHARSET.search(lower)
    return text, kind[1] if kind else "", charset[1] if charset else ""


def _suffix(name: str) -> str:
    return name.rstrip(". ").rpartition(".")[2].lower()


@cache
def _pattern(name: str) -> re.Pattern[str]:
    # Quoted strings are passed over, since they may hold what looks like the parameter.
    before = rf'(?:[^";\s]++|"(?:[^"\\]++|\\.)*+"|[;\s](?!{name}\s*+=))*+[;\s]'
    return re.compile(before + name + _VALUE, re.IGNORECASE | re.DOTALL)


def _parameter(value: str, name: str) -> str:
    found = _pattern(name).match(value)
    return (found[1] or (found[2] or "").strip()) if found else ""


def _file_name(value: str, parameter: str) -> str:
    """Read a name, which may be in pieces and have a charset (RFC 2231).

    The standard library's reader raises on some, and takes quadratic time on others.
    """
    found = _PIECE.findall(value) if "*" in value else ()
    pieces = sorted(
        (int(n or 0), star, a or b) for name, n, star, a, b in found if name.lower() == parameter
    )
    if not pieces:
        return field_text(_parameter(value, parameter).encode("latin-1"))
    from urllib.parse import unquote

    text = "".join([unquote(p.strip(), "latin-1") if star else p for _, star, p in pieces])
    if pieces[0][1] and text.count("'") >= 2:
        charset, _, text = text.split("'", 2)
        return to_text(text.encode("latin-1"), charset)
    return field_text(text.encode("latin-1"))


def split_parts(body: bytes, boundary: bytes) -> list[bytes]:
    r"""Return the parts that hold anything, each with its fields.

    >>> split_parts(b"note\n--a\n\none\n--ab\n--a \n\ntwo\n--a--\nnote", b"a")
    [b'\none\n--ab', b'\ntwo']
    """
    delimiter = b"\n--" + boundary
    parts: list[list[bytes]] = [[]]
    for piece in filter(None, (b"\n" + body).split(delimiter, _MAX_PIECES)[1:]):
        rest_of_line, _, content = piece.partition(b"\n")
        if not (rest_of_line := rest_of_line.rstrip()):
            parts.append([content])
        elif rest_of_line == b"--":
            break
        else:  # Another boundary starts with this one.
            parts[-1].append(piece)
    return [part for part in map(delimiter.join, parts[1:]) if part and not part.isspace()]


def split_flat(body: bytes) -> list[bytes]:
    """Return the parts that start at anything like a boundary, whatever was declared."""
    body = b"\n" + body
    openings = {line.rstrip() for line in _OPENING.findall(body)}
    parts, start = [], 0
    for line in _DASHED_LINE.finditer(body) if openings else ():
        if (text := line[1].rstrip()) in openings or text.removesuffix(b"--") in openings:
            parts.append(body[start : line.start()] if start else b"")
            start = line.end() + 1
    parts.append(body[start:] if start else b"")
    return [part for part in parts if part and not part.isspace()]


_MAX_ENCODED_BYTES = 256 << 10  # Far more than mail servers accept.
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
