"""A file or pipe, read once from its start and decompressed on the way. UTF-16 becomes UTF-8."""

import codecs
import io
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import IO, Any, NamedTuple

from textdwv.charsets import detect_saved
from textdwv.errors import UnreadableError, needs_extra
from textdwv.sources.raw import MAX_MESSAGE_BYTES

STDIN = "-"
HEAD_BYTES = 1 << 16  # Enough to tell what a file holds.
CHUNK_BYTES = 1 << 18  # Fits the processor's cache.
PAGE_BYTES = 1 << 20  # The encoding is judged from this much at a time.
MAX_GROWTH = 100  # Compression shrinks mail to a third, and a table to a tenth.
ALWAYS_UNPACKED_BYTES = 32 << 20
OVERGROWN = f"It unpacks to over its limit of {MAX_GROWTH} times its size."
SUFFIXES = {"gz": "gzip", "bz2": "bz2", "xz": "lzma", "zst": "zstd", "lz4": "lz4"}

_CONTROLS = bytes([*range(8), *range(14, 26), *range(28, 32)])
_MARKS = {
    codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be",
}  # fmt: skip
_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)|(?P<lz4>\x04\x22\x4d\x18)"
    rb"|(?P<dovecot>%b)" % re.escape(_DOVECOT_LZ4)
)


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
        self._stored_bytes = len(self.head)
        self._rest: Iterator[bytes] = iter(self._read, b"")
        if magic := _MAGIC.match(self.head):
            self._become(self._until_damage(_decompressed(str(magic.lastgroup), self.reader())))
        if wide := _wide_encoding(self.head, encoding):
            self.encoding, self.recoded_from = "utf-8", wide
            self._become(map(str.encode, codecs.iterdecode(self.chunks(), wide, "replace")))

    def chunks(self) -> Iterator[bytes]:
        return chain([self.head], self._rest) if self.head else iter(())

    def reader(self) -> IO[bytes]:
        """Return the stream as a file that cannot seek."""
        return io.BufferedReader(_Chunks(self.chunks()))

    def on_disk(self) -> str:
        """Return a path that holds the stream. A pipe or compressed file is copied to one."""
        if self.path:
            return self.path
        from tempfile import NamedTemporaryFile

        copy = self.enter_context(NamedTemporaryFile(prefix="textdwv-"))  # noqa: SIM115
        for chunk in self.chunks():
            copy.write(chunk)
            self.check_growth(copy.tell())
        copy.flush()
        return copy.name

    def check_growth(self, held_bytes: int) -> None:
        """Refuse to hold far more of the stream at once than its file takes."""
        if held_bytes > most_unpacked(self._stored_bytes):
            raise UnreadableError(f"{OVERGROWN} Decompress it first.")

    def _read(self) -> bytes:
        chunk = self.file.read1(CHUNK_BYTES)
        self._stored_bytes += len(chunk)
        return chunk

    def _become(self, chunks: Iterator[bytes]) -> None:
        """Put these decompressed or recoded bytes in place of the file's."""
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


def most_unpacked(stored_bytes: int) -> int:
    return max(ALWAYS_UNPACKED_BYTES, MAX_GROWTH * stored_bytes)


def is_pipe(name: str) -> bool:
    """Whether only this process can read ``name``, and only once."""
    return (
        name == STDIN
        or name.startswith(("/dev/std", "/dev/fd/", "/proc/self/"))
        or not stat.S_ISREG(os.stat(name).st_mode)
    )


def library(compression: str) -> ModuleType:
    """Return the module whose ``open`` reads and writes it."""
    if compression == "zstd":
        compression = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    if compression in ("lz4", "dovecot"):
        with needs_extra("formats", "LZ4 compression"):
            return import_module("lz4.frame")
    return import_module(compression)


def _decompressed(compression: str, file: IO[bytes]) -> Iterator[bytes]:
    module = library(compression)
    if compression == "dovecot":
        return _dovecot_chunks(file)
    return iter(partial(module.open(file).read1, CHUNK_BYTES), b"")


def _dovecot_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Dovecot's header ends in the largest chunk's size, and each LZ4 block follows its length."""
    from lz4.block import decompress

    largest = min(int.from_bytes(file.read(len(_DOVECOT_LZ4) + 4)[-4:]), MAX_MESSAGE_BYTES)
    while length := file.read(4):
        block = file.read(min(int.from_bytes(length), MAX_MESSAGE_BYTES))
        if len(length) < 4 or len(block) < int.from_bytes(length):
            raise EOFError("It ends within a block.")
        yield decompress(block, largest)


class Page(NamedTuple):
    """Some lines of a text, or rows of a table."""

    records: Sequence[Any]  # Each in a form that is cheap to make and to send to a worker,
    originals: Any  # and as its file holds it: a list, or an Arrow table.


def decode(data: bytes, encoding: str | None = None) -> str:
    return data.decode(encoding or detect_saved(data), "replace").removeprefix("\ufeff")


def is_binary(head: bytes) -> bool:
    """Text may hold a stray control character, but not one in every fifty bytes."""
    start = head[:1024]
    controls = len(start) - len(start.translate(None, _CONTROLS))
    return controls > 2 + len(start) / 50


def line_pages(stream: Stream, limit: int = MAX_MESSAGE_BYTES) -> Iterator[Page]:
    """Yield the lines with their ends. The first guess that is not UTF-8 sets the ``encoding``."""
    for number, data in enumerate(_whole_lines(stream, limit)):
        encoding = stream.encoding or detect_saved(data)
        if encoding != "utf-8":
            stream.encoding = encoding
        lines = (data if number else data.removeprefix(codecs.BOM_UTF8)).splitlines(keepends=True)
        texts = [line.decode(encoding, "replace") for line in lines]
        if codecs.BOM_UTF8 in data:  # Joined files each bring their mark.
            texts = [text.removeprefix("\ufeff") for text in texts]
        yield Page(texts, lines)


def _whole_lines(stream: Stream, limit: int) -> Iterator[bytes]:
    pending, end = bytearray(), 0
    for chunk in stream.chunks():
        if last := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            end = len(pending) + last
        pending += chunk
        if len(pending) - end > limit:
            raise UnreadableError(f"A line is over the limit of {limit >> 20} MB. Shorten it.")
        stream.check_growth(len(pending))
        if end >= (1 if stream.is_live else PAGE_BYTES):
            yield bytes(pending[:end])
            del pending[:end]
            end = 0
    if stream.error:  # Its last line is cut short.
        del pending[end:]
    if pending:
        yield bytes(pending)
