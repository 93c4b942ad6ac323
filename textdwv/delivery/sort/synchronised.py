"""Whether mbsync or OfflineIMAP keeps a Maildir folder in step with a server.

To them, a move is a deletion and an upload. A folder that they pass over gets no upload.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

UID = re.compile(r",(?:U=\d+|FMD5=\w+)")  # Their part of a file's name.
SAMPLE = 1000

_STATE = ".mbsyncstate"
_COUNTER = ".uidvalidity"  # mbsync's: the folder's UIDVALIDITY, then the last UID that it gave.
_MBSYNC_FILES = (_STATE, _COUNTER, ".isyncuidmap.db")
_NEAR_VALIDITY = re.compile(rb"(?m)^(?:Near|Slave)UidValidity (\d+)")


def is_synchronised(folder: str) -> bool:
    return _has_mbsync_files(folder) or _has_uids(folder)


def is_passed_over(folder: str, inbox: str) -> bool:
    """Whether mbsync has left the signs of its work in the inbox, but not in this folder."""
    if not _has_mbsync_files(inbox) or _has_uids(folder):
        return False
    if Path(inbox, _STATE).exists():
        return not Path(folder, _STATE).exists()
    if not _has_mbsync_files(folder):
        return True
    # It also starts a counter in a folder that it then fails to find on the server.
    validity, last_uid = _counter(folder)
    if last_uid != b"0":
        return False
    paired = set(_paired_validities())
    if _counter(inbox)[0] in paired and validity not in paired:
        return True
    last_sync = max(Path(place, _COUNTER).stat().st_mtime for place in (folder, inbox))
    return any(file.stat().st_ctime < last_sync for file in _messages(folder))


def _has_mbsync_files(folder: str) -> bool:
    return any(Path(folder, name).exists() for name in _MBSYNC_FILES)


def _has_uids(folder: str) -> bool:
    return any(UID.search(file.name) for file in _messages(folder))


def _messages(folder: str) -> Iterator[os.DirEntry[str]]:
    """Yield a sample, since a sync treats all of a folder's messages alike."""
    for part in ("cur", "new"):
        with suppress(FileNotFoundError), os.scandir(os.path.join(folder, part)) as files:
            yield from (file for file in islice(files, SAMPLE) if file.name[0] != ".")


def _counter(folder: str) -> tuple[bytes, bytes]:
    with suppress(OSError, ValueError):
        validity, last_uid = Path(folder, _COUNTER).read_bytes().split()
        return validity, last_uid
    return b"", b""


def _paired_validities() -> Iterator[bytes]:
    """Yield the UIDVALIDITY of each folder whose state is where mbsync keeps it by default."""
    state_home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    for directory in ("~/.mbsync", f"{state_home}/isync"):
        for path in Path(directory).expanduser().glob("*"):
            with suppress(OSError), path.open("rb") as file:
                yield from _NEAR_VALIDITY.findall(file.read(200))
