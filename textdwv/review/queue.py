"""Documents in the order in which their labels would teach the model most."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from typing import Any, NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.labels import SPAM, UNSURE, is_tags, of_tags, tags_of
from textdwv.model.fitting.folds import DUPLICATE, duplicate_groups
from textdwv.model.scoring.verdicts import Judge, Result
from textdwv.reasons import has_warning
from textdwv.text.document import Document
from textdwv.text.records import pack, unpack
from textdwv.vectors.hashing import BINS, resemblance, sketches
from textdwv.vectors.views import count_views

# What is scored again in one step, which the user waits for after each lesson.
STEP_DOCUMENTS = 128
STEP_BYTES = 60_000
MATURE = 0.6  # A younger model's confidence says little of its accuracy.

_FLAGS = "is_mail", "unsure", "spam", "warned", "labelled", "junked", "skipped", "decided"
_ROW = np.dtype(
    [("rank", float), ("confidence", float), ("version", int), *((flag, bool) for flag in _FLAGS)]
)


class Item(NamedTuple):
    """A document, packed so that a large mailbox fits in memory."""

    id: str
    record: bytes
    source: str
    position: int
    error: str | None
    label: str | None  # As its table or folder has it.
    handles: tuple[str, ...] = ()  # By which its mailbox files it, one for each delivery.
    why_junked: str = ""  # What ``sort`` went by, if it has lately junked it.
    held_out: Result | None = None  # What a model that had not seen a suspect made of it.

    @classmethod
    def of(cls, document: Document, **others: Any) -> Self:
        known = document.source, document.index, document.error, document.label
        return cls(document.id, pack(document), *known, **others)

    @property
    def document(self) -> Document:
        document = unpack(self.id, self.record)
        return replace(document, source=self.source, index=self.position, error=self.error)


Batch = list[tuple[Item, Document]]


class Queue:
    """Smallest margin first. Scoring everything after each lesson takes long, so it goes in steps.

    It offers unsure mail and texts without a label, and the others once ``offers_all`` is set.
    """

    def __init__(self, judge: Judge, offers_all: bool = False) -> None:
        self.items: list[Item] = []
        self.rows: dict[str, int] = {}  # By id.
        self.offers_all = offers_all
        self._judge, self._version = judge, 0
        self._table = np.zeros(0, _ROW)
        self._sketches = np.zeros((0, BINS), np.uint16)

    def add(self, batch: Batch) -> None:
        start, new = len(self.items), []
        for item, document in batch:
            if old := self.get(item.id):
                handles = tuple(dict.fromkeys(old.handles + item.handles))
                self.items[self.rows[item.id]] = old._replace(handles=handles)
            else:
                self.rows[item.id] = len(self.items)
                self.items.append(item)
                new.append(document)
        if new:
            table = np.zeros(len(new), _ROW)
            table["junked"] = [bool(item.why_junked) for item in self.items[start:]]
            table["labelled"] = [bool(item.label) for item in self.items[start:]]
            table["is_mail"] = [document.is_mail for document in new]
            self._table = np.append(self._table, table)
            words = count_views(new, ["words"])["words"]
            self._sketches = np.vstack([self._sketches, sketches(words)])
            self._score(np.arange(start, len(self.items)), new)

    def get(self, id: str) -> Item | None:
        return self.items[self.rows[id]] if id in self.rows else None

    def follow(self, judge: Judge) -> None:
        """Use this model from now on."""
        if judge != self._judge:
            self._judge, self._version = judge, self._version + 1

    def mark(self, *ids: str, **flags: bool) -> None:
        """Set flags of those documents that are here."""
        for flag, value in flags.items():
            self._table[flag][[self.rows[id] for id in ids if id in self.rows]] = value

    def is_open(self, id: str) -> bool:
        """Tell whether a document is here, and neither decided nor skipped."""
        return id in self.rows and bool(self._open()[self.rows[id]])

    def is_junked(self, id: str) -> bool:
        return id in self.rows and bool(self._table["junked"][self.rows[id]])

    def first(self) -> Item | None:
        """Return the most useful item, after scoring the front of the queue again."""
        while len(rows := self._ranked(self._waiting())):
            if self._stale()[rows[0]]:
                self._rescore(rows[self._stale()[rows]])
                rows = self._ranked(self._waiting() & ~self._stale())
            if len(rows):
                return self.items[rows[0]]
        return None

    def catch_up(self) -> bool:
        """Score the next documents again, and say whether any were due."""
        if len(rows := self._ranked(self._stale())):
            self._rescore(rows)
        return bool(len(rows))

    def junked(self) -> list[Item]:
        """Return the junked mail that awaits a decision, likeliest mistakes first."""
        return [self.items[row] for row in self._ranked(self._open() & self._table["junked"])]

    def copies(self, id: str) -> list[Item]:
        """Return the open near copies of a document, on its side of the junk folder.

        A forgery has the very words of the real thing, so warnings keep messages apart too.
        """
        row, kinds = self.rows[id], self._table[["junked", "warned"]]
        others = np.flatnonzero(self._open() & (kinds == kinds[row]))
        return [self.items[other] for other in self._copies(row, others)]

    def in_order(self) -> Iterator[tuple[Item, int]]:
        """Yield the whole queue, each item with the number of its near copies that are left out."""
        if not self.items:
            return
        every, waiting = np.arange(len(self.items)), self._open()
        groups = duplicate_groups(every, every, self._sketches, every)
        members = np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum())
        # A wanted message in Junk, a forgery or a wrong label must not hide behind a copy.
        alone = self._table["junked"] | self._table["warned"] | bool(self.items[0].held_out)
        for row in self._ranked(waiting):
            if waiting[row]:
                group = members[groups[row]]
                copies = self._copies(row, group[waiting[group] & ~alone[group] & ~alone[row]])
                waiting[[row, *copies]] = False
                yield self.items[row], len(copies)

    def counts(self) -> dict[str, int]:
        table, waiting = self._table, self._waiting()
        inbox = self._open() & ~table["junked"]
        masks = {
            "waiting": waiting,
            "others": inbox & ~waiting,
            "unsure": inbox & table["unsure"],
            "spam": inbox & table["spam"],
            "junked": self._open() & table["junked"],
            "skipped": table["skipped"] & ~table["decided"],
            "decided": table["decided"],
            "labelled": table["decided"] | table["labelled"],
            "stale": self._stale(),
        }
        return {name: int(mask.sum()) for name, mask in masks.items()} | {"total": len(table)}

    def accuracy(self) -> float | None:
        """Estimate the share of the documents without a label that the model gets right."""
        rest, judge = self._table[~self._table["decided"] & ~self._table["labelled"]], self._judge
        is_ready = judge.scorer.fit.calibration.maturity >= MATURE and not judge.has_tags
        return float(rest["confidence"].mean()) if is_ready and len(rest) else None

    def _open(self) -> Bools:
        return ~self._table["decided"] & ~self._table["skipped"]

    def _stale(self) -> Bools:
        return ~self._table["decided"] & (self._table["version"] != self._version)

    def _waiting(self) -> Bools:
        table = self._table
        needed = np.where(table["is_mail"], table["unsure"], ~table["labelled"])
        is_checking = table["labelled"].all() and not table["is_mail"].any()
        return self._open() & ~table["junked"] & (needed | self.offers_all | is_checking)

    def _ranked(self, wanted: Bools) -> Ints:
        rows, table = np.flatnonzero(wanted), self._table
        keys = table["rank"] + 3 * (table["labelled"] & ~table["junked"])
        return rows[keys[rows].argsort(kind="stable")]

    def _copies(self, row: int, among: Ints) -> Ints:
        alike = resemblance(self._sketches[row], self._sketches[among]) >= DUPLICATE
        return among[alike & (among != row)]

    def _rescore(self, rows: Ints) -> None:
        """Score as many of the first rows as make a step."""
        sizes = np.cumsum([len(self.items[row].record) for row in rows[:STEP_DOCUMENTS]])
        rows = rows[: min(STEP_DOCUMENTS, 1 + np.count_nonzero(sizes < STEP_BYTES))]
        self._score(rows, [self.items[row].document for row in rows])

    def _score(self, rows: Ints, documents: Sequence[Document]) -> None:
        items, table = [self.items[row] for row in rows], self._table
        results = [item.held_out for item in items if item.held_out] or self._judge(documents)
        table["warned"][rows] = [has_warning(result.reasons) for result in results]
        table["rank"][rows] = list(map(self._rank, items, self._table[rows], results))
        table["confidence"][rows] = [result.confidence for result in results]
        table["unsure"][rows] = [result.verdict == UNSURE for result in results]
        table["spam"][rows] = [r.verdict == SPAM and r.reasons is not None for r in results]
        table["version"][rows] = self._version

    def _rank(self, item: Item, flags: np.void, result: Result) -> float:
        """From 0 to 3. Mail comes as unsure, spam and then wanted, whatever its margin."""
        if item.held_out:
            return support(result, item.label or "")
        if flags["junked"]:
            return support(result, SPAM) + flags["warned"]
        kind = 0 if result.reasons is None else {UNSURE: 0, SPAM: 1}.get(result.verdict, 2)
        return kind + margin(result, self._judge)


def suggestion(result: Result) -> str:
    """Return the label, or the tags, that the model would give."""
    return result.label if result.labels is None else of_tags(result.labels)


def margin(result: Result, judge: Judge) -> float:
    """Return how far the likeliest label leads the next, or how far a tag is from its threshold."""
    if result.labels is not None:
        limit = judge.limit(result.label)
        return min((abs(score - limit) for score in result.scores.values()), default=0.0)
    first, second, *_ = *nlargest(2, result.scores.values()), 0.0, 0.0
    return first - second


def support(result: Result, label: str) -> float:
    """Return the probability of a label, or of its worst tag. An unknown one is not disputed."""
    if not is_tags(label):
        return result.scores.get(label, 1.0)
    tags = tags_of(label)
    return min((p if tag in tags else 1 - p for tag, p in result.scores.items()), default=1.0)
