"""The contents of a model file: examples, the fit made from them, and the changes since."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from textdwv.model.storage.database import Database, exists
from textdwv.model.storage.examples import Example, check_kind, check_label_count, outranks

_COLUMNS = "id, label, taught, is_mail, record"

Facts = dict[str, Any]


class Mark(NamedTuple):
    """A point in a model's history: which fit it had, and the number of its last change."""

    fit: str | None = None
    change: int = 0


class Snapshot(NamedTuple):
    mark: Mark
    facts: Facts
    arrays: list[bytes]  # Left empty if the caller has this fit already.
    changed: dict[str, Example | None]  # By id, oldest first. None was forgotten.


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    def state(self, known_fit: str | None = None) -> Snapshot:
        """Return what classifying needs."""
        with self.database.reading() as db:
            facts = _facts(db)
            arrays = []
            if facts.get("fit") != known_fit:
                for (number,) in db.execute("SELECT number FROM arrays ORDER BY number").fetchall():
                    with db.blobopen("arrays", "data", number, readonly=True) as blob:
                        arrays.append(blob.read())
            rows = db.execute(
                f"SELECT {_COLUMNS} FROM changes LEFT JOIN examples USING (id) ORDER BY number"
            )
            changed = {row[0]: None if row[1] is None else Example(*row) for row in rows}
            return Snapshot(_mark(db, facts), facts, arrays, changed)

    def contents(self) -> tuple[Mark, Facts, list[Example]]:
        """Return what fitting needs."""
        with self.database.reading() as db:
            facts = _facts(db)
            rows = db.execute(f"SELECT {_COLUMNS} FROM examples")
            return _mark(db, facts), facts, [Example(*row) for row in rows]

    def summary(self) -> tuple[Facts, dict[str, int], int]:
        """Return the facts, the examples per label and the number of changes since the fit."""
        with self.database.reading() as db:
            changes = db.execute("SELECT count(*) FROM changes").fetchone()[0]
            return _facts(db), _label_counts(db), changes

    def labels(self) -> list[str]:
        """Return the examples' labels. A model that is yet to be made has none."""
        if self.database.path and not exists(self.database.path):
            return []
        with self.database.reading() as db:
            return list(_label_counts(db))

    def example(self, id: str) -> Example | None:
        with self.database.reading() as db:
            return _example(db, id)

    def add(self, examples: Sequence[Example], any_kind: bool = False) -> int:
        """Store the examples that are new or outrank a stored label, and return their number."""
        with self.database.writing() as db:
            kind = db.execute("SELECT is_mail FROM examples LIMIT 1").fetchone()
            if kind and not any_kind:
                check_kind(bool(kind[0]), {example.is_mail for example in examples})
            changed = _put(db, examples)
            check_label_count(_label_counts(db))
            _note_changes(db, changed)
        return len(changed)

    def remove(self, ids: Sequence[str]) -> int:
        """Erase examples, and return how many there were."""
        with self.database.writing() as db:
            gone = [
                id for id in ids if db.execute("DELETE FROM examples WHERE id = ?", [id]).rowcount
            ]
            _note_changes(db, gone)
            # This includes those of an earlier call that was cut short before its scrub.
            erased = {id for (id,) in db.execute("SELECT id FROM changes")}.intersection(ids)
        if erased:
            self.database.scrub()
        return len(gone)

    def commit_fit(
        self,
        since: Mark,
        added: Sequence[Example],
        removed: Iterable[str],
        facts: Facts,
        arrays: Iterable[memoryview],
    ) -> bool:
        """Store a fit that began at ``since``, with its examples, unless another came first.

        Lessons that arrived meanwhile are kept, and stay listed as changes.
        """
        with self.database.writing() as db:
            if _facts(db).get("fit") != since.fit:
                return False
            db.execute("DELETE FROM changes WHERE number <= ?", [since.change])
            db.executemany(
                "DELETE FROM examples WHERE id = ? AND id NOT IN (SELECT id FROM changes)",
                zip(removed),
            )
            _put(db, added)
            db.execute("DELETE FROM arrays")
            db.executemany("INSERT INTO arrays VALUES (?, ?)", enumerate(arrays))
            _set_facts(db, facts | {"fit": os.urandom(8).hex(), "refit_started": 0})
        return True

    def claim_refit(self, patience: float) -> bool:
        """Take on the next refit, unless someone did so less than ``patience`` seconds ago."""
        with self.database.writing() as db:
            free = abs(time.time() - _facts(db).get("refit_started", 0)) > patience
            if free:
                _set_facts(db, {"refit_started": time.time()})
        return free


def _put(db: sqlite3.Connection, examples: Iterable[Example]) -> list[str]:
    changed = []
    for example in examples:
        old = _example(db, example.id)
        if old is None or outranks(example, old, same_run=False):
            db.execute(f"REPLACE INTO examples ({_COLUMNS}) VALUES (?, ?, ?, ?, ?)", example)
            changed.append(example.id)
    return changed


def _example(db: sqlite3.Connection, id: str) -> Example | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM examples WHERE id = ?", [id]).fetchone()
    return Example(*row) if row else None


def _note_changes(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    db.executemany("REPLACE INTO changes (id) VALUES (?)", zip(ids))


def _label_counts(db: sqlite3.Connection) -> dict[str, int]:
    return dict(db.execute("SELECT label, count(*) FROM examples GROUP BY label"))


def _mark(db: sqlite3.Connection, facts: Facts) -> Mark:
    last = db.execute("SELECT max(number) FROM changes").fetchone()[0]
    return Mark(facts.get("fit"), last or 0)


def _facts(db: sqlite3.Connection) -> Facts:
    return {name: json.loads(text) for name, text in db.execute("SELECT name, json FROM facts")}


def _set_facts(db: sqlite3.Connection, facts: Facts) -> None:
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)
