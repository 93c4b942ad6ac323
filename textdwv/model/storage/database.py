"""Open the model's SQLite file so that readers never wait and a crash loses nothing.

The tables of an earlier format are brought up to date at the first write. No code reads such a
format's fit: the model has the fact ``stale``, and is fitted again from its examples at first use.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from json import JSONDecodeError
from typing import Any

from textdwv.errors import ModelError

FORMAT_VERSION = 3
APPLICATION_ID = 0x74647776  # "tdwv"
PAGE_BYTES = 16384  # Large pages make a fit quick to load.
WAIT_SECONDS = 60  # For another writer. None holds the lock while fitting.
READ_ONLY = "The starter or an exported model cannot be changed. Name your own with --model."

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE examples (
    id TEXT PRIMARY KEY, label TEXT NOT NULL, taught INTEGER NOT NULL, is_mail INTEGER NOT NULL,
    record BLOB NOT NULL, added INTEGER NOT NULL DEFAULT 0, weight REAL NOT NULL DEFAULT 1,
    embedding BLOB NOT NULL DEFAULT x''
);
CREATE INDEX labels ON examples (label);
CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE);
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE arrays (number INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE rules (name TEXT PRIMARY KEY, allowed INTEGER NOT NULL);
CREATE TABLE blobs (name TEXT NOT NULL, data BLOB NOT NULL);
"""
# What format 2 added, and the facts of formats 1 and 2 that describe their fits.
_COLUMNS_2 = {"added": ("INTEGER", "0"), "weight": ("REAL", "1.0"), "embedding": ("BLOB", "x''")}
_TABLES_2 = (
    "rules (name TEXT PRIMARY KEY, allowed INTEGER NOT NULL)",
    "blobs (name TEXT NOT NULL, data BLOB NOT NULL)",
)
_OLD_FIT = ("layout", "lessons")
_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


class Database:
    """A model's tables, in a file or, without a path, in memory.

    A file is opened for each transaction, so nothing is shared between threads or forked
    processes, and an idle model is one complete file.
    """

    def __init__(self, path: str | None = None, is_starter: bool = False) -> None:
        self.path, self.is_starter, self.page_bytes = path, is_starter, PAGE_BYTES
        self._lock = threading.RLock()
        if path is None:
            self._memory = sqlite3.connect(
                ":memory:", check_same_thread=False, isolation_level=None
            )
            self._memory.executescript(_SCHEMA)

    def __reduce__(self) -> tuple[object, ...]:
        image = None if self.path else self._memory.serialize()
        return Database, (self.path, self.is_starter), image

    def __setstate__(self, image: bytes) -> None:
        self._memory.deserialize(image)
        with self._memory:
            _upgrade_tables(self._memory)

    @property
    def is_missing(self) -> bool:
        return self.path is not None and not exists(self.path)

    @property
    def read_only(self) -> bool:
        """Whether this is the starter or an export. A missing or broken model is neither."""
        with suppress(ModelError), self._connected(writing=False) as connection:
            return self.is_starter or _is_export(connection)
        return False

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._connected(writing=False) as connection, connection:
            connection.executescript("PRAGMA temp_store = MEMORY; BEGIN")
            _imitate_tables(connection)
            yield connection

    @contextmanager
    def writing(self, create: bool = False, wait: bool = True) -> Iterator[sqlite3.Connection]:
        """With ``create``, a missing model appears with this write in it, or not at all."""
        with self._connected(writing=True, create=create) as connection, connection:
            if not wait:
                connection.execute("PRAGMA busy_timeout = 0")
            if _is_export(connection):
                raise ModelError(READ_ONLY)
            connection.execute("BEGIN IMMEDIATE")
            _upgrade_tables(connection)
            yield connection

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self.reading() as connection:
            return connection.execute(sql, parameters).fetchall()

    def create(self) -> None:
        """Make an empty model, unless there is one."""
        if self.is_missing:
            with self.writing(create=True):
                pass

    def scrub(self) -> None:
        """Rewrite the file and empty its journal, so that deleted text is in neither.

        ``secure_delete`` is not enough: it misses the copies that moving a row leaves behind.
        """
        with self._connected(writing=True) as connection:
            connection.executescript("PRAGMA temp_store = MEMORY; VACUUM")
            deadline = time.monotonic() + WAIT_SECONDS
            # SQLite waits for readers and writers, but not for another checkpoint.
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise ModelError(
                        f"Another program keeps {self.path} busy, so its journal may still hold "
                        "forgotten text. Close that program and repeat the command."
                    )
                time.sleep(0.01)

    def copy_to(self, other: "Database") -> None:
        with self._connected(writing=False) as source, other._connected(True, True) as target:
            source.backup(target)

    @contextmanager
    def _connected(self, writing: bool, create: bool = False) -> Iterator[sqlite3.Connection]:
        if self.path is None:
            with self._lock:
                yield self._memory
            return
        if writing and self.is_starter:
            raise ModelError(READ_ONLY)
        try:
            if create and self.is_missing:
                with alone(self.path):
                    if self.is_missing:  # Another process may have made it meanwhile.
                        yield from _drafted(self.path, self.page_bytes)
                        return
            with closing(self._open(self.path, writing)) as connection:
                yield connection
        except (sqlite3.Error, OSError, UnicodeDecodeError, JSONDecodeError) as error:
            raise _explained(self.path, error, writing) from error

    def _open(self, path: str, writing: bool) -> sqlite3.Connection:
        if not exists(path):
            raise ModelError(f"No model at {path}. Create one with 'textdwv train'.")
        if not os.path.isfile(path):
            raise _no_model(path)
        try:
            connection = _connect(path, "immutable=1" if self.is_starter else "mode=rw")
        except sqlite3.OperationalError:
            # A full or read-only disk has no room for the journal's index. With no journal,
            # the file alone is the whole model.
            if writing or exists(f"{path}-wal"):
                raise
            connection = _connect(path, "immutable=1")
        if writing:
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        return connection


