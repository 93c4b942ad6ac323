"""Text files and tables, whose encoding nothing declares, to text."""

import io
from collections.abc import Iterable, Iterator

BLOCK_BYTES = 1 << 20  # The encoding is judged from this much at a time.

_CONTROLS = bytes([*range(8), *range(14, 26), *range(28, 32)])


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        from chardet import EncodingEra, detect

        found = detect(
            data, encoding_era=EncodingEra.MODERN_WEB, max_bytes=BLOCK_BYTES, prefer_superset=True
        )
        return data.decode(found["encoding"] or "utf-8", "replace").lstrip("\ufeff")


def is_binary(head: bytes) -> bool:
    """Text may hold a stray control character, but not one in every fifty bytes."""
    start = head[:1024]
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return controls > 2 + len(start) / 50 or start.startswith(b"%PDF-")


def lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Yield lines with their ends, which may be LF, CRLF or CR."""
    for block in _blocks(chunks):
        yield from io.StringIO(decode(block), newline="")


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield runs of whole lines."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if len(pending) >= BLOCK_BYTES and b"\n" in chunk:
            end = pending.rindex(b"\n") + 1
            yield bytes(pending[:end])
            del pending[:end]
    yield bytes(pending)
