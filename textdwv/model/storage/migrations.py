"""Read the models of earlier formats, and bring them up to date at the first write.

A format 1 fit goes on answering until the next refit, since its features have kept their numbers.
"""

import sqlite3
from typing import Any

# Format 1 wrote each record as its class's name and its values in order.
_FIELDS_1 = {
    "Fit": "classes ensemble calibration ids labels taught fingerprints",
    "Panel": "views kept_features examples members alphas",
    "View": "weighting prototypes postings",
    "Weighting": "vocabulary weights rarities",
    "Vocabulary": "blocks",
    "Prototypes": "classes weights step",
    "Postings": "vocabulary edges entries",
    "Members": "rows counts",
    "Calibration": "weights usual_limits maturity",
}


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
        db.execute("PRAGMA user_version = 2")


def imitate_tables(db: sqlite3.Connection) -> None:
    """Give a reader today's tables, without a change to the file."""
    if version(db) == 1:
        columns = ", ".join(f"{default} AS {name}" for name, (_, default) in _COLUMNS_2.items())
        db.executescript(
            "PRAGMA temp_store = MEMORY; CREATE TEMP VIEW examples AS "
            f"SELECT rowid AS rowid, *, {columns} FROM main.examples;"
            + "".join(f"CREATE TEMP TABLE {table};" for table in _TABLES_2)
        )


def has_old_fit(facts: dict[str, Any]) -> bool:
    return "Fit" in (facts.get("layout") or ())


def layout_of(facts: dict[str, Any]) -> Any:
    """Return the fit's layout in today's form."""
    return _named(facts["layout"]) if has_old_fit(facts) else facts.get("layout")


def _named(data: Any) -> Any:
    if not isinstance(data, dict) or "array" in data:
        return data
    [(kind, content)] = data.items()
    if kind == "dict":
        return {name: _named(item) for name, item in content.items()}
    items = list(map(_named, content))
    return items if kind == "tuple" else dict(zip(_FIELDS_1[kind].split(), items, strict=True))
