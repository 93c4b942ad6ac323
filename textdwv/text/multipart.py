"""Splitting a multipart body (RFC 2046, section 5.1), and salvaging one with wrong boundaries.

The libraries either decode every part, refuse damaged ones, or have no bound on their time. What
is needed of them here is one split.
"""

import re

_MAX_PIECES = 1_000_000  # Each takes memory, even if it is empty.
_OPENING = re.compile(rb"\n(--\S.*+)(?=\ncontent-)", re.IGNORECASE)
_DASHED_LINE = re.compile(rb"\n(--\S.*+)")


def split(body: bytes, boundary: bytes) -> list[bytes]:
    r"""Return the parts that hold anything, each with its fields.

    >>> split(b"note\n--a\n\none\n--ab\n--a \n\ntwo\n--a--\nnote", b"a")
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
