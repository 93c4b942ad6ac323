"""One review: what its page can do, with the queue kept in step with the model."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import SPAM, Spellings
from textdwv.model.classifier import Classifier
from textdwv.review.decisions import Change, Decision, Decisions, Held
from textdwv.review.queue import Batch, Item, Queue
from textdwv.review.source import Source
from textdwv.senders.contacts import sender_name
from textdwv.senders.identity import identity
from textdwv.text.document import Document

REST_SECONDS = 0.2  # After a request, before work in the background goes on: another often follows.
HEAD_START_SECONDS = 3  # Of reading, so that the first item is the best of many.

Outcome = tuple[Decision, set[str]]  # With the folders that its mail went to.


class Review:
    """Use it within `attended`, as `work` runs on a thread of its own."""

    def __init__(
        self,
        source: Source,
        model: Classifier,
        path: str,
        limit: int | None = None,
        suspects: bool = False,
    ) -> None:
        self.source, self.limit, self.suspects = source, limit, suspects
        self.decisions = Decisions(source, model, path)
        self.queue = Queue(model.judge(), offers_all=suspects)
        self.fault: str | None = None  # Why reading ended early.
        self.reading, self.is_mail = True, source.files_mail
        self._shown = ""  # The id on the page, which a reload must not change.
        self._held = {x.id: Held(x.label, x.taught, x.added) for x in model.examples()}
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._began, self._resting_until = time.time(), 0.0

    @property
    def model(self) -> Classifier:
        return self.decisions.model

    @property
    def has_tags(self) -> bool:
        wanted = bool(self.source.options.multi_label)
        return self.model.judge().has_tags or (wanted and not self.model.labels)

    @property
    def at_limit(self) -> bool:
        handled = sum(decision.number > self._began * 1e9 for decision in self.decisions.undoable)
        return self.limit is not None and handled >= self.limit

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Have the review to oneself, ahead of the work in the background."""
        self._resting_until = time.monotonic() + REST_SECONDS
        with self._lock:
            try:
                self.queue.follow(self.model.judge())
                yield
            finally:
                self._resting_until = time.monotonic() + REST_SECONDS
                self._wake.set()

    def work(self, batches: Iterable[Batch]) -> None:
        """Fill the queue, and then keep it in step with the model. This never returns."""
        try:
            for batch in batches:
                with self._unattended():
                    self.add(batch)
        except Exception as error:
            self.fault = described(error)
        self.reading = False
        while self._wake.wait():
            self._wake.clear()
            with suppress(TextdwvError), self._unattended():  # The next request reports it.
                if self.queue.catch_up():
                    self._wake.set()

    def add(self, batch: Batch) -> None:
        self.queue.add(batch)
        for item, document in batch:
            self.is_mail |= document.is_mail
            if item.id in self._held:
                self._mark(item.id)

    def current(self) -> Item | None:
        """Return the item to decide on, which stays the same until it is decided or skipped."""
        self.queue.follow(self.model.judge())
        if self.at_limit or (self.reading and time.time() < self._began + HEAD_START_SECONDS):
            return None
        while not self._is_open(self._shown):
            if not (item := self.queue.first()):
                return None
            self._shown = item.id
        return self.queue.get(self._shown)

    def item(self, id: str) -> Item | None:
        """Return a document of the source or of the model."""
        document = None if id in self.queue.rows else self.decisions.document(id)
        return Item.of(document) if document else self.queue.get(id)

    def document(self, id: str) -> Document:
        return item.document if (item := self.item(id)) else Document(id, "")

    def is_lesson(self, id: str) -> bool:
        """In a review of suspects, a lesson counts only once a review has confirmed it."""
        if not ((held := self._held.get(id)) and held.taught):
            return False
        is_suspect = self.suspects and id in self.queue.rows
        return not is_suspect or any(c.led_to(held) for c in self.decisions.on(id, True)[:1])

    def teach(
        self, ids: Sequence[str], label: str, rule: str = "", relabel: bool = False
    ) -> Outcome:
        """Teach documents a label and file them. ``rule`` allows or blocks the first's sender."""
        ids = ids[:1] if relabel and self.item(ids[0]) else self._still_open(ids)
        new = Held(Spellings(self.model.labels)(label), True)
        changes, ruling = [self._change(id, new) for id in ids], None
        if rule:
            sender = sender_name(identity(self.document(ids[0])).address)
            ruling = sender, self.decisions.rule(sender), "allow" if rule == "allow" else "block"
        return self._carry_out(Decision(time.time_ns(), changes, ruling))

    def withdraw(self, id: str) -> Outcome:
        """Withdraw any lesson. One that relabelled a trained example gives way to that label."""
        if not ((held := self._read(id)) and held.taught):
            raise InputError("That lesson has already been withdrawn.")
        before = (change.old for change in self.decisions.on(id, anywhere=True))
        trained = next((old for old in before if not (old and old.taught)), None)
        return self._carry_out(Decision(time.time_ns(), [self._change(id, trained)]))

    def withdraw_rule(self, sender: str) -> Outcome:
        if not (rule := self.decisions.rule(sender)):
            raise InputError("That rule has already been withdrawn.")
        return self._carry_out(Decision(time.time_ns(), rule=(sender, rule, None)))

    def skip(self, ids: Sequence[str]) -> None:
        """A skip lasts for one review, so it is not stored."""
        ids = self._still_open(ids)
        self.queue.mark(*ids, skipped=True)
        self.decisions.undoable.append(Decision(time.time_ns(), skipped=ids))

    def return_skipped(self) -> None:
        self.queue.mark(*self.queue.rows, skipped=False)
        self.decisions.undoable = [one for one in self.decisions.undoable if not one.skipped]

    def last_decision(self) -> Decision | None:
        """Return what `undo` would undo, passing over what has since been changed elsewhere."""
        return next(filter(self._stands, reversed(self.decisions.undoable)), None)

    def undo(self, number: int) -> Outcome:
        """Leave the model, the mailbox and the queue as they were before the last decision."""
        decision = self.last_decision()
        if not decision or decision.number != number:
            raise InputError("That is no longer the last decision, so nothing was undone.")
        self.queue.mark(*decision.skipped, skipped=False)
        ids = [*decision.skipped, *(change.id for change in decision.changes)]
        self._shown = ids[0] if ids else self._shown
        return self._carry_out(decision, is_undo=True)

    def _change(self, id: str, new: Held | None) -> Change:
        item, old = self.queue.get(id), self._read(id)
        handles = item.handles if item else next((c.handles for c in self.decisions.on(id)), ())
        if not handles and old and old.label == SPAM:  # It was learned from a move, or by learn.
            handles = self.source.find(self.document(id))
        return Change(id, old, new, handles, self.queue.is_junked(id))

    def _carry_out(self, decision: Decision, is_undo: bool = False) -> Outcome:
        """Mail that was filed before this review joins the queue."""
        documents = [self.document(change.id) for change in decision.changes]
        folders = (self.decisions.undo if is_undo else self.decisions.make)(decision, documents)
        for change, document in zip(decision.changes, documents, strict=True):
            if change.handles and not self.suspects:
                self.queue.add([(Item.of(document, handles=tuple(change.handles)), document)])
            self.queue.mark(change.id, junked=change.junked and is_undo)
            self._read(change.id)
        return decision, folders

    def _stands(self, decision: Decision) -> bool:
        if decision.rule and self.decisions.rule(decision.rule[0]) != decision.rule[2]:
            return False
        return all(c.led_to(self._read(c.id)) and self.item(c.id) for c in decision.changes)

    def _still_open(self, ids: Sequence[str]) -> list[str]:
        if not self._is_open(ids[0]):
            raise InputError("That one is no longer in the queue, so nothing was changed.")
        return list(filter(self._is_open, dict.fromkeys(ids)))

    def _is_open(self, id: str) -> bool:
        self._read(id)  # Another program may have taught it.
        return self.queue.is_open(id)

    def _read(self, id: str) -> Held | None:
        """Return what the model holds of a document now, and bring the queue up to date."""
        self._held.pop(id, None)
        if example := self.model.example(id):
            self._held[id] = Held(example.label, example.taught, example.added)
        self._mark(id)
        return self._held.get(id)

    def _mark(self, id: str) -> None:
        self.queue.mark(id, decided=self.is_lesson(id))
        if id in self._held and not self._held[id].taught:
            self.queue.mark(id, labelled=True)

    @contextmanager
    def _unattended(self) -> Iterator[None]:
        while (pause := self._resting_until - time.monotonic()) > 0:
            time.sleep(pause)
        with self._lock:
            yield