def exists(path: str) -> bool:
    """An empty file, as ``mktemp`` leaves one, is a place for a model and not yet a model."""
    return os.path.exists(path) and (not os.path.isfile(path) or os.path.getsize(path) > 0)


@contextmanager
def alone(path: str) -> Iterator[None]:
    """Hold the model's lock file, so that only one process at a time creates or upgrades it."""
    from filelock import FileLock

    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with FileLock(f"{path}-lock", timeout=WAIT_SECONDS):
        yield
    with suppress(OSError):  # With the work done, nobody needs the lock.
        os.remove(f"{path}-lock")


def _drafted(path: str, page_bytes: int) -> Iterator[sqlite3.Connection]:
    """Yield an empty model under another name, and rename it once the caller has written."""
    draft = f"{path}-draft"
    _remove(draft, f"{path}-wal", f"{path}-shm")  # A deleted model's journal would be replayed.
    try:
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(
                f"PRAGMA page_size = {page_bytes}; PRAGMA journal_mode = MEMORY;"
                f"BEGIN; {_SCHEMA} COMMIT"
            )
            yield connection
            connection.execute("PRAGMA journal_mode = WAL")
        os.replace(draft, path)
    finally:
        _remove(draft)
    with suppress(OSError):  # Not every system can flush a folder.
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _remove(*paths: str) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.remove(path)


def _connect(path: str, mode: str) -> sqlite3.Connection:
    address = f"file:{path.translate(_ESCAPES)}?{mode}"
    connection = sqlite3.connect(address, timeout=WAIT_SECONDS, isolation_level=None, uri=True)
    try:
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise _no_model(path)
        if _version(connection) > FORMAT_VERSION:
            raise ModelError(f"{path} was made by a newer textdwv. Upgrade textdwv to use it.")
    except BaseException:
        connection.close()
        raise
    return connection


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA main.user_version").fetchone()[0])


def _upgrade_tables(db: sqlite3.Connection) -> None:
    if _version(db) == 1:
        for name, (kind, default) in _COLUMNS_2.items():
            db.execute(f"ALTER TABLE examples ADD COLUMN {name} {kind} NOT NULL DEFAULT {default}")
        for table in _TABLES_2:
            db.execute(f"CREATE TABLE {table}")
    if _version(db) < 3:
        db.execute("INSERT INTO facts SELECT 'stale', 'true' FROM facts WHERE name = 'fit'")
        db.execute(f"DELETE FROM facts WHERE name IN {_OLD_FIT}")
        db.execute("DELETE FROM blobs WHERE name IN ('lessons', 'times')")
        db.execute("DELETE FROM arrays")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _imitate_tables(db: sqlite3.Connection) -> None:
    """Show a reader what `_upgrade_tables` would make, without a change to the file."""
    if _version(db) == 1:
        columns = ", ".join(f"{default} AS {name}" for name, (_, default) in _COLUMNS_2.items())
        db.execute(
            f"CREATE TEMP VIEW examples AS SELECT rowid AS rowid, *, {columns} FROM main.examples"
        )
        for table in _TABLES_2:
            db.execute(f"CREATE TEMP TABLE {table}")
    if _version(db) < 3:
        db.execute(
            f"CREATE TEMP VIEW facts AS SELECT * FROM main.facts WHERE name NOT IN {_OLD_FIT} "
            "UNION SELECT 'stale', 'true' FROM main.facts WHERE name = 'fit'"
        )


def _is_export(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM facts WHERE name = 'exported'").fetchall())


def _no_model(path: str) -> ModelError:
    return ModelError(f"{path} is not a textdwv model. Name another file with --model.")


def _explained(path: str, error: Exception, writing: bool) -> ModelError:
    # An error that comes from neither SQLite nor the system is stored text that does not decode.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if code == sqlite3.SQLITE_NOTADB:
        return _no_model(path)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR) and not isinstance(error, OSError):
        return ModelError(f"The model {path} is damaged. Restore it from a backup.")
    action = "write" if writing else "read"
    cause = getattr(error, "strerror", error)
    return ModelError(
        f"Cannot {action} the model {path}: {cause}. Check permissions and disk space."
    )
