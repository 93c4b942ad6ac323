"""Open the model's SQLite file so that readers never wait and a crash loses nothing."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from json import JSONDecodeError

from textdwv.errors import ModelError

APPLICATION_ID = 0x74647776  # "tdwv"
FORMAT_VERSION = 1
WAIT_SECONDS = 60  # For another writer. None holds the lock while fitting.
READ_ONLY = "The starter model cannot be changed. Name your own with --model."

_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE examples (
    id TEXT PRIMARY KEY, label TEXT NOT NULL, taught INTEGER NOT NULL, is_mail INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX labels ON examples (label);
CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE);
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE arrays (number INTEGER PRIMARY KEY, data BLOB NOT NULL);
"""
_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


class Database:
    """A model's tables, in a file or, without a path, in memory.

    A file is opened for each transaction, so nothing is shared between threads or forked
    processes, and an idle model is one complete file.
    """

    def __init__(self, path: str | None = None, read_only: bool = False) -> None:
        self.path, self.read_only = path, read_only
        self._lock = threading.RLock()
        if path is None:
            self._memory = sqlite3.connect(
                ":memory:", check_same_thread=False, isolation_level=None
            )
            self._memory.executescript(_SCHEMA)

    def __reduce__(self) -> tuple[object, ...]:
        image = None if self.path else self._memory.serialize()
        return Database, (self.path, self.read_only), image

    def __setstate__(self, image: bytes) -> None:
        self._memory.deserialize(image)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._connected(writing=False) as connection, connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected(writing=True) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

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
        with self._connected(writing=False) as source, other._connected(writing=True) as target:
            source.backup(target)

    @contextmanager
    def _connected(self, writing: bool) -> Iterator[sqlite3.Connection]:
        if self.path is None:
            with self._lock:
                yield self._memory
            return
        if writing and self.read_only:
            raise ModelError(READ_ONLY)
        try:
            with closing(self._open(self.path, writing)) as connection:
                yield connection
        except (sqlite3.Error, UnicodeDecodeError, JSONDecodeError) as error:
            raise _explained(self.path, error, writing) from error

    def _open(self, path: str, writing: bool) -> sqlite3.Connection:
        if not exists(path):
            raise ModelError(f"No model at {path}. Create one with 'textdwv train'.")
        if not os.path.isfile(path):
            raise _no_model(path)
        try:
            connection = _connect(path, "immutable=1" if self.read_only else "mode=rw")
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


def create(path: str) -> None:
    """Make an empty, private model unless there is a file. It appears whole or not at all."""
    if exists(path):
        return
    from filelock import FileLock

    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name}.draft")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with FileLock(f"{draft}.lock"):  # Several first lessons may arrive at once.
            if not exists(path):
                # A deleted model's journal would be replayed into the new one.
                _remove(draft, f"{path}-wal", f"{path}-shm")
                os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
                with closing(sqlite3.connect(draft)) as connection:
                    connection.execute("PRAGMA journal_mode = OFF")
                    connection.executescript(f"{_SCHEMA} PRAGMA journal_mode = WAL")
                os.replace(draft, path)
        with suppress(OSError):  # With the model in place, nobody needs the lock.
            os.remove(f"{draft}.lock")
    except (OSError, sqlite3.Error) as error:
        raise _explained(path, error, writing=True) from error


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
        if connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
            raise ModelError(f"{path} was made by a newer textdwv. Upgrade textdwv to use it.")
    except BaseException:
        connection.close()
        raise
    return connection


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
