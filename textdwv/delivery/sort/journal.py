"""What ``sort`` remembers of a mailbox: where each message is, and who put it there."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from textdwv.errors import InputError
from textdwv.labels import SPAM, UNSURE
from textdwv.sources.mail import filed

HISTORY_SECONDS = 366 * 86400
CLAIM_SECONDS = 0.2  # ``status`` holds the lock for a moment, to see whether it is free.

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS rows (number INTEGER PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS events (time INTEGER, number INTEGER, json TEXT)",
    filed.SCHEMA,
)
_FACTS = 0  # The number of the row that holds them.


@dataclass(eq=False, slots=True)
class Record:
    """One message, without its text. A row lists the fields in order, so add new ones last."""

    folder: str
    key: str | None  # None from our move until it is seen in its new folder.
    fingerprint: str
    arrived: int
    judged: bool = False
    settled: bool = False  # The user put it here, so it stays.
    moved_from: str | None = None  # By the user, and not yet learned from.
    moving_to: str | None = None  # Our move has begun, and may or may not have happened.
    run: int | None = None  # The run that took it out of the inbox.
    missing_since: int | None = None
    verdict: str | None = None  # On which ``sort`` filed it, until the user confirms that.
    header: str | None = None  # Its ``filed.header_hash``, once ``sort`` has acted on it.
    filed_at: int | None = None
    marked: bool = False  # It has been seen read, starred or the like.
    flagged: bool = False  # We have flagged it as unsure, which is done once.
    keyword: str | None = None  # What its junk keywords said at the last run.
    leftover: bool = False  # The original of a move by copying, still to be removed.
    handle: str | None = None  # Its name in a review, which outlasts our moves.
    before: list[Any] | None = None  # Its folder, settled, run, verdict and before, for undoing.
    confidence: float | None = None  # Of the last verdict.
    reasons: list[str] | None = None  # Of the last verdict.
    id: str | None = None  # Its document's, once ``sort`` has acted on it or learned from it.
    last_verdict: str | None = None  # Unlike ``verdict``, it outlasts what the user does.
    logged: bool = False  # As left unsure, which is done once.
    evidence: str = ""  # For its last verdict of spam, in words that name nobody.
    warned: bool = False  # It has had a warning, and the user has taught nothing by it.

    def land(self, folder: str, key: str | None = None) -> None:
        """Record that our move has happened."""
        self.folder, self.key, self.moving_to, self.judged = folder, key, None, False

    def land_as_copy(self, folder: str, key: str) -> "Record":
        """Record that our copy has arrived, and return a record of the original."""
        leftover = Record(self.folder, self.key, self.fingerprint, self.arrived, settled=True)
        leftover.keyword, leftover.leftover = self.keyword, True
        self.land(folder, key)
        return leftover

    def settle(self, moved_from: str | None = None) -> None:
        """Record that it stays where it is, with nothing to undo."""
        self.settled, self.moved_from, self.run, self.verdict = True, moved_from, None, None
        self.before = None

    def decide(self, verdict: str | None, run: int | None) -> None:
        """Record the model's verdict, or with None the user's decision, which is final."""
        earlier = None if verdict else self.before  # Or each try at a move would add to it.
        self.before = [self.folder, self.settled, self.run, self.verdict, earlier]
        self.settled, self.run, self.verdict = not verdict, run, verdict
        self.moved_from, self.filed_at = None, int(time.time())

    def restore(self) -> None:
        """Take back the last decision. Version 0.2 kept only one."""
        if self.before:
            _, self.settled, self.run, self.verdict, *earlier = self.before
            self.before = earlier[0] if earlier else None


class Event(NamedTuple):
    """What ``status`` reports. The fields after ``folder`` are the record's, as they were then."""

    action: str  # "junked", "filed", "unsure", "learned", "returned" or "moved"
    label: str | None
    source: str
    folder: str
    fingerprint: str
    id: str | None
    last_verdict: str | None
    confidence: float | None
    reasons: list[str] | None


