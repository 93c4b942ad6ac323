"""The mailbox as ``review`` sees it: mail to look at, and one decision at a time."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from textdwv.delivery.sort.clerk import Clerk, open_mailbox
from textdwv.delivery.sort.journal import Trace, handle_of
from textdwv.errors import InputError
from textdwv.labels import HAM, SPAM, UNSURE, Spellings
from textdwv.sources.mail.address import Address, Unavailable, is_address
from textdwv.sources.mail.folders import Role, role_of
from textdwv.sources.mail.state import is_placeholder
from textdwv.sources.options import ReadOptions
from textdwv.sources.raw import Raw
from textdwv.sources.tree import is_maildir

LETTERS_AT_ONCE = 50

_GONE = "This message is no longer where it was. Another program has moved or deleted it."

T = TypeVar("T")


class Letter(NamedTuple):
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


class Desk:
    """Reading changes nothing. A decision takes a turn at the journal, so ``sort`` may run too."""

    def __init__(self, name: str, options: ReadOptions, labels: Iterable[str]) -> None:
        self._clerk = clerk = Clerk(open_mailbox(name, options), writable=True)
        self._options, self._labels = options, set(labels)
        self.notes, self.close = clerk.notes, clerk.mailbox.close
        self._survey()

    def inbox(self) -> Iterator[Letter]:
        """Yield the mail that awaits a decision, newest first."""
        self._survey()
        filing = self._clerk.filing
        settled = {(t.folder, t.key) for t in self._clerk.journal.traces if t.settled}
        for folder in (filing.targets.get(UNSURE), filing.inbox):
            if folder in filing.labels:
                yield from self._letters(folder, lambda place: place not in settled)

    def junked(self, days: float = 30) -> Iterator[Letter]:
        """Yield what ``sort`` has lately junked and the user has not confirmed, newest first."""
        self._survey()
        since = time.time() - days * 86400
        junked = {
            (trace.folder, trace.key)
            for trace in self._clerk.journal.present()
            if trace.verdict == SPAM and (trace.filed_at or trace.arrived) > since
        }
        for folder in self._clerk.filing.junk:
            yield from self._letters(folder, lambda place: place in junked)

    def filed_away(self) -> Iterator[Letter]:
        """Yield the mail of the other folders that give a label."""
        self._survey()
        filing = self._clerk.filing
        for folder, label in filing.labels.items():
            if folder != filing.inbox and label != UNSURE:
                yield from self._letters(folder, lambda place: True)

    def file(self, handle: str, label: str) -> str | None:
        """Put a message where its label belongs, for good. Return that folder if it moved."""
        label = Spellings(self._labels)(label)
        self._labels.add(label)
        return self._retried(lambda: self._file(handle, label))

    def undo(self, handle: str) -> None:
        """Put a message back as it was before the last decision on it."""
        self._retried(lambda: self._undo(handle))

    def _file(self, handle: str, label: str) -> str | None:
        clerk = self._clerk
        with clerk.turn():
            facts = self._begin()
            trace, filing = self._trace(handle), clerk.filing
            source = target = trace.folder
            if label in filing.targets and filing.labels[source] != label:
                target = clerk.provide(label, [trace])
            elif filing.labels[source] not in (HAM, label):
                target = filing.inbox
            before = [source, trace.settled, trace.run, trace.verdict]
            trace.settle()
            trace.handle, trace.undecided = handle, before
            if source == filing.inbox != target:  # A run of its own, for "sort --undo".
                trace.run = facts["run"] = facts.get("run", 0) + 1
                facts.update(junk_folder=self._options.junk_folder or facts.get("junk_folder"))
            self._move(trace, target)
        return None if target == source else target

    def _undo(self, handle: str) -> None:
        with self._clerk.turn():
            facts = self._begin()
            trace = self._trace(handle)
            if trace.undecided:
                folder, *before = trace.undecided
                self._move(trace, folder)
                if trace.run and trace.run == facts.get("run"):
                    facts["run"] -= 1
                (trace.settled, trace.run, trace.verdict), trace.undecided = before, None
                self._clerk.journal.save([trace])

    def _move(self, trace: Trace, target: str) -> None:
        clerk = self._clerk
        if target == trace.folder:
            clerk.journal.save([trace])
        elif target not in clerk.filing.labels or not clerk.move({trace: target}):
            raise InputError(_GONE)

    def _begin(self) -> dict[str, Any]:
        """Finish any move that was cut off, and return the journal's facts."""
        self._survey()
        traces = self._clerk.journal.traces
        if any((t.bound_for or t.spare or not t.key) and not t.missing_since for t in traces):
            self._clerk.look()
        return self._clerk.journal.facts

    def _trace(self, handle: str) -> Trace:
        """Find a message that is still there. No other is looked at, unless this one has moved."""
        clerk, (key, _, folder) = self._clerk, handle.partition("/")
        traces = clerk.journal.traces
        trace = next((t for t in traces if t.handle == handle), None)
        trace = trace or next((t for t in traces if (t.key, t.folder) == (key, folder)), None)
        if not trace and folder in clerk.filing.labels:
            for sighting in clerk.mailbox.identify(folder, [key]):
                traces.append(trace := Trace(folder, *sighting))
        if trace and not (trace.folder in clerk.filing.labels and clerk.flags([trace])):
            clerk.look()  # Perhaps sort or mbsync has been at it.
        if not trace or trace.missing_since:
            raise InputError(_GONE)
        return trace

    def _survey(self) -> None:
        self._clerk.journal.refresh()
        self._retried(lambda: self._clerk.resume(self._labels, self._options))

    def _letters(self, folder: str, wanted: Callable[[tuple[str, str]], bool]) -> Iterator[Letter]:
        """Yield the messages that are wanted by their folder and key, newest first."""
        listing = self._retried(lambda: self._clerk.mailbox.listing(folder))
        keys = [key for key in reversed(listing) if wanted((folder, key))]
        for start in range(0, len(keys), LETTERS_AT_ONCE):
            some = keys[start : start + LETTERS_AT_ONCE]
            raws = self._retried(partial(self._read, folder, some))
            for key in filter(raws.__contains__, some):
                if not is_placeholder(cast(bytes, raws[key].data)):
                    yield Letter(handle_of(folder, key), folder, raws[key])

    def _read(self, folder: str, keys: list[str]) -> dict[str, Raw]:
        return dict(self._clerk.mailbox.read(folder, keys))

    def _retried(self, work: Callable[[], T]) -> T:
        """A server hangs up on a reviewer who takes a break."""
        try:
            return work()
        except Unavailable:
            self._clerk.reconnect()
            return work()
