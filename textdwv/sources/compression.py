"""Compressed data, known by its first bytes."""

import re
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import IO

from textdwv.errors import needs_extra
from textdwv.sources.raw import MAX_MESSAGE_BYTES

SUFFIXES = {"gz": "gzip", "bz2": "bz2", "xz": "lzma", "zst": "zstd", "lz4": "lz4"}

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)|(?P<lz4>\x04\x22\x4d\x18)"
    rb"|(?P<dovecot>%b)" % re.escape(_DOVECOT_LZ4)
)


def compression_of(head: bytes) -> str | None:
    match = _MAGIC.match(head)
    return match.lastgroup if match else None


def library(compression: str) -> ModuleType:
    """Return the module whose ``open`` reads and writes it."""
    if compression == "zstd":
        return import_module(
            "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        )
    if compression in ("lz4", "dovecot"):
        with needs_extra("formats", "LZ4 compression"):
            return import_module("lz4.frame")
    return import_module(compression)


def decompressed(compression: str, file: IO[bytes], chunk_bytes: int) -> Iterator[bytes]:
    """Return the data in pieces. Damage raises whatever the library raises, when it is reached."""
    module = library(compression)
    if compression == "dovecot":
        return _dovecot_chunks(file)
    return iter(partial(module.open(file).read1, chunk_bytes), b"")


def _dovecot_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Dovecot's header ends in the largest chunk's size, and each LZ4 block follows its length."""
    from lz4.block import decompress

    largest = min(int.from_bytes(file.read(len(_DOVECOT_LZ4) + 4)[-4:]), MAX_MESSAGE_BYTES)
    while length := file.read(4):
        block = file.read(min(int.from_bytes(length), MAX_MESSAGE_BYTES))
        if len(length) < 4 or len(block) < int.from_bytes(length):
            raise EOFError("It ends within a block.")
        yield decompress(block, largest)
