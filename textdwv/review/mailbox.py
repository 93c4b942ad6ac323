"""A Maildir or an IMAP account under review. Decisions go through ``sort``'s filer."""

import os
import time
from collections.abc import Callable, Container, Iterable
from functools import partial
from itertools import chain, zip_longest
from typing import TypeVar

from textdwv.delivery.sort.filer import Decision, Filer
from textdwv.delivery.sort.journal import Record, handle_of
from textdwv.delivery.sort.mailbox import header_text
from textdwv.delivery.sort.sorter import set_phishing
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.review.queue import Batch
from textdwv.review.source import Found, Source
from textdwv.sources.mail.address import Address, Throttled, Unavailable, is_address
from textdwv.sources.mail.folders import Role, role_of
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Raw
from textdwv.sources.tree import is_maildir
from textdwv.text.document import Document
from textdwv.text.parse import parse

READ_AT_ONCE = 50
JUNKED_SECONDS = 30 * 86400

_GONE = "It is no longer where it was. Another program has moved or deleted it."

T = TypeVar("T")


def open_source(path: str, options: ReadOptions, labels: Iterable[str]) -> Source:
    """Only a whole account, Maildir or directory of Maildirs can be filed."""
    real = os.path.realpath(os.path.expanduser(path))
    if is_address(path):
        is_whole = not Address.parse(path).folder
    elif is_maildir(real):
        parent, own = os.path.split(real)
        is_whole = not (own.startswith(".") and is_maildir(parent))
    else:
        is_whole = os.path.isdir(real) and any(
            role_of(part) is Role.INBOX and is_maildir(os.path.join(real, part))
            for part in os.listdir(real)
        )
    return Mailbox(path, options, labels) if is_whole else Source(path, options)


