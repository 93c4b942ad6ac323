"""Zip and tar archives, unpacked into a private directory that goes when the reading is over."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from textdwv.sources.folder import Kind
from textdwv.sources.stream import MAX_GROWTH, Stream, is_pipe
from textdwv.sources.tree import is_maildir, look_at

ALWAYS_ALLOWED_BYTES = 1 << 30
MEMBER_BYTES = 4096  # What an empty file costs on disk.

_SUFFIX = re.compile(r"(?i)\.(?:zip|t[gx]z|tbz2?|tar(?:\.\w+)?)$")
_STEM = re.compile(r"(?<=/)[^/.:]*+(?=[^/]*+$)")

# A name, and what opens a file, or a hard link's target, or "" for a directory.
Member = tuple[str, Callable[[], Any] | str]


class Archives:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # Of the archives, by where they were unpacked.
        self.failures: list[tuple[str, str]] = []  # What could not be unpacked, and why.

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
        try:
            self._unpack(path, top)
        except Exception as error:  # Each library has its own kinds.
            self._fail(path, error)
            if isinstance(error, OverflowError):
                rmtree(top)
                os.mkdir(top)
        return _innermost(top)

    def shown(self, text: str) -> str:
        """Return a path, or a message with one, as if each archive were a directory."""
        for top, name in self._names.items():
            text = text.replace(top, name)
        return text

    def _unpack(self, path: str, top: str) -> None:
        from shutil import copyfileobj, disk_usage

        allowed = max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * os.path.getsize(path))
        seen: Counter[str] = Counter()
        for name, content in _members(path, min(allowed, disk_usage(top).free // 2)):
            target = _below(top, name)
            seen[target.lower()] += 1
            if os.path.lexists(target) and content:  # Clients name messages by their subjects.
                target = _STEM.sub(rf"\g<0>~{seen[target.lower()]}~", target, count=1)
            try:
                os.makedirs(os.path.dirname(target) if content else target, exist_ok=True)
                if callable(content):
                    with content() as member, open(target, "xb") as file:
                        copyfileobj(member, file)
                elif content:
                    os.link(_below(top, content), target)
            except Exception as error:  # Damage or a password may concern this member alone.
                self._fail(f"{path}/{name}", error)
                with suppress(OSError):
                    os.remove(target)

    def _fail(self, path: str, error: Exception) -> None:
        why = "it needs a password" if "password required" in str(error) else str(error).rstrip(".")
        self.failures.append((path, f"Cannot unpack it: {why}. Give the unpacked directory."))


def _members(path: str, limit: int) -> Iterator[Member]:
    """Yield the files and directories. Symbolic links and devices are left out."""
    import tarfile
    import zipfile

    too_large, size = OverflowError(f"it holds over its limit of {limit >> 20:,} MB"), 0
    with Stream(path) as stream:
        if stream.head.startswith(b"PK"):
            archive = stream.enter_context(zipfile.ZipFile(stream.on_disk()))
            if sum(entry.file_size + MEMBER_BYTES for entry in archive.infolist()) > limit:
                raise too_large
            for entry in archive.infolist():
                name = entry.filename.replace("\\", "/")  # As Windows PowerShell writes it.
                yield name, "" if name.endswith("/") else partial(archive.open, entry)
            return
        tar = stream.enter_context(tarfile.open(fileobj=stream.reader(), mode="r|"))  # noqa: SIM115
        for member in tar:
            if (size := size + member.size + MEMBER_BYTES) > limit:
                raise too_large
            if member.isfile():
                yield member.name, partial(tar.extractfile, member)
            elif member.isdir() or member.islnk():
                yield member.name, member.linkname
        if stream.error:
            raise ValueError(stream.error)


def _below(top: str, name: str) -> str:
    return os.path.join(top, *(part for part in name.split("/") if part not in ("", ".", "..")))


def _innermost(path: str) -> str:
    """Most archives wrap their contents in one directory, and many hold one file."""
    while os.path.isdir(path) and not is_maildir(path):
        names = [n for n in os.listdir(path) if n != "__MACOSX" and not n.startswith(("._", ".DS"))]
        if len(names) != 1:
            break
        path = os.path.join(path, names[0])
    return path
