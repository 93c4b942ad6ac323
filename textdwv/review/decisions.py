"""What a decision does to the model and the mailbox, and the history that lets it be undone."""

import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from textdwv.errors import TextdwvError, described
from textdwv.labels import HAM
from textdwv.model.classifier import Classifier
from textdwv.model.storage.database import exists
from textdwv.model.storage.examples import Example
from textdwv.model.teaching import StoredExample
from textdwv.review.source import Source
from textdwv.sources.mail.address import Unavailable
from textdwv.sources.mail.filed import digest, journal_path, make_room, transaction
from textdwv.text.document import Document

QUICK_SECONDS = 0.1  # The next page does not wait for a mailbox that takes longer to file.
PATIENCE_SECONDS = 5  # Any other page waits this long for a filing or a refit.

_SCHEMA = "CREATE TABLE IF NOT EXISTS decided (number PRIMARY KEY, source, json, undone, filed)"


class Held(NamedTuple):
    """What a model holds of an example, besides its text."""

    label: str
    taught: bool
    added: int = 0


class Change(NamedTuple):
    id: str
    old: Held | None
    new: Held | None
    handles: Sequence[str] = ()  # By which its mailbox files it.
    junked: bool = False  # Before the change.

    def led_to(self, held: Held | None) -> bool:
        return (self.new and self.new[:2]) == (held and held[:2])


class Decision(NamedTuple):
    """One step for undo: lessons or a withdrawal, a sender rule, both, or a skip."""

    number: int
    changes: Sequence[Change] = ()
    rule: tuple[str, str | None, str | None] | None = None  # A sender, its old and its new rule.
    skipped: Sequence[str] = ()

    @property
    def has_mail(self) -> bool:
        return any(change.handles for change in self.changes)


