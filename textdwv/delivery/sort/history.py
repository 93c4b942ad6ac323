"""What has happened in a mailbox. The journal holds no text, so the names come from the mail."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from textdwv.delivery.sort.journal import Event, Journal, Record, by_folder
from textdwv.delivery.sort.mailbox import Mailbox
from textdwv.labels import HAM, SPAM, UNSURE
from textdwv.model.storage.database import exists
from textdwv.model.storage.store import Store
from textdwv.reasons import WARNINGS
from textdwv.text.parse import parse


@dataclass(slots=True)
class Entry:
    time: int
    event: Event
    record: Record | None = None  # As it is today, unless the message has left the mailbox.
    sender: str = ""
    subject: str = ""

    @property
    def warnings(self) -> list[str]:
        return [code for code in self.event.reasons or () if code in WARNINGS]

    @property
    def is_open(self) -> bool:
        """Whether the message is still where ``sort`` put or left it, on the same verdict."""
        record, event = self.record, self.event
        if not record or record.settled or record.folder != event.folder:
            return False
        return record.last_verdict == event.label

    def row(self) -> dict[str, object]:
        event, is_verdict = self.event, self.event.action in ("junked", "filed", "unsure")
        return event._asdict() | {
            "date": time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(self.time)),
            "sender": self.sender,
            "subject": self.subject,
            "confidence": event.confidence if is_verdict else None,
            "reasons": (event.action != "learned" and event.reasons) or [],
        }


def entries(journal: Journal, store: Store, since: float) -> list[Entry]:
    """Return the journal's events and the lessons given elsewhere, oldest first."""
    found = [Entry(*row) for row in journal.history(since)]
    known = {
        (entry.event.id, entry.event.label) for entry in found if entry.event.action == "learned"
    }
    acted_on = {entry.event.id: entry for entry in found}
    for id, label, taught, added in store.listing() if exists(store.database.path or "") else ():
        if taught and added >= since * 1e6 and (id, label) not in known:
            lesson = Entry(
                added // 10**6, Event("learned", label, "", "", id, id, None, None, None)
            )
            if earlier := acted_on.get(id):
                lesson.event = earlier.event._replace(action="learned", label=label)
            found.append(lesson)
    return sorted(found, key=lambda entry: entry.time)


def overruled(found: Sequence[Entry]) -> list[tuple[str, str]]:
    """Return the verdict and the user's label for each message on which the two differ."""
    latest = {}
    for event in (entry.event for entry in found):
        if event.action == "learned":
            latest[event.fingerprint] = event.last_verdict, event.label
        elif event.action == "returned":
            latest.setdefault(event.fingerprint, (event.last_verdict, HAM))
    return [(a, b) for a, b in latest.values() if a and b and a not in (UNSURE, b)]


def likeliest_wanted(found: Sequence[Entry]) -> list[Entry]:
    """Return what is still junked, the least certain first and that with a warning last."""
    junked = [entry for entry in found if entry.is_open and entry.event.label == SPAM]
    return sorted(junked, key=lambda entry: (bool(entry.warnings), entry.event.confidence))


def name_from_model(found: Sequence[Entry], store: Store) -> None:
    """Add the sender and subject of the messages that are examples."""
    for entry in found if exists(store.database.path or "") else ():
        if example := entry.event.id and store.example(entry.event.id):
            document = example.document()
            entry.sender, entry.subject = document.sender, document.subject


def name_from_mailbox(found: Sequence[Entry], mailbox: Mailbox) -> None:
    names, folders = {}, {folder.name for folder in mailbox.folders()}
    for folder, group in by_folder(entry.record for entry in found if entry.record).items():
        for key, raw in mailbox.headers(folder, list(group)) if folder in folders else ():
            document = parse(raw)
            names[folder, key] = document.sender, document.subject
    for entry in found:
        if entry.record and (place := (entry.record.folder, entry.record.key)) in names:
            entry.sender, entry.subject = names[place]
