"""Look at a mailbox and move its mail, with the journal kept true at every step."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from textdwv.delivery.sort.filing import Filing
from textdwv.delivery.sort.flags import is_marked
from textdwv.delivery.sort.journal import Journal, Trace
from textdwv.delivery.sort.mailbox import Listing, Mailbox, Sighting
from textdwv.delivery.sort.tracking import credit_unseen, follow
from textdwv.errors import InputError
from textdwv.labels import SPAM, UNSURE
from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.options import ReadOptions

MAX_LOOKS = 5  # At a mailbox that keeps changing meanwhile.
SEARCHED = 100  # Other new messages among which those that we have just moved are sought.


class UnsafeFolder(InputError):
    """One label's mail cannot be filed. That of the others can."""


def open_mailbox(name: str, options: ReadOptions) -> Mailbox:
    if is_address(name):
        from textdwv.delivery.sort.imap import ImapMailbox

        return ImapMailbox(Address.parse(name), options)
    from textdwv.delivery.sort.maildir import Maildir

    return Maildir(name)


def by_folder(traces: Iterable[Trace]) -> dict[str, dict[str, Trace]]:
    """Return traces by folder and key."""
    groups: dict[str, dict[str, Trace]] = defaultdict(dict)
    for trace in traces:
        groups[trace.folder][trace.key or ""] = trace
    return groups