class Decisions:
    """Each is stored, with no text, before it is carried out, and marked once its mail has moved.

    Until the model at ``path`` exists, ``model`` stands in for it.
    """

    def __init__(self, source: Source, model: Classifier, path: str) -> None:
        self.model, self.path, self._source = model, path, source
        self._history, self._key = journal_path(path, "review"), digest(source.key)
        rows = self._run("SELECT source, json FROM decided WHERE NOT undone ORDER BY number")
        self._all = [_decoded(text) for _, text in rows]  # In reviews of any source.
        self.undoable = [_decoded(text) for key, text in rows if key == self._key]
        self._erased: dict[str, Document] = {}  # What the model has forgotten, for undo.
        self._fitter, self._filing_seconds = ThreadPoolExecutor(1), 0.0

    def document(self, id: str) -> Document | None:
        return example.document if (example := self.model.example(id)) else self._erased.get(id)

    def rule(self, sender: str) -> str | None:
        return dict(self.model.senders.list()).get(sender)

    def on(self, id: str, anywhere: bool = False) -> list[Change]:
        """Return a document's changes in reviews of this source, or of any, newest first."""
        decisions = reversed(self._all if anywhere else self.undoable)
        return [change for decision in decisions for change in decision.changes if change.id == id]

    def make(self, decision: Decision, documents: Sequence[Document]) -> set[str]:
        """Carry out a decision on its documents, and return the folders that they went to."""
        if self.model.path != self.path:  # This is the first lesson of a new model.
            if not self.model.read_only and not exists(self.path):
                self.model.save(self.path)
            self.model = Classifier.load(self.path, create=True, auto_refit=False)
        make_room(self._history)
        row = decision.number, self._key, json.dumps(decision), not decision.has_mail
        self._run("INSERT INTO decided VALUES (?, ?, ?, 0, ?)", *row)
        try:
            if decision.rule:
                self._set_rule(decision.rule[0], decision.rule[2])
            if decision.changes and (new := decision.changes[0].new) and new.taught:
                self.model.learn(documents, new.label)
            else:
                self._restore(documents, [change.new for change in decision.changes])
        except TextdwvError:
            self._run("DELETE FROM decided WHERE number = ?", decision.number)
            raise
        self._all.append(decision)
        self.undoable.append(decision)
        return self._filed(decision, is_undo=False)

    def undo(self, decision: Decision, documents: Sequence[Document]) -> set[str]:
        """Take a decision back, and return the folders that its documents went back to."""
        if decision.rule:
            self._set_rule(*decision.rule[:2])
        self._restore(documents, [change.old for change in decision.changes])
        query = "UPDATE decided SET undone = 1, filed = ? WHERE number = ?"
        self._run(query, not decision.has_mail, decision.number)
        self._all = [other for other in self._all if other.number != decision.number]
        self.undoable.remove(decision)
        return self._filed(decision, is_undo=True)

    def finish_filing(self) -> None:
        """Move the mail of any decision that an earlier review left unfiled."""
        query = "SELECT json, undone FROM decided WHERE source = ? AND NOT filed ORDER BY number"
        for text, is_undo in self._run(query, self._key):
            self._source.thread.submit(self._file, _decoded(text), is_undo).result()

    def _set_rule(self, sender: str, rule: str | None) -> None:
        getattr(self.model.senders, rule or "remove")(sender)

    def _restore(self, documents: Sequence[Document], states: Sequence[Held | None]) -> None:
        """A fit that has taken in an example goes on reflecting it, so a new one may follow."""
        if erased := {d.id: d for d, held in zip(documents, states, strict=True) if not held}:
            self._erased |= erased
            self.model.forget(id=erased)
        for document, held in zip(documents, states, strict=True):
            if held:
                example = Example.of(document, held.label, held.taught)._replace(added=held.added)
                self.model.restore(StoredExample.of(example))
        fitted = set(self.model.judge().scorer.fit.memory.ids.tolist())
        is_fitting = self.model.store.facts().get("refit_started")
        if any(is_fitting or document.id.encode() in fitted for document in documents):
            wait([self._fitter.submit(self.model.refit)], PATIENCE_SECONDS)

    def _filed(self, decision: Decision, is_undo: bool) -> set[str]:
        if not decision.has_mail:
            return set()
        is_awaited = is_undo or self._filing_seconds < QUICK_SECONDS
        filing = self._source.thread.submit(self._file, decision, is_undo)
        return filing.result() if wait([filing], PATIENCE_SECONDS * is_awaited).done else set()

    def _file(self, decision: Decision, is_undo: bool) -> set[str]:
        """Put mail where the model's lessons say that it belongs, and return where it went.

        Mail without a lesson goes back to where it was, but a withdrawal never junks it.
        """
        began, folders, is_final = time.monotonic(), set(), True
        for change in decision.changes:
            example = self.model.example(change.id)
            is_withdrawn = any(not last.new for last in self.on(change.id)[:1])
            label = example.label if example and example.taught else HAM if is_withdrawn else None
            for handle in change.handles:
                try:
                    folders.add(self._source.file(handle, label))
                except (TextdwvError, OSError) as error:
                    subject = getattr(self.document(change.id), "subject", "")[:80]
                    self._source.notes.append(f"Could not move “{subject}”. {described(error)}")
                    is_final &= not isinstance(error, Unavailable | OSError)
        query = "UPDATE decided SET filed = ? WHERE number = ? AND undone = ?"
        self._run(query, is_final, decision.number, is_undo)
        self._filing_seconds = time.monotonic() - began
        return folders - {""}

    def _run(self, query: str, *values: object) -> list[Any]:
        if not os.path.isdir(os.path.dirname(self._history)):
            return []
        with transaction(self._history) as db:
            db.execute(_SCHEMA)
            return db.execute(query, values).fetchall()


def _decoded(text: str) -> Decision:
    number, rows, rule, _ = json.loads(text)
    changes = [
        Change(id, old and Held(*old), new and Held(*new), *place) for id, old, new, *place in rows
    ]
    return Decision(number, changes, rule)
