"""The mail that ``sort`` has filed or warned of, which ``train`` skips until the user has acted.

Each of ``sort``'s journals lists it in the table ``filed``. Mail with only a warning has no label.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from typing import TYPE_CHECKING

from textdwv import labels
from textdwv.errors import InputError
from textdwv.fields import Named

if TYPE_CHECKING:
    import sqlite3

SCHEMA = "CREATE TABLE IF NOT EXISTS filed (number INTEGER PRIMARY KEY, header, folder, label)"

_LASTING = Named("from", "to", "subject", "date", "message-id")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_JOURNAL_NAME = re.compile("[0-9a-f]{16}")


def journal_directory(command: str = "sort") -> str:
    from platformdirs import user_data_dir

    return os.path.join(user_data_dir("textdwv"), command)


def journal_path(name: str, command: str = "sort") -> str:
    return os.path.join(journal_directory(command), digest(name))


def digest(name: str) -> str:
    return sha256(os.fsencode(name)).hexdigest()[:16]


def make_room(journal: str) -> None:
    """Create a journal's directory and the one above, for this user alone."""
    directory = os.path.dirname(journal)
    os.makedirs(os.path.dirname(directory), mode=0o700, exist_ok=True)
    os.makedirs(directory, mode=0o700, exist_ok=True)


@contextmanager
def transaction(journal: str) -> Iterator["sqlite3.Connection"]:
    import sqlite3

    try:
        with closing(sqlite3.connect(journal, timeout=60)) as db, db:
            yield db
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot use the journal {journal}: {error}. "
            "Check the disk space, or remove the file if it is damaged."
        ) from error


def header_hash(start: bytes) -> str:
    r"""Hash what a message's start keeps in every store, so that a client's copy is known too.

    >>> header_hash(b"To: a,\r\n b\r\n\r\nHi") == header_hash(b"X-TUID: 2\nto: a, b\n")
    True
    """
    fields = _LASTING.first(_BLANK_LINE.split(start, 1)[0])
    named = b"\0".join(map(b":".join, sorted(fields.items())))
    return sha256(b"".join(named.split())).hexdigest()[:32]


class Filed:
    """What all of this user's journals say, since one account may be read in several ways."""

    def __init__(self) -> None:
        self._places: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._warned: set[str] = set()
        directory = journal_directory()
        names = os.listdir(directory) if os.path.isdir(directory) else []
        for name in filter(_JOURNAL_NAME.fullmatch, names):
            for hashed, folder, label in _rows(os.path.join(directory, name)):
                if label:
                    self._places[hashed].append((_last_part(folder), labels.key(label)))
                else:
                    self._warned.add(hashed)

    def __bool__(self) -> bool:
        return bool(self._places or self._warned)

    def holds(self, start: bytes, folder: str, label: str) -> bool:
        """Whether ``sort`` chose this folder or label, or warned of mail now taken for wanted."""
        hashed = header_hash(start)
        return (hashed in self._warned and label != labels.SPAM) or any(
            last_part == _last_part(folder) or verdict == labels.key(label)
            for last_part, verdict in self._places.get(hashed, ())
        )


def restore(name: str, filings: Iterable[tuple[str, str, str | None]]) -> None:
    """List, in a journal of this name, each header, folder and label that no other one has."""
    with suppress(FileNotFoundError):
        os.remove(path := journal_path(name))
    listed = Filed()
    known = listed._places.keys() | listed._warned
    if rows := [filing for filing in filings if filing[0] not in known]:
        make_room(path)
        with transaction(path) as db:
            db.execute(SCHEMA)
            db.executemany("INSERT INTO filed VALUES (NULL, ?, ?, ?)", rows)


def _last_part(folder: str) -> str:
    """What is "INBOX/Junk" on a server may be "Junk" on disk."""
    return labels.key(folder.rpartition("/")[2])


def _rows(path: str) -> list[tuple[str, str, str | None]]:
    with transaction(path) as db:
        if not db.execute("PRAGMA table_info(filed)").fetchall():
            return []
        return db.execute("SELECT header, folder, label FROM filed").fetchall()
