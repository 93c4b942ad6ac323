"""Find the messages whose verdict would hang on a single lesson.

One reported phish shares its template with the real company's mail, and one rescued message shares
its banner with the next spam. So a lesson counts against another sender only as far as an example
from someone else bears it out.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Ints
from textdwv.model.scoring.history import ADDRESS, AUTHOR, CHECK, FAILED, LIST, History
from textdwv.model.scoring.index import Index
from textdwv.text.document import Document
from textdwv.vectors.sketch import MIN_BINS, as_rows, resemblance, sketches
from textdwv.vectors.views import Counts, wording

BY_CHANCE = 0.1  # The share of words and word pairs that unrelated messages have in common.
ALIKE = 0.18

_REPLY = re.compile(r"\s*(?:re|fwd?|aw|wg|sv|tr|rv)\s*:", re.IGNORECASE)


def fingerprints(documents: Sequence[Document], counts: Counts) -> Ints:
    """Return a sketch of each document's wording."""
    result = sketches(wording(counts))
    # A reply or forward quotes a message, but is no copy of it.
    replies = [bool(_REPLY.match(document.subject)) for document in documents]
    result[replies] *= 40503  # An odd factor gives other sketches, and keeps 0 as 0.
    return result


class Echo(NamedTuple):
    """A lesson that a message resembles."""

    id: str
    resemblance: float
    is_spam: bool
    lead: float  # Over the closest example of its kind from another sender.


class Echoes:
    """The lessons among some examples, indexed by their sketches."""

    def __init__(self, history: History) -> None:
        self.history, self._rows = history, np.flatnonzero(history.memory.taught)
        self._index = Index().extended(as_rows(history.memory.fingerprints[self._rows]), 0)

    def closest(self, prints: Ints, spam: Bools) -> dict[int, tuple[float, int]]:
        """Return, for the queries that resemble a lesson of their own kind, how much and which."""
        if not len(self._rows):
            return {}
        queries = as_rows(prints)
        matches = self._index.products(queries, len(self._rows))
        matches *= self.history.is_spam[self._rows] == spam[:, None]
        possible = matches >= ALIKE * np.maximum(queries.lengths, MIN_BINS)[:, None]
        found = {}
        for query in np.flatnonzero(possible.any(axis=1)).tolist():
            rows = self._rows[possible[query]]
            shares = resemblance(prints[query], self.history.memory.fingerprints[rows])
            found[query] = float(shares.max()), int(rows[shares.argmax()])
        return found


def lone_echoes(
    everything: Sequence[Echoes], prints: Ints, spam: Bools, failed: Sequence[bool]
) -> dict[int, Echo]:
    """``spam`` says for each query which kind of lesson to look for."""
    found: dict[int, Echo] = {}
    for echoes in everything:
        memory = echoes.history.memory
        for query, (share, row) in echoes.closest(prints, spam).items():
            if share < ALIKE or (query in found and share < found[query].resemblance):
                continue
            second = BY_CHANCE
            for history in (other.history for other in everything):
                rows = _witnesses(history, memory.identities[row], spam[query], failed[query])
                others = resemblance(prints[query], history.memory.fingerprints[rows])
                second = float(others.max(initial=second))
            id = memory.ids[row].decode()
            found[query] = Echo(id, share, bool(spam[query]), max(share - second, 0))
    return found


def _witnesses(history: History, lesson: Ints, spam: bool, failed: bool) -> Bools:
    """Mail through the lesson's form or list has its frame, and a forgery has the original's."""
    known = history.memory.identities
    rows = history.is_spam & (failed | (known[:, CHECK] != FAILED)) if spam else history.is_wanted
    for column in (AUTHOR, ADDRESS, LIST):
        if lesson[column] or column == AUTHOR:
            rows = rows & (known[:, column] != lesson[column])
    return rows
