"""A file or pipe, read once from its start and decompressed on the way. UTF-16 becomes UTF-8."""

import codecs
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from importlib import import_module
from itertools import chain
from typing import Any

STDIN = "-"
HEAD_BYTES = 1 << 16  # Enough to tell what a file holds.
CHUNK_BYTES = 1 << 18  # Fits the processor's cache.

_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\x00)"
)


class Stream(ExitStack):
    """``head`` shows the first bytes without consuming them.

    ``path`` is set if another process can read the same bytes there. Damaged compressed data ends
    the stream early and sets ``error``.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self._file: Any = sys.stdin.buffer
        if name != STDIN:
            self._file = self.enter_context(open(name, "rb"))  # noqa: SIM115
        self.is_pipe = is_pipe(name)
        self.path = None if self.is_pipe else os.path.abspath(name)
        self.error: str | None = None
        self._damage: tuple[type[Exception], ...] = ()
        self.head = self._file.read(HEAD_BYTES)
        if match := _COMPRESSED.match(self.head):
            from lzma import LZMAError

            module = import_module(str(match.lastgroup))
            self._file = self.enter_context(module.open(_Rewound(self.head, self._file)))
            self._damage = (OSError, EOFError, zlib.error, LZMAError)
            self.path = None
            self.head = b""
            while len(self.head) < HEAD_BYTES and (chunk := self._read()):
                self.head += chunk
        self._rest: Iterator[bytes] = iter(self._read, b"")
        if self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self._rest = map(str.encode, codecs.iterdecode(self.chunks(), "utf-16", "replace"))
            self.head, self.path = next(self._rest, b""), None

    def chunks(self) -> Iterator[bytes]:
        return chain([self.head], self._rest) if self.head else iter(())

    def _read(self) -> bytes:
        try:
            return b"" if self.error else self._file.read1(CHUNK_BYTES)
        except self._damage as error:
            self.error = f"The compressed data is damaged from here on: {error}"
            return b""


class _Rewound:
    """A file with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, file: Any) -> None:
        self._head, self._file = head, file

    def read(self, size: int) -> bytes:
        data, self._head = self._head[:size], self._head[size:]
        return data or self._file.read(size)


def is_pipe(name: str) -> bool:
    """Whether only this process can read ``name``, and only once."""
    return (
        name == STDIN
        or name.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))
        or not stat.S_ISREG(os.stat(name).st_mode)
    )
