"""Recognise copies and near copies of what the user taught. They take its label outright."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Ints
from textdwv.text.document import Document
from textdwv.vectors.sketch import resemblance, sketches
from textdwv.vectors.views import Counts

NEAR_COPY = 0.55  # The share of words and word pairs in common.

_REPLY = re.compile(r"\s*(?:re|fwd?|aw|wg|sv|tr|rv)\s*:", re.IGNORECASE)


def fingerprints(documents: Sequence[Document], counts: Counts) -> Ints:
    """Sketch the first view. A reply or forward quotes a message, but is no copy of it."""
    result = sketches(next(iter(counts.values())))
    replies = [bool(_REPLY.match(document.subject)) for document in documents]
    result[replies] *= 40503  # An odd factor gives other sketches, and keeps 0 as 0.
    return result


class Copy(NamedTuple):
    example: int
    resemblance: float


class Lessons(NamedTuple):
    """The examples that the user taught, among all examples."""

    by_id: dict[str, int]
    rows: Ints  # Of the lessons, oldest first.
    taught_sketches: Ints
    labels: Ints  # Of every example; -1 for one that was withdrawn.
    sketches: Ints

    def copied(self, id: str, sketch: Ints) -> Copy | None:
        """Return the lesson that a document copies, unless another label has a closer example."""
        if id in self.by_id:
            return Copy(self.by_id[id], 1.0)
        shares = resemblance(sketch, self.taught_sketches)
        best = len(shares) - 1 - int(shares[::-1].argmax())
        if shares[best] < NEAR_COPY:
            return None
        row = int(self.rows[best])
        rivals = (self.labels != self.labels[row]) & (self.labels >= 0)
        if np.any(resemblance(sketch, self.sketches[rivals]) > shares[best]):
            return None
        return Copy(row, float(shares[best]))
