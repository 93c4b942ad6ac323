"""Sort a mailbox: learn from the user's moves, file the inbox, or undo the last filing."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from textdwv.delivery.sort.filing import Filing
from textdwv.delivery.sort.journal import Entry, Journal
from textdwv.delivery.sort.mailbox import Mailbox
from textdwv.delivery.sort.tracking import follow
from textdwv.errors import InputError
from textdwv.labels import SPAM
from textdwv.model.classifier import Classifier
from textdwv.model.storage.store import Store
from textdwv.model.teaching import lessons as teaching
from textdwv.sources.batch import SHARD_BYTES, SHARD_DOCUMENTS
from textdwv.sources.options import ReadOptions
from textdwv.text.document import Document
from textdwv.text.parse import parse

RECENT = 200  # Inbox messages that are judged again when the model has changed.


class Action(NamedTuple):
    action: str  # "move" or "learn"
    id: str
    sender: str
    subject: str
    label: str | None
    confidence: float | None
    source: str
    folder: str


@dataclass
class Outcome:
    """What one run did or, without ``apply``, would do."""

    actions: list[Action] = field(default_factory=list)
    left: Counter[str] = field(default_factory=Counter)  # Judged and not moved, by verdict.
    notes: list[str] = field(default_factory=list)


class Sorter:
    """The journal hears of every move before and after it, so a run may be killed at any point."""

    def __init__(self, mailbox: Mailbox, options: ReadOptions, apply: bool) -> None:
        self.mailbox, self._options, self._apply = mailbox, options, apply
        self.progress: Callable[[str, int], None] = lambda stage, count: None
        self._journal = Journal(mailbox.name, writable=apply)

    def sort(
        self, store: Store, classifier: Classifier, threshold: float | None, rescan: bool = False
    ) -> Outcome:
        outcome = Outcome()
        self._look(classifier.labels)
        if not store.database.read_only:
            self._learn(store, outcome)
        self._reconsider(store, threshold, rescan)
        judge, facts = classifier.judge(threshold=threshold), self._journal.facts
        moves: dict[Entry, Action] = {}
        inbox = self._filing.inbox
        waiting = [e for e in self._present(inbox) if not e.judged and not e.settled]
        for entries, documents in self._read(inbox, waiting):
            for entry, document, result in zip(entries, documents, judge(documents), strict=True):
                if target := self._filing.targets.get(result.verdict):
                    move = _action("move", document, result.verdict, inbox, target)
                    moves[entry] = move._replace(confidence=result.confidence)
                else:
                    entry.judged = True
                    outcome.left[result.verdict] += 1
        self._provide_junk_folder(moves, classifier.labels, outcome)
        if moves and not facts.get("unfinished"):  # A killed run and its rerun are undone as one.
            run = facts.get("run", 0) + 1
            facts.update(run=run, junk_folder=self._options.junk_folder, unfinished=True)
        for entry in moves:
            entry.run = facts["run"]
        outcome.actions += self._move(moves)
        return outcome

    def undo(self) -> Outcome:
        """Return the last run's mail to the inbox, except what the user has moved since."""
        facts = self._journal.facts
        # The run may have filed spam in a folder, such as Trash, that is otherwise passed over.
        junk = self._options.junk_folder or facts.get("junk_folder")
        self._options = replace(self._options, junk_folder=junk)
        self._look(())
        run, inbox = facts.get("run", 0), self._filing.inbox
        moves = {}
        for folder in self._filing.labels.keys() - {inbox}:
            filed = [entry for entry in self._present(folder) if entry.run == run]
            for entries, documents in self._read(folder, filed):
                for entry, document in zip(entries, documents, strict=True):
                    moves[entry] = _action("move", document, None, folder, inbox)
        return Outcome(self._move(moves))

    def wait(self) -> None:
        self.mailbox.wait(self._filing.inbox)

    def recover(self) -> None:
        """Start afresh after a run has failed."""
        self._journal.load()
        self.mailbox.reconnect()

    def _survey(self, labels: Iterable[str]) -> None:
        self._filing = Filing.of(self.mailbox.name, self.mailbox.folders(), labels, self._options)

    def _look(self, labels: Iterable[str]) -> None:
        self._survey(labels)
        journal, filing = self._journal, self._filing
        known = {(entry.folder, entry.key) for entry in journal.entries}
        # With nothing to compare them with, a dry run needs no other folder.
        folders = filing.labels if self._apply or known else [filing.inbox]
        listed = {folder: self.mailbox.keys(folder) for folder in folders}
        arrivals = []
        for folder, keys in listed.items():
            if new := [key for key in keys if (folder, key) not in known]:
                for sighting in self.mailbox.identify(folder, new):
                    arrivals.append(Entry(folder, *sighting))
                    self.progress("Listing", 1)
        sets = {folder: set(keys) for folder, keys in listed.items()}
        journal.entries = follow(journal.entries, sets, arrivals, filing.junk, int(time.time()))
        journal.save()

    def _learn(self, store: Store, outcome: Outcome) -> None:
        moved = [entry for entry in self._present() if entry.moved_from]
        groups = defaultdict(list)
        for entry in moved:
            source = entry.moved_from or ""
            if label := self._filing.lesson(source, entry.folder):
                groups[source, entry.folder, label].append(entry)
            else:
                entry.moved_from = None
        for (source, folder, label), group in groups.items():
            for entries, documents in self._read(folder, group):
                documents = list(filter(teaching.teachable, documents))
                try:
                    if self._apply:
                        teaching.learn(store, documents, label)
                    for document in documents:
                        outcome.actions.append(_action("learn", document, label, source, folder))
                except InputError as error:
                    outcome.notes.append(f"Cannot learn from the mail moved to {folder}: {error}")
                for entry in entries:
                    entry.moved_from = None
        if groups and self._apply:
            self._journal.save()
            teaching.refit_if_due(store)

    def _reconsider(self, store: Store, threshold: float | None, rescan: bool) -> None:
        """Have recent mail judged again if the model has changed, and all if the settings have."""
        facts = self._journal.facts
        others = {label: folder for label, folder in self._filing.targets.items() if label != SPAM}
        settings = [store.database.path, threshold, others]
        model_facts, _, _ = store.summary()
        version = list(store.state(model_facts.get("fit")).mark)
        entries = sorted(self._present(self._filing.inbox), key=lambda entry: entry.arrived)
        if not rescan and facts.get("settings") == settings:
            entries = entries[-RECENT:] if facts.get("model") != version else []
        for entry in entries:
            entry.judged = False
        facts.update(settings=settings, model=version)

    def _provide_junk_folder(
        self, moves: dict[Entry, Action], labels: Iterable[str], outcome: Outcome
    ) -> None:
        junk = self._filing.targets[SPAM]
        spam = [entry for entry, move in moves.items() if move.folder == junk]
        if spam and junk not in self._filing.labels:
            outcome.notes.append(f"{'Created' if self._apply else 'Would create'} {junk}.")
            if self._apply:
                self.mailbox.create(junk)
                self._survey(labels)  # The server may have put it under a prefix.
                if (junk := self._filing.targets[SPAM]) not in self._filing.labels:
                    raise InputError(f"Cannot find {junk} after creating it. Give --junk-folder.")
                moves.update((entry, moves[entry]._replace(folder=junk)) for entry in spam)

    def _move(self, moves: dict[Entry, Action]) -> list[Action]:
        if not self._apply:
            return list(moves.values())
        routes: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
        for entry, move in moves.items():
            entry.bound_for = move.folder
            routes[entry.folder, move.folder][entry.key or ""] = entry
        self._journal.save()
        done = []
        for (source, target), entries in routes.items():
            moved = set(self.mailbox.move(source, list(entries), target))
            for key, entry in entries.items():
                entry.bound_for = None
                if key in moved:
                    entry.land(target)
                    done.append(moves[entry])
            self._journal.save()
        if self._journal.facts.pop("unfinished", False):
            self._journal.save()
        return done

    def _present(self, folder: str | None = None) -> list[Entry]:
        entries = self._journal.entries
        return [e for e in entries if not e.missing_since and folder in (None, e.folder)]

    def _read(
        self, folder: str, wanted: list[Entry]
    ) -> Iterator[tuple[list[Entry], list[Document]]]:
        """Yield the messages that are still there, in batches of bounded size."""
        by_key = {entry.key or "": entry for entry in wanted}
        entries, documents, size = [], [], 0
        for key, raw in self.mailbox.read(folder, list(by_key)) if wanted else ():
            entries.append(by_key[key])
            documents.append(parse(raw))
            size += len(raw.data)
            self.progress("Reading", 1)
            if len(entries) == SHARD_DOCUMENTS or size >= SHARD_BYTES:
                yield entries, documents
                entries, documents, size = [], [], 0
        if entries:
            yield entries, documents


def _action(name: str, document: Document, label: str | None, source: str, folder: str) -> Action:
    return Action(name, document.id, document.sender, document.subject, label, None, source, folder)
