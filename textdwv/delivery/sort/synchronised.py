"""Whether mbsync or OfflineIMAP keeps a Maildir folder in step with a server.

To them, a move is a deletion and an upload, and a folder that they pass over gets no upload. A sync
leaves the same traces in an idle folder as in one that the server no longer has. So mail is moved
only to a folder that the last run changed. To any other it is copied, to await the upload.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from glob import escape, glob
from hashlib import md5
from itertools import islice
from pathlib import Path
from typing import NamedTuple

UID = re.compile(r",(?:U=\d+|FMD5=\w+)")  # Their part of a file's name.
SAMPLE = 1000  # Of a folder's file names, since a sync treats all of its messages alike.
UPLOAD_SECONDS = 86400  # Some users sync the inbox far more often than the other folders.
SYNC_SECONDS = 600  # After its last download, a sync may still be uploading.
UNLOCK_SECONDS = 0.05  # From mbsync's saving a state file to its removing the lock beside it.
START_SECONDS = 0.05  # OfflineIMAP takes longer to start, so traces this close are of one run.

_STATE = ".mbsyncstate"
_COUNTER = ".uidvalidity"  # mbsync's: the folder's UIDVALIDITY, then the last UID that it gave.
_UID_MAP = ".isyncuidmap.db"  # With AltMap, mbsync keeps UIDs there, and not in the files' names.
_MBSYNC_STATES = "~/.mbsync/", "~/.local/state/isync/", "$XDG_STATE_HOME/isync/"
_MBSYNC_CONFIGS = "~/.mbsyncrc", "~/.config/isyncrc", "$XDG_CONFIG_HOME/isyncrc"
_OFFLINEIMAP_CONFIGS = (
    "~/.offlineimaprc",
    "~/.config/offlineimap/config",
    "$XDG_CONFIG_HOME/offlineimap/config",
)
_VALIDITIES = re.compile(rb"(?:Far|Master)UidValidity (\d+)\s+(?:Near|Slave)UidValidity (\d+)")


class _State(NamedTuple):
    """mbsync's file for a folder."""

    path: str
    validity: bytes  # The server's UIDVALIDITY.
    saved_at: float


class Sync:
    """Takes folders by name. ``paths`` has those that are on disk, so none of an IMAP account."""

    def __init__(self, paths: Mapping[str, str], inbox: str) -> None:
        self._paths, self._inbox = paths, paths.get(inbox, "")
        self._is_mirrored = bool(paths) and _is_mirrored(self._inbox)
        # A synchronised Maildir gets a move on the server as a new file, dated now.
        self.keeps_arrival_times = not (paths and _is_synchronised(self._inbox))

    def objection(self, name: str) -> str | None:
        """Say why mail in a folder, which need not exist yet, would not reach the server."""
        if not (folder := self._paths.get(name)):
            return (
                "is not known to be" if any(map(_is_synchronised, self._paths.values())) else None
            )
        if not self._is_mirrored:
            return None
        if not self._is_paired(folder):
            return "is not known to be"
        if self._passed_over(folder):
            return "holds mail that a later sync did not upload ('sort --undo' returns it)"
        return self._renamed(folder)

    def is_current(self, name: str) -> bool:
        """Whether the last sync has left a trace that only a folder on the server gets."""
        if not self._is_mirrored:
            return True
        if not _has_mbsync_files(self._inbox):
            tree = list(self._paths.values())
            own, inbox = (_offlineimap_use(path, tree) for path in (self._paths[name], self._inbox))
            return own > max(inbox - START_SECONDS, 0)
        state, inbox_state = _mbsync_state(self._paths[name]), _mbsync_state(self._inbox)
        if not (state and inbox_state):
            return False
        return state.saved_at >= max(_last_sync(inbox_state), _last_download(self._inbox))

    def is_uploaded(self, name: str, key: str) -> bool:
        if not self._is_mirrored or UID.search(key):
            return True
        uid_map = Path(self._paths[name], _UID_MAP)
        return uid_map.exists() and os.fsencode(key.partition(",")[0]) in uid_map.read_bytes()

    def stranded(self, name: str, keys: Iterable[str]) -> list[str]:
        """Return those of these messages that have not been uploaded, if they never will be."""
        waiting = [key for key in keys if not self.is_uploaded(name, key)]
        if not (waiting and self._is_paired(folder := self._paths[name])):
            return []
        now, moved_at = time.time(), self._passed_over(folder)
        is_overdue = moved_at and moved_at < now - UPLOAD_SECONDS
        has_ended = is_overdue and _last_download(self._inbox) < now - SYNC_SECONDS
        return waiting if has_ended or self._renamed(folder) else []

    def _is_paired(self, folder: str) -> bool:
        if not _has_mbsync_files(self._inbox):
            return _offlineimap_pairs(folder, list(self._paths.values()))
        # A counter at zero says nothing: mbsync starts one before it looks on the server.
        return _counter(folder)[1] != b"0" or bool(_mbsync_state(folder))

    def _passed_over(self, folder: str) -> float | None:
        """Return when mail came here that has no UID, though the inbox was synchronised since."""
        files = () if Path(folder, _UID_MAP).exists() else _files(folder)
        waiting = [file.stat().st_ctime for file in files if not UID.search(file.name)]
        return min(waiting) if waiting and min(waiting) < _last_download(self._inbox) else None

    def _renamed(self, folder: str) -> str | None:
        """A renamed folder keeps its UIDVALIDITY on most servers. Some give all folders one."""
        old, inbox = _mbsync_state(folder), _mbsync_state(self._inbox)
        if not old or (inbox and inbox.validity == old.validity):
            return None
        for name, other in self._paths.items():
            is_newer = int(_counter(other)[0] or 0) >= int(old.saved_at)  # That validity is a time.
            new = _mbsync_state(other) if is_newer else None
            if new and new.validity == old.validity and new.saved_at > old.saved_at:
                return f"seems to have been renamed on the server, to {name}"
        return None


