"""What the user decided in reviews of one model, kept so that it can be undone. It has no text."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from textdwv.sources.mail.filed import digest, journal_path, make_room, transaction

_SCHEMA = "CREATE TABLE IF NOT EXISTS decisions (source TEXT, id TEXT, json TEXT)"


class Decision(NamedTuple):
    id: str
    label: str
    old: dict[str, Any]  # What the model held of it before, if it was an example.
    handle: str | None = None  # By which its mailbox can undo the filing.
    junked: bool = False


class Decisions:
    def __init__(self, model_path: str, source: str) -> None:
        self._path, self._source = journal_path(model_path, "review"), digest(source)

    def add(self, decision: Decision) -> None:
        make_room(self._path)
        row = self._source, decision.id, json.dumps(decision)
        self._run("INSERT INTO decisions VALUES (?, ?, ?)", row)

    def last(self) -> Decision | None:
        """Return the latest decision in a review of this source."""
        query = "SELECT json FROM decisions WHERE source = ? ORDER BY rowid DESC LIMIT 1"
        return next(iter(self._run(query, [self._source])), None)

    def remove_last(self) -> None:
        latest = "SELECT max(rowid) FROM decisions WHERE source = ?"
        self._run(f"DELETE FROM decisions WHERE rowid = ({latest})", [self._source])

    def on(self, id: str) -> list[Decision]:
        """Return every review's decisions on a document, oldest first."""
        return self._run("SELECT json FROM decisions WHERE id = ? ORDER BY rowid", [id])

    def labels(self) -> dict[str, str]:
        """Return the latest label that any review gave each document, by id."""
        decisions = self._run("SELECT json FROM decisions ORDER BY rowid")
        return {decision.id: decision.label for decision in decisions}

    def _run(self, query: str, values: Sequence[str] = ()) -> list[Decision]:
        if not os.path.isdir(os.path.dirname(self._path)):
            return []
        with transaction(self._path) as db:
            db.execute(_SCHEMA)
            return [Decision(*json.loads(text)) for (text,) in db.execute(query, values)]
