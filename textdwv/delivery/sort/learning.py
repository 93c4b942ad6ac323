"""Learn from the user's moves, junk keywords and sent mail, and never from ``sort``'s own filing.

The model keeps a copy of those filings, without text, so that a backup of the model is enough.
"""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, cast

from textdwv.delivery.sort.filer import Filer
from textdwv.delivery.sort.journal import Journal, Record, by_folder
from textdwv.delivery.sort.tracking import FolderMap
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.classifier import Classifier
from textdwv.model.scoring.verdicts import Judge
from textdwv.model.storage.database import exists
from textdwv.model.storage.store import Store
from textdwv.model.teaching import teachable
from textdwv.sources.mail import filed
from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.options import ReadOptions
from textdwv.text.document import Document
from textdwv.text.parse import parse

FIRST_LESSONS = 200  # The newest messages of a folder that becomes a label.
HINT = "You have moved mail to {}. With --folder-labels, sort would file such mail there for you."


class Filing(NamedTuple):
    """The fields of a journal's record that another machine needs."""

    header: str | None
    folder: str
    verdict: str | None
    settled: bool
    filed_at: int | None
    warned: bool


def learn(
    filer: Filer, classifier: Classifier, judge: Judge
) -> Iterator[tuple[Record, Document, str]]:
    """Teach what the user's moves and keywords say, and yield each lesson."""
    folders, lessons = filer.folders, {}
    for record in filer.journal.present():
        by_move = record.moved_from and folders.lesson(record.moved_from, record.folder)
        if not by_move:
            record.moved_from = None
        if label := by_move or _keyword_lesson(record, filer.keyword(record), folders):
            lessons[record] = label
        else:
            record.keyword = filer.keyword(record)
    flags = filer.flags(lessons)
    for batch in filer.read(flags):
        by_label: dict[str, list[Record]] = defaultdict(list)
        for record, result in zip(batch, judge(list(batch.values())), strict=True):
            label = lessons[record]
            is_users = not _by_filter(record, label, flags[record], result.verdict, folders)
            if is_users and teachable(batch[record]):
                by_label[label].append(record)
        for label, records in by_label.items():
            try:
                if filer.journal.writable:
                    classifier.learn([batch[record] for record in records], label)
            except InputError as error:
                filer.notes.append(f"Cannot learn your mail as {label}: {error}")
                continue
            for record in records:
                record.id, record.warned = batch[record].id, False
                filer.journal.log("learned", record, label)
                yield record, batch[record], label
                if record.verdict == label:  # The user has confirmed our filing.
                    record.settle()
        for record in batch:
            record.moved_from, record.keyword = None, filer.keyword(record)
    filer.journal.save()


def new_labels(filer: Filer, established: Container[str]) -> list[str]:
    """Return the labels of the folders that the user has begun to fill, and mark their lessons.

    ``established`` are the folders that held mail before. Only --folder-labels makes those labels.
    """
    journal, folders = filer.journal, filer.folders
    found = [r for r in journal.present() if r.folder in folders.unlabelled and not r.verdict]
    if not filer.options.folder_labels:
        if not folders.targets.keys() - {SPAM, UNSURE}:
            moved = next((r for r in found if r.moved_from == folders.inbox), None)
            if moved and not journal.facts.get("hinted"):
                journal.facts["hinted"] = True
                filer.notes.append(HINT.format(moved.folder))
            return []
        found = [record for record in found if record.folder not in established]
    groups = by_folder(sorted(found, key=lambda record: record.arrived))
    for group in groups.values():
        for record in list(group.values())[-FIRST_LESSONS:]:
            record.settle(record.moved_from or folders.inbox)
    return [folders.unlabelled[folder] for folder in groups]


def note_sent(filer: Filer, classifier: Classifier) -> None:
    """Give the model the sent mail that it has not had."""
    if not filer.journal.writable:
        return
    facts, mailbox = filer.journal.facts, filer.mailbox
    model, noted = facts.get("sent", (None, ()))
    noted = set(noted if model == classifier.path else ())
    present: set[str] = set()
    for folder in filer.folders.sent:
        hashes = {key: filed.digest(f"{folder}/{key}") for key in mailbox.listing(folder)}
        present.update(hashes.values())
        if new := dict(mailbox.headers(folder, [k for k in hashes if hashes[k] not in noted])):
            classifier.note_sent(map(parse, new.values()))
            noted.update(hashes[key] for key in new)
    facts["sent"] = [classifier.path, sorted(noted & present)]


