"""Choosing and decoding the parts of a message that a reader sees."""

import re

from fast_mail_parser import PyLazyMimePart

from textdwv.charsets import to_text
from textdwv.text import limits, multipart
from textdwv.text.decoding import field_text, undo_transfer
from textdwv.text.document import Link, Part
from textdwv.text.headers import Fields, author_fields, split_message, with_line_feeds
from textdwv.text.visible import read_part

_MEDIA_TYPE = re.compile(r"[\s\"]*+([\w.+-]++/[\w.+-]++)")
_CHARSET = re.compile(r"charset\s*+=[\s\"']*+(?:3D\"?)?([\w.:-]{1,40})", re.IGNORECASE)
_NAME = re.compile(r"name\s*+=\s*+\"?([^\";]*)", re.IGNORECASE)
_SHOWN = ("text/plain", "text/html")
_CONTAINERS = ("multipart/", "message/rfc822", "message/global")


class Body:
    """The text parts and attachment names of one message, gathered within the limits."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.texts: list[str] = []  # What a reader sees of the parts that show anything.
        self.attachments: list[str] = []
        self.links: list[Link] = []
        self.charset = ""  # The first that a text part declares.
        self.error: str | None = None
        self._part_count = self._enclosed_bytes = self._markup_bytes = self._tags = 0
        self._text_chars = self._html_chars = 0

    def read(self, fields: Fields, body: bytes, depth: int = 0) -> None:
        """Read a whole message's body."""
        content_type = fields.get(b"content-type", b"")[: limits.MAX_FIELD_CHARS].decode("latin-1")
        encoding = fields.get(b"content-transfer-encoding", b"").decode("latin-1")
        kind = _media_type(content_type)
        if kind.startswith(("text/", "multipart/", "message/")):
            self._read_content(kind, content_type, encoding, body, depth)
        else:
            name = _NAME.search(content_type)
            self._note(kind, field_text(name[1].encode("latin-1")) if name else "")

    def _read_content(
        self, kind: str, content_type: str, encoding: str, content: bytes, depth: int
    ) -> None:
        if not kind.startswith(_CONTAINERS):
            self._read_text(content_type, encoding, content, is_html=kind == "text/html")
            return
        self._enclosed_bytes += len(content)
        if self._enclosed_bytes > limits.MAX_ENCLOSED_BYTES:
            self._refuse(f"enclosed messages add up to over {limits.MAX_ENCLOSED_BYTES >> 20} MB")
        elif kind.startswith("multipart/"):
            self._read_multipart(content_type, encoding, content, depth)
        elif self._may_enter(depth + 1):
            self._read_enclosed(undo_transfer(content, encoding), depth + 1)

    def _read_enclosed(self, message: bytes, depth: int) -> None:
        headers, body = split_message(with_line_feeds(message))
        fields = author_fields(headers[: limits.MAX_HEADER_BYTES])
        self._add(Part(field_text(fields.get(b"subject", b""))))
        self.read(fields, body, depth)

    def _read_multipart(self, content_type: str, encoding: str, body: bytes, depth: int) -> None:
        if len(body) > limits.START_BYTES:  # Counted first: splitting takes memory for each.
            if body.count(b"\n--") > limits.MAX_PARTS:
                self._refuse(f"more than {limits.MAX_PARTS:,} MIME parts")
                body = body[: limits.START_BYTES]
            elif body.count(b"\n") > limits.MAX_LINES:
                self._refuse(f"more than {limits.MAX_LINES:,} lines")
                body = body[: limits.START_BYTES]
        try:
            tree = multipart.split(content_type, body)
        except limits.LimitError as error:
            tree = None
            self._refuse(str(error))
        if tree:
            self._read_container(tree, depth)
        elif parts := multipart.split_flat(body):
            self._read_parts(parts, depth + 1)
        else:
            self._read_text(content_type, encoding, body, is_html=b"</" in body)

    def _read_container(self, container: PyLazyMimePart, depth: int) -> None:
        if container.content_type != "multipart/alternative":
            self._read_parts(container.children, depth + 1)
            return
        shown = len(self.texts)
        # Clients show the last alternative that they can, and HTML rather than plain text.
        for part in sorted(container.children, key=_richness)[::-1]:
            self._read_parts([part], depth + 1)
            if len(self.texts) > shown:
                break

    def _read_parts(self, parts: list[PyLazyMimePart], depth: int) -> None:
        """Read inline text, then enclosed messages, then attached text if there was no other."""
        enclosed, attached = [], []
        for part in parts:
            if not self._may_enter(depth):
                break
            if multipart.is_container(part):
                self._read_container(part, depth)
                continue
            fields = multipart.fields_of(part)
            kind = _media_type(fields.get("content-type", part.content_type))
            if kind in _SHOWN and (part.disposition or "").lower() != "attachment":
                self._read_leaf(part, kind, fields, depth)
                continue
            self._note(kind, part.filename)
            if kind.startswith(_CONTAINERS):
                enclosed.append((part, kind, fields))
            elif kind.startswith("text/"):
                attached.append((part, kind, fields))
        for leaf in enclosed:
            self._read_leaf(*leaf, depth)
        for leaf in attached:
            if not self.texts:
                self._read_leaf(*leaf, depth)

    def _read_leaf(
        self, part: PyLazyMimePart, kind: str, fields: dict[str, str], depth: int
    ) -> None:
        if self._text_chars < limits.MAX_TEXT_CHARS:
            content_type = fields.get("content-type", "")[: limits.MAX_FIELD_CHARS]
            encoding = fields.get("content-transfer-encoding", "")
            self._read_content(kind, content_type, encoding, multipart.content_of(part), depth)

    def _read_text(self, content_type: str, encoding: str, content: bytes, is_html: bool) -> None:
        room = limits.MAX_MARKUP_BYTES - self._markup_bytes
        self._markup_bytes += min(len(content), room)
        data = undo_transfer(content[:room], encoding)
        declared = _CHARSET.search(content_type)
        if is_html and not declared and not data.isascii():
            start = data[:1024].lower().partition(b"charset")  # As far as browsers look for it.
            declared = _CHARSET.match(b"".join(start[1:]).decode("latin-1").replace("-16", "-8"))
        charset = declared[1] if declared else ""
        self.charset = self.charset or charset
        text = to_text(data, charset)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if is_html and self._markup_bytes > limits.MAX_TAGS:  # Less is not worth counting.
            text = self._within_tags(text)
        self._add(Part(text, is_html))
        if len(content) > room and (is_html or self._text_chars < limits.MAX_TEXT_CHARS):
            self._refuse(f"more than {limits.MAX_MARKUP_BYTES >> 20} MB of text and HTML")

    def _within_tags(self, html: str) -> str:
        room = limits.MAX_TAGS - self._tags
        self._tags += min(tags := html.count("<"), room)
        if tags <= room:
            return html
        self._refuse(f"more than {limits.MAX_TAGS:,} HTML tags")
        return html[: min(room, limits.START_BYTES)]

    def _add(self, part: Part) -> None:
        """Keep a part: as it is while it is HTML that there is room for, or else as its text."""
        try:
            text, links = read_part(part)
        except limits.LimitError as error:
            self._refuse(str(error))
            return
        if part.is_html and self._html_chars + len(part.content) <= limits.MAX_KEPT_HTML_CHARS:
            self._html_chars += len(part.content)
            self.parts.append(part)
        elif text:
            self.parts.append(Part(text))
        self.links += links
        if text:
            self.texts.append(text)
            self._text_chars += len(text)

    def _note(self, kind: str, name: str) -> None:
        if len(self.attachments) < limits.MAX_ATTACHMENTS:
            self.attachments.append(" ".join(f"{kind} {name}"[: limits.MAX_FIELD_CHARS].split()))

    def _may_enter(self, depth: int) -> bool:
        self._part_count += 1
        if depth > limits.MAX_DEPTH:
            self._refuse(multipart.TOO_DEEP)
        elif self._part_count > limits.MAX_PARTS:
            self._refuse(f"more than {limits.MAX_PARTS:,} MIME parts")
        else:
            return True
        return False

    def _refuse(self, reason: str) -> None:
        self.error = self.error or reason


def _media_type(content_type: str) -> str:
    """Return "type/subtype". What has none is plain text (RFC 2045, section 5.2)."""
    match = _MEDIA_TYPE.match(content_type)
    return match[1].lower() if match else "text/plain"


def _richness(part: PyLazyMimePart) -> int:
    kind = part.content_type
    return 2 if kind.startswith(("text/html", "multipart/")) else kind.startswith("text/plain")
