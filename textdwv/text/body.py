"""The text that a reader sees of a message: which parts, in what order.

Passing a limit is noted as the error, and the reading goes on in a cheaper way. Otherwise a sender
could put any text out of reach.
"""

import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from itertools import pairwise
from types import ModuleType

from stringzilla import count

from textdwv.charsets import to_text
from textdwv.text import limits
from textdwv.text.document import HIDDEN, Link, Part
from textdwv.text.headers import author_fields, split_message, with_line_feeds
from textdwv.text.limits import MAX_TEXT_CHARS
from textdwv.text.links import text_links
from textdwv.text.mime import (
    CALENDAR,
    HTML,
    MESSAGE,
    PLAIN,
    Entity,
    event_text,
    field_text,
    signed_content,
    split_flat,
    split_parts,
    undo_transfer,
    unflowed,
)
from textdwv.text.normalise import UNSEEN, without_unseen

SIGNED = ("application/pkcs7-mime", "application/x-pkcs7-mime")
_ENCLOSING = (MESSAGE, "message/global", *SIGNED)
_RICHNESS = {PLAIN: 1, HTML: 2}
_SPARE_PARTS = 100  # Of each multipart that comes after the limit on parts.


class Body:
    """The text parts, links and attachment names of one message."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.texts: list[str] = []  # What a reader sees of the parts that show anything.
        self.hidden: list[str] = []
        self.links: list[Link] = []
        self.attachments: list[str] = []
        self.charset = ""  # The first that a text part declares.
        self.error: str | None = None
        self._part_count = self._enclosed_bytes = self._markup_bytes = self._tags = 0
        self._text_chars = self._html_chars = 0

    def read(self, message: Entity, depth: int = 0) -> None:
        """Read a whole message's body."""
        kind = message.kind
        if not kind.startswith(("text/", "multipart/", "message/")):
            kind = self._note(message)
        if kind.startswith(("text/", "multipart/", "message/")) or kind in SIGNED:
            self._read_as(kind, message, depth)

    def _read_as(self, kind: str, entity: Entity, depth: int) -> None:
        if kind.startswith("multipart/"):
            self._read_multipart(entity, depth + 1)
        elif kind in _ENCLOSING:
            self._read_enclosed(kind, entity, depth + 1)
        elif self._text_chars < limits.MAX_TEXT_CHARS:
            self._read_text(kind, entity)

    def _read_enclosed(self, kind: str, entity: Entity, depth: int) -> None:
        data = signed_content(entity.decoded()) if kind in SIGNED else entity.decoded()
        if not self._may_enter(entity, depth):
            self._read_flat(Entity({}, data), depth)
            return
        headers, content = split_message(with_line_feeds(data))
        fields = author_fields(headers[: limits.MAX_HEADER_BYTES])
        if subject := field_text(fields.get(b"subject", b"")):
            self._add(Part(subject))
        self.read(Entity(fields, content), depth)

    def _read_multipart(self, entity: Entity, depth: int) -> None:
        boundary = entity.parameter("boundary").encode("latin-1")
        may_enter = self._may_enter(entity, depth)
        pieces = split_parts(entity.content, boundary) if boundary and may_enter else []
        if not pieces:
            self._read_flat(entity, depth)
            return
        parts = self._entities(pieces, MESSAGE if entity.kind == "multipart/digest" else PLAIN)
        if entity.kind != "multipart/alternative":
            self._read_parts(parts, depth)
            return
        # Clients show the last alternative that they can, and HTML rather than plain text.
        # They show an invitation beside it.
        shown = len(self.texts)
        for part in sorted(parts, key=_richness)[::-1]:
            if len(self.texts) == shown or part.kind == CALENDAR:
                self._read_parts([part], depth)

    def _read_flat(self, entity: Entity, depth: int) -> None:
        """Read what has wrong boundaries, or lies too deep, without regard to its nesting."""
        pieces = split_flat(entity.content)
        if not pieces:
            self._read_text(HTML if b"</" in entity.content else PLAIN, entity)
            return
        parts = self._entities(pieces, PLAIN)
        # Plain text straight before HTML is taken for its alternative.
        parts = [p for p, q in pairwise(parts) if (p.kind, q.kind) != (PLAIN, HTML)] + parts[-1:]
        closed = ("multipart/", "message/") if depth > limits.MAX_DEPTH else "multipart/"
        shown = len(self.texts)
        if depth <= limits.MAX_DEPTH + 1:
            self._read_parts([part for part in parts if not part.kind.startswith(closed)], depth)
        for part in parts if len(self.texts) == shown else ():
            if part.kind.startswith(closed):  # Its content may be text that has no MIME fields.
                self._read_as(PLAIN, part, depth)

    def _entities(self, pieces: list[bytes], usual_kind: str) -> list[Entity]:
        room = max(limits.MAX_PARTS - self._part_count, _SPARE_PARTS)
        if len(pieces) > room:
            self._refuse(f"more than {limits.MAX_PARTS:,} MIME parts")
            pieces = list(dict.fromkeys(pieces))
            largest = set(sorted(pieces, key=len)[-room:])
            pieces = [piece for piece in pieces if piece in largest]
        self._part_count += len(pieces)
        return [Entity.of_part(piece, usual_kind) for piece in pieces]

    def _read_parts(self, parts: list[Entity], depth: int) -> None:
        """Read inline text, then what attachments show when opened, then any other text files."""
        attached = []
        for part in parts:
            kind = part.kind
            if kind.startswith("multipart/") or (kind in _RICHNESS and not part.is_attached()):
                self._read_as(kind, part, depth)
            else:
                attached.append((self._note(part), part))
        for kind, part in attached:
            if kind in (HTML, CALENDAR, *_ENCLOSING):
                self._read_as(kind, part, depth)
        for kind, part in attached:
            if not self.texts and kind.startswith("text/") and kind not in (HTML, CALENDAR):
                self._read_as(kind, part, depth)

    def _read_text(self, kind: str, entity: Entity) -> None:
        content = entity.content
        room = max(limits.MAX_MARKUP_BYTES - self._markup_bytes, limits.START_BYTES)
        if is_cut := len(content) > room:
            end = content[-limits.START_BYTES :]
            content = content[:room].rpartition(b"\n")[0] or content[:room]
            content += end[max(end.find(b"\n", 0, 1000), 0) :]  # Whole lines keep base64 in step.
        self._markup_bytes += len(content)
        data = undo_transfer(content, entity.encoding)
        if kind == CALENDAR:
            data = event_text(with_line_feeds(data))
        text = to_text(data, entity.charset)
        self.charset = self.charset or entity.charset
        if kind == HTML:
            # Style rules and selectors count as tags, since they take as long.
            self._tags += count(data, b"<") + count(data, b"{") + count(data, b",") // 4
            self._tags += limits.TAGS_PER_PAGE
            if self._tags > limits.MAX_TAGS:
                self._refuse(f"more than {limits.MAX_TAGS:,} HTML tags")
        elif "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if kind == PLAIN and "delsp" in entity.content_type.lower() and _deletes_spaces(entity):
            text = unflowed(text)
        self._add(Part(text, kind == HTML))
        if is_cut and (kind == HTML or self._text_chars < limits.MAX_TEXT_CHARS):
            self._refuse(f"more than {limits.MAX_MARKUP_BYTES >> 20} MB of text and HTML")

    def _add(self, part: Part) -> None:
        """Keep a part: as it is while it is HTML that there is room for, or else as its text."""
        is_styled = self._tags <= limits.MAX_STYLED_TAGS
        text, links = read_part(part if part.is_html else Part(unmarked(part.content)), self._tags)
        room = limits.MAX_KEPT_HTML_CHARS - self._html_chars
        if part.is_html and is_styled and len(part.content) <= room:
            self._html_chars += len(part.content)
            self.parts.append(part)
        elif text:
            self.parts.append(Part(text))
        self.links += links
        shown, marker, hidden = text.partition(HIDDEN)
        if shown:
            self.texts.append(shown)
            self._text_chars += len(shown)
        if hidden:
            self.hidden.append(marker + hidden)

    def _note(self, attachment: Entity) -> str:
        """List an attachment, and return the kind that it opens as."""
        name = attachment.name()
        if len(self.attachments) < limits.MAX_ATTACHMENTS:
            self.attachments.append(" ".join(f"{attachment.kind} {name}".split()))
        return attachment.opens_as(name)

    def _may_enter(self, entity: Entity, depth: int) -> bool:
        self._enclosed_bytes += len(entity.content)
        if depth > limits.MAX_DEPTH:
            self._refuse(f"MIME parts nested more than {limits.MAX_DEPTH} deep")
        elif self._enclosed_bytes > limits.MAX_ENCLOSED_BYTES:
            self._refuse(f"enclosed messages add up to over {limits.MAX_ENCLOSED_BYTES >> 20} MB")
        else:
            return True
        return False

    def _refuse(self, reason: str) -> None:
        self.error = self.error or reason