class Mailbox(Source):
    """Reading changes nothing. A decision locks the journal briefly, so ``sort`` may run too."""

    files_mail = True

    def __init__(self, path: str, options: ReadOptions, labels: Iterable[str]) -> None:
        super().__init__(path, options)
        self.filer, self._labels = Filer(path, options), set(labels)
        self.notes = self.filer.notes
        self._refresh()

    def labelled(self, known: Container[str]) -> Batch:
        folders = [folder for folder, label in self.filer.folders.labels.items() if label != UNSURE]
        found = list(chain.from_iterable(map(self._messages, folders)))
        handles = {item.id: item.handles for item, _ in found}
        return [(item, document) for item, document in found if item.id in known] or [
            (item._replace(handles=handles.get(item.id, ())), document)
            for item, document in super().labelled(known)
        ]

    def find(self, document: Document) -> tuple[str, ...]:
        words = header_text(document.headers, "message-id").casefold().split()
        handles: tuple[str, ...] = ()
        for folder in self._folders(SPAM):
            keys = self._in_turn(partial(self.filer.mailbox.search, folder, "message-id", words))
            for item, _ in self._messages(folder, set(keys)):
                handles += item.handles if item.id == document.id else ()
        return handles

    def file(self, handle: str, label: str | None) -> str:
        """Repeating a call changes nothing, so one that was cut off can be made again."""
        filer = self.filer
        self._labels.add(label or HAM)
        with filer.locked():
            self._refresh()
            record = self._retried(partial(self._record, handle))
            source, is_ours = record.folder, record.settled and record.before
            while is_ours and record.before and record.before[1] and any(record.before[4:]):
                record.before = record.before[4]  # Only the state before any review matters.
            if label is None:
                done = not is_ours or filer.undo([record])
            else:
                home = record.before[0] if is_ours and record.before else source
                held = filer.folders.labels.get(home)
                target = home if held in (HAM, label) else filer.folders.inbox
                if label in filer.folders.targets and held != label:
                    target = filer.folder_for(label)
                record.handle = record.handle or handle
                done = filer.file({record: Decision(target)})
            if done and (record.verdict or record.flagged or record.last_verdict == SPAM):
                set_phishing(filer, [record], label in (None, SPAM))
        if not done:
            raise InputError(_GONE)
        return "" if record.folder == source else record.folder

    def _found(self) -> Found:
        """Yield the inbox and what ``sort`` has lately junked in turns, so that both pages fill."""
        junked = (self._messages(folder, junked=True) for folder in self._folders(SPAM))
        waiting = map(self._messages, (*self._folders(UNSURE), self.filer.folders.inbox))
        return filter(None, chain.from_iterable(zip_longest(*waiting, *junked)))

    def _messages(self, folder: str, among: set[str] | None = None, junked: bool = False) -> Found:
        """Yield a folder's mail, newest first, or that which is ``among`` keys or ``junked``."""
        listed = self._in_turn(partial(self._listing, folder))
        keys = [key for key in reversed(listed) if among is None or key in among]
        keys = [key for key in keys if not junked or _why_junked(listed[key])]
        for start in range(0, len(keys), READ_AT_ONCE):
            some = partial(self._read, folder, keys[start : start + READ_AT_ONCE])
            for key, raw in self._in_turn(some):
                document, record = parse(raw), listed[key]
                document.source = document.source or folder
                # A message keeps the handle that it had at its first move.
                handle = (record and record.handle) or handle_of(folder, key)
                why = _why_junked(record) if junked else ""
                yield from self._taken(document, handles=(handle,), why_junked=why)

    def _listing(self, folder: str) -> dict[str, Record | None]:
        """Scan if mail that we moved has since been renamed, as mbsync does, or has left."""
        filer, keys = self.filer, self.filer.mailbox.listing(folder)
        if any(r.handle and r.key not in keys for r in filer.journal.present(folder)):
            with filer.locked():
                filer.scan()
        records = {record.key: record for record in filer.journal.present(folder)}
        return {key: records.get(key) for key in keys}

    def _read(self, folder: str, keys: list[str]) -> list[tuple[str, Raw]]:
        return list(self.filer.mailbox.read(folder, keys))

    def _folders(self, label: str) -> list[str]:
        return [folder for folder, held in self.filer.folders.labels.items() if held == label]

    def _record(self, handle: str) -> Record:
        """The mailbox is scanned only if a move was cut off, or this message has moved."""
        filer, (key, _, folder) = self.filer, handle.partition("/")
        if any(r.moving_to or r.leftover or not r.key for r in filer.journal.present()):
            filer.scan()
        records = filer.journal.records
        record = next((r for r in records if r.handle == handle), None)
        record = record or next((r for r in records if r.key == key and r.folder == folder), None)
        if not record and folder in filer.folders.labels:
            for identity in filer.mailbox.identify(folder, [key]):
                records.append(record := Record(folder, *identity))
        if record and not (record.folder in filer.folders.labels and filer.flags([record])):
            filer.scan()
        if not record or record.missing_since:
            raise InputError(_GONE)
        return record

    def _refresh(self) -> None:
        self.filer.journal.refresh()
        self._retried(lambda: self.filer.map_as_last_run(self._labels))

    def _in_turn(self, work: Callable[[], T]) -> T:
        return self.thread.submit(self._retried, work).result()

    def _retried(self, work: Callable[[], T]) -> T:
        """A server closes a connection that has been idle for long."""
        try:
            return work()
        except Throttled:
            raise
        except Unavailable:
            self.filer.reconnect()
            return work()


def _why_junked(record: Record | None) -> str:
    """Return the evidence that ``sort`` had, if it has lately junked the message."""
    since = time.time() - JUNKED_SECONDS
    if not record or record.verdict != SPAM or (record.filed_at or record.arrived) < since:
        return ""
    codes = f" Reasons: {', '.join(record.reasons)}." if record.reasons else ""
    return f"It scored {record.confidence or 1:.1%} as spam.{codes} {record.evidence}"
