"""What ``sort`` remembers of a mailbox: where each message is, and who put it there."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from hashlib import sha256
from operator import attrgetter
from typing import Any

from platformdirs import user_data_dir

from textdwv.errors import InputError

_SCHEMA = "CREATE TABLE IF NOT EXISTS rows (number INTEGER PRIMARY KEY, json TEXT NOT NULL)"
_FACTS = 0  # The number of the row that holds them.


@dataclass(eq=False, slots=True)
class Entry:
    """One message. The journal holds none of its text."""

    folder: str
    key: str | None  # None from our move until it is seen in its new folder.
    fingerprint: str
    arrived: int
    judged: bool = False
    settled: bool = False  # The user put it here, so it stays.
    moved_from: str | None = None  # By the user, and not yet learned from.
    bound_for: str | None = None  # Our move has begun, and may or may not have happened.
    run: int | None = None  # The run that filed it, or is about to.
    missing_since: int | None = None

    def land(self, folder: str) -> None:
        """Record that our move has happened."""
        self.folder, self.key, self.bound_for, self.judged = folder, None, None, False


_values = attrgetter(*(field.name for field in fields(Entry)))


class Journal:
    """Changes to ``entries`` and ``facts`` reach the disk together, at `save`.

    Only a ``writable`` journal is ever saved, and only one process can have it so.
    """

    def __init__(self, mailbox: str, writable: bool) -> None:
        directory = os.path.join(user_data_dir("textdwv"), "sort")
        self.path = os.path.join(directory, sha256(os.fsencode(mailbox)).hexdigest()[:16])
        self.writable = writable
        if writable:
            os.makedirs(os.path.dirname(directory), mode=0o700, exist_ok=True)
            os.makedirs(directory, mode=0o700, exist_ok=True)
            self._lock = os.open(f"{self.path}.lock", os.O_CREAT | os.O_WRONLY, 0o600)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another sort is at work on {mailbox}. Wait for it, or stop it."
                ) from None
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        self.load()

    def load(self) -> None:
        """Go back to what was last saved."""
        self.facts: dict[str, Any] = {}
        self._saved: dict[Entry, tuple[int, object]] = {}  # Each one's row and values.
        if os.path.exists(self.path):
            with self._transaction() as db:
                for number, text in db.execute("SELECT number, json FROM rows ORDER BY number"):
                    if number == _FACTS:
                        self.facts = json.loads(text)
                    else:
                        entry = Entry(*json.loads(text))
                        self._saved[entry] = number, _values(entry)
        self.entries = list(self._saved)

    def save(self) -> None:
        if not self.writable:
            return
        saved: dict[Entry, tuple[int, object]] = {}
        with self._transaction() as db:
            db.execute("REPLACE INTO rows VALUES (?, ?)", (_FACTS, json.dumps(self.facts)))
            for entry in self.entries:
                number, old = self._saved.get(entry, (None, None))
                if (values := _values(entry)) != old:
                    row = number, json.dumps(values)
                    number = db.execute("REPLACE INTO rows VALUES (?, ?)", row).lastrowid
                saved[entry] = number or 0, values
            gone = [number for entry, (number, _) in self._saved.items() if entry not in saved]
            db.executemany("DELETE FROM rows WHERE number = ?", zip(gone))
        self._saved = saved

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                db.execute(_SCHEMA)
                yield db
        except (sqlite3.Error, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot use sort's journal {self.path}: {error}. "
                "Check the disk space, or remove the file if it is damaged."
            ) from error
