"""Text files and tables, whose encoding nothing declares, to lines of text."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import NamedTuple

from textdwv.charsets import codec_of, is_utf8
from textdwv.errors import InputError
from textdwv.sources.raw import MAX_MESSAGE_BYTES
from textdwv.sources.stream import Stream

BLOCK_BYTES = 1 << 20  # The encoding is judged from this much at a time.

_CONTROLS = bytes([*range(8), *range(14, 26), *range(28, 32)])


class Block(NamedTuple):
    """Lines with their ends, which may be LF, CRLF or CR."""

    texts: list[str]
    originals: list[bytes]


def decode(data: bytes, encoding: str | None = None) -> str:
    return data.decode(encoding or _encoding_of(data), "replace").removeprefix("\ufeff")


def _encoding_of(data: bytes) -> str:
    return "utf-8" if data.startswith(BOM_UTF8) or is_utf8(data) else codec_of(data)


def is_binary(head: bytes) -> bool:
    """Text may hold a stray control character, but not one in every fifty bytes."""
    start = head[:1024]
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return controls > 2 + len(start) / 50


def blocks(name: str, stream: Stream, limit: int = MAX_MESSAGE_BYTES) -> Iterator[Block]:
    """Yield a stream's lines. A guess other than UTF-8 holds from then on, as its ``encoding``."""
    for number, data in enumerate(_whole_lines(name, stream, limit)):
        encoding = stream.encoding or _encoding_of(data)
        if encoding != "utf-8":
            stream.encoding = encoding
        originals = (data if number else data.removeprefix(BOM_UTF8)).splitlines(keepends=True)
        yield Block([line.decode(encoding, "replace") for line in originals], originals)


def _whole_lines(name: str, stream: Stream, limit: int) -> Iterator[bytes]:
    pending, end = bytearray(), 0
    for chunk in stream.chunks():
        if last := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            end = len(pending) + last
        pending += chunk
        if len(pending) - end > limit:
            raise InputError(f"{name} has a line of over {limit >> 20} MB. Put one row on a line.")
        if end >= (1 if stream.is_live else BLOCK_BYTES):
            yield bytes(pending[:end])
            del pending[:end]
            end = 0
    if pending:
        yield bytes(pending)
