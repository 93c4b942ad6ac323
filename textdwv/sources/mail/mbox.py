"""Split an mbox of any variant into messages, in one pass and in bounded memory."""

import re
from collections.abc import Iterator

from stringzilla import find  # Twenty times as fast as the method of bytes.

from textdwv.fields import VALUE
from textdwv.sources.folder import AFTER_FROM, ENVELOPE
from textdwv.sources.mail.state import mbox_state
from textdwv.sources.raw import (
    EDGE_BYTES,
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    Found,
    Span,
    State,
    Version,
    join_edges,
    unquote,
)
from textdwv.sources.stream import Stream

LOOKAHEAD_BYTES = 1024  # More than any separator and the field name after it.

_SEPARATOR = re.compile(rb"From (?<=\nFrom )" + AFTER_FROM)
_STATE_FIELD = re.compile(
    rb"\n(?=[\r\nCSX])"  # Most lines fail at the first letter.
    rb"(?:\r?\n|(Content-[Ll]ength|Status|X-(?:Status|Mozilla-Status2?|Gmail-Labels|IMAP)):(%b))"
    % VALUE
)
_GIT_DATE = b" Mon Sep 17 00:00:00 2001"  # git format-patch starts every patch with this envelope.


def messages(stream: Stream, with_originals: bool = False) -> Iterator[Found]:
    """Yield the messages of an mbox, deleted ones included."""
    window = _Window(stream)
    first = True
    while window.start:
        start = window.start
        end, following, quoted = window.find_separator()
        fields, body = _state_fields(window.data, start, end)
        if counted := window.find_counted_end(body, fields.get(b"content-length", b""), end):
            (end, following), quoted = counted, False  # Writers that count do not quote.
        if first and stream.is_pipe and not following:
            # One delivered message: nothing was quoted or appended, and any state is forged.
            end, fields, quoted = len(window.data), {}, False
        elif not counted and window.data.endswith((b"\n\n", b"\n\r\n"), start - 1, end):
            end -= 2 if window.data.endswith(b"\r\n", 0, end) else 1
        state = mbox_state(fields) if fields else State()
        original = window.original(end, following) if with_originals else None
        if not (first and b"x-imap" in fields):  # That one holds the folder's own data.
            found = window.take(end, quoted, state)
            yield found._replace(original=original) if original else found
        window.advance(following)
        first = False
    if window.version:
        window.version.check(stream.file, str(stream.path))


def _state_fields(data: bytearray, start: int, end: int) -> tuple[dict[bytes, bytes], int]:
    """Return the fields that the mailbox's writer keeps, and where the body starts."""
    fields: dict[bytes, bytes] = {}
    for match in _STATE_FIELD.finditer(data, start - 1, min(end, start + EDGE_BYTES)):
        name, value = match.groups()
        if not name:
            return fields, match.end()
        fields.setdefault(name.lower(), value)
    return fields, end


class _Window:
    """The part of the stream that holds the current message, which begins at ``start``.

    Positions are indices into ``data``. A ``start`` of 0 means that no message is left.
    """

    def __init__(self, stream: Stream) -> None:
        self._path = stream.path
        self._chunks = stream.chunks()
        if b"\n" not in stream.head and b"\r" in stream.head:  # Classic Mac OS line ends.
            self._path = None
            self._chunks = (chunk.replace(b"\r", b"\n") for chunk in self._chunks)
        self.version = Version.of(stream.file) if self._path else None
        self._offset = -1  # Where data[0] lies in the file.
        self._dropped = 0  # Bytes cut from the middle of an oversized message.
        self.data = bytearray(b"\n" + next(self._chunks))
        envelope = ENVELOPE.match(self.data, 1)
        self.start = envelope.end() if envelope else 1
        self._envelope = bytes(self.data[1 : self.start]).lstrip(b"\xef\xbb\xbf \t\r\n")
        # A message may quote a patch, and nothing need have escaped the patch's envelope.
        self._ignore_git = _GIT_DATE not in self._envelope

    def find_separator(self) -> tuple[int, int, bool]:
        """Return the message's end, the next one's start, and whether it may have quoted lines."""
        data, position, quoted = self.data, self.start, False
        while True:
            while (end := find(data, b"From ", position)) >= 0:
                # After one false start, the pattern looks for the next: a body may hold millions.
                match = (_SEPARATOR.search if quoted else _SEPARATOR.match)(data, end)
                if quoted and not match:
                    break
                end, position = match.span() if match else (end, end + 1)
                if match and not (self._ignore_git and _GIT_DATE in match[0]):
                    return end, match.end(), quoted
                quoted = True
            if len(data) - self.start > MAX_MESSAGE_BYTES + LOOKAHEAD_BYTES:
                self._dropped += len(data) - self.start - 3 * EDGE_BYTES
                del data[self.start + EDGE_BYTES : -2 * EDGE_BYTES]
            position = max(self.start, len(data) - LOOKAHEAD_BYTES)
            if not self._fill(len(data) + 1):
                return len(data), 0, quoted

    def find_counted_end(self, body: int, length: bytes, end: int) -> tuple[int, int] | None:
        """Return the end that Content-Length gives and the next start, if a message follows."""
        length = length.strip()
        if not length.isdigit() or len(length) > 9 or self._dropped:
            return None
        counted = body + int(length)
        if not end - 2 <= counted <= body + MAX_MESSAGE_BYTES or counted == end:
            return None
        self._fill(counted + LOOKAHEAD_BYTES)
        after = counted + self.data.startswith(b"\r", counted)
        after += self.data.startswith(b"\n", after)
        if match := _SEPARATOR.match(self.data, after):
            return counted, match.end()
        return (counted, 0) if after == len(self.data) else None

    def take(self, end: int, quoted: bool, state: State) -> Found:
        data, start = self.data, self.start
        size = end - start + self._dropped
        if self._path:
            return Found((self._path, self._offset + start, size, quoted, self.version), state)
        if size > MAX_MESSAGE_BYTES:
            edges = bytes(data[start : start + EDGE_BYTES]), bytes(data[end - EDGE_BYTES : end])
            return Found(join_edges(*edges), state, error=TOO_LARGE)
        message = bytes(data[start:end])
        return Found(unquote(message) if quoted else message, state)

    def original(self, end: int, following: int) -> tuple[bytes | Span, ...] | None:
        """Return the envelope, the message as quoted and the gap after it. Skip no message."""
        data, envelope = self.data, self._envelope
        last = data.rfind(b"\n", 0, following - 1) + 1 if following else len(data)
        self._envelope, gap = bytes(data[last:following]), bytes(data[end:last])
        if self._path:
            size = end - self.start + self._dropped
            return envelope, (self._path, self._offset + self.start, size, False, self.version), gap
        return None if self._dropped else (envelope, bytes(data[self.start : end]), gap)

    def advance(self, following: int) -> None:
        """Move to the next message, keeping the line end before it."""
        self.start = min(following, 1)
        self._offset += following - 1 + self._dropped
        self._dropped = 0
        del self.data[: following - 1]

    def _fill(self, size: int) -> bool:
        while len(self.data) < size and (chunk := next(self._chunks, None)):
            self.data += chunk
        return len(self.data) >= size
