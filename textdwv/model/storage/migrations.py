"""Read the models of earlier formats, and bring their tables up to date at the first write.

No code reads an earlier format's fit. Such a model has the fact ``stale``, and is fitted again from
its examples at first use.
"""

import sqlite3

FORMAT_VERSION = 3
OF_THE_FIT = ("layout", "lessons")  # The facts that describe arrays.

_COLUMNS_2 = {"added": ("INTEGER", "0"), "weight": ("REAL", "1.0"), "embedding": ("BLOB", "x''")}
_TABLES_2 = (
    "rules (name TEXT PRIMARY KEY, allowed INTEGER NOT NULL)",
    "blobs (name TEXT NOT NULL, data BLOB NOT NULL)",
)


def version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA main.user_version").fetchone()[0])


def upgrade_tables(db: sqlite3.Connection) -> None:
    if version(db) == 1:
        for name, (kind, default) in _COLUMNS_2.items():
            db.execute(f"ALTER TABLE examples ADD COLUMN {name} {kind} NOT NULL DEFAULT {default}")
        for table in _TABLES_2:
            db.execute(f"CREATE TABLE {table}")
    if version(db) < 3:
        db.execute("INSERT INTO facts SELECT 'stale', 'true' FROM facts WHERE name = 'fit'")
        db.executemany("DELETE FROM facts WHERE name = ?", zip(OF_THE_FIT))
        db.execute("DELETE FROM blobs WHERE name IN ('lessons', 'times')")
        db.execute("DELETE FROM arrays")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def imitate_tables(db: sqlite3.Connection) -> None:
    """Show a reader what `upgrade_tables` would make, without a change to the file."""
    if version(db) == 1:
        columns = ", ".join(f"{default} AS {name}" for name, (_, default) in _COLUMNS_2.items())
        db.execute(
            f"CREATE TEMP VIEW examples AS SELECT rowid AS rowid, *, {columns} FROM main.examples"
        )
        for table in _TABLES_2:
            db.execute(f"CREATE TEMP TABLE {table}")
    if version(db) < 3:
        db.execute(
            f"CREATE TEMP VIEW facts AS SELECT * FROM main.facts WHERE name NOT IN {OF_THE_FIT} "
            "UNION SELECT 'stale', 'true' FROM main.facts WHERE name = 'fit'"
        )
