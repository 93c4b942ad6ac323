"""A file or pipe, read once from its start and decompressed on the way. UTF-16 becomes UTF-8."""

import codecs
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import IO, Any

from textdwv.sources.compression import compression_of, decompressed

STDIN = "-"
HEAD_BYTES = 1 << 16  # Enough to tell what a file holds.
CHUNK_BYTES = 1 << 18  # Fits the processor's cache.

_MARKS = {
    codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be",
}  # fmt: skip


class Stream(ExitStack):
    """``head`` shows the first bytes without consuming them.

    ``path`` is set if another process can read the same bytes there. Damaged compressed data ends
    the stream early and sets ``error``. A ``live`` stream waits for no more than has arrived.
    """

    def __init__(self, name: str, encoding: str | None = None, live: bool = False) -> None:
        super().__init__()
        self.file: Any = sys.stdin.buffer
        if name != STDIN:
            self.file = self.enter_context(open(name, "rb"))  # noqa: SIM115
        self.is_pipe = is_pipe(name)
        self.is_live = live and self.is_pipe
        self.path = None if self.is_pipe else os.path.abspath(name)
        self.error: str | None = None
        self.encoding = encoding  # Of the bytes that come out, if it is known.
        self.recoded_from: str | None = None
        self.head: bytes = (self.file.read1 if self.is_live else self.file.read)(HEAD_BYTES)
        self._rest: Iterator[bytes] = iter(partial(self.file.read1, CHUNK_BYTES), b"")
        if compression := compression_of(self.head):
            self._become(self._until_damage(decompressed(compression, self.reader(), CHUNK_BYTES)))
        if wide := _wide_encoding(self.head, encoding):
            self.encoding, self.recoded_from = "utf-8", wide
            self._become(map(str.encode, codecs.iterdecode(self.chunks(), wide, "replace")))

    def chunks(self) -> Iterator[bytes]:
        return chain([self.head], self._rest) if self.head else iter(())

    def reader(self) -> IO[bytes]:
        """Return the stream as a file that cannot seek."""
        return io.BufferedReader(_Chunks(self.chunks()))

    def seekable(self) -> IO[bytes]:
        """Return it as a file that can. A pipe or compressed file is first copied to disk."""
        if self.path:
            self.file.seek(0)
            return self.file
        from tempfile import TemporaryFile

        copy = self.enter_context(TemporaryFile())  # noqa: SIM115
        copy.writelines(self.chunks())
        copy.seek(0)
        return copy

    def _become(self, chunks: Iterator[bytes]) -> None:
        self.head, self._rest, self.path = b"", filter(None, chunks), None
        while len(self.head) < HEAD_BYTES and (chunk := next(self._rest, None)):
            self.head += chunk

    def _until_damage(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from chunks
        except Exception as error:  # Each library has its own kinds.
            self.error = f"The compressed data is damaged from here on: {error}"


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._left = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        return size


def _wide_encoding(head: bytes, encoding: str | None) -> str | None:
    """Return an encoding in which a line does not end in the byte LF. A mark stays in the text."""
    if marked := _MARKS.get(head[:4]) or _MARKS.get(head[:2]):
        return marked
    if encoding and b"\n".decode(encoding, "replace") != "\n":
        name = codecs.lookup(encoding).name
        return f"{name}-le" if name in ("utf-16", "utf-32") else name
    return None


def is_pipe(name: str) -> bool:
    """Whether only this process can read ``name``, and only once."""
    return (
        name == STDIN
        or name.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))
        or not stat.S_ISREG(os.stat(name).st_mode)
    )
