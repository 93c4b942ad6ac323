"""Recognise copies and near copies of what the user taught. They take its label outright."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from textdwv.arrays import Ints
from textdwv.text.document import Document
from textdwv.vectors.postings import Postings
from textdwv.vectors.sketch import BINS, MIN_BINS, as_rows, resemblance, sketches
from textdwv.vectors.views import Counts, wording

NEAR_COPY = 0.55  # The share of words and word pairs in common.
SURE_COPY = 0.9  # For spam with another sender and subject: a shared footer can reach the first.
WIDTH = BINS + 2

_REPLY = re.compile(r"\s*(?:re|fwd?|aw|wg|sv|tr|rv)\s*:", re.IGNORECASE)


def fingerprints(documents: Sequence[Document], counts: Counts) -> Ints:
    """Return a sketch of the wording, followed by hashes of the sender and the subject."""
    result = sketches(wording(counts))
    # A reply or forward quotes a message, but is no copy of it.
    replies = [bool(_REPLY.match(document.subject)) for document in documents]
    result[replies] *= 40503  # An odd factor gives other sketches, and keeps 0 as 0.
    names = [[crc32(ascii(text).encode()) for text in (d.sender, d.subject)] for d in documents]
    return np.hstack([result, np.array(names).astype(np.uint16)])


class Copy(NamedTuple):
    example: int
    resemblance: float


class Lessons:
    """The examples that the user taught, indexed among all examples."""

    def __init__(self, ids: np.ndarray, labels: Ints, prints: Ints, rows: Ints, spam: int) -> None:
        """``rows`` are the lessons, oldest first. A withdrawn example has the label -1."""
        self._labels, self._rows, self._spam = labels, rows, spam
        self._sketches, self._names = prints[:, :BINS], prints[:, BINS:]
        self._by_id = dict(zip(ids[rows].astype(str).tolist(), rows.tolist(), strict=True))
        self._index = Postings.of(as_rows(self._sketches[rows]))

    def copies(self, documents: Sequence[Document], counts: Counts) -> list[Copy | None]:
        """Return the lesson that each document copies, if any."""
        ours = fingerprints(documents, counts)
        queries = as_rows(ours[:, :BINS])
        matches = np.zeros((len(documents), len(self._rows)), np.float32)
        self._index.add_products(queries, matches)
        possible = matches >= NEAR_COPY * np.maximum(queries.lengths, MIN_BINS)[:, None]
        found: list[Copy | None] = [None] * len(documents)
        for number in np.flatnonzero(possible.any(axis=1)).tolist():
            found[number] = self._closest(ours[number], self._rows[possible[number]])
        for number, document in enumerate(documents):
            if document.id in self._by_id:
                found[number] = Copy(self._by_id[document.id], 1.0)
        return found

    def _closest(self, fingerprint: Ints, lessons: Ints) -> Copy | None:
        """Return the latest of the closest lessons, unless another label has a closer example."""
        sketch, names = fingerprint[:BINS], fingerprint[BINS:]
        shares = resemblance(sketch, self._sketches[lessons])
        stranger = (self._labels[lessons] == self._spam) & (self._names[lessons] != names).all(1)
        shares[shares < np.where(stranger, SURE_COPY, NEAR_COPY)] = 0
        best = Copy(int(lessons[shares == shares.max()][-1]), float(shares.max()))
        rivals = (self._labels != self._labels[best.example]) & (self._labels >= 0)
        closest_rival = resemblance(sketch, self._sketches[rivals]).max(initial=0)
        return best if best.resemblance and best.resemblance >= closest_rival else None
