"""A Maildir tree as a mailbox to sort. A key is a file's name without its flags."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from textdwv.delivery.sort import dovecot, synchronised
from textdwv.delivery.sort.mailbox import (
    KEYWORDS,
    PASS_SECONDS,
    Identity,
    Listing,
    Mailbox,
    fingerprint,
    header_text,
    keyword_label,
)
from textdwv.errors import InputError
from textdwv.sources.contents import read_message_file
from textdwv.sources.folder import INBOX, Folder
from textdwv.sources.options import Budget
from textdwv.sources.raw import Raw
from textdwv.sources.tree import is_maildir, maildir_files, walk
from textdwv.text.headers import split_message, with_line_feeds

POLL_SECONDS = 1
HEADER_BYTES = 16 << 10

_FLAGS = {"D": "\\draft", "F": "\\flagged", "P": "$forwarded", "R": "\\answered", "S": "\\seen"}
_INFO = re.compile(r":.*|[;!]2,[A-Za-z]*$")  # Some write ";" or "!", as Windows has no colon.


class Maildir(Mailbox):
    can_move = True

    def __init__(self, path: str) -> None:
        self.name = os.path.realpath(os.path.expanduser(path))
        parent, name = os.path.split(self.name)
        if not os.path.isdir(self.name):
            raise InputError(f"There is no Maildir at '{path}'. Give one, or imaps://user@host.")
        if name.startswith(".") and is_maildir(parent):
            raise InputError(f"sort takes a whole Maildir, not one of its folders. Give {parent}")
        self.refusals: list[str] = []
        self.paths: dict[str, str] = {}
        self._files: dict[str, dict[str, str]] = {}  # By folder and key, as last listed.
        self._times: dict[str, list[int]] = {}
        self._inotify: Any = None
        self._entered: dict[str, set[str]] = {}  # By folder, every key that it has had.
        self._watches: dict[int, set[str]] = {}  # The same, by inotify's number for a directory.

    def folders(self) -> list[Folder]:
        folders = [f._replace(name=f.name or INBOX) for f in walk(self.name) if f.is_maildir]
        self.paths = {folder.name: folder.path for folder in reversed(folders)}
        return [folder for folder in folders if self.paths[folder.name] == folder.path]

    def listing(self, folder: str) -> Listing:
        self._times[self.paths[folder]] = _times(self.paths[folder])
        files, meanings = self._list(folder), self._meanings(folder)
        if not KEYWORDS.keys() & meanings.values():
            return dict.fromkeys(files, "")
        return {key: keyword_label(_flags(path, meanings)) for key, path in files.items()}

    def identify(self, folder: str, keys: Sequence[str]) -> Iterator[Identity]:
        for key, raw in self.read(folder, keys):
            with suppress(FileNotFoundError):
                arrived = int(os.path.getmtime(raw.source))
                yield Identity(key, fingerprint(cast(bytes, raw.data)), arrived)

    def read(
        self, folder: str, keys: Sequence[str], budget: Budget | None = None
    ) -> Iterator[tuple[str, Raw]]:
        for key, path in self._current(folder, keys).items():
            raw = read_message_file(path)
            if raw.data or not raw.error:
                yield key, raw
            elif os.path.exists(path):
                self.refusals.append(raw.error)

    def headers(self, folder: str, keys: Sequence[str]) -> Iterator[tuple[str, Raw]]:
        for key, path in self._current(folder, keys).items():
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                start = file.read(HEADER_BYTES)
                if b"\n\n" not in start:  # It may be compressed, or have CRLF.
                    start = with_line_feeds(cast(bytes, read_message_file(path).data))
                yield key, Raw(split_message(start)[0])

    def search(self, folder: str, field: str, words: Sequence[str]) -> list[str]:
        headers = self.headers(folder, list(self._list(folder)))
        texts = {key: header_text(cast(bytes, raw.data), field).casefold() for key, raw in headers}
        return [key for key, text in texts.items() if all(w.casefold() in text for w in words)]

    def flags(self, folder: str, keys: Sequence[str]) -> dict[str, set[str]]:
        files, meanings = self._current(folder, keys), self._meanings(folder)
        return {key: _flags(path, meanings) for key, path in files.items()}

    def set_flag(self, folder: str, keys: Sequence[str], flag: str, wanted: bool) -> None:
        place = self.paths[folder]
        letters = {name: letter for letter, name in _FLAGS.items()}
        for key, path in self._current(folder, keys).items():
            letter = letters.get(flag.lower()) or dovecot.letter(flag, place)
            info = _split(path)[1] or ":2,"
            kept = {*info[3:], letter} if wanted else {*info[3:]} - {letter}
            new_path = os.path.join(place, "cur", key + info[:3] + "".join(sorted(kept)))
            if not os.path.exists(new_path):  # Renaming would replace another file of this name.
                with suppress(FileNotFoundError):  # A client has moved it meanwhile.
                    os.rename(path, new_path)

    def create(self, folder: str) -> None:
        from imapclient.imap_utf7 import encode

        parts = re.findall("[^/.]+", encode(folder).decode())
        if not parts:
            raise InputError(f"'{folder}' cannot name a folder. Give another name.")
        if is_maildir(self.name):
            dovecot.subscribe(self.name, parts, ".")  # First, as it is not repeated after a crash.
            parts = [".".join(["", *parts])]
        elif os.path.exists(os.path.join(self.name, dovecot.SUBSCRIPTIONS)):
            dovecot.subscribe(self.name, parts, "/")
        self._complete(os.path.join(self.name, *parts))

    def move(self, folder: str, keys: Sequence[str], target: str) -> dict[str, str | None]:
        return {**self._transfer(os.rename, folder, keys, target)}

    def copy(self, folder: str, keys: Sequence[str], target: str) -> list[str]:
        return list(self._transfer(os.link, folder, keys, target))

    def remove(self, folder: str, keys: Sequence[str]) -> list[str]:
        for path in self._current(folder, keys).values():
            with suppress(FileNotFoundError):  # A client has moved it meanwhile.
                os.remove(path)
        return list(set(keys) - self._list(folder).keys())

    def arrivals(self, folder: str) -> int:
        """This needs Linux's inotify. Without it, the number never changes."""
        if sys.platform != "linux":
            return 0
        from inotify_simple import INotify, flags

        with suppress(OSError):  # The user's watches are used up.
            self._inotify = self._inotify or INotify()
            if folder not in self._entered:
                keys = self._entered[folder] = set()
                for directory in _directories(self.paths[folder]):
                    watch = self._inotify.add_watch(directory, flags.CREATE | flags.MOVED_TO)
                    self._watches[watch] = keys
                    keys.update(_split(name)[0] for name in os.listdir(directory))
            for event in self._inotify.read(timeout=0):
                if event.name:
                    self._watches[event.wd].add(_split(event.name)[0])
        return len(self._entered.get(folder, ()))

    def wait(self, listed: Mapping[str, Listing | None]) -> None:
        for _ in range(round(PASS_SECONDS / POLL_SECONDS)):
            time.sleep(POLL_SECONDS)
            if any(_times(path) != times for path, times in self._times.items()):
                break
        self._times.clear()

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

    def _list(self, folder: str) -> dict[str, str]:
        paths = [file.path for file in maildir_files(self.paths[folder]) if not file.state.deleted]
        self._files[folder] = {_split(path)[0]: path for path in paths}
        return self._files[folder]

    def _current(self, folder: str, keys: Sequence[str]) -> dict[str, str]:
        """Return the paths. A change of flags renames a file."""
        files = self._files.get(folder, {})
        if not all(os.path.exists(files.get(key, "")) for key in keys):
            files = self._list(folder)
        return {key: files[key] for key in keys if key in files}

    def _meanings(self, folder: str) -> dict[str, str]:
        keywords = dovecot.keywords(self.paths[folder])
        return _FLAGS | {letter: keyword.lower() for letter, keyword in keywords.items()}

    def _transfer(
        self, carry: Callable[[str, str], None], folder: str, keys: Sequence[str], target: str
    ) -> dict[str, str]:
        source, destination = self.paths[folder], self.paths[target]
        self._complete(destination)
        taken = {_split(name)[0] for part in _directories(destination) for name in os.listdir(part)}
        keywords, new_keys = dovecot.keywords(source), {}
        for key, path in self._current(folder, keys).items():
            new_key = synchronised.UID.sub("", key)  # A UID holds in one folder only.
            while new_key in taken:
                new_key = f"{time.time_ns()}.{new_key}"
            taken.add(new_key)
            info = _split(path)[1]
            letters = (
                dovecot.letter(keywords[flag], destination) if flag in keywords else flag
                for flag in info[3:]
            )
            name = new_key + info[:3] + "".join(sorted(letters))
            new_path = os.path.join(destination, os.path.basename(os.path.dirname(path)), name)
            with suppress(FileNotFoundError):  # A client has moved it meanwhile.
                carry(path, new_path)
                self._files.setdefault(target, {})[new_key] = new_path
                new_keys[key] = new_key
        # A rename lost in a power cut, but recorded, would look like the user's correction.
        for directory in (*_directories(destination), *_directories(source)):
            descriptor = os.open(directory, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return new_keys

    def _complete(self, path: str) -> None:
        """Make what a folder lacks, with the mode and owner of the Maildir."""
        root = os.stat(self.name)
        for directory in (path, *(os.path.join(path, part) for part in ("tmp", "new", "cur"))):
            if not os.path.isdir(directory):
                os.makedirs(directory, root.st_mode & 0o7777, exist_ok=True)
                if os.geteuid() == 0:
                    os.chown(directory, root.st_uid, root.st_gid, follow_symlinks=False)


def _split(path: str) -> tuple[str, str]:
    """Return a file's key, and the rest of its name, such as ":2,Sa"."""
    name = os.path.basename(path)
    info = _INFO.search(name)
    return (name[: info.start()], info[0]) if info else (name, "")


def _flags(path: str, meanings: dict[str, str]) -> set[str]:
    return {meanings[letter] for letter in _split(path)[1][3:] if letter in meanings}


def _directories(path: str) -> list[str]:
    return list(filter(os.path.isdir, (os.path.join(path, "new"), os.path.join(path, "cur"))))


def _times(path: str) -> list[int]:
    return [os.stat(directory).st_mtime_ns for directory in _directories(path)]
