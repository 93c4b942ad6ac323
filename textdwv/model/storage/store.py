"""The contents of a model file: examples, the fit made from them, and the changes since."""

import json
import os
import sqlite3
import time
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from textdwv.errors import ModelError
from textdwv.labels import HAM, SPAM, tags_of
from textdwv.model.storage.database import Database
from textdwv.model.storage.examples import Example, check_kind, check_label_count, outranks
from textdwv.senders.contacts import Contacts

_COLUMNS = ", ".join(Example._fields)
_PLACES = ", ".join("?" * len(Example._fields))

STARTER = "starter"
STARTER_PATH = os.path.normpath(os.path.join(__file__, "..", "..", "..", "starter.dwv"))

Facts = dict[str, Any]
ModelName = str | os.PathLike[str] | None


class Mark(NamedTuple):
    """A point in a model's history: its fit, its last change of an example, and one of senders."""

    fit: str | None = None
    change: int = 0
    senders: int = 0


class Snapshot(NamedTuple):
    """What classifying needs."""

    mark: Mark
    facts: Facts
    arrays: Sequence[bytes | memoryview]  # The fit's. Empty if the caller has this fit already.
    changed: list[str]  # The ids that were taught or forgotten since the fit.
    lesson_arrays: Sequence[bytes | memoryview]  # Of the lessons that `keep_lessons` cached.
    lessons: list[Example]  # The later ones, oldest first.
    contacts: Contacts


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.encoder: Any = None  # The one that the caller gave, where the file cannot hold it.

    def facts(self) -> Facts:
        with self.database.reading() as db:
            return _facts(db)

    def mark(self) -> Mark:
        with self.database.reading() as db:
            return _mark(db, _facts(db))

    def state(self, known_fit: str | None = None, fitted: bool = True) -> Snapshot:
        """Unless ``fitted``, the model's own fit is ignored, and every example is a lesson."""
        with self.database.reading() as db:
            facts, arrays, contacts = _facts(db), [], _contacts(db)
            mark = _mark(db, facts)
            if not fitted:
                rows = db.execute(f"SELECT {_COLUMNS} FROM examples ORDER BY rowid")
                return Snapshot(mark, {}, [], [], [], [Example(*r) for r in rows], contacts)
            if facts.get("stale"):
                return Snapshot(mark, facts, [], [], [], [], contacts)
            if facts.get("fit") != known_fit:
                db.execute("PRAGMA cache_size = 16")  # Each page is read once.
                for (number,) in db.execute("SELECT number FROM arrays ORDER BY number").fetchall():
                    with db.blobopen("arrays", "data", number, readonly=True) as blob:
                        arrays.append(blob.read())
            changed = [id for (id,) in db.execute("SELECT id FROM changes")]
            kept = db.execute("SELECT data FROM blobs WHERE name = 'lessons' ORDER BY rowid")
            rows = db.execute(
                f"SELECT {_COLUMNS} FROM changes JOIN examples USING (id) WHERE number > ? "
                "ORDER BY number",
                [facts.get("lessons", {}).get("until", 0)],
            )
            lessons, cached = [Example(*row) for row in rows], [data for (data,) in kept]
            return Snapshot(mark, facts, arrays, changed, cached, lessons, contacts)

    def filters_mail(self) -> bool:
        """Tell whether its oldest example is ham or spam, or it has none and knows of senders."""
        with self.database.reading() as db:
            query = "SELECT is_mail, label FROM examples ORDER BY rowid LIMIT 1"
            oldest = db.execute(query).fetchone()
            return oldest in ((1, HAM), (1, SPAM)) if oldest else any(_contacts(db))

    def is_blank(self) -> bool:
        """Tell whether it has yet to be made, or all that it was taught has been withdrawn."""
        if self.database.is_missing:
            return True
        with self.database.reading() as db:
            has_example = db.execute("SELECT 1 FROM examples LIMIT 1").fetchone()
            return not (has_example or _facts(db).get("fitted") or any(_contacts(db)))

    def keep_lessons(self, mark: Mark, layout: Any, arrays: Iterable[memoryview]) -> None:
        """Cache the vectors of the lessons up to ``mark``, unless a writer holds the file."""
        with suppress(ModelError), self.database.writing(wait=False) as db:
            if _mark(db, _facts(db)) == mark:
                _drop_lessons(db)
                db.executemany("INSERT INTO blobs VALUES ('lessons', ?)", zip(arrays))
                _set_facts(db, {"lessons": {"until": mark.change, "layout": layout}})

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
            counts: Counter[str] = Counter()
            for label, count in _label_counts(db).items():
                counts.update(dict.fromkeys(tags_of(label), count))
            facts = _facts(db)
            return facts, facts.get("exported") or dict(sorted(counts.items())), changes

    def size(self) -> int:
        return self.database.query("SELECT count(*) FROM examples")[0][0]

    def version(self) -> int:
        return self.database.query("PRAGMA main.user_version")[0][0]

    def listing(self) -> list[tuple[str, str, int, int]]:
        """Return each example's id, label, ``taught`` and ``added``, oldest first."""
        return self.database.query("SELECT id, label, taught, added FROM examples ORDER BY rowid")

    def ids(self) -> list[str]:
        """Return the examples' ids, and those of the ones forgotten since the fit."""
        rows = self.database.query("SELECT id FROM examples UNION SELECT id FROM changes")
        return [id for (id,) in rows]

    def labels(self) -> list[str]:
        """Return the examples' labels. A model that is yet to be made has none."""
        query = "SELECT DISTINCT label FROM examples ORDER BY label"
        return [] if self.database.is_missing else [x for (x,) in self.database.query(query)]

    def example(self, id: str) -> Example | None:
        with self.database.reading() as db:
            return _example(db, id)

    def add(self, examples: Sequence[Example], any_kind: bool = False, force: bool = False) -> int:
        """Store the examples that are new or outrank a stored label, and return their number."""
        with self.database.writing(create=True) as db:
            kind = db.execute("SELECT is_mail FROM examples LIMIT 1").fetchone()
            if kind and not any_kind:
                check_kind(bool(kind[0]), {example.is_mail for example in examples})
            changed = _put(db, examples, force)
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
        try:
            if erased:
                self.database.scrub()
        except ModelError as error:
            raise ModelError(
                f"Forgot {len(erased):,}, but copies of the text may be left in the file until you "
                f"repeat the command. {error}"
            ) from error
        return len(gone)

    def contacts(self) -> Contacts:
        with self.database.reading() as db:
            return _contacts(db)

    def set_rule(self, name: str, allowed: bool | None) -> bool:
        """Set a rule about a sender or, with None, remove it. Say whether anything changed."""
        with self.database.writing() as db:
            if changed := _contacts(db).rules.get(name) != allowed:
                db.execute("DELETE FROM rules WHERE name = ?", [name])
                if allowed is not None:
                    db.execute("INSERT INTO rules VALUES (?, ?)", [name, allowed])
                _count_change_of_senders(db)
        return changed

    def add_written(self, hashes: set[int], replace: bool = False) -> bool:
        """Remember what `written_to` found in sent mail. Say whether anything changed."""
        with self.database.writing(create=True) as db:
            before = set(_contacts(db).written)
            after = hashes if replace else before | hashes
            if changed := after != before:
                db.execute("DELETE FROM blobs WHERE name = 'written'")
                db.execute("INSERT INTO blobs VALUES ('written', ?)", [array("q", sorted(after))])
                _count_change_of_senders(db)
        return changed

    def commit_fit(
        self,
        since: Mark,
        added: Sequence[Example],
        removed: Iterable[str],
        facts: Facts,
        arrays: Iterable[memoryview],
        encoded: Iterable[Example] = (),
    ) -> bool:
        """Store a fit that began at ``since``, with its examples, unless another came first.

        Lessons that arrived meanwhile are kept, and stay listed as changes. ``encoded`` are stored
        examples that have gained an embedding.
        """
        with self.database.writing(create=True) as db:
            if _facts(db).get("fit") != since.fit:
                return False
            db.execute("DELETE FROM changes WHERE number <= ?", [since.change])
            db.executemany(
                "DELETE FROM examples WHERE id = ? AND id NOT IN (SELECT id FROM changes)",
                zip(removed),
            )
            _put(db, added)
            embeddings = ((example.embedding, example.id) for example in encoded)
            db.executemany("UPDATE examples SET embedding = ? WHERE id = ?", embeddings)
            _drop_lessons(db)
            db.execute("DELETE FROM arrays")
            db.executemany("INSERT INTO arrays VALUES (?, ?)", enumerate(arrays))
            _set_facts(db, facts | {"fit": os.urandom(8).hex(), "refit_started": 0})
            db.execute("DELETE FROM facts WHERE name IN ('refit_failed', 'stale')")
        return True

    def set_facts(self, **facts: Any) -> None:
        with self.database.writing() as db:
            _set_facts(db, facts)

    def claim_refit(self, patience: float) -> bool:
        """Take on the next refit, unless someone did so less than ``patience`` seconds ago."""
        with self.database.writing() as db:
            free = abs(time.time() - _facts(db).get("refit_started", 0)) > patience
            if free:
                _set_facts(db, {"refit_started": time.time()})
        return free

    def note_failed_refit(self, cause: str) -> None:
        with suppress(ModelError):
            self.set_facts(refit_failed=cause)


