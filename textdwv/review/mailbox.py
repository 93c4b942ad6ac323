"""A mailbox under review: its mail, and the user's decisions, filed by ``sort``'s filer."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, TypeVar, cast

from textdwv.delivery.sort.filer import Decision, Filer
from textdwv.delivery.sort.journal import Record, handle_of
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE, Spellings
from textdwv.sources.mail.address import Address, Throttled, Unavailable, is_address
from textdwv.sources.mail.folders import Role, role_of
from textdwv.sources.mail.state import is_placeholder
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Raw
from textdwv.sources.tree import is_maildir

READ_AT_ONCE = 50

_GONE = "This message is no longer where it was. Another program has moved or deleted it."

T = TypeVar("T")


class Message(NamedTuple):
    handle: str  # Opaque, and good across moves and restarts.
    folder: str
    raw: Raw


def can_file(name: str) -> bool:
    """Whether this is a whole account, Maildir or directory of Maildirs."""
    if is_address(name):
        return not Address.parse(name).folder
    path = os.path.realpath(os.path.expanduser(name))
    if is_maildir(path):
        parent, own = os.path.split(path)
        return not (own.startswith(".") and is_maildir(parent))
    return os.path.isdir(path) and any(
        role_of(part) is Role.INBOX and is_maildir(os.path.join(path, part))
        for part in os.listdir(path)
    )


class ReviewedMailbox:
    """Reading changes nothing. A decision locks the journal briefly, so ``sort`` may run too."""

    def __init__(self, name: str, options: ReadOptions, labels: Iterable[str]) -> None:
        self._filer, self._labels = Filer(name, options), set(labels)
        self.notes, self.close = self._filer.notes, self._filer.mailbox.close
        self._refresh()

    def inbox(self) -> Iterator[Message]:
        """Yield the mail that awaits a decision, newest first."""
        self._refresh()
        folders = self._filer.folders
        settled = {(r.folder, r.key) for r in self._filer.journal.records if r.settled}
        for folder in (folders.targets.get(UNSURE), folders.inbox):
            if folder in folders.labels:
                yield from self._messages(folder, lambda place: place not in settled)

    def junked(self, days: float = 30) -> Iterator[Message]:
        """Yield what ``sort`` has lately junked and the user has not confirmed, newest first."""
        self._refresh()
        since = time.time() - days * 86400
        junked = {
            (record.folder, record.key)
            for record in self._filer.journal.present()
            if record.verdict == SPAM and (record.filed_at or record.arrived) > since
        }
        for folder, label in self._filer.folders.labels.items():
            if label == SPAM:
                yield from self._messages(folder, lambda place: place in junked)

    def filed_away(self) -> Iterator[Message]:
        """Yield the mail of the other folders that give a label."""
        self._refresh()
        folders = self._filer.folders
        for folder, label in folders.labels.items():
            if folder != folders.inbox and label != UNSURE:
                yield from self._messages(folder, lambda place: True)

    def file(self, handle: str, label: str) -> str | None:
        """Put a message where its label belongs, for good. Return that folder if it moved."""
        label = Spellings(self._labels)(label)
        self._labels.add(label)
        with self._locked(handle) as record:
            folders, source = self._filer.folders, record.folder
            target = source if folders.labels[source] in (HAM, label) else folders.inbox
            if label in folders.targets and folders.labels[source] != label:
                target = self._filer.folder_for(label)
            record.handle = handle
            if not self._filer.file({record: Decision(target)}):
                raise InputError(_GONE)
        return None if target == source else target

    def undo(self, handle: str) -> None:
        """Put a message back as it was before the user's last decision on it."""
        with self._locked(handle) as record:
            if record.settled and record.before and not self._filer.undo([record]):
                raise InputError(_GONE)

    @contextmanager
    def _locked(self, handle: str) -> Iterator[Record]:
        with self._filer.locked():
            self._refresh()
            yield self._retried(lambda: self._find(handle))

    def _find(self, handle: str) -> Record:
        """The mailbox is scanned only if a move was cut off, or this message has moved."""
        filer, (key, _, folder) = self._filer, handle.partition("/")
        if any(r.moving_to or r.leftover or not r.key for r in filer.journal.present()):
            filer.scan()
        records = filer.journal.records
        record = next((r for r in records if r.handle == handle), None)
        record = record or next((r for r in records if (r.key, r.folder) == (key, folder)), None)
        if not record and folder in filer.folders.labels:
            for identity in filer.mailbox.identify(folder, [key]):
                records.append(record := Record(folder, *identity))
        if record and not (record.folder in filer.folders.labels and filer.flags([record])):
            filer.scan()
        if not record or record.missing_since:
            raise InputError(_GONE)
        return record

    def _refresh(self) -> None:
        self._filer.journal.refresh()
        self._retried(lambda: self._filer.map_as_last_run(self._labels))

    def _messages(
        self, folder: str, wanted: Callable[[tuple[str, str]], bool]
    ) -> Iterator[Message]:
        """Yield the messages that are wanted by their folder and key, newest first."""
        listing = self._retried(lambda: self._filer.mailbox.listing(folder))
        keys = [key for key in reversed(listing) if wanted((folder, key))]
        for start in range(0, len(keys), READ_AT_ONCE):
            some = keys[start : start + READ_AT_ONCE]
            raws = self._retried(partial(self._read, folder, some))
            for key in filter(raws.__contains__, some):
                if not is_placeholder(cast(bytes, raws[key].data)):
                    yield Message(handle_of(folder, key), folder, raws[key])

    def _read(self, folder: str, keys: list[str]) -> dict[str, Raw]:
        return dict(self._filer.mailbox.read(folder, keys))

    def _retried(self, work: Callable[[], T]) -> T:
        """A server closes a connection that has been idle for long."""
        try:
            return work()
        except Throttled:
            raise
        except Unavailable:
            self._filer.reconnect()
            return work()
