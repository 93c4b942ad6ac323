"""What the user decided in reviews of one model, kept so that it can be undone. It has no text."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from textdwv.sources.mail.filed import digest, journal_path, make_room, transaction

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS history (number INTEGER PRIMARY KEY, source TEXT, json TEXT)",
    "CREATE TABLE IF NOT EXISTS unfiled (number INTEGER, source TEXT, json TEXT)",
)


class Held(NamedTuple):
    """What a model holds of an example, besides its text."""

    label: str
    taught: bool
    added: int = 0


class Change(NamedTuple):
    id: str
    old: Held | None
    new: Held | None
    handles: Sequence[str] = ()  # By which its mailbox files it.
    junked: bool = False  # Before the change.


class Decision(NamedTuple):
    """One step for undo: lessons or a withdrawal, a sender rule, both, or a skip."""

    number: int
    changes: Sequence[Change] = ()
    rule: tuple[str, str | None, str | None] | None = None  # A sender, its old and its new rule.
    skipped: Sequence[str] = ()


class History:
    """A decision is stored before it is carried out, and stays ``unfiled`` until mail has moved."""

    def __init__(self, model_path: str, source: str) -> None:
        self._path, self._source = journal_path(model_path, "review"), digest(source)
        rows = self._run("SELECT source, json FROM history ORDER BY number")
        self._all = [(source, _decoded(text)) for source, text in rows]
        self.undoable = [decision for source, decision in self._all if source == self._source]

    def add(self, decision: Decision) -> None:
        if not decision.skipped:  # A skip lasts for one review.
            self._insert("history", decision)
            self._all.append((self._source, decision))
        self.undoable.append(decision)

    def remove(self, decision: Decision) -> None:
        self._run("DELETE FROM history WHERE number = ?", decision.number)
        self._all = [pair for pair in self._all if pair[1] is not decision]
        self.undoable.remove(decision)

    def on(self, id: str, anywhere: bool = False) -> list[Change]:
        """Return a document's changes in reviews of this source, or of any, newest first."""
        ours = (d for source, d in reversed(self._all) if anywhere or source == self._source)
        return [change for decision in ours for change in decision.changes if change.id == id]

    def unfiled(self) -> list[Decision]:
        query = "SELECT json FROM unfiled WHERE source = ? ORDER BY rowid"
        return [_decoded(text) for (text,) in self._run(query, self._source)]

    def begin_filing(self, decision: Decision) -> None:
        self._insert("unfiled", decision)

    def end_filing(self, decision: Decision) -> None:
        oldest = "SELECT min(rowid) FROM unfiled WHERE number = ?"  # Its undo may be waiting.
        self._run(f"DELETE FROM unfiled WHERE rowid = ({oldest})", decision.number)

    def _insert(self, table: str, decision: Decision) -> None:
        make_room(self._path)
        row = decision.number, self._source, json.dumps(decision)
        self._run(f"INSERT INTO {table} VALUES (?, ?, ?)", *row)

    def _run(self, query: str, *values: object) -> list[Any]:
        if not os.path.isdir(os.path.dirname(self._path)):
            return []
        with transaction(self._path) as db:
            for statement in _SCHEMA:
                db.execute(statement)
            return db.execute(query, values).fetchall()


def _decoded(text: str) -> Decision:
    number, rows, rule, _ = json.loads(text)
    changes = [
        Change(id, old and Held(*old), new and Held(*new), *place) for id, old, new, *place in rows
    ]
    return Decision(number, changes, rule)
