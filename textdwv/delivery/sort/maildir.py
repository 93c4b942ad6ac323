"""A Maildir tree as a mailbox to sort. A key is a file's name without its flags."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import cast

from textdwv.delivery.sort.keywords import translated
from textdwv.delivery.sort.mailbox import PASS_SECONDS, Sighting, fingerprint
from textdwv.errors import InputError
from textdwv.sources.batch import Batch
from textdwv.sources.contents import message_file
from textdwv.sources.mail.state import State
from textdwv.sources.raw import Raw
from textdwv.sources.tree import INBOX, Folder, is_maildir, maildir_files, walk

POLL_SECONDS = 1


class Maildir:
    def __init__(self, path: str) -> None:
        self.name = os.path.realpath(os.path.expanduser(path))
        parent, name = os.path.split(self.name)
        if not os.path.isdir(self.name):
            raise InputError(f"There is no Maildir at '{path}'. Give one, or imaps://user@host.")
        if name.startswith(".") and is_maildir(parent):
            raise InputError(f"sort takes a whole Maildir, not one of its folders. Give {parent}")
        self._paths: dict[str, str] = {}
        self._files: dict[str, dict[str, str]] = {}  # By folder and key, as last listed.
        self._stamps: dict[str, list[int]] = {}

    def folders(self) -> list[Folder]:
        folders = [f._replace(name=f.name or INBOX) for f in walk(self.name) if f.is_maildir]
        self._paths = {folder.name: folder.path for folder in reversed(folders)}
        return [folder for folder in folders if self._paths[folder.name] == folder.path]

    def keys(self, folder: str) -> list[str]:
        path = self._paths[folder]
        self._stamps[path] = _stamp(path)
        files = [file.path for file in maildir_files(path) if not file.state.deleted]
        self._files[folder] = {_key(file): file for file in files}
        return list(self._files[folder])

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Sighting]:
        for key, raw in self.read(folder, keys):
            with suppress(FileNotFoundError):
                arrived = int(os.path.getmtime(self._files[folder][key]))
                yield Sighting(key, fingerprint(cast(bytes, raw.data)), arrived)

    def read(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        for key in keys:
            found = message_file(self._files[folder][key], State())
            (raw,) = Batch([(found.content, "", 0, None, None, found.error)]).read()
            if raw.data or not raw.error:  # Else it has gone or cannot be opened, for now.
                yield key, raw

    def create(self, folder: str) -> None:
        from imapclient.imap_utf7 import encode

        parts = re.findall("[^/.]+", encode(folder).decode())
        if not parts:
            raise InputError(f"'{folder}' cannot name a folder. Give another --junk-folder.")
        name = ".".join(["", *parts]) if is_maildir(self.name) else os.path.join(*parts)
        self._complete(os.path.join(self.name, name))

    def move(self, folder: str, keys: Sequence[str], target: str) -> Iterator[str]:
        source, destination = self._paths[folder], self._paths[target]
        self._complete(destination)
        taken = {_key(file.path) for file in maildir_files(destination)}
        current = {_key(file.path): file.path for file in maildir_files(source)}
        moved = []
        for key in filter(current.__contains__, keys):
            directory, name = os.path.split(current[key])
            # mbsync and OfflineIMAP keep a UID in the name, which is void in another folder.
            unique = re.sub(r",(?:U=\d+|FMD5=\w+)", "", key)
            while unique in taken:
                unique = f"{time.time_ns()}.{unique}"
            taken.add(unique)
            name = unique + translated(name.removeprefix(key), source, destination)
            with suppress(FileNotFoundError):  # A client was quicker.
                os.rename(current[key], f"{destination}/{os.path.basename(directory)}/{name}")
                moved.append(key)
        # A rename lost in a power cut, but recorded, would look like the user's correction.
        for directory in (*_directories(destination), *_directories(source)):
            descriptor = os.open(directory, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return iter(moved)

    def wait(self, inbox: str) -> None:
        for _ in range(PASS_SECONDS // POLL_SECONDS):
            time.sleep(POLL_SECONDS)
            if any(_stamp(path) != stamp for path, stamp in self._stamps.items()):
                break
        self._stamps.clear()

    def reconnect(self) -> None:
        """There is no connection to lose."""

    def _complete(self, path: str) -> None:
        """Make what a folder lacks, with the mode and owner of the Maildir."""
        model = os.stat(self.name)
        for directory in (path, *(os.path.join(path, part) for part in ("tmp", "new", "cur"))):
            if not os.path.isdir(directory):
                os.makedirs(directory, model.st_mode & 0o7777, exist_ok=True)
                if os.geteuid() == 0:
                    os.chown(directory, model.st_uid, model.st_gid, follow_symlinks=False)


def _key(path: str) -> str:
    return os.path.basename(path).partition(":")[0]


def _directories(path: str) -> list[str]:
    return list(filter(os.path.isdir, (os.path.join(path, "new"), os.path.join(path, "cur"))))


def _stamp(path: str) -> list[int]:
    return [os.stat(directory).st_mtime_ns for directory in _directories(path)]
