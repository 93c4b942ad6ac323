"""Zip and tar archives, unpacked into a private directory that goes when the reading is over."""

import os
import re

from textdwv.errors import InputError
from textdwv.sources.folder import Kind
from textdwv.sources.stream import Stream, is_pipe
from textdwv.sources.tree import is_maildir, look_at

MAX_GROWTH = 100  # Mail shrinks to a third, and a table to a tenth.
ALWAYS_ALLOWED_BYTES = 1 << 30
MEMBER_BYTES = 4096  # What an empty file costs on disk.

_SUFFIX = re.compile(r"(?i)\.(?:zip|t[gx]z|tbz2?|tar(?:\.\w+)?)$")


class Archives:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # Of the archives, by where they were unpacked.

    def opened(self, path: str) -> str:
        """Return where an archive's contents lie, or any other path as it is."""
        if not os.path.isfile(path) or is_pipe(path) or look_at(path) is not Kind.ARCHIVE:
            return path
        from shutil import rmtree
        from tempfile import mkdtemp
        from weakref import finalize

        directory = mkdtemp(prefix="textdwv-")
        finalize(self, rmtree, directory, ignore_errors=True)
        stem = _SUFFIX.sub("", os.path.basename(path)).strip(".") or "archive"
        top = os.path.join(directory, stem)
        os.mkdir(top)
        self._names[top] = path
        _unpack(path, top)
        return _innermost(top)

    def shown(self, text: str) -> str:
        """Return a path, or a message with one, as if each archive were a directory."""
        for top, name in self._names.items():
            text = text.replace(top, name)
        return text


def _unpack(path: str, top: str) -> None:
    import shutil
    import tarfile
    import zipfile

    allowed = max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * os.path.getsize(path))
    limit = room = min(allowed, shutil.disk_usage(top).free // 2)

    def claim(size: int) -> None:
        nonlocal room
        if (room := room - size) < 0:
            raise ValueError(f"it holds over {limit >> 20:,} MB")

    try:
        with Stream(path) as stream:
            if stream.head.startswith(b"PK"):
                archive = stream.enter_context(zipfile.ZipFile(stream.seekable()))
                claim(sum(entry.file_size + MEMBER_BYTES for entry in archive.infolist()))
                archive.extractall(top)
                return
            tar = stream.enter_context(tarfile.open(fileobj=stream.reader(), mode="r|"))  # noqa: SIM115
            for member in tar:
                claim(member.size + MEMBER_BYTES)
                if member.isfile() or member.isdir() or member.islnk():
                    tar.extract(member, top, set_attrs=False, filter="data")
            if stream.error:
                raise ValueError(stream.error)
    except Exception as error:  # Damage, a password and a full disk all end alike.
        raise InputError(
            f"Cannot unpack {path}: {str(error).rstrip('.')}. Unpack it, and give the directory."
        ) from error


def _innermost(path: str) -> str:
    """Most archives wrap their contents in one directory, and many hold one file."""
    while os.path.isdir(path) and not is_maildir(path):
        names = [n for n in os.listdir(path) if n != "__MACOSX" and not n.startswith(("._", ".DS"))]
        if len(names) != 1:
            break
        path = os.path.join(path, names[0])
    return path
