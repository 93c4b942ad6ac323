"""The model's copy of what ``sort`` has filed, which makes a backup of the model enough.

It has a table of its own, and holds no text. A journal that lacks a filing takes it from there.
"""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, cast

from textdwv.delivery.sort.filer import Filer
from textdwv.delivery.sort.journal import Journal, Record, by_folder
from textdwv.model.storage.database import exists
from textdwv.model.storage.store import Store
from textdwv.sources.mail import filed
from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.options import ReadOptions


class Filing(NamedTuple):
    """The fields of a journal's record that another machine needs."""

    header: str | None
    folder: str
    verdict: str | None
    settled: bool
    filed_at: int | None


def back_up(filer: Filer, store: Store) -> None:
    """Write the filings that are new or have changed, if the model can be written."""
    database = store.database
    if (
        not filer.journal.writable
        or database.read_only
        or not os.access(database.path or "", os.W_OK)
    ):
        return
    stored, values = _filings(store), attrgetter(*Filing._fields)
    now = {r.fingerprint: values(r) for r in filer.journal.present() if r.header}
    if rows := [(key, *filing) for key, filing in now.items() if stored.get(key) != filing]:
        with database.writing() as db:
            columns = ", ".join(["fingerprint PRIMARY KEY", *Filing._fields])
            db.execute(f"CREATE TABLE IF NOT EXISTS filings ({columns}) WITHOUT ROWID")
            db.executemany("REPLACE INTO filings VALUES (?, ?, ?, ?, ?, ?)", rows)


def complete(filer: Filer, store: Store) -> None:
    """After a scan, mark the mail that an earlier journal, or one of version 0.1, had filed."""
    stored = _filings(store)
    for record in filer.journal.present():
        filing = None if record.header or record.settled else stored.get(record.fingerprint)
        if filing and filing.folder == record.folder:
            record.header, _, record.verdict, record.settled, record.filed_at = filing
    for folder, group in by_folder(_incomplete(filer.journal)).items():
        for key, raw in filer.mailbox.headers(folder, list(group)):
            group[key].header = filed.header_hash(cast(bytes, raw.data))
            if folder != filer.folders.inbox:
                group[key].verdict = filer.folders.labels[folder]


def before_training(sources: Iterable[str], options: ReadOptions, store: Store) -> None:
    """See that the journals list all that ``sort`` has filed. No mail is moved."""
    for name in {name for source in sources for name in _mailboxes(source)}:
        journal = Journal(name, writable=False)
        journal.refresh()
        if _incomplete(journal):
            filer = Filer(name, replace(options, exclude=(), junk_folder=None))
            with closing(filer.mailbox), filer.locked():
                filer.map_as_last_run(folder.name for folder in filer.mailbox.folders())
                filer.scan()
                complete(filer, store)
                filer.journal.save()
    unconfirmed = [
        (f.header or "", f.folder, f.verdict) for f in _filings(store).values() if f.verdict
    ]
    filed.restore(store.database.path or "", unconfirmed)


def _filings(store: Store) -> dict[str, Filing]:
    """Return them by their messages' fingerprints."""
    if not exists(store.database.path or ""):
        return {}
    with store.database.reading() as db:
        if not db.execute("PRAGMA table_info(filings)").fetchall():
            return {}
        return {row[0]: Filing(*row[1:]) for row in db.execute("SELECT * FROM filings")}


def _incomplete(journal: Journal) -> list[Record]:
    return [r for r in journal.present() if r.run and not r.header and not r.settled]


def _mailboxes(source: str) -> list[str]:
    """Return the names that a mailbox could have, given PATH or LABEL=PATH."""
    if not is_address(source) and not os.path.exists(source):
        source = source.split("=", 1)[-1]
    if is_address(source):
        return [str(Address.parse(source)._replace(folder=""))]
    path = Path(os.path.realpath(os.path.expanduser(source)))
    return list(map(str, (path, *path.parents)))
