"""One review: a queue over a model, and what each decision does to both and to the mailbox."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import NamedTuple

from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import HAM, SPAM, Spellings, tags_of
from textdwv.model.classifier import Classifier
from textdwv.model.storage.database import exists
from textdwv.model.storage.examples import Example
from textdwv.model.teaching import StoredExample
from textdwv.review.history import Change, Decision, Held, History
from textdwv.review.queue import Batch, Item, Queue
from textdwv.review.source import Source
from textdwv.senders.contacts import sender_name
from textdwv.senders.identity import identity
from textdwv.sources.mail.address import Unavailable
from textdwv.text.document import Document

REST_SECONDS = 0.2  # After a request, before work in the background goes on: another often follows.
HEAD_START_SECONDS = 3  # Of reading, so that the first item is the best of many.
QUICK_SECONDS = 0.1  # The next page does not wait for a mailbox that takes longer to file.
PATIENCE_SECONDS = 5  # Any other page waits this long for a filing or a refit.
MATURE = 0.6  # A younger model's confidence says little of its accuracy.


class Notice(NamedTuple):
    """What the last action did."""

    text: str = ""
    failed: bool = False
    is_undoable: bool = False


class Review:
    """Use it within `attended`, as `work` runs on a thread of its own.

    Until the model at ``path`` exists, ``model`` stands in for it. ``refit`` is called after each
    change: fitting on a thread here would slow every key.
    """

    def __init__(
        self,
        source: Source,
        model: Classifier,
        path: str,
        limit: int | None = None,
        suspects: bool = False,
        refit: Callable[[Classifier], None] = lambda model: None,
    ) -> None:
        self.source, self.model, self._path, self._refit = source, model, path, refit
        self.limit, self.suspects = limit, suspects
        self.queue = Queue(model.judge(), offers_all=suspects)
        self.notice = Notice()
        self.fault: str | None = None  # Why reading ended early.
        self.reading, self.is_mail = True, source.files_mail
        self._history = History(path, source.key)
        self._shown = ""  # The id on the page, which a reload must not change.
        self._withdrawn: dict[str, Item] = {}  # The texts that the model has erased, for undo.
        self._held = {x.id: Held(x.label, x.taught, x.added) for x in model.examples()}
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._began, self._resting_until = time.time(), 0.0
        self._fitter, self._filing_seconds = ThreadPoolExecutor(1), 0.0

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

    def finish_filing(self) -> None:
        """Move the mail of any decision that an earlier review left unfiled."""
        for decision, is_undo in self._history.unfiled:
            self.source.thread.submit(self._file, decision, is_undo).result()

    def add(self, batch: Batch) -> None:
        self.queue.add(batch)
        for item, document in batch:
            self.is_mail |= document.is_mail
            if item.id in self._held:
                self._mark(item.id)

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

    @property
    def has_tags(self) -> bool:
        wanted = bool(self.source.options.multi_label)
        return self.model.judge().has_tags or (wanted and not self.model.labels)

    @property
    def at_limit(self) -> bool:
        handled = sum(decision.number > self._began * 1e9 for decision in self._history.undoable)
        return self.limit is not None and handled >= self.limit

    def accuracy(self) -> float | None:
        """Estimate the share of the documents without a label that the model gets right."""
        is_ready = self.model.judge().scorer.fit.calibration.maturity >= MATURE
        return self.queue.confidence() if is_ready and not self.has_tags else None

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
        if item := self.queue.get(id) or self._withdrawn.get(id):
            return item
        return Item.of(example.document) if (example := self.model.example(id)) else None

    def is_lesson(self, id: str) -> bool:
        """In a review of suspects, a lesson counts only once a review has confirmed it."""
        if not ((held := self._held.get(id)) and held.taught):
            return False
        is_suspect = self.suspects and id in self.queue.rows
        return not is_suspect or any(_same(c.new, held) for c in self._history.on(id, True)[:1])

    def teach(self, ids: Sequence[str], label: str, rule: str = "", relabel: bool = False) -> None:
        """Teach documents a label and file them. ``rule`` allows or blocks the first's sender."""
        ids = ids[:1] if relabel and self.item(ids[0]) else self._still_open(ids)
        new = Held(Spellings(self.model.labels)(label), True)
        changes, ruling = [self._change(id, new) for id in ids], None
        if rule:
            sender = sender_name(identity(self._document(ids[0])).address)
            ruling = sender, self._rule(sender), "allow" if rule == "allow" else "block"
        self._decide(Decision(time.time_ns(), changes, ruling))

    def withdraw(self, id: str) -> None:
        """Withdraw any lesson. One that relabelled a trained example gives way to that label."""
        if not ((held := self._read(id)) and held.taught and (item := self.item(id))):
            raise InputError("That lesson has already been withdrawn.")
        before = (change.old for change in self._history.on(id, anywhere=True))
        self._withdrawn[id] = item
        trained = next((old for old in before if not (old and old.taught)), None)
        self._decide(Decision(time.time_ns(), [self._change(id, trained)]))

    def withdraw_rule(self, sender: str) -> None:
        if not (rule := self._rule(sender)):
            raise InputError("That rule has already been withdrawn.")
        self._decide(Decision(time.time_ns(), rule=(sender, rule, None)))

    def skip(self, ids: Sequence[str]) -> None:
        self.queue.skip(ids := self._still_open(ids))
        self._history.add(Decision(time.time_ns(), skipped=ids))

    def return_skipped(self) -> None:
        for decision in [decision for decision in self._history.undoable if decision.skipped]:
            self.queue.skip(decision.skipped, False)
            self._history.remove(decision)

    def last_decision(self) -> Decision | None:
        """Return what `undo` would undo, passing over what has since been changed elsewhere."""
        return next(filter(self._stands, reversed(self._history.undoable)), None)

    def undo(self, number: int) -> None:
        """Leave the model, the mailbox and the queue as they were before the last decision."""
        decision = self.last_decision()
        if not decision or decision.number != number:
            raise InputError("That is no longer the last decision, so nothing was undone.")
        notice = Notice(f"Undid this: {self.describe(decision)}")
        changes = [change._replace(old=change.new, new=change.old) for change in decision.changes]
        rule = decision.rule and (decision.rule[0], decision.rule[2], decision.rule[1])
        self._apply(Decision(number, changes, rule), is_undo=True)
        self._history.remove(decision)
        self.queue.skip(decision.skipped, False)
        self._conclude(decision, notice, is_undo=True)
        self._shown = next(iter([*decision.skipped, *(c.id for c in changes)]), self._shown)

    def describe(self, decision: Decision) -> str:
        said = [f"Skipped {self._title(decision.skipped)}"] if decision.skipped else []
        if decision.rule:
            sender, old, rule = decision.rule
            said.append(f"{'Made' if rule else 'Withdrew'} the rule to {rule or old} {sender}")
        if decision.changes:
            title, new = self._title([c.id for c in decision.changes]), decision.changes[0].new
            if new and new.taught:
                said.append(f"Taught {title} as {worded(new.label)}")
            else:
                again = f", which is an example of {worded(new.label)} again" if new else ""
                said.append(f"Withdrew {title}{again}")
        return ". ".join(said)

    def _decide(self, decision: Decision) -> None:
        if self.model.path != self._path:  # This is the first lesson of a new model.
            if not self.model.read_only and not exists(self._path):
                self.model.save(self._path)
            self.model = Classifier.load(self._path, create=True, auto_refit=False)
        self._history.add(decision)
        try:
            self._apply(decision)
        except TextdwvError:
            self._history.remove(decision)
            raise
        self._conclude(decision, Notice(self.describe(decision), is_undoable=True))

    def _change(self, id: str, new: Held | None) -> Change:
        item, old = self.queue.get(id), self._read(id)
        handles = item.handles if item else next((c.handles for c in self._history.on(id)), ())
        if not handles and old and old.label == SPAM:  # It was learned from a move, or by learn.
            handles = self.source.find(self._document(id))
        return Change(id, old, new, handles, bool(item and item.junked))

    def _apply(self, decision: Decision, is_undo: bool = False) -> None:
        """Change the model, and put the mail into the queue if it was filed before this review."""
        changes = decision.changes
        documents = [self._document(change.id) for change in changes]
        if decision.rule:
            sender, _, rule = decision.rule
            getattr(self.model.senders, rule or "remove")(sender)
        if not is_undo and changes and (new := changes[0].new) and new.taught:
            self.model.learn(documents, new.label)
        else:
            self.model.forget(id=[change.id for change in changes if not change.new])
            for (_, _, held, *_), document in zip(changes, documents, strict=True):
                if held:
                    example = Example.of(document, held.label, held.taught)
                    self.model.restore(StoredExample.of(example._replace(added=held.added)))
            self._unfit([change.id for change in changes])
        self.queue.follow(self.model.judge())
        for change, document in zip(changes, documents, strict=True):
            if change.handles and not self.suspects:
                self.queue.add([(Item.of(document, handles=tuple(change.handles)), document)])
            if item := self.queue.get(change.id):
                self.queue.update(item._replace(junked=change.junked and is_undo))

    def _unfit(self, ids: Sequence[str]) -> None:
        """A fit that has taken in an example goes on reflecting it, so make a new one."""
        fitted = set(self.model.judge().scorer.fit.memory.ids.tolist())
        is_fitting = ids and self.model.store.facts().get("refit_started")
        if is_fitting or fitted.intersection(map(str.encode, ids)):
            wait([self._fitter.submit(self.model.refit)], PATIENCE_SECONDS)

    def _conclude(self, decision: Decision, notice: Notice, is_undo: bool = False) -> None:
        for change in decision.changes:
            self._read(change.id)
        self.notice = notice._replace(text=f"{notice.text}.")
        if decision.has_mail:
            filing = self.source.thread.submit(self._file, decision, is_undo)
            is_awaited = is_undo or self._filing_seconds < QUICK_SECONDS
            if wait([filing], PATIENCE_SECONDS * is_awaited).done and (folders := filing.result()):
                them = "them" if len(decision.changes) > 1 else "it"
                moved = f". Moved {them} back" if is_undo else f", and moved {them}"
                text = f"{notice.text}{moved} to {' and '.join(sorted(folders))}."
                self.notice = notice._replace(text=text)
        self._refit(self.model)

    def _file(self, decision: Decision, is_undo: bool) -> set[str]:
        """Put mail where the model's lessons say that it belongs, and return where it went.

        Mail without a lesson goes back to where it was, but a withdrawal never junks it.
        """
        began, folders, is_final = time.monotonic(), set(), True
        for change in decision.changes:
            example = self.model.example(change.id)
            is_withdrawn = any(not last.new for last in self._history.on(change.id)[:1])
            label = example.label if example and example.taught else HAM if is_withdrawn else None
            for handle in change.handles:
                try:
                    folders.add(self.source.file(handle, label))
                except (TextdwvError, OSError) as error:
                    title = self._title([change.id])
                    self.source.notes.append(f"Could not move {title}. {described(error)}")
                    is_final &= not isinstance(error, Unavailable | OSError)
        if is_final:
            self._history.mark_filed(decision, is_undo)
        self._filing_seconds = time.monotonic() - began
        return folders - {""}

    def _stands(self, decision: Decision) -> bool:
        if decision.rule and self._rule(decision.rule[0]) != decision.rule[2]:
            return False
        return all(_same(self._read(c.id), c.new) and self.item(c.id) for c in decision.changes)

    def _rule(self, sender: str) -> str | None:
        return dict(self.model.senders.list()).get(sender)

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
        held = self._held.get(id)
        self.queue.mark(id, bool(held and not held.taught), self.is_lesson(id))

    def _document(self, id: str) -> Document:
        return item.document() if (item := self.item(id)) else Document(id, "")

    def _title(self, ids: Sequence[str]) -> str:
        document, more = self._document(ids[0]), len(ids) - 1
        copies = f" and {more:,} near {'copy' if more == 1 else 'copies'}" if more else ""
        return f"“{opening(document.subject or document.text)}”{copies}"

    @contextmanager
    def _unattended(self) -> Iterator[None]:
        while (pause := self._resting_until - time.monotonic()) > 0:
            time.sleep(pause)
        with self._lock:
            yield


def worded(label: str) -> str:
    return ", ".join(tags_of(label)) or "no tags"


def opening(text: str, length: int = 40) -> str:
    text = " ".join(text[: 10 * length].split())
    return text if len(text) <= length else f"{text[:length].rstrip()}…"


def _same(one: Held | None, other: Held | None) -> bool:
    return (one and one[:2]) == (other and other[:2])
