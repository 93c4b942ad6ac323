"""Whether mbsync or OfflineIMAP keeps a Maildir folder in step with a server.

To them, a move is a deletion and an upload, and a folder that they pass over gets no upload. So a
folder counts as local unless it, or their state, shows that they have paired it with the server's.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import escape, glob
from hashlib import md5
from itertools import islice
from pathlib import Path

UID = re.compile(r",(?:U=\d+|FMD5=\w+)")  # Their part of a file's name.
SAMPLE = 1000

_STATE = ".mbsyncstate"
_COUNTER = ".uidvalidity"  # mbsync's: the folder's UIDVALIDITY, then the last UID that it gave.
_MBSYNC_FILES = (_STATE, _COUNTER, ".isyncuidmap.db")
_NEAR_VALIDITY = re.compile(rb"(?m)^(?:Near|Slave)UidValidity (\d+)")


def is_synchronised(folder: str) -> bool:
    return _has_mbsync_files(folder) or any(map(UID.search, _file_names(folder)))


def is_passed_over(folder: str, inbox: str, keys: Iterable[str], tree: Iterable[str]) -> bool:
    """Whether these messages of the inbox would leave the server by a move to this folder.

    ``tree`` has the path of every folder.
    """
    if _has_mbsync_files(inbox):
        return not _mbsync_pairs(folder)
    return any(",FMD5=" in key for key in keys) and not _offlineimap_pairs(folder, list(tree))


def _mbsync_pairs(folder: str) -> bool:
    """A counter at zero says nothing: mbsync starts one before it looks on the server."""
    validity, last_uid = b"", b"0"
    with suppress(OSError, ValueError):
        validity, last_uid = Path(folder, _COUNTER).read_bytes().split()
    if last_uid != b"0" or Path(folder, _STATE).exists():
        return True
    state_home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    custom = _settings(r"SyncState\s", "~/.mbsyncrc", f"{_config_home()}/isyncrc")
    name = re.split(r"[./]", folder)[-1]  # Folders made in one second have the same validity.
    for prefix in ("~/.mbsync/", f"{state_home}/isync/", *custom):
        for path in glob(f"{escape(os.path.expanduser(prefix))}*{escape(name)}"):
            with suppress(OSError), open(path, "rb") as file:
                paired = _NEAR_VALIDITY.findall(file.read(200))
                if validity in paired or (paired and not validity and _has_mbsync_files(folder)):
                    return True
    return False


def _offlineimap_pairs(folder: str, tree: list[str]) -> bool:
    """It puts a hash of the folder's name on each message, and has a status file for the folder."""
    root = os.path.commonpath(tree)
    name = os.path.relpath(folder, root)
    mark = f",FMD5={md5(os.fsencode(name), usedforsecurity=False).hexdigest()}"
    if any(mark in file_name for file_name in _file_names(folder)):
        return True
    names = {path: os.path.relpath(path, root).replace("/", ".") for path in tree}
    own = {"dot" if name == "." else name for name in names.values()}
    configs = "~/.offlineimaprc", f"{_config_home()}/offlineimap/config"
    accounts = [
        {re.sub("-(journal|wal|shm)$", "", file.name) for file in status.iterdir()}
        for directory in ("~/.offlineimap", *_settings(r"metadata\s*[=:]", *configs))
        for status in Path(os.path.expanduser(directory)).glob("Account-*/LocalStatus-sqlite")
    ]
    # The status does not name its tree, so each account that could be this one must agree.
    possible = [account for account in accounts if account and account <= own]
    return bool(possible) and all(names[folder] in account for account in possible)


def _has_mbsync_files(folder: str) -> bool:
    return any(Path(folder, name).exists() for name in _MBSYNC_FILES)


def _file_names(folder: str) -> Iterator[str]:
    """Yield a sample, since a sync treats all of a folder's messages alike."""
    for part in ("cur", "new"):
        with suppress(FileNotFoundError), os.scandir(os.path.join(folder, part)) as files:
            yield from (file.name for file in islice(files, SAMPLE))


def _config_home() -> str:
    return os.environ.get("XDG_CONFIG_HOME") or "~/.config"


def _settings(keyword: str, *configs: str) -> Iterator[str]:
    """Yield each path that a keyword gives in these files."""
    for config in configs:
        with suppress(OSError):
            text = os.fsdecode(Path(os.path.expanduser(config)).read_bytes())
            found = re.findall(rf'(?im)^\s*{keyword}\s*"?([^"\n]*[^"\s])', text)
            yield from map(os.path.expandvars, found)