def _richness(part: Entity) -> int:
    return 2 if part.kind.startswith("multipart/") else _RICHNESS.get(part.kind, 0)


def _deletes_spaces(part: Entity) -> bool:
    return (part.parameter("format").lower(), part.parameter("delsp").lower()) == ("flowed", "yes")


_BLANK_RUN = re.compile(rf"[\s\u2800{UNSEEN}]{{8,}}")
_STRIDE = 32  # Every so many characters are checked for padding, which is cheaper than all.


def read_part(part: Part, tags: int | None = None) -> tuple[str, list[Link]]:
    """Return a part's text and its links."""
    if not part.is_html:
        text, _, hidden = part.content.partition(HIDDEN)  # A large page is stored as its text.
        text = _unpadded(text)
        links = text_links(text)
    else:
        text, hidden, links = _html().read_html(part.content, tags)
        text = unmarked(_unpadded(text))
    return text + HIDDEN + hidden if (hidden := hidden and _unpadded(hidden)) else text, links


def unmarked(text: str) -> str:
    """Keep a sender from passing off text as hidden."""
    return text.replace(HIDDEN[2], "[")


def _unpadded(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        text = without_unseen(text)
    if _BLANK_RUN.search(text[::_STRIDE]):
        text = _BLANK_RUN.sub(_gap, text)
    return text.strip()[:MAX_TEXT_CHARS]


@cache
def _html() -> ModuleType:
    return import_module("textdwv.text.html")  # Its library is slow to import.


def _gap(run: re.Match[str]) -> str:
    """Return the shortest text that parts words as the run does."""
    return "\n" if "\n" in run[0] else " " if run[0].split() != [run[0]] else ""


def joined(texts: Iterable[str]) -> str:
    """Return the text of a message, given that of its parts. What they hide comes last."""
    parts = [text.partition(HIDDEN) for text in texts]
    text = "\n\n".join([shown for shown, _, _ in parts if shown])
    if hidden := [hidden for _, _, hidden in parts if hidden]:
        text += HIDDEN + " ".join(hidden)
    return text[:MAX_TEXT_CHARS]
