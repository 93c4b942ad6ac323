"""The messages that teaching takes out of a filter's wrapper or a forward."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from textdwv.errors import InputError
from textdwv.fields import Named
from textdwv.sources.batch import split_header

if TYPE_CHECKING:
    from email.message import Message

START_BYTES = 1 << 17  # A wrapper's report or a forwarder's note is far shorter.
MAX_DEPTH = 3  # A forward may be signed, or wrapped by a list.
MAX_PARTS = 1000
MAX_FIELD_BYTES = 1000
FEW = 5  # Spam itself may pose as an inline forward, so fewer than this prove nothing.

_WRAPPED = b"x-spam-type=original"  # SpamAssassin's mark, under report_safe 1 and 2.
_MAY_ENCLOSE = re.compile(rb"(?i)message/(?:rfc822|global)|\.eml")
_MIME = Named("content-type", "content-disposition", "content-transfer-encoding")
_SUBJECT = Named("subject")
_FORWARD = re.compile(rb"(?i)\s*(?:fwd?|wg|tr|rv|enc|vs|vb|doorst) ?:")
_QUOTED_SENDER = re.compile(rb"(?im)^[> *]{,9}(?:from|von|de|da|van|fra) ?:.{,300}@")


def originals(message: bytes, attached: bool | None = None) -> list[bytes]:
    r"""Return what a wrapper or, with ``attached``, a forward holds; or else the message itself.

    >>> originals(b"Content-Type: message/rfc822\n\nSubject: Win\n\nNow", attached=True)
    [b'Subject: Win\n\nNow']
    """
    message = _unwrapped(message)
    return list(map(_unwrapped, _enclosed(message) if attached else [])) or [message]


class Forwards:
    """Counts the spam whose forwarder would be learned as a spammer."""

    def __init__(self, attached: bool | None) -> None:
        self._attached = attached
        self._all = self._enclosing = self._inline = 0.0

    def count(self, message: bytes, weight: float = 1) -> None:
        """Count a message as teaching would take it, which may stand for several."""
        self._all += weight
        if not self._attached and _enclosed(message):
            self._enclosing += weight
        elif _is_inline(message):
            self._inline += weight

    def check(self) -> None:
        forwards = self._enclosing + (self._inline if self._all >= FEW else 0)
        if self._attached is False or forwards <= self._all / 2:
            return
        remedy = "Add --attached to learn the enclosed messages"
        if self._inline > self._enclosing:
            remedy = "Forward the messages as attachments and add --attached"
        raise InputError(
            "Most of this spam was forwarded, so its forwarder would be learned as a spammer. "
            f"{remedy}, or --no-attached to learn the forwards as they are."
        )


def _is_inline(message: bytes) -> bool:
    header, body = split_header(message[:START_BYTES])
    return bool(_FORWARD.match(_SUBJECT.topmost(header) or b"") and _QUOTED_SENDER.search(body))


def _unwrapped(message: bytes) -> bytes:
    """Only a part at the top counts: a deeper one belongs to a forward of the wrapper."""
    if message.find(_WRAPPED, 0, START_BYTES) < 0:
        return message
    wrapped = (part for part in _leaves(message, 1) if part.get_param("x-spam-type") == "original")
    return next(map(_content, wrapped), b"") or message


def _enclosed(message: bytes) -> list[bytes]:
    if not _MAY_ENCLOSE.search(message, 0, START_BYTES):
        return []
    parts = list(islice(_leaves(message, MAX_DEPTH), MAX_PARTS))
    if any(part.get_content_type() == "message/delivery-status" for part in parts):
        return []  # A bounce is no forward: what it encloses may be the user's own letter.
    return [
        _content(part)
        for part in parts
        if part.get_content_type() in ("message/rfc822", "message/global")
        or part.get_filename("").lower().endswith(".eml")
    ]


def _leaves(data: bytes, depth: int) -> Iterator["Message"]:
    """Yield parts with their bodies as sent. Parsing these too would alter an enclosed message."""
    from email.message import Message

    header, body = split_header(data)
    part = Message()
    for name, value in _MIME.first(header).items():
        part[name.decode()] = " ".join(value[:MAX_FIELD_BYTES].decode("latin-1").split())
    boundary = part.get_boundary("").encode("latin-1", "replace") if depth else b""
    delimiter = rb"\r?\n--%b(?:--)?[ \t]*+(?:\r?\n|\Z)" % re.escape(boundary)
    pieces = re.split(delimiter, b"\n" + body, maxsplit=MAX_PARTS)[1:] if boundary else []
    if not pieces:
        part.set_payload(body.decode("ascii", "surrogateescape"))
        yield part
    for piece in pieces:
        yield from _leaves(piece, depth - 1)


def _content(part: "Message") -> bytes:
    content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""
