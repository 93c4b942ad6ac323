"""The model's copy of what ``sort`` has filed, in a table of its own. It holds no text."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from textdwv.model.storage.database import exists
from textdwv.model.storage.store import Store


class Filing(NamedTuple):
    """The fields of a journal's record that another machine needs."""

    header: str
    folder: str
    verdict: str | None
    settled: bool
    filed_at: int | None

    @classmethod
    def of(cls, record: Any) -> Self:
        return cls(*(getattr(record, name) for name in cls._fields))


def read(store: Store) -> dict[str, Filing]:
    """Return the filings by their messages' fingerprints."""
    if not exists(store.database.path or ""):
        return {}
    with store.database.reading() as db:
        if not db.execute("PRAGMA table_info(filings)").fetchall():
            return {}
        return {row[0]: Filing(*row[1:]) for row in db.execute("SELECT * FROM filings")}


def update(store: Store, filings: Mapping[str, Filing]) -> None:
    """Write the filings that are new or have changed, if the model can be written."""
    path, stored = store.database.path or "", read(store)
    rows = [(key, *filing) for key, filing in filings.items() if stored.get(key) != filing]
    if rows and not store.database.read_only and os.access(path, os.W_OK):
        with store.database.writing() as db:
            columns = ", ".join(["fingerprint PRIMARY KEY", *Filing._fields])
            db.execute(f"CREATE TABLE IF NOT EXISTS filings ({columns}) WITHOUT ROWID")
            db.executemany("REPLACE INTO filings VALUES (?, ?, ?, ?, ?, ?)", rows)
