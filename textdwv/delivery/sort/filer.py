"""Filing and undoing, for ``sort`` and ``review`` alike.

The journal is saved before and after every move, so a process may be killed at any point.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os.path import expanduser, realpath
from typing import NamedTuple

from textdwv.delivery.sort.journal import Journal, Record, by_folder, handle_of
from textdwv.delivery.sort.mailbox import DELETED, Identity, Listing, Mailbox, is_marked
from textdwv.delivery.sort.synchronised import Sync
from textdwv.delivery.sort.tracking import FolderMap, follow, infer_moves
from textdwv.errors import InputError
from textdwv.labels import SPAM, UNSURE
from textdwv.sources.mail.address import Address, is_address
from textdwv.sources.options import Budget, ReadOptions
from textdwv.sources.raw import SHARD_BYTES, SHARD_DOCUMENTS
from textdwv.text.document import Document
from textdwv.text.parse import parse

MAX_LISTINGS = 5  # In one scan of a mailbox that keeps changing.
SEARCHED = 100  # Other new messages among which those that we have just moved are sought.


class UnsafeFolder(InputError):
    """One label's mail cannot be filed. That of the others can."""


class Decision(NamedTuple):
    folder: str
    verdict: str | None = None  # The model's. Without one, the decision is the user's, and final.