def back_up(filer: Filer, store: Store) -> None:
    """Copy the filings that are new or have changed to the model, if that can be written."""
    database = store.database
    can_write = not database.read_only and os.access(database.path or "", os.W_OK)
    if not (can_write and filer.journal.writable):
        return
    stored, values = _filings(store), attrgetter(*Filing._fields)
    now = {r.fingerprint: values(r) for r in filer.journal.present() if r.header}
    if rows := [(key, *filing) for key, filing in now.items() if stored.get(key) != filing]:
        with database.writing() as db:
            columns = ", ".join(["fingerprint PRIMARY KEY", *Filing._fields])
            db.execute(f"CREATE TABLE IF NOT EXISTS filings ({columns}) WITHOUT ROWID")
            db.executemany("REPLACE INTO filings VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def restore(filer: Filer, store: Store) -> None:
    """After a scan, mark the mail that an earlier journal, or one of version 0.1, had filed."""
    stored = _filings(store)
    for record in filer.journal.present():
        filing = None if record.header or record.settled else stored.get(record.fingerprint)
        if filing and filing.folder == record.folder:
            record.header, _, record.verdict, record.settled, record.filed_at, record.warned = (
                filing
            )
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
                restore(filer, store)
                filer.journal.save()
    stored = _filings(store).values()
    unconfirmed = [(f.header or "", f.folder, f.verdict) for f in stored if f.verdict or f.warned]
    filed.restore(store.database.path or "", unconfirmed)


def _keyword_lesson(record: Record, keyword: str, folders: FolderMap) -> str | None:
    if not keyword or keyword == record.keyword:
        return None
    place = folders.labels[record.folder]
    # Outside the inbox, a keyword that was there from the start is older than the user's filing.
    is_old = record.keyword is None and record.folder != folders.inbox
    if is_old and (place, keyword) != (SPAM, HAM):
        return None
    return keyword if keyword == SPAM or place in (SPAM, UNSURE) else place


def _by_filter(
    record: Record, label: str, flags: set[str], verdict: str, folders: FolderMap
) -> bool:
    """Whether a move or a keyword looks like the work of another filter, and not of the user.

    Mail clients' filters set the keywords without "$", and leave the message unread.
    """
    unread = not flags & {"\\seen", "junkrecorded"}
    from_inbox = record.moved_from == folders.inbox
    if label == SPAM:
        like_a_filter = "junk" in flags or (from_inbox and ("$junk" in flags or verdict == SPAM))
        return unread and like_a_filter
    if record.moved_from:
        return from_inbox and verdict == label  # It may be ``sort`` on another computer.
    is_early = record.keyword is None or (unread and record.folder == folders.inbox)
    if is_early and flags & {"nonjunk", "notjunk"}:
        return True
    # Some clients put $NotJunk on all that they let pass, so it counts only as a correction.
    return folders.labels[record.folder] != SPAM and verdict not in (SPAM, UNSURE)


def _filings(store: Store) -> dict[str, Filing]:
    """Return them by their messages' fingerprints."""
    if not exists(store.database.path or ""):
        return {}
    with store.database.reading() as db:
        if not db.execute("PRAGMA table_info(filings)").fetchall():
            return {}
        return {row[0]: Filing(*row[1:]) for row in db.execute("SELECT * FROM filings")}


def _incomplete(journal: Journal) -> list[Record]:
    """Return what version 0.1 filed, which recorded no hash of the header."""
    return [r for r in journal.present() if r.run and not r.header and not r.settled]


def _mailboxes(source: str) -> list[str]:
    """Return the names that a mailbox could have, given PATH or LABEL=PATH."""
    if not is_address(source) and not os.path.exists(source):
        source = source.split("=", 1)[-1]
    if is_address(source):
        return [str(Address.parse(source)._replace(folder=""))]
    path = Path(os.path.realpath(os.path.expanduser(source)))
    return list(map(str, (path, *path.parents)))
