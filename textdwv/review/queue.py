"""Documents in the order in which their labels would teach the model most."""

from collections.abc import Iterator, Sequence

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.labels import UNSURE
from textdwv.model.fitting.folds import DUPLICATE, duplicate_groups
from textdwv.model.scoring.verdicts import Judge
from textdwv.review.doubt import margin, suggestion, support
from textdwv.review.items import Item
from textdwv.text.document import Document
from textdwv.vectors.sketch import BINS, resemblance, sketches
from textdwv.vectors.views import count_views

# What is judged again in one step, which the user waits for after each lesson.
STEP_DOCUMENTS = 128
STEP_BYTES = 60_000
FRONT = 1000  # This many follow every lesson, while the user reads.
PATIENCE = 25  # The rest are judged again after this many changes to the model.

_ROW = np.dtype(
    [
        ("margin", float),  # For a suspect, the support for its label.
        ("best", int),  # The number of its likeliest label.
        ("unsure", bool),
        ("version", int),  # Of the model that judged it.
        ("trained", bool),  # It is an example already, by its folder or table.
        ("junked", bool),
        ("alone", bool),  # It is never taken for a copy.
        ("skipped", bool),
        ("taught", int),  # The number of the label that the user gave it, or -1.
        ("copy_of", int),  # The number of the label that the user gave a copy of it, or -1.
    ]
)