class Filer:
    """Use it while `locked`. Unless it is ``writable``, it only says what it would do."""

    folders: FolderMap
    sync: Sync

    def __init__(self, name: str, options: ReadOptions, writable: bool = True) -> None:
        self.mailbox, self.options = open_mailbox(name, options), options
        self.journal = Journal(self.mailbox.name, writable)
        self.progress: Callable[[str, int], None] = lambda stage, count: None
        self.notes = self.mailbox.refusals
        self.listed: dict[str, Listing] = {}  # At the last scan.
        self._arrivals: dict[str, int] = {}  # The counts at the last scan, plus our own moves.

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self.journal.locked() as reread:
            if reread:  # Another process may have moved mail since the last scan.
                self._arrivals.clear()
            yield

    def reconnect(self) -> None:
        self._arrivals.clear()
        self.mailbox.connect()

    def map_folders(self, labels: Iterable[str], unsure_folder: str | None) -> None:
        self._labels, self._unsure_folder = tuple(labels), unsure_folder
        name, folders = self.mailbox.name, self.mailbox.folders()
        self.folders = FolderMap.of(name, folders, self._labels, self.options, unsure_folder)
        self.sync = Sync(self.mailbox.paths, self.folders.inbox)

    def map_as_last_run(self, labels: Iterable[str] = ()) -> None:
        """Use the last run's options for folders, since it may have filed spam in, say, Trash."""
        junk_folder = self.options.junk_folder or self.journal.facts.get("junk_folder")
        self.options = replace(self.options, junk_folder=junk_folder)
        self.map_folders(labels, self.journal.facts.get("unsure_folder"))

    def scan(self, watching: bool = False) -> None:
        """Find out what has happened since the last scan, and finish any move that was cut off."""
        journal, inbox = self.journal, self.folders.inbox
        known = {(record.folder, record.key) for record in journal.records}
        # With nothing to compare them with, a dry run needs no other folder.
        folders = self.folders.labels if journal.writable or known else [inbox]
        watched = self.folders.watched if watching else []
        found: list[Record] = []
        for _ in range(MAX_LISTINGS):
            counts = {folder: self.mailbox.arrivals(folder) for folder in watched}
            self.listed = {folder: self.mailbox.listing(folder) for folder in folders}
            for folder, keys in self.listed.items():
                new = [key for key in keys if (folder, key) not in known]
                known.update((folder, key) for key in new)
                for identity in self.mailbox.identify(folder, new):
                    found.append(Record(folder, *identity))
                    self.progress("Listing", 1)
            if all(self.mailbox.arrivals(folder) == count for folder, count in counts.items()):
                break
        arrivals = [record for record in found if record.key in self.listed[record.folder]]
        unseen = Counter({f: n - self._arrivals.get(f, n) for f, n in counts.items()})
        unseen.subtract(record.folder for record in arrivals)
        self._arrivals = counts
        now, timed = int(time.time()), self.sync.keeps_arrival_times
        journal.records = follow(journal.records, self.listed, arrivals, self.folders, now, timed)
        kept = set(journal.records)
        infer_moves([r for r in arrivals if r in kept and not r.settled], unseen, inbox)
        self._save()
        self._remove_leftovers()

    def keyword(self, record: Record) -> str:
        """Return the label that a message's junk keywords gave it at the last scan, or ""."""
        return self.listed.get(record.folder, {}).get(record.key or "", "")

    def flags(self, records: Iterable[Record]) -> dict[Record, set[str]]:
        """Return the present flags of the messages that are still there."""
        return {
            group[key]: flags
            for folder, group in by_folder(records).items()
            for key, flags in self.mailbox.flags(folder, list(group)).items()
        }

    def set_flag(self, records: Iterable[Record], flag: str, wanted: bool = True) -> None:
        for folder, group in by_folder(records if self.journal.writable else ()).items():
            self.mailbox.set_flag(folder, list(group), flag, wanted)

    def read(
        self, records: Iterable[Record], budget: Budget | None = None
    ) -> Iterator[dict[Record, Document]]:
        """Yield the messages that are still there, in batches of bounded size."""
        batch, size = {}, 0
        for folder, group in by_folder(records).items():
            for key, raw in self.mailbox.read(folder, list(group), budget):
                batch[group[key]] = parse(raw)
                size += len(raw.data)
                self.progress("Reading", 1)
                if len(batch) == SHARD_DOCUMENTS or size >= SHARD_BYTES:
                    yield batch
                    batch, size = {}, 0
        if batch:
            yield batch

    def folder_for(self, label: str) -> str:
        """Return the folder for a label's mail, and create it if need be."""
        folder = self.folders.targets[label]
        other = {SPAM: "give another --junk-folder", UNSURE: "give another --unsure-folder"}
        self._check(folder, f", or {other.get(label, '--exclude it')}")
        if folder not in self.folders.labels:
            self.notes.append(f"{'Created' if self.journal.writable else 'Would create'} {folder}.")
            if self.journal.writable:
                self.mailbox.create(folder)
                self.map_folders(self._labels, self._unsure_folder)  # It may have got a prefix.
                if (folder := self.folders.targets[label]) not in self.folders.labels:
                    raise InputError(f"Cannot find {folder} after creating it. Give its full name.")
        return folder

    def file(
        self, decisions: Mapping[Record, Decision], by_copy: Container[str] = ()
    ) -> list[Record]:
        """Carry out decisions, and return the messages that are now in their folders.

        Those that leave the inbox make up a new run. To the folders ``by_copy`` mail is copied,
        and its original stays until a sync has uploaded the copy.
        """
        facts, inbox, copies = self.journal.facts, self.folders.inbox, self.journal.copies()
        decisions = {copies.get(record, record): decision for record, decision in decisions.items()}
        leaving = {r for r, decision in decisions.items() if r.folder == inbox != decision.folder}
        if leaving and not facts.get("unfinished"):  # A killed run and its rerun count as one.
            facts.update(run=facts.get("run", 0) + 1, unfinished=True)
            facts.update(junk_folder=self.options.junk_folder, unsure_folder=self._unsure_folder)
        for record, decision in decisions.items():
            record.decide(decision.verdict, facts["run"] if record in leaving else None)
        done = self._move({r: decision.folder for r, decision in decisions.items()}, by_copy)
        for record in decisions.keys() - done:
            record.restore()
        facts.pop("unfinished", None)
        self._save(decisions)
        return done

    def undo(self, records: Collection[Record], settle: bool = False) -> list[Record]:
        """Reverse the last decision on each message, and return those that are back.

        With ``settle`` they return to the inbox, and stay there.
        """
        facts, inbox = self.journal.facts, self.folders.inbox
        targets = {r: r.before[0] if r.before and not settle else inbox for r in records}
        for folder in {folder for r, folder in targets.items() if folder not in (r.folder, inbox)}:
            self._check(folder)
        for record in records:
            record.settled |= settle
        done = self._move(targets)
        for record in done:
            if settle:
                record.settle()
            else:
                if record.run and record.run == facts.get("run"):
                    facts["run"] -= 1
                record.restore()
        self._save(done)
        return done

    def _check(self, folder: str, alternative: str = "") -> None:
        if objection := self.sync.objection(folder):
            raise UnsafeFolder(
                f"{self.mailbox.name} is synchronised, but {folder} {objection}, so mail moved "
                f"there could vanish from the server. Create {folder} on the server, put a "
                f"message in it there and synchronise it{alternative}."
            )

    def _move(self, targets: Mapping[Record, str], by_copy: Container[str] = ()) -> list[Record]:
        if not self.journal.writable:
            return list(targets)
        moving = [r for r, to in targets.items() if to != r.folder and to in self.folders.labels]
        for record in moving:
            record.moving_to = targets[record]
            record.handle = record.handle or handle_of(record.folder, record.key or "")
        self.journal.facts["inbox"] = self.folders.inbox
        self._save(targets)
        self._revive_originals()
        for target in dict.fromkeys(targets[record] for record in moving):
            bound = [record for record in moving if record.moving_to == target]
            self._copy_twins([record for record in bound if record.missing_since], target)
            for source, group in by_folder(r for r in bound if r.moving_to).items():
                leftovers = self._transfer(source, group, target, target in by_copy)
                self.journal.records += leftovers
                self._save([*group.values(), *leftovers])
        self._remove_leftovers()
        return [record for record, target in targets.items() if record.folder == target]

    def _transfer(
        self, source: str, group: dict[str, Record], target: str, by_copy: bool
    ) -> list[Record]:
        """Return the originals that are still to be removed."""
        leftovers = []
        if self.mailbox.can_move and not by_copy:
            sent = self.mailbox.move(source, list(group), target)
            for key, new_key in sent.items():
                group[key].land(target, new_key)
            keyless = [group[key] for key, new_key in sent.items() if not new_key]
            for record, identity in self._find(keyless, target):
                record.key, record.arrived = identity.key, identity.arrived
        else:
            sent = dict.fromkeys(self.mailbox.copy(source, list(group), target))
            for record, identity in self._find([group[key] for key in sent], target):
                leftovers.append(record.land_as_copy(target, identity.key))
        for key, record in group.items():
            if record.moving_to and key in sent:  # Another try could only make more copies.
                self.notes.append(f"Found no true copy in {target} of message {key} in {source}.")
                record.settle()
            record.moving_to = None
        if target in self._arrivals:
            self._arrivals[target] += len(sent)
        return leftovers

    def _copy_twins(self, missing: Sequence[Record], target: str) -> None:
        """Move messages that a server has merged with their twins, by copying those."""
        if not missing:
            return
        for source, group in by_folder(self.journal.twins(missing).values()).items():
            self.mailbox.copy(source, list(group), target)
        for record, identity in self._find(missing, target):
            record.land(target, identity.key)
            record.missing_since = None
        for record in missing:
            record.moving_to = None

    def _find(self, records: Sequence[Record], folder: str) -> list[tuple[Record, Identity]]:
        """Pair messages that have just gone to a folder with what is new there."""
        if not records:
            return []
        known = {record.key for record in self.journal.records if record.folder == folder}
        new = [key for key in self.mailbox.listing(folder) if key not in known]
        found = defaultdict(list)
        for identity in self.mailbox.identify(folder, new[-len(records) - SEARCHED :]):
            found[identity.fingerprint].append(identity)
        return [(r, found[r.fingerprint].pop()) for r in records if found[r.fingerprint]]

    def _revive_originals(self) -> None:
        """Move messages back to where their originals still are, by exchanging the two."""
        copies = self.journal.copies()
        for original in self.flags(r for r, copy in copies.items() if copy.moving_to == r.folder):
            copy, place = copies[original], (original.folder, original.key)
            original.folder, original.key = copy.folder, copy.key
            copy.land(*place)
            self._save([original, copy])

    def _remove_leftovers(self) -> None:
        """Remove each original whose copy is on the server, unless it is spam that was marked."""
        journal = self.journal
        leftovers = [record for record in journal.records if record.leftover]
        if not leftovers or not journal.writable:
            return
        copies, waiting, safe = journal.copies(), set(), []
        both = (*copies, *copies.values())
        flags = self.flags(record for record in both if record.folder in self.folders.labels)
        for original, copy in copies.items():
            if original not in flags or DELETED in flags.get(copy, ()):
                continue
            gained = flags[original] - flags.get(copy, set()) - {DELETED, "\\recent"}
            # A sync may have renamed the copy since the scan.
            if copy not in flags or not self.sync.is_uploaded(copy.folder, copy.key or ""):
                waiting.add(original)
            elif not (copy.verdict in (SPAM, UNSURE) and is_marked(gained)):
                for flag in gained:
                    self.set_flag([copy], flag)
                safe.append(original)
        gone = copies.keys() - flags.keys()
        for folder, group in by_folder(safe).items():
            gone.update(group[key] for key in self.mailbox.remove(folder, list(group)))
        for leftover in leftovers:
            leftover.leftover = leftover in waiting
        journal.records = [record for record in journal.records if record not in gone]
        self._save()

    def _save(self, only: Collection[Record] | None = None) -> None:
        for record in self.journal.records if only is None else only:
            if record.folder == self.folders.inbox and not record.moving_to:
                record.verdict = None  # It has come back, or never left.
        self.journal.save(only)


def mailbox_name(given: str) -> str:
    """Return the name by which a mailbox's journal is found."""
    return str(Address.parse(given)) if is_address(given) else realpath(expanduser(given))


def open_mailbox(name: str, options: ReadOptions) -> Mailbox:
    if is_address(name):
        from textdwv.delivery.sort.imap import ImapMailbox

        return ImapMailbox(Address.parse(name), options)
    from textdwv.delivery.sort.maildir import Maildir

    return Maildir(name)
