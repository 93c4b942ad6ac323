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
from textdwv.model.scoring.history import AUTHOR, History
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


def lone_echoes(everything: Sequence[Echoes], prints: Ints, spam: Bools) -> dict[int, Echo]:
    found: dict[int, Echo] = {}
    for echoes in everything:
        memory = echoes.history.memory
        for query, (share, row) in echoes.closest(prints, spam).items():
            if share < ALIKE or (query in found and share < found[query].resemblance):
                continue
            second = BY_CHANCE
            for history in (other.history for other in everything):
                rows = history.is_spam if spam[query] else history.is_wanted
                rows = rows & (
                    history.memory.identities[:, AUTHOR] != memory.identities[row, AUTHOR]
                )
                second = resemblance(prints[query], history.memory.fingerprints[rows]).max(
                    initial=second
                )
            found[query] = Echo(memory.ids[row].decode(), share, max(share - float(second), 0))
    return found
