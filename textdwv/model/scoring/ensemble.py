"""The fitted views and their members: everything that looks at a document before the combiner."""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.ensemble.members import Members
from textdwv.model.scoring.views import FittedView
from textdwv.vectors.rows import Rows
from textdwv.vectors.views import VIEWS, Counts, applying

BLOCK_CELLS = 1 << 19  # Similarities held at once, so that they stay in the processor's cache.
ROUNDING = 1e-6  # Smaller distances are rounding, and mean equal vectors.


class Findings(NamedTuple):
    """What one view makes of a batch of queries."""

    distances: Floats  # To each member's nearest example; shape (queries, members, classes).
    margins: Floats  # From the prototypes; shape (queries, classes).
    known: Floats  # The share of each query's term frequencies that the vocabulary has, or NaN.
    queries: Rows  # The vectors that the members compared.


class TextEnsemble(NamedTuple):
    """Every view has the same members. Their rows are columns, which ``examples`` names."""

    views: dict[str, FittedView]
    kept_features: int | None
    examples: Ints
    members: Members
    alphas: Floats  # Each member's static weight; shape (views, members).

    def examine(self, counts: Counts, search: bool = True) -> dict[str, Findings]:
        """Unless ``search``, the members are not asked, and every example is far."""
        n_classes = self.members.counts.shape[1]
        findings = {}
        for name, view in self.views.items():
            queries, margins, known = view.look(
                counts[name], self.kept_features if search else None, n_classes
            )
            totals = counts[name].sums(counts[name].values)
            share = known / np.where(totals > 0, totals + VIEWS[name].slack, np.nan)
            far = queries.n_rows, 1, n_classes
            distances = self.search(name, queries) if search else np.ones(far)
            findings[name] = Findings(distances, margins, share, queries)
        return findings

    def queries(self, name: str, counts: Counts) -> Rows:
        """Return the vectors that a view's members compare."""
        n_classes = self.members.counts.shape[1]
        return self.views[name].look(counts[name], self.kept_features, n_classes).queries

    def similarities(self, name: str, queries: Rows) -> Floats:
        """Return cosines of shape (queries, columns)."""
        return self.views[name].cosines(queries, len(self.examples))

    def search(self, name: str, queries: Rows, left_out: Ints | None = None) -> Floats:
        """Return cosine distances of shape (queries, members, classes)."""
        found = []
        step = max(1, BLOCK_CELLS // max(1, len(self.examples)))
        for start in range(0, queries.n_rows, step):
            cosines = self.similarities(name, queries.between(start, start + step))
            if left_out is not None:
                cosines[left_out[start : start + step, None] == self.examples] = 0
            # Positive floats rank as their bits do, and integers compare twice as fast.
            found.append(self.members.closest(cosines.view(np.int32), absent=0).view(np.float32))
        # Opposite vectors are merely far, as those with no feature in common are.
        distances = 1 - np.maximum(np.concatenate(found, dtype=float), 0)
        distances[distances < ROUNDING] = 0
        return distances

    def voters(self, findings: dict[str, Findings], is_mail: bool) -> tuple[Floats, Floats]:
        """Return the distances and static weights of the members of every view that applies."""
        names = applying(findings, is_mail)
        distances = np.concatenate([findings[name].distances for name in names], axis=1)
        return distances, self.alphas[[name in names for name in findings]].ravel()