class Clerk:
    """The journal hears of every move before and after it, so a run may be killed at any point."""

    filing: Filing

    def __init__(self, mailbox: Mailbox, writable: bool, watching: bool = False) -> None:
        self.mailbox, self.journal = mailbox, Journal(mailbox.name, writable)
        self.progress: Callable[[str, int], None] = lambda stage, count: None
        self.notes = mailbox.refusals
        self.listed: dict[str, Listing] = {}
        self._watching = watching
        self._arrivals: dict[str, int] = {}  # At the last look, with our own moves added.

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self.journal.turn() as reread:
            if reread:  # The traffic since the last look may be another process's.
                self._arrivals.clear()
            yield

    def take_notes(self) -> list[str]:
        notes, self.notes[:] = self.notes[:], []
        return notes

    def reconnect(self) -> None:
        self._arrivals.clear()
        self.mailbox.reconnect()

    def survey(self, labels: Iterable[str], options: ReadOptions, unsure: str | None) -> None:
        self._choices = tuple(labels), options, unsure
        self.filing = Filing.of(self.mailbox.name, self.mailbox.folders(), *self._choices)

    def resume(self, labels: Iterable[str], options: ReadOptions) -> None:
        """Survey with the last run's folders, since it may have filed spam in, say, Trash."""
        facts = self.journal.facts
        options = replace(options, junk_folder=options.junk_folder or facts.get("junk_folder"))
        self.survey(labels, options, facts.get("unsure_folder"))

    def look(self) -> None:
        """Find out what has happened since the last look, and finish any move that was cut off."""
        journal, filing = self.journal, self.filing
        known = {(trace.folder, trace.key) for trace in journal.traces}
        # With nothing to compare them with, a dry run needs no other folder.
        folders = filing.labels if journal.writable or known else [filing.inbox]
        watched = filing.watched if self._watching else []
        found: list[Trace] = []
        for _ in range(MAX_LOOKS):
            counts = {folder: self.mailbox.arrivals(folder) for folder in watched}
            self.listed = {folder: self.mailbox.listing(folder) for folder in folders}
            for folder, keys in self.listed.items():
                new = [key for key in keys if (folder, key) not in known]
                known.update((folder, key) for key in new)
                for sighting in self.mailbox.identify(folder, new):
                    found.append(Trace(folder, *sighting))
                    self.progress("Listing", 1)
            if all(self.mailbox.arrivals(folder) == count for folder, count in counts.items()):
                break
        arrivals = [trace for trace in found if trace.key in self.listed[trace.folder]]
        unseen = Counter({f: n - self._arrivals.get(f, n) for f, n in counts.items()})
        unseen.subtract(trace.folder for trace in arrivals)
        self._arrivals = counts
        now, timed = int(time.time()), self.mailbox.keeps_arrival_times(filing.inbox)
        journal.traces = follow(journal.traces, self.listed, arrivals, filing.junk, now, timed)
        kept = set(journal.traces)
        credit_unseen([t for t in arrivals if t in kept and not t.settled], unseen, filing.inbox)
        self._save()
        self._remove_spares()

    def wait(self) -> None:
        """Return when something may have changed since the last look."""
        self.mailbox.wait({folder: self.listed.get(folder) for folder in self.filing.watched})

    def flags(self, traces: Iterable[Trace]) -> dict[Trace, set[str]]:
        """Return the present flags of the messages that are still there."""
        return {
            group[key]: flags
            for folder, group in by_folder(traces).items()
            for key, flags in self.mailbox.flags(folder, list(group)).items()
        }

    def provide(self, label: str, traces: Iterable[Trace]) -> str:
        """Return the folder for these messages of a label, and create it if need be."""
        folder = self.filing.targets[label]
        if not self.mailbox.is_safe_target(
            folder, self.filing.inbox, [t.key or "" for t in traces]
        ):
            other = {SPAM: "give another --junk-folder", UNSURE: "give another --unsure-folder"}
            raise UnsafeFolder(
                f"{self.mailbox.name} is synchronised, but {folder} is not known to be, so mail "
                f"moved there could vanish from the server. Create {folder} on the server, put a "
                f"message in it there and synchronise it, or {other.get(label, '--exclude it')}."
            )
        if folder not in self.filing.labels:
            self.notes.append(f"{'Created' if self.journal.writable else 'Would create'} {folder}.")
            if self.journal.writable:
                self.mailbox.create(folder)
                self.survey(*self._choices)  # The server may have put it under a prefix.
                if (folder := self.filing.targets[label]) not in self.filing.labels:
                    raise InputError(f"Cannot find {folder} after creating it. Give another name.")
        return folder

    def move(self, targets: Mapping[Trace, str]) -> list[Trace]:
        """Move each message to its folder, and return those that have gone there."""
        if not self.journal.writable or not targets:
            return list(targets)
        for trace, target in targets.items():
            trace.set_out(target)
        self._save(targets)
        for target in dict.fromkeys(targets.values()):
            for source, group in by_folder(t for t in targets if t.bound_for == target).items():
                spares = self._move(source, group, target)
                self.journal.traces += spares
                self._save([*group.values(), *spares])
        self._remove_spares()
        return [trace for trace, target in targets.items() if trace.folder == target]

    def restore(self, twins: Mapping[Trace, Trace], target: str) -> list[Trace]:
        """Bring back messages that a server has merged with their twins, by copying those."""
        for trace in twins:
            trace.set_out(target)
        self._save()
        for source, group in by_folder(twins.values()).items():
            self.mailbox.copy(source, list(group), target)
        for trace, sighting in self._find(list(twins), target):
            trace.land(target, sighting.key)
            trace.missing_since = None
        self._save()
        return [trace for trace in twins if trace.folder == target]

    def _save(self, only: Collection[Trace] | None = None) -> None:
        for trace in self.journal.traces if only is None else only:
            if trace.verdict and trace.folder == self.filing.inbox and not trace.bound_for:
                trace.verdict = None  # It has come back, or never left.
        self.journal.save(only)

    def _move(self, source: str, group: dict[str, Trace], target: str) -> list[Trace]:
        """Return the originals that are still to be removed."""
        spares = []
        if self.mailbox.can_move:
            sent = self.mailbox.move(source, list(group), target)
            for key, new_key in sent.items():
                group[key].land(target, new_key)
            keyless = [group[key] for key, new_key in sent.items() if not new_key]
            for trace, sighting in self._find(keyless, target):
                trace.key, trace.arrived = sighting.key, sighting.arrived
        else:
            sent = dict.fromkeys(self.mailbox.copy(source, list(group), target))
            for trace, sighting in self._find([group[key] for key in sent], target):
                spares.append(trace.land_as_copy(target, sighting.key))
        for key, trace in group.items():
            if trace.bound_for and key in sent:  # Another try could only make more copies.
                self.notes.append(f"Found no true copy in {target} of message {key} in {source}.")
                trace.settle()
            trace.bound_for = None
        if target in self._arrivals:
            self._arrivals[target] += len(sent)
        return spares

    def _find(self, traces: Sequence[Trace], folder: str) -> list[tuple[Trace, Sighting]]:
        """Pair messages that have just gone to a folder with what is new there."""
        if not traces:
            return []
        known = {trace.key for trace in self.journal.traces if trace.folder == folder}
        new = [key for key in self.mailbox.listing(folder) if key not in known]
        sightings = defaultdict(list)
        for sighting in self.mailbox.identify(folder, new[-len(traces) - SEARCHED :]):
            sightings[sighting.fingerprint].append(sighting)
        return [(t, sightings[t.fingerprint].pop()) for t in traces if sightings[t.fingerprint]]

    def _remove_spares(self) -> None:
        """Remove each original whose copy has been seen, unless the user has since marked it."""
        journal = self.journal
        spares = [trace for trace in journal.traces if trace.spare]
        if not spares or not journal.writable:
            return
        copies = {t.fingerprint: t for t in journal.present() if t.key and not t.spare}
        pairs = {s: copies[s.fingerprint] for s in spares if s.fingerprint in copies}
        flags = self.flags(t for t in (*pairs, *pairs.values()) if t.folder in self.filing.labels)
        safe = [
            spare
            for spare, copy in pairs.items()
            if spare in flags and copy in flags and "\\deleted" not in flags[copy]
            if is_marked(flags[copy]) or not is_marked(flags[spare])
        ]
        gone = {spare for spare in pairs if spare not in flags}
        for folder, group in by_folder(safe).items():
            gone.update(group[key] for key in self.mailbox.remove(folder, list(group)))
        for spare in spares:
            spare.spare = False
        journal.traces = [trace for trace in journal.traces if trace not in gone]
        self._save()