class Queue:
    """Smallest margin first. Of several near copies, one is offered.

    Judging everything again after each lesson would take too long. So `first` judges the front
    again, and `catch_up` does the rest in steps.
    """

    def __init__(self, judge: Judge) -> None:
        self.items: list[Item] = []
        self.rows: dict[str, int] = {}  # By id.
        self._judge, self._version = judge, 0
        self._table = np.zeros(0, _ROW)
        self._sketches = np.zeros((0, BINS), np.uint16)
        self._numbers: dict[str, int] = {}

    def add(self, batch: Sequence[tuple[Item, Document]]) -> None:
        """Take the items that are new, each with its document unpacked."""
        start, new = len(self.items), []
        for item, document in batch:
            if self.rows.setdefault(item.id, len(self.items)) == len(self.items):
                self.items.append(item)
                new.append(document)
        if not new:
            return
        table = np.zeros(len(new), _ROW)
        table["taught"] = table["copy_of"] = -1
        table["junked"] = [item.junked for item in self.items[start:]]
        # A wanted message in Junk, or a wrong label, must not hide behind its look-alike.
        table["alone"] = [item.junked or bool(item.disputed) for item in self.items[start:]]
        self._table = np.append(self._table, table)
        self._sketches = np.vstack([self._sketches, sketches(count_views(new, ["words"])["words"])])
        self._score(np.arange(start, len(self.items)), new)

    def follow(self, judge: Judge) -> None:
        """Use this model from now on."""
        if judge != self._judge:
            self._judge, self._version = judge, self._version + 1

    def mark(self, id: str, label: str | None, taught: bool) -> None:
        """Note the label that the model holds for a document, if any. A lesson leaves the queue."""
        if (row := self.rows.get(id)) is not None:
            if self._table["taught"][row] >= 0:
                self._table["copy_of"][[row, *self._copies(row)]] = -1
            self._table["taught"][row] = self._number(label) if label and taught else -1
            self._table["trained"][row] = bool(label) and not self._table["alone"][row]
            self._table["skipped"][row] = False

    def hide_copies(self, id: str, among: Ints | None = None) -> None:
        """Let the copies of a lesson leave the queue with it."""
        row = self.rows[id]
        self._table["copy_of"][self._copies(row, among)] = self._table["taught"][row]

    def skip(self, id: str) -> None:
        row = self.rows[id]
        self._table["skipped"][[row, *self._copies(row)]] = True

    def return_skipped(self) -> None:
        self._table["skipped"] = False

    def first(self, junked: bool = False) -> Item | None:
        """Return the most useful item, or the most useful that ``sort`` junked."""
        table = self._table
        while len(rows := self._ranked(self._waiting() & (table["junked"] | (not junked)))):
            fresh = table["version"][rows] == self._version
            if not fresh[0]:
                self._judge_again(rows[~fresh])
                rows = self._ranked(self._waiting() & (table["junked"] | (not junked)))
                rows = rows[table["version"][rows] == self._version]
            if len(rows) and not self._join_taught_copies(rows[0]):
                return self.items[rows[0]]
        return None

    def catch_up(self) -> bool:
        """Judge some documents again, and say whether any were due."""
        rows = self._ranked(self._table["taught"] < 0)
        ages = self._version - self._table["version"][rows]
        due = rows[ages >= np.where(np.arange(len(rows)) < FRONT, 1, PATIENCE)]
        self._judge_again(due)
        return bool(len(due))

    def in_order(self) -> Iterator[tuple[Item, int]]:
        """Yield the whole queue as it stands, each item with the number of its copies."""
        if not self.items:
            return
        every = np.arange(len(self.items))
        groups = duplicate_groups(every, every, self._sketches, every)
        members = np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum())
        for row in np.flatnonzero(self._table["taught"] >= 0):
            self.hide_copies(self.items[row].id, members[groups[row]])
        waiting = self._waiting()
        for row in self._ranked(waiting):
            if waiting[row]:
                group = members[groups[row]]
                copies = self._copies(row, group[waiting[group]])
                waiting[[row, *copies]] = False
                yield self.items[row], len(copies)

    def waiting_item(self, id: str) -> Item | None:
        row = self.rows.get(id)
        return self.items[row] if row is not None and self._waiting()[row] else None

    def count_copies(self, id: str) -> int:
        return int(self._waiting()[self._copies(self.rows[id])].sum())

    def counts(self) -> dict[str, int]:
        table, waiting = self._table, self._waiting()
        return {
            "waiting": int(waiting.sum()),
            "unsure": int((waiting & table["unsure"]).sum()),
            "junked": int((waiting & table["junked"]).sum()),
            "skipped": int((table["skipped"] & (table["taught"] < 0)).sum()),
        }

    def _waiting(self) -> Bools:
        """A copy of a lesson stays out of the queue only while the model agrees with the lesson."""
        table = self._table
        return (table["taught"] < 0) & ~table["skipped"] & (table["copy_of"] != table["best"])

    def _ranked(self, wanted: Bools) -> Ints:
        rows = np.flatnonzero(wanted)
        keys = self._table["margin"] + 2 * self._table["trained"]  # No margin is above 1.
        return rows[keys[rows].argsort(kind="stable")]

    def _copies(self, row: int, among: Ints | None = None) -> Ints:
        others = self._sketches if among is None else self._sketches[among]
        alike = np.flatnonzero(resemblance(self._sketches[row], others) >= DUPLICATE)
        rows = alike if among is None else among[alike]
        alone = self._table["alone"]
        return rows[(rows != row) & ~alone[rows] & ~alone[row]]

    def _join_taught_copies(self, row: int) -> bool:
        """Say whether the user has already given a copy of this row the label that it would get."""
        taught = self._copies(
            row, np.flatnonzero(self._table["taught"] == self._table["best"][row])
        )
        if len(taught):
            self.hide_copies(self.items[taught[0]].id)
        return bool(len(taught))

    def _judge_again(self, rows: Ints) -> None:
        """Judge as many of the first rows as make a step."""
        sizes = np.cumsum([len(self.items[row].record) for row in rows[:STEP_DOCUMENTS]])
        rows = rows[: min(STEP_DOCUMENTS, 1 + np.count_nonzero(sizes < STEP_BYTES))]
        if len(rows):
            self._score(rows, [self.items[row].document() for row in rows])

    def _score(self, rows: Ints, documents: Sequence[Document]) -> None:
        items = [self.items[row] for row in rows]
        results = [item.held_out for item in items if item.held_out] or self._judge(documents)
        table = self._table
        table["margin"][rows] = [
            support(result, item.disputed) if item.disputed else margin(result, self._judge)
            for item, result in zip(items, results, strict=True)
        ]
        table["best"][rows] = [self._number(suggestion(result)) for result in results]
        table["unsure"][rows] = [result.verdict == UNSURE for result in results]
        table["version"][rows] = self._version

    def _number(self, label: str) -> int:
        return self._numbers.setdefault(label, len(self._numbers))