def _counter(folder: str) -> Sequence[bytes]:
    with suppress(OSError, ValueError):
        validity, last_uid = Path(folder, _COUNTER).read_bytes().split()
        return validity, last_uid
    return b"", b"0"


def _mbsync_state(folder: str) -> _State | None:
    custom = _setting(r"SyncState\s+", *_MBSYNC_CONFIGS)
    name = re.split(r"[./]", folder)[-1]  # Folders made in one second have the same validity.
    paths, validity = [os.path.join(folder, _STATE)], _counter(folder)[0]
    for prefix in map(os.path.expandvars, (*_MBSYNC_STATES, *custom)):
        for middle in ("", "*[!a-zA-Z0-9]"):
            paths += glob(escape(os.path.expanduser(prefix)) + middle + escape(name))
    for path in paths if _has_mbsync_files(folder) else ():
        with suppress(OSError), open(path, "rb") as file:
            found = _VALIDITIES.search(file.read(200))
            if found and validity in (found[2], b""):
                return _State(path, found[1], os.path.getctime(path))
    return None


def _last_sync(state: _State) -> float:
    """A sync that changes nothing saves no state, but its lock file dates the directory."""
    directory = Path(state.path).parent
    try:
        saved_at = max(file.stat().st_ctime for file in directory.iterdir() if file.is_file())
    except FileNotFoundError:  # A sync is at work.
        return time.time()
    unlocked_at = directory.stat().st_mtime
    return unlocked_at if unlocked_at > saved_at + UNLOCK_SECONDS else state.saved_at


def _offlineimap_pairs(folder: str, tree: Sequence[str]) -> bool:
    """It puts a hash of the folder's name on each message, and has a status file for the folder."""
    name = os.path.relpath(folder, os.path.commonpath(tree))
    mark = f",FMD5={md5(os.fsencode(name), usedforsecurity=False).hexdigest()}"
    if any(mark in file.name for file in _files(folder, SAMPLE)):
        return True
    statuses = _offlineimap_statuses(folder, tree)
    return bool(statuses) and all(map(Path.exists, statuses))


def _offlineimap_statuses(folder: str, tree: Sequence[str]) -> list[Path]:
    """Return the folder's status file in each account that could be this tree's: none names it."""
    root = os.path.commonpath(tree)
    names = {path: os.path.relpath(path, root).replace("/", ".") for path in tree}
    own = {"dot" if name == "." else name for name in names.values()}
    custom = map(os.path.expandvars, _setting(r"metadata\s*[=:]\s*", *_OFFLINEIMAP_CONFIGS))
    accounts = {
        status: {re.sub("-(journal|wal|shm)$", "", file.name) for file in status.iterdir()}
        for directory in ("~/.offlineimap", *custom)
        for status in Path(os.path.expanduser(directory)).glob("Account-*/LocalStatus-sqlite")
    }
    return [status / names[folder] for status, known in accounts.items() if known and known <= own]


def _offlineimap_use(folder: str, tree: Sequence[str]) -> float:
    """Return when it is last known to have opened a folder's status. A deleted one's stays shut."""
    times = [file.stat() for file in _offlineimap_statuses(folder, tree) if file.exists()]
    return min((max(each.st_mtime, each.st_atime) for each in times), default=0)


def _has_mbsync_files(folder: str) -> bool:
    return any(Path(folder, name).exists() for name in (_STATE, _COUNTER, _UID_MAP))


def _is_synchronised(folder: str) -> bool:
    return _has_mbsync_files(folder) or any(UID.search(f.name) for f in _files(folder, SAMPLE))


def _is_mirrored(inbox: str) -> bool:
    return _has_mbsync_files(inbox) or any(",FMD5=" in file.name for file in _files(inbox, SAMPLE))


def _last_download(folder: str) -> float:
    """Each download passes through tmp."""
    tmp = os.path.join(folder, "tmp")
    return os.path.getmtime(tmp) if os.path.isdir(tmp) else 0


def _files(folder: str, limit: int | None = None) -> Iterator[os.DirEntry[str]]:
    for part in ("cur", "new"):
        with suppress(FileNotFoundError), os.scandir(os.path.join(folder, part)) as files:
            yield from (file for file in islice(files, limit) if not file.name.startswith("."))


def _setting(pattern: str, *files: str) -> list[str]:
    """Return the values that a setting has in any of a program's default configuration files."""
    paths = (Path(os.path.expanduser(os.path.expandvars(file))) for file in files)
    texts = (os.fsdecode(path.read_bytes()) for path in paths if os.access(path, os.R_OK))
    return re.findall(rf'(?im)^\s*{pattern}"?([^"\n]*[^"\s])', "\n".join(texts))