def _put(db: sqlite3.Connection, examples: Iterable[Example], force: bool = False) -> list[str]:
    changed = []
    for example in examples:
        old = _example(db, example.id)
        if force or old is None or outranks(example, old):
            db.execute(f"REPLACE INTO examples ({_COLUMNS}) VALUES ({_PLACES})", example)
            changed.append(example.id)
    return changed


def _example(db: sqlite3.Connection, id: str) -> Example | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM examples WHERE id = ?", [id]).fetchone()
    return Example(*row) if row else None


def _note_changes(db: sqlite3.Connection, ids: Sequence[str]) -> None:
    if db.executemany("DELETE FROM changes WHERE id = ?", zip(ids)).rowcount > 0:
        _drop_lessons(db)  # Each later lesson built on the one that has changed.
    db.executemany("REPLACE INTO changes (id) VALUES (?)", zip(ids))


def _drop_lessons(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM blobs WHERE name = 'lessons'")
    db.execute("DELETE FROM facts WHERE name = 'lessons'")


def _label_counts(db: sqlite3.Connection) -> dict[str, int]:
    return dict(db.execute("SELECT label, count(*) FROM examples GROUP BY label"))


def _mark(db: sqlite3.Connection, facts: Facts) -> Mark:
    last = db.execute("SELECT max(number) FROM changes").fetchone()[0]
    return Mark(facts.get("fit"), last or 0, facts.get("senders", 0))


def _facts(db: sqlite3.Connection) -> Facts:
    return {name: json.loads(text) for name, text in db.execute("SELECT name, json FROM facts")}


def _set_facts(db: sqlite3.Connection, facts: Facts) -> None:
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    db.executemany("REPLACE INTO facts VALUES (?, ?)", rows)


def _contacts(db: sqlite3.Connection) -> Contacts:
    rules = {name: bool(ok) for name, ok in db.execute("SELECT * FROM rules ORDER BY name")}
    written = db.execute("SELECT data FROM blobs WHERE name = 'written'").fetchone()
    return Contacts(rules, array("q", written[0] if written else b""))


def _count_change_of_senders(db: sqlite3.Connection) -> None:
    _set_facts(db, {"senders": _facts(db).get("senders", 0) + 1})


def open_store(name: ModelName, or_starter: bool = False) -> Store:
    """Resolve a path, "starter", or None for $TEXTDWV_MODEL and then the user's own model.

    With ``or_starter``, a user who has named no model and whose own is blank gets the starter.
    """
    name = name or os.environ.get("TEXTDWV_MODEL")
    if not name:
        from platformdirs import user_data_dir

        name = os.path.join(user_data_dir("textdwv"), "model.dwv")
        if or_starter and Store(Database(name)).is_blank():
            name = STARTER
    if name == STARTER:
        return Store(Database(STARTER_PATH, is_starter=True))
    return Store(Database(os.path.realpath(os.path.expanduser(name))))
