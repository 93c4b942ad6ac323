"""What ``sort`` remembers of a mailbox: where each message is, and who put it there."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

from filelock import FileLock, Timeout

from textdwv.errors import InputError
from textdwv.sources.mail import filed

_SCHEMA = "CREATE TABLE IF NOT EXISTS rows (number INTEGER PRIMARY KEY, json TEXT NOT NULL)"
_FACTS = 0  # The number of the row that holds them.


@dataclass(eq=False, slots=True)
class Trace:
    """One message, without its text. A row lists the fields in order, so add new ones last."""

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
    verdict: str | None = None  # On which it was filed, while the user has not confirmed that.
    header: str | None = None  # Its ``filed.header_hash``, from then on.
    filed_at: int | None = None
    marked: bool = False  # It has been seen read, starred or the like.
    flagged: bool = False  # We have flagged it as unsure, which is done once.
    keyword: str | None = None  # What its junk keywords said when last heeded.
    spare: bool = False  # The original of a move by copying, still to be removed.
    handle: str | None = None  # Its name in a review, which outlasts our moves,
    undecided: list[Any] | None = None  # and what the last decision there replaced.

    def set_out(self, folder: str) -> None:
        """Record that our move is about to begin."""
        self.bound_for, self.handle = folder, self.handle or handle_of(self.folder, self.key or "")

    def land(self, folder: str, key: str | None = None) -> None:
        """Record that our move has happened."""
        self.folder, self.key, self.bound_for, self.judged = folder, key, None, False

    def land_as_copy(self, folder: str, key: str) -> "Trace":
        """Record that our copy has arrived, and return a trace of the original."""
        spare = Trace(self.folder, self.key, self.fingerprint, self.arrived, settled=True)
        spare.keyword, spare.spare = self.keyword, True
        self.land(folder, key)
        return spare

    def settle(self, moved_from: str | None = None) -> None:
        """Record that the user has had their say."""
        self.settled, self.moved_from, self.run, self.verdict = True, moved_from, None, None


def handle_of(folder: str, key: str) -> str:
    return f"{key}/{folder}"  # No key has a slash.


_values = attrgetter(*(field.name for field in fields(Trace)))


class Journal:
    """Changes to ``traces`` and ``facts`` reach the disk together, at `save`.

    Only a ``writable`` journal is ever saved, and only by the process whose `turn` it is.
    """

    def __init__(self, mailbox: str, writable: bool) -> None:
        self._mailbox, self.path, self.writable = mailbox, filed.journal_path(mailbox), writable
        self.facts: dict[str, Any] = {}
        self.traces: list[Trace] = []
        self._saved: dict[Trace, tuple[int | None, object]] = {}  # Each one's row and values.
        self._saved_facts = ""
        self._version: int | None = None  # Of the file, as last read or written.

    def claim(self) -> None:
        """Become the one process that sorts this mailbox. Others may still take turns."""
        self._claim = self._lock("lock")
        try:
            self._claim.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another sort is at work on {self._mailbox}. Wait for it, or stop it."
            ) from None

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Wait until no one else is moving mail. Yield whether the journal had to be read anew."""
        with self._lock("turn") if self.writable else nullcontext():
            try:
                yield self.refresh()
            except BaseException:
                self._version = None  # What was not saved must not linger.
                raise

    def refresh(self) -> bool:
        """Read what was last saved, unless that is what we have. Say whether it was read."""
        if not os.path.exists(self.path):
            self.facts, self.traces, self._saved, self._saved_facts = {}, [], {}, ""
            self._version = None
            return True
        with self._transaction() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version == self._version:
                return False
            rows = dict(db.execute("SELECT number, json FROM rows ORDER BY number"))
            self._saved_facts = rows.pop(_FACTS, "{}")
            self.facts = json.loads(self._saved_facts)
            self.traces = [Trace(*json.loads(text)) for text in rows.values()]
        self._saved = dict(
            zip(self.traces, zip(rows, map(_values, self.traces), strict=True), strict=True)
        )
        self._version = version
        return True

    def save(self, only: Iterable[Trace] | None = None) -> None:
        """Write the facts and the traces. Naming those that have changed spares a search."""
        if not self.writable:
            return
        os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        with self._transaction() as db:
            before = db.total_changes
            if (facts := json.dumps(self.facts)) != self._saved_facts:
                db.execute("REPLACE INTO rows VALUES (?, ?)", (_FACTS, facts))
                self._saved_facts = facts
            for trace in self.traces if only is None else only:
                number, old = self._saved.get(trace, (None, None))
                if (values := _values(trace)) != old:
                    self._saved[trace] = _write(db, number, trace), values
            if only is None:
                gone = [self._saved.pop(trace)[:1] for trace in self._saved.keys() - self.traces]
                for table in ("rows", "filed"):
                    db.executemany(f"DELETE FROM {table} WHERE number = ?", gone)
            if db.total_changes > before:
                self._version = int.from_bytes(os.urandom(4), signed=True)
                db.execute(f"PRAGMA user_version = {self._version}")

    def present(self, folder: str | None = None) -> list[Trace]:
        return [t for t in self.traces if not t.missing_since and folder in (None, t.folder)]

    def _lock(self, suffix: str) -> FileLock:
        filed.make_room(self.path)
        return FileLock(f"{self.path}.{suffix}", mode=0o600)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with filed.transaction(self.path) as db:
            db.execute("BEGIN IMMEDIATE" if self.writable else "BEGIN")
            db.execute(_SCHEMA)
            if self.writable:
                db.execute(filed.SCHEMA)
            yield db


def _write(db: sqlite3.Connection, number: int | None, trace: Trace) -> int | None:
    row = number, json.dumps(_values(trace))
    number = db.execute("REPLACE INTO rows VALUES (?, ?)", row).lastrowid
    if trace.verdict:
        filing = number, trace.header, trace.bound_for or trace.folder, trace.verdict
        db.execute("REPLACE INTO filed VALUES (?, ?, ?, ?)", filing)
    else:
        db.execute("DELETE FROM filed WHERE number = ?", [number])
    return number
