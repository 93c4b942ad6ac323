"""Supply what a journal lacks: from the copy that the model holds, or from the mailbox."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import cast

from textdwv.delivery.sort.filer import Filer
from textdwv.delivery.sort.journal import Journal, Record, by_folder
from textdwv.model.storage import filings
from textdwv.model.storage.store import Store
from textdwv.sources.mail import filed
from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.options import ReadOptions


def back_up(filer: Filer, store: Store) -> None:
    """Copy what ``sort`` has done into the model, so that a backup of the model has it too."""
    if filer.journal.writable:
        records = (record for record in filer.journal.present() if record.header)
        filings.update(store, {record.fingerprint: filings.Filing.of(record) for record in records})


def complete(filer: Filer, store: Store) -> None:
    """After a scan, mark the mail that an earlier journal, or one of version 0.1, had filed."""
    stored = filings.read(store)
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
        (f.header, f.folder, f.verdict) for f in filings.read(store).values() if f.verdict
    ]
    filed.restore(store.database.path or "", unconfirmed)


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
