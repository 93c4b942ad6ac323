"""One review: a queue over a model, and what each decision does to both."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from textdwv.errors import InputError, TextdwvError, described
from textdwv.labels import tags_of
from textdwv.model.classifier import Classifier
from textdwv.model.teaching import StoredExample
from textdwv.review.decisions import Decision, Decisions
from textdwv.review.filing import FilingQueue
from textdwv.review.items import Item
from textdwv.review.queue import Queue
from textdwv.review.source import Batch, Source

REST_SECONDS = 0.2  # After a request, before work in the background goes on: another often follows.
HEAD_START_SECONDS = 3  # Of reading, so that the first item is the best of many.

_RESTORED = ("label", "taught", "added")


class Notice(NamedTuple):
    """What the last action did."""

    text: str = ""
    failed: bool = False


def worded(label: str) -> str:
    return ", ".join(tags_of(label)) or "no tags"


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
        *,
        limit: int | None = None,
        suspects: bool = False,
        tags: bool = False,
        refit: Callable[[Classifier], None] = lambda model: None,
    ) -> None:
        self.source, self.model, self._refit = source, model, refit
        self.limit, self.suspects, self.tags = limit, suspects, tags
        self.queue = Queue(model.judge())
        self.notice = Notice()
        self.fault: str | None = None  # Why reading ended early.
        self.reading = True
        self.handled: set[str] = set()  # Decided or skipped since the start.
        self._reinstate: Callable[[], object] | None = None  # Undoes the last withdrawal.
        self._path, self._decisions = path, Decisions(path, source.key)
        self._shown: dict[bool, str] = {}  # The id on each page, which a reload must not change.
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._started = self._resting_until = time.monotonic()
        self._filer = FilingQueue(source, self._rest)
        self._checked = self._decisions.labels()
        self._held = {example.id: (example.label, example.taught) for example in model.examples()}

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Have the review to oneself, ahead of the work in the background."""
        self._resting_until = time.monotonic() + REST_SECONDS
        with self._lock:
            try:
                yield
            finally:
                self._resting_until = time.monotonic() + REST_SECONDS
                self._wake.set()

    def add(self, batch: Batch) -> None:
        self.queue.add(batch)
        for item, _ in batch:
            if item.id in self._held:
                self._mark(item.id, *self._held.pop(item.id))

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

    def current(self, junked: bool = False) -> Item | None:
        """Return the item to decide on, which stays the same until it is decided or skipped."""
        self.queue.follow(self.model.judge())
        if self.at_limit or (
            self.reading and time.monotonic() < self._started + HEAD_START_SECONDS
        ):
            return None
        item = self.queue.waiting_item(self._shown.get(junked, "")) or self.queue.first(junked)
        while item:
            self._refresh(item.id)  # Another program may have taught it.
            if self.queue.waiting_item(item.id):
                self._shown[junked] = item.id
                break
            item = self.queue.first(junked)
        return item

    @property
    def has_tags(self) -> bool:
        return self.model.judge().has_tags or (self.tags and not self.model.labels)

    @property
    def at_limit(self) -> bool:
        return len(self.handled) == self.limit

    def teach(self, id: str, label: str) -> None:
        """Teach an item its label, and file it if it lies in a mailbox."""
        item = self._waiting(id)
        if self.model.path != self._path:
            self.model = Classifier.load(self._path, create=True, auto_refit=False)
        old, document = self.model.example(id), item.document()
        self.model.learn(document, label)
        new = self.model.example(id)
        label = new.label if new else label  # As the model spells it.
        before = {name: getattr(old, name) for name in _RESTORED if old}
        self._decisions.add(Decision(id, label, before, item.handle, item.junked))
        title = _opening(document.subject or document.text)
        said = f"Taught “{title}” as {worded(label)}"
        try:
            folder = self._filer.file(item, label, title)
            self.notice = Notice(f"{said}, and moved it to {folder}." if folder else f"{said}.")
        except (TextdwvError, OSError) as error:
            self.notice = Notice(f"{said}, but could not file it. {described(error)}", failed=True)
        self._checked[id], self._reinstate = label, None
        self.handled.add(id)
        self._refresh(id)
        self.queue.hide_copies(id)
        self._refit(self.model)

    def skip(self, id: str) -> None:
        self._waiting(id)
        self.queue.skip(id)
        self.handled.add(id)
        self.notice = Notice()

    def return_skipped(self) -> None:
        self.queue.return_skipped()
        self.notice = Notice()

    def last_decision(self) -> Decision | None:
        """Return what `undo` would undo, passing over what has since been changed elsewhere."""
        while decision := self._decisions.last():
            if (example := self.model.example(decision.id)) and example.label == decision.label:
                break
            self._decisions.remove_last()
        return decision

    def undo(self, id: str) -> None:
        """Put the message back, and leave the model holding what it held before."""
        decision = self.last_decision()
        if not decision or decision.id != id:
            raise InputError("That is no longer the last decision, so nothing was undone.")
        self.notice = Notice(f"Undid {worded(decision.label)}.")
        if decision.handle:
            try:
                self._filer.unfile(decision.handle)
            except (TextdwvError, OSError) as error:
                said = f"Undid the lesson, but could not move the message. {described(error)}"
                self.notice = Notice(said, failed=True)
        if not self.suspects and (example := self.model.example(id)):
            # It may have been filed away before this review began.
            document = example.document
            item = Item.of(document, handle=decision.handle, junked=decision.junked)
            self.queue.add([(item, document)])
        self._revert(decision)
        self._decisions.remove_last()
        self._after_reverting(id)
        self._shown[False] = self._shown[decision.junked] = id

    def lessons(self, find: str = "") -> list[StoredExample]:
        """Return the lessons that have this text in what is listed of them, newest first."""
        lessons = [example for example in self.model.examples() if example.taught][::-1]
        return [
            x for x in lessons if not find or _has(find, x.label, x.subject, x.sender, x.excerpt)
        ]

    def rules(self, find: str = "") -> list[tuple[str, str]]:
        """Return each sender that has a rule, with "allow" or "block"."""
        return [(name, rule) for name, rule in self.model.senders.list() if _has(find, name, rule)]

    def withdraw(self, id: str) -> None:
        """Withdraw any lesson. One that relabelled a trained example gives way to that label."""
        if not (example := self.model.example(id)):
            raise InputError("That lesson has already been withdrawn.")
        earlier = self._decisions.on(id)
        if earlier and earlier[0].old.get("taught") is False:
            self._revert(earlier[0])
            outcome = f"It is an example of {worded(earlier[0].old['label'])} again."
        else:
            self.model.forget(id=id)
            outcome = "The model has forgotten it."
        self._after_reverting(id)
        self._reinstate = partial(self._put_back, example)
        opening = _opening(example.subject or example.excerpt)
        self.notice = Notice(f"Withdrew “{opening}”. {outcome}")

    def withdraw_rule(self, sender: str) -> None:
        if not (rule := dict(self.rules()).get(sender)):
            raise InputError("That rule has already been withdrawn.")
        self.model.senders.remove(sender)
        self._reinstate = partial(getattr(self.model.senders, rule), sender)
        self.notice = Notice(f"Withdrew the rule to {rule} {sender}.")

    @property
    def can_reinstate(self) -> bool:
        return self._reinstate is not None

    def reinstate(self) -> None:
        """Undo the last withdrawal."""
        if self._reinstate:
            self._reinstate()
            self._reinstate, self.notice = None, Notice("Put it back.")

    def _put_back(self, example: StoredExample) -> None:
        self.model.restore(example)
        self._checked[example.id] = example.label
        self._refresh(example.id)

    def _revert(self, decision: Decision) -> None:
        example = self.model.example(decision.id)
        if example and decision.old:
            self.model.restore(replace(example, **decision.old))
        else:
            self.model.forget(id=decision.id)

    def _after_reverting(self, id: str) -> None:
        self._checked.pop(id, None)
        self._held.pop(id, None)
        self.handled.discard(id)
        self._refresh(id)
        self._refit(self.model)

    def _waiting(self, id: str) -> Item:
        if item := self.queue.waiting_item(id):
            return item
        raise InputError("That one is no longer in the queue, so nothing was changed.")

    def _refresh(self, id: str) -> None:
        example = self.model.example(id)
        self._mark(id, example.label if example else None, bool(example and example.taught))

    def _mark(self, id: str, label: str | None, taught: bool) -> None:
        # A lesson can be a suspect too, until it has been checked in a review.
        checked = not self.suspects or self._checked.get(id) == label
        self.queue.mark(id, label, taught and checked)

    def _rest(self) -> None:
        while (pause := self._resting_until - time.monotonic()) > 0:
            time.sleep(pause)

    @contextmanager
    def _unattended(self) -> Iterator[None]:
        self._rest()
        with self._lock:
            yield


def _has(wanted: str, *texts: str) -> bool:
    return any(wanted.casefold() in text.casefold() for text in texts)


def _opening(text: str, length: int = 40) -> str:
    text = " ".join(text[: 10 * length].split())
    return text if len(text) <= length else f"{text[:length].rstrip()}…"
