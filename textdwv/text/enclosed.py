"""The messages that teaching takes out of a filter's wrapper or a forward."""

import re

from stringzilla import contains

from textdwv.errors import InputError
from textdwv.text.body import SIGNED, Body
from textdwv.text.headers import author_fields, split_message, with_line_feeds
from textdwv.text.limits import MAX_HEADER_BYTES
from textdwv.text.mime import MESSAGE, Entity, field_text
from textdwv.text.parse import parse

MIN_INLINE = 5  # Spam itself may pose as an inline forward, so fewer than this prove nothing.

_WRAPPED = b"x-spam-type=original"  # SpamAssassin's mark, under report_safe 1 and 2.
_FORWARD = re.compile(r"(?i)\s*(?:fwd?|wg|tr|rv|enc|vs|vb|doorst) ?:")
_QUOTED_SENDER = re.compile(r"(?im)^[> *]{,9}(?:from|von|de|da|van|fra) ?:.{,300}@")


def originals(message: bytes, attached: bool | None = None) -> list[bytes]:
    r"""Return what a wrapper or, with ``attached``, a forward holds; or else the message itself.

    >>> originals(b"Content-Type: message/rfc822\n\nSubject: Win\n\nNow", attached=True)
    [b'Subject: Win\n\nNow']
    """
    message = _unwrapped(message)
    return list(map(_unwrapped, _Outline(message).enclosed() if attached else [])) or [message]


class Forwards:
    """Counts the spam whose forwarder would be learned as a spammer."""

    def __init__(self, attached: bool | None) -> None:
        self._attached = attached
        self._all = self._enclosing = self._inline = 0.0

    def count(self, message: bytes, weight: float = 1) -> None:
        """Count a message as its source holds it. It may stand for several."""
        self._all += weight
        outline = _Outline(message := _unwrapped(message))
        if outline.enclosed():
            self._enclosing += 0 if self._attached else weight
        elif _FORWARD.match(outline.subject) and (
            self._attached or _QUOTED_SENDER.search(parse(message).text)
        ):
            self._inline += weight

    def check(self) -> None:
        inline = self._inline if self._attached or self._all >= MIN_INLINE else 0
        if self._attached is False or self._enclosing + inline <= self._all / 2:
            return
        remedy = "Add --attached to learn the enclosed messages"
        if self._inline > self._enclosing:
            remedy = "Forward the messages as attachments (.eml) and give --attached"
        raise InputError(
            "Most of this spam was forwarded, so its forwarder would be learned as a spammer. "
            f"{remedy}, or --no-attached to learn the forwards as they are."
        )


class _Outline(Body):
    """A message's parts and their depths, without decoding any or entering enclosed messages."""

    def __init__(self, message: bytes) -> None:
        super().__init__()
        headers, content = split_message(with_line_feeds(message))
        fields = author_fields(headers[:MAX_HEADER_BYTES])
        self.subject = field_text(fields.get(b"subject", b""))
        self.leaves: list[tuple[str, Entity, int]] = []
        self.read(Entity(fields, content))

    def enclosed(self) -> list[bytes]:
        """A bounce is no forward: what it encloses may be the user's own letter."""
        if any(name.partition(" ")[0].endswith("delivery-status") for name in self.attachments):
            return []
        return [
            part.decoded()
            for kind, part, _ in self.leaves
            if kind in (MESSAGE, "message/global")
            and not part.name().lower().endswith((".mht", ".mhtml"))  # Saved web pages.
        ]

    def _read_as(self, kind: str, entity: Entity, depth: int) -> None:
        if kind.startswith("multipart/") or kind in SIGNED:
            super()._read_as(kind, entity, depth)
        else:
            self.leaves.append((kind, entity, depth))


def _unwrapped(message: bytes) -> bytes:
    """Only a part at the top counts: a deeper one belongs to a forward of the wrapper."""
    for _, part, depth in _Outline(message).leaves if contains(message, _WRAPPED) else ():
        if depth <= 1 and part.parameter("x-spam-type") == "original":
            return part.decoded() or message
    return message
