"""The examples taught since the fit, as evidence beside it.

Each lesson joins one member, and moves the prototypes by one step of the SVM's own solver. The step
goes along the lesson's rarest features, so that a footer or a template carries little of it. The
steps are taken in order from the fit, which makes withdrawing one exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints, joined
from textdwv.labels import is_tags, tags_of
from textdwv.model.scoring.ensemble import Findings
from textdwv.model.scoring.fit import Memory
from textdwv.model.storage.examples import Example
from textdwv.senders.history import SenderTable
from textdwv.text.document import Document
from textdwv.vectors.rows import Rows, ranges


class SortedEntries(NamedTuple):
    """Entries sorted by feature. ``Postings`` would take a megabyte a view, for every user."""

    features: Ints = np.zeros(0, np.int32)
    rows: Ints = np.zeros(0, np.int32)
    values: Floats = np.zeros(0, np.float32)

    def extended(self, vectors: Rows, first: int) -> "SortedEntries":
        """Add these vectors as the rows numbered from ``first``."""
        rows = np.arange(first, first + vectors.n_rows, dtype=np.int32).repeat(vectors.lengths)
        features = np.append(self.features, vectors.features.astype(np.int32))
        order = features.argsort(kind="stable")
        values = np.append(self.values, vectors.values)
        return SortedEntries(features[order], np.append(self.rows, rows)[order], values[order])

    def products(self, queries: Rows, n_rows: int) -> Floats:
        """Return dot products of shape (queries, rows).

        >>> some = Rows(np.array([0, 2, 3]), np.array([4, 7, 7]), np.array([1.0, 2.0, 3.0]))
        >>> SortedEntries().extended(some, 0).products(some, 2).tolist()
        [[5.0, 6.0], [6.0, 9.0]]
        """
        features = queries.features.astype(np.int32, copy=False)
        starts = self.features.searchsorted(features)
        lengths = self.features.searchsorted(features, "right") - starts
        entries = ranges(starts, lengths)
        cells = (np.arange(queries.n_rows) * n_rows).repeat(queries.lengths).repeat(lengths)
        terms = queries.values.repeat(lengths) * self.values.take(entries)
        sums = np.bincount(cells + self.rows.take(entries), terms, queries.n_rows * n_rows)
        return sums.astype(float, copy=False).reshape(queries.n_rows, n_rows)


STEP = 0.5  # Of the way to the margin. A whole step overshoots, since lessons are mostly mistakes.
GRAIN = 1 / 1024  # Steps are rounded to this, so that the size of a batch cannot show in them.


class Lessons(NamedTuple):
    classes: tuple[str, ...]  # The model's, with any that these lessons add at the end.
    memory: Memory
    indexes: dict[str, SortedEntries]  # Of the vectors that the members compare, by view.
    steps: dict[str, Floats]  # What a cosine of 1 adds to the margins; shape (lessons, classes).
    tagged: bool = False

    def add_to(self, findings: dict[str, Findings], rows: slice) -> None:
        """Change some rows of the findings, which have a column for each of these classes."""
        has = self.memory.labels
        for name, found in findings.items():
            queries = found.queries.between(rows.start, rows.stop)
            cosines = self.indexes[name].products(queries, len(has))
            asked, lessons = cosines.nonzero()
            if not len(asked):
                continue
            found.margins[rows, : len(self.classes)] += cosines @ self.steps[name]
            # A lesson in every member would outvote the fitted examples on merely similar mail.
            pairs, classes = has[lessons].nonzero()
            asked, lessons = asked[pairs], lessons[pairs]
            near = (1 - cosines[asked, lessons]).round(6)
            cells = asked, lessons % found.distances.shape[1], classes
            np.minimum.at(found.distances[rows], cells, np.maximum(near, 0))


def with_classes(classes: Sequence[str], examples: Sequence[Example]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*classes, *(tag for e in examples for tag in tags_of(e.label))]))


def taught(
    earlier: Lessons | None,
    classes: tuple[str, ...],
    examples: Sequence[Example],
    documents: Sequence[Document],
    findings: dict[str, Findings],
) -> Lessons:
    """Add a batch of examples. ``findings`` are those of the model with the earlier lessons."""
    has = np.array([np.isin(classes, tags_of(example.label)) for example in examples])
    memory = Memory(
        np.array([example.id.encode() for example in examples], "S"),
        has,
        np.array([example.taught for example in examples], bool),
        SenderTable.of(documents),
    )
    first = len(earlier.memory.ids) if earlier else 0
    indexes, steps = {}, {}
    for name, found in findings.items():
        vectors = found.queries
        cosines = SortedEntries().extended(vectors, 0).products(vectors, len(examples))
        steps[name] = _steps(found.margins, np.where(has, 1, -1), cosines)
        indexes[name] = (earlier.indexes[name] if earlier else SortedEntries()).extended(
            vectors, first
        )
        if earlier:
            steps[name] = joined([_widened(earlier.steps[name], has), steps[name]])
    if earlier:
        memory = joined(
            [earlier.memory._replace(labels=_widened(earlier.memory.labels, has)), memory]
        )
    tagged = bool(earlier and earlier.tagged) or any(is_tags(e.label) for e in examples)
    return Lessons(classes, memory, indexes, steps, tagged)


def _steps(margins: Floats, targets: Ints, cosines: Floats) -> Floats:
    """In turn, push each lesson's margin up to 1 for its class, and down to 0 for the others."""
    steps = np.zeros(margins.shape, np.float32)
    for row, target in enumerate(targets):
        shortfall = (target > 0) - target * (margins[row] + cosines[row, :row] @ steps[:row])
        steps[row] = np.rint(target * np.maximum(shortfall, 0) * STEP / GRAIN) * GRAIN
    return steps


def _widened(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Give the old rows zeros for any new class."""
    return np.pad(old, [(0, 0), (0, new.shape[1] - old.shape[1])])