@dataclass(slots=True)
class Entry:
    """An event of the history. The journal holds no text, so the names come from the mail."""

    time: int
    event: Event
    record: Record | None = None  # As it is today, unless the message has left the mailbox.
    sender: str = ""
    subject: str = ""

    @property
    def is_open(self) -> bool:
        """Whether the message is still where ``sort`` put or left it, on the same verdict."""
        record, event = self.record, self.event
        if not record or record.settled or record.folder != event.folder:
            return False
        return record.last_verdict == event.label


def by_folder(records: Iterable[Record]) -> dict[str, dict[str, Record]]:
    """Return records by folder and key."""
    groups: dict[str, dict[str, Record]] = {}
    for record in records:
        groups.setdefault(record.folder, {})[record.key or ""] = record
    return groups


def handle_of(folder: str, key: str) -> str:
    return f"{key}/{folder}"  # No key has a slash.


_values = attrgetter(*(field.name for field in fields(Record)))
_event_values = attrgetter(*Event._fields[3:])


class Journal:
    """Changes to ``records`` and ``facts`` reach the disk together, at `save`.

    Only a ``writable`` journal is ever saved, and only by the process that has it `locked`.
    """

    def __init__(self, mailbox: str, writable: bool) -> None:
        self._mailbox, self.path, self.writable = mailbox, filed.journal_path(mailbox), writable
        self.facts: dict[str, Any] = {}
        self.records: list[Record] = []
        self._saved: dict[Record, tuple[int | None, Any]] = {}  # Each one's row and values.
        self._saved_facts = ""
        self._events: list[tuple[Record, Event]] = []  # Not yet saved.
        self._version: int | None = None  # Of the file, as last read or written.

    def claim(self) -> None:
        """Become the one process that sorts this mailbox. Others may still undo and review."""
        self._claim = self._lock("lock")
        try:
            self._claim.acquire(timeout=CLAIM_SECONDS)
        except Timeout:
            raise InputError(
                f"Another sort is at work on {self._mailbox}. Wait for it, or stop it."
            ) from None

    def is_claimed(self) -> bool:
        try:
            with self._lock("lock").acquire(timeout=0):
                return False
        except Timeout:
            return True

    @contextmanager
    def locked(self) -> Iterator[bool]:
        """Wait until no one else is moving mail. Yield whether the journal had to be read anew."""
        with self._lock("turn") if self.writable else nullcontext():
            try:
                yield self.refresh()
            except BaseException:
                self._version, self._events = None, []  # So unsaved changes are dropped.
                raise

    def refresh(self) -> bool:
        """Read what was last saved, unless that is what we have. Say whether it was read."""
        if not os.path.exists(self.path):
            self.facts, self.records, self._saved, self._saved_facts = {}, [], {}, ""
            self._version = None
            return True
        with self._transaction() as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version == self._version:
                return False
            rows = dict(db.execute("SELECT number, json FROM rows ORDER BY number"))
            self._saved_facts = rows.pop(_FACTS, "{}")
            self.facts = json.loads(self._saved_facts)
            records = {number: Record(*json.loads(text)) for number, text in rows.items()}
        self._saved = {record: (number, _values(record)) for number, record in records.items()}
        self.records, self._version = list(self._saved), version
        return True

    def log(self, action: str, record: Record, label: str | None, source: str = "") -> None:
        """Note an event for the next `save`, which itself logs the moves that we have made."""
        source = source or record.moved_from or record.folder
        self._events.append((record, Event(action, label, source, *_event_values(record))))

    def save(self, only: Iterable[Record] | None = None) -> None:
        """Write the facts, and the records that have changed, or ``only`` those among these."""
        if not self.writable:
            return
        os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        with self._transaction() as db:
            before = db.total_changes
            if (facts := json.dumps(self.facts)) != self._saved_facts:
                db.execute("REPLACE INTO rows VALUES (?, ?)", (_FACTS, facts))
                self._saved_facts = facts
            for record in self.records if only is None else only:
                number, old = self._saved.get(record, (None, None))
                if (values := _values(record)) != old:
                    self._saved[record] = _write(db, number, record), values
                    if old and Record(*old).moving_to == record.folder != old[0]:
                        self.log(self._action(record), record, record.verdict, old[0])
            events = [(self._saved.get(r, [None])[0], json.dumps(e)) for r, e in self._events]
            db.executemany(f"INSERT INTO events VALUES ({int(time.time())}, ?, ?)", events)
            self._events = []
            if only is None:
                gone = [self._saved.pop(record)[:1] for record in self._saved.keys() - self.records]
                for table in ("rows", "filed"):
                    db.executemany(f"DELETE FROM {table} WHERE number = ?", gone)
                db.execute("DELETE FROM events WHERE time < ?", [time.time() - HISTORY_SECONDS])
            if db.total_changes > before:
                self._version = int.from_bytes(os.urandom(4), signed=True)
                db.execute(f"PRAGMA user_version = {self._version}")

    def present(self, folder: str | None = None) -> list[Record]:
        return [t for t in self.records if not t.missing_since and folder in (None, t.folder)]

    def copies(self) -> dict[Record, Record]:
        """Pair the originals that are still to be removed with their copies."""
        if not (leftovers := [record for record in self.records if record.leftover]):
            return {}
        found = {r.fingerprint: r for r in self.present() if r.key and not r.leftover}
        return {r: found[r.fingerprint] for r in leftovers if r.fingerprint in found}

    def twins(self, records: Iterable[Record]) -> dict[Record, Record]:
        """Pair missing messages with their copies. Gmail merges a moved one with its copy."""
        present = {(record.folder, record.fingerprint): record for record in self.present()}
        twins = {r: present.get((r.folder, r.fingerprint)) for r in records if r.missing_since}
        return {record: twin for record, twin in twins.items() if twin and twin.run != record.run}

    def history(self, since: float) -> list[Entry]:
        """Read the facts, and return the events from this time on, oldest first."""
        if not os.path.exists(self.path):
            return []
        query = (
            "SELECT time, events.json, rows.json FROM events LEFT JOIN rows USING (number) "
            "WHERE time >= ? ORDER BY events.rowid"
        )
        found = []
        with self._transaction() as db:
            for (facts,) in db.execute("SELECT json FROM rows WHERE number = ?", [_FACTS]):
                self.facts = json.loads(facts)
            for when, logged, row in db.execute(query, [since]):
                event, now = Event(*json.loads(logged)), row and Record(*json.loads(row))
                is_there = now and now.fingerprint == event.fingerprint and not now.missing_since
                found.append(Entry(when, event, now if is_there else None))
        return found

    def _action(self, moved: Record) -> str:
        if moved.verdict:
            return {SPAM: "junked", UNSURE: "unsure"}.get(moved.verdict, "filed")
        return "returned" if moved.folder == self.facts.get("inbox") else "moved"

    def _lock(self, suffix: str) -> FileLock:
        filed.make_room(self.path)
        return FileLock(f"{self.path}.{suffix}", mode=0o600)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with filed.transaction(self.path) as db:
            db.execute("BEGIN IMMEDIATE" if self.writable else "BEGIN")
            for statement in _SCHEMA:
                db.execute(statement)
            yield db


def _write(db: sqlite3.Connection, number: int | None, record: Record) -> int | None:
    row = number, json.dumps(_values(record))
    number = db.execute("REPLACE INTO rows VALUES (?, ?)", row).lastrowid
    if record.verdict or record.warned:
        filing = number, record.header, record.moving_to or record.folder, record.verdict
        db.execute("REPLACE INTO filed VALUES (?, ?, ?, ?)", filing)
    else:
        db.execute("DELETE FROM filed WHERE number = ?", [number])
    return number
