"""What the user decided in reviews of one model, kept so that it can be undone. It has no text."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from textdwv.sources.mail.filed import digest, journal_path, make_room, transaction

_SCHEMA = "CREATE TABLE IF NOT EXISTS decided (number PRIMARY KEY, source, json, undone, filed)"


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

    @property
    def has_mail(self) -> bool:
        return any(change.handles for change in self.changes)


class History:
    """A decision is stored before it is carried out, and is marked once its mail has moved."""

    def __init__(self, model_path: str, source: str) -> None:
        self._path, self._source = journal_path(model_path, "review"), digest(source)
        rows = self._run("SELECT * FROM decided WHERE NOT (undone AND filed) ORDER BY number")
        self._all = [(source, _decoded(text)) for _, source, text, undone, _ in rows if not undone]
        self.undoable = [decision for source, decision in self._all if source == self._source]
        ours = (row for row in rows if row[1] == self._source)
        self.unfiled = [(_decoded(text), undone) for *_, text, undone, filed in ours if not filed]

    def add(self, decision: Decision) -> None:
        if not decision.skipped:  # A skip lasts for one review.
            make_room(self._path)
            row = decision.number, self._source, json.dumps(decision), not decision.has_mail
            self._run("INSERT INTO decided VALUES (?, ?, ?, 0, ?)", *row)
            self._all.append((self._source, decision))
        self.undoable.append(decision)

    def remove(self, decision: Decision) -> None:
        query = "UPDATE decided SET undone = 1, filed = ? WHERE number = ?"
        self._run(query, not decision.has_mail, decision.number)
        self._all = [pair for pair in self._all if pair[1] is not decision]
        self.undoable.remove(decision)

    def mark_filed(self, decision: Decision, undone: bool) -> None:
        query = "UPDATE decided SET filed = 1 WHERE number = ? AND undone = ?"
        self._run(query, decision.number, undone)

    def on(self, id: str, anywhere: bool = False) -> list[Change]:
        """Return a document's changes in reviews of this source, or of any, newest first."""
        ours = (d for source, d in reversed(self._all) if anywhere or source == self._source)
        return [change for decision in ours for change in decision.changes if change.id == id]

    def _run(self, query: str, *values: object) -> list[Any]:
        if not os.path.isdir(os.path.dirname(self._path)):
            return []
        with transaction(self._path) as db:
            db.execute(_SCHEMA)
            return db.execute(query, values).fetchall()


def _decoded(text: str) -> Decision:
    number, rows, rule, _ = json.loads(text)
    changes = [
        Change(id, old and Held(*old), new and Held(*new), *place) for id, old, new, *place in rows
    ]
    return Decision(number, changes, rule)
