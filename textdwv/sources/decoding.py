"""Text files and tables, whose encoding nothing declares, to text."""

import codecs
import io
from collections.abc import Iterable, Iterator

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
BLOCK_BYTES = 1 << 20  # The encoding is judged from this much at a time.


def decode(data: bytes) -> str:
    from chardetng_py import detect

    if data.startswith(_UTF16_MARKS):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode(detect(data[:BLOCK_BYTES]), "replace")


def is_binary(head: bytes) -> bool:
    return not head.startswith(_UTF16_MARKS) and (b"\0" in head[:1024] or head[:5] == b"%PDF-")


def lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield lines with their ends, which may be LF, CRLF or CR."""
    for block in _blocks(iter(chunks)):
        yield from io.StringIO(block, newline="")


def _blocks(chunks: Iterator[bytes]) -> Iterator[str]:
    """Decode runs of whole lines."""
    pending = bytearray(next(chunks, b""))
    is_utf16 = pending.startswith(_UTF16_MARKS)
    for chunk in chunks:
        pending += chunk
        if not is_utf16 and len(pending) >= BLOCK_BYTES and b"\n" in chunk:
            end = pending.rindex(b"\n") + 1
            yield decode(bytes(pending[:end]))
            del pending[:end]
    yield decode(bytes(pending))
