"""The user's rules about senders, and whom the user has written to."""

import sqlite3
from array import array
from collections.abc import Mapping
from typing import NamedTuple, Self


class Acquaintance(NamedTuple):
    """``written`` has sorted hashes of addresses and Message-IDs, and ``times`` their last use."""

    rules: Mapping[str, bool] = {}  # Whether an address or a domain is allowed, or else blocked.
    written: array = array("q")
    times: array = array("q")

    @classmethod
    def read(cls, db: sqlite3.Connection) -> Self:
        rules = {name: bool(ok) for name, ok in db.execute("SELECT * FROM rules ORDER BY name")}
        stored = dict(db.execute("SELECT * FROM blobs WHERE name IN ('written', 'times')"))
        return cls(
            rules, array("q", stored.get("written", b"")), array("q", stored.get("times", b""))
        )


def set_rule(db: sqlite3.Connection, name: str, allowed: bool | None) -> bool:
    """Set a rule or, with None, remove it. Say whether anything changed."""
    before = db.execute("DELETE FROM rules WHERE name = ? RETURNING allowed", [name]).fetchall()
    if allowed is not None:
        db.execute("INSERT INTO rules VALUES (?, ?)", [name, allowed])
    return before != ([] if allowed is None else [(allowed,)])


def add_written(db: sqlite3.Connection, written: Mapping[int, int], replace: bool = False) -> bool:
    known = Acquaintance.read(db)
    before = dict(zip(known.written, known.times, strict=True))
    after = {} if replace else dict(before)
    after |= {key: time for key, time in written.items() if time > after.get(key, 0)}
    if after != before:
        keys = sorted(after)
        db.execute("DELETE FROM blobs WHERE name IN ('written', 'times')")
        rows = [("written", array("q", keys)), ("times", array("q", map(after.__getitem__, keys)))]
        db.executemany("INSERT INTO blobs VALUES (?, ?)", rows)
    return after != before
