"""A message or a part of one, as its MIME fields describe it (RFC 2045 and 2046).

The libraries either decode every part, refuse damaged ones, or have no bound on their time.
"""

import re
from functools import cache, lru_cache

from textdwv.charsets import to_text
from textdwv.fields import Named
from textdwv.text.decoding import field_text, undo_transfer
from textdwv.text.headers import Fields, split_message
from textdwv.text.limits import MAX_FIELD_CHARS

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
