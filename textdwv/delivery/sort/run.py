"""What one run of ``sort`` reads, and the record of what it did."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from email.utils import parsedate_to_datetime
from typing import NamedTuple, Self

from textdwv.delivery.sort.clerk import Clerk, by_folder
from textdwv.delivery.sort.journal import Trace
from textdwv.sources.batch import SHARD_BYTES, SHARD_DOCUMENTS
from textdwv.sources.mail.state import is_placeholder
from textdwv.text.document import Document
from textdwv.text.parse import parse


class Action(NamedTuple):
    action: str  # "move", "mark" or "learn"
    id: str
    sender: str
    subject: str
    label: str | None
    confidence: float | None
    source: str
    folder: str
    date: str

    @classmethod
    def of(
        cls, action: str, trace: Trace, document: Document, label: str | None, folder: str
    ) -> Self:
        day = date.fromtimestamp(trace.arrived)
        with suppress(ValueError, OverflowError):
            day = parsedate_to_datetime(document.date).date()
        names = document.id, document.sender, document.subject
        return cls(action, *names, label, None, trace.folder, folder, day.isoformat())


@dataclass
class Run:
    """What one run did or, without ``apply``, would do."""

    actions: list[Action] = field(default_factory=list)
    left: Counter[str] = field(default_factory=Counter)  # In the inbox, by verdict or reason.
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # Why some mail could not be filed.


def read(clerk: Clerk, traces: Iterable[Trace]) -> Iterator[dict[Trace, Document]]:
    """Yield the messages that are still there, in batches of bounded size."""
    batch, size = {}, 0
    for folder, group in by_folder(traces).items():
        for key, raw in clerk.mailbox.read(folder, list(group)):
            batch[group[key]] = parse(raw)
            size += len(raw.data)
            clerk.progress("Reading", 1)
            if len(batch) == SHARD_DOCUMENTS or size >= SHARD_BYTES:
                yield batch
                batch, size = {}, 0
    if batch:
        yield batch


def is_stub(document: Document) -> bool:
    """A stub says little, and to move it would delete the message that it stands for."""
    return is_placeholder(document.raw or b"")
