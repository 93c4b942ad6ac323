"""The fitted views and their members: everything that looks at a document before the combiner.

A view, sparse or dense, gives the members cosines and the prototypes margins.
"""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.ensemble.members import Members
from textdwv.vectors.postings import Postings, thinned
from textdwv.vectors.rows import Rows
from textdwv.vectors.views import VIEWS, Counts, applying
from textdwv.vectors.weighting import Weighting

OUTSIDE = -1.0  # The margin that the SVM aims at for a document of another class.


class Prototypes(NamedTuple):
    """Weights by slot, rounded to 16 bits. Two classes share one column, with opposite signs."""

    classes: Ints
    weights: Ints
    step: float
    offsets: Floats = np.zeros(1)  # The intercept of each column.

    @classmethod
    def of(cls, classes: Ints, weights: Floats, offsets: Floats) -> Self:
        """This overwrites ``weights``, which may be large."""
        step = float(max(weights.max(), -weights.min()) / 32767) or 1.0
        weights /= step
        return cls(classes, np.rint(weights, out=weights).astype(np.int16), step, offsets)

    def by_class(self, columns: Floats, n_classes: int, absent: float) -> Floats:
        """Spread the stored columns over all classes; shape (rows, classes)."""
        result = np.full((len(columns), n_classes), absent, float)
        shared = columns.shape[1] < len(self.classes)
        result[:, self.classes] = columns * [-1, 1] if shared else columns
        return result

    def products(self, vectors: Rows, slots: Ints) -> Floats:
        """Multiply sparse vectors by the stored weights; shape (queries, columns)."""
        if self.weights.shape[1] == 1:
            return vectors.sums(vectors.values * self.weights.take(slots))[:, None]
        edges = vectors.edges.tolist()
        return np.array(  # A row at a time, so that its weights stay in the processor's cache.
            [
                vectors.values[row].dot(self.weights.take(slots[row], axis=0).astype(np.float32))
                for row in map(slice, edges, edges[1:])
            ]
        )

    def margins(self, products: Floats, n_classes: int) -> Floats:
        """Return the SVM's score for each class; shape (queries, classes)."""
        return self.by_class(products * self.step + self.offsets, n_classes, OUTSIDE)


MAX_POSTINGS = 12  # Per feature and class. More add only cost, in a spam campaign above all.
SHARPNESS = 1.5


class Look(NamedTuple):
    queries: Rows  # The vectors that the members compare.
    margins: Floats  # Shape (queries, classes).
    slots: Ints | None  # Of each feature in the vocabulary, if there is one.


class SparseView(NamedTuple):
    weighting: Weighting
    prototypes: Prototypes | None
    postings: tuple[Postings, ...]

    def look(self, counts: Rows, kept_features: int | None, n_classes: int) -> Look:
        vectors, slots = self.weighting.apply(counts)
        margins: Floats = np.zeros((counts.n_rows, n_classes))
        if prototypes := self.prototypes:
            margins = prototypes.margins(prototypes.products(vectors, slots), n_classes)
        return Look(self.pruned(vectors, slots, kept_features), margins, slots)

    def pruned(self, vectors: Rows, slots: Ints, kept_features: int | None) -> Rows:
        """Keep the heaviest features for the search, with their rarity counted once more.

        The prototypes judge by common features, and the members add the most on rare ones.
        """
        if not kept_features:
            return vectors
        values = vectors.values * self.weighting.rarities.take(slots)
        return Rows(vectors.edges, vectors.features, values).heaviest(kept_features).unit()

    def holding(self, examples: Rows, classes: Ints, exact: bool) -> Self:
        if not exact:  # Shuffled, or the first member would get all the near copies that stay.
            order = np.random.default_rng(0).permutation(len(classes))
            kept = thinned(examples.take(order), classes[order], MAX_POSTINGS)
            examples = kept.take(order.argsort())
        return self._replace(postings=(Postings.of(examples),))

    def cosines(self, queries: Rows, n_examples: int) -> Floats:
        result = np.zeros((queries.n_rows, n_examples), np.float32)
        for postings in self.postings:
            postings.add_products(queries, result)
        return result


class DenseView(NamedTuple):
    """Vectors are taken from the examples' centre, so that any encoder's cosines start at 0."""

    centre: Floats
    prototypes: Prototypes | None
    examples: Floats  # Shape (examples, width).
    landmarks: Floats  # The examples for which the prototypes have weights.
    axes: Floats | None = None  # Those along which the members compare. None is all of them.

    def look(self, counts: Rows, kept_features: int | None, n_classes: int) -> Look:
        vectors = self.unit(counts)
        margins: Floats = np.zeros((counts.n_rows, n_classes))
        if prototypes := self.prototypes:
            products = kernel(vectors, self.landmarks) @ prototypes.weights.astype(np.float32)
            margins = prototypes.margins(products, n_classes)
        return Look(self.projected(vectors), margins, None)

    def unit(self, counts: Rows) -> Floats:
        return _unit(counts.to_dense() - self.centre)

    def projected(self, vectors: Floats) -> Rows:
        return Rows.of_dense(vectors if self.axes is None else _unit(vectors @ self.axes))

    def holding(self, examples: Rows, classes: Ints, exact: bool) -> Self:
        return self._replace(examples=examples.to_dense())

    def cosines(self, queries: Rows, n_examples: int) -> Floats:
        if not n_examples:
            return np.zeros((queries.n_rows, 0), np.float32)
        return queries.to_dense() @ self.examples.T


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def kernel(vectors: Floats, others: Floats) -> Floats:
    """Return the Gaussian kernel of unit vectors; shape (vectors, others)."""
    return np.exp(SHARPNESS * (vectors @ others.T - 1))


FittedView = SparseView | DenseView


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

    def examine(
        self, counts: Counts, search: bool = True, novelty: bool = True
    ) -> dict[str, Findings]:
        """Unless ``search``, every example is far. Unless ``novelty``, ``known`` is NaN."""
        n_classes = self.members.counts.shape[1]
        findings = {}
        for name, view in self.views.items():
            queries, margins, slots = view.look(
                counts[name], self.kept_features if search else None, n_classes
            )
            known = _known(counts[name], slots if novelty else None, VIEWS[name].slack)
            far = queries.n_rows, 1, n_classes
            distances = self.search(name, queries) if search else np.ones(far)
            findings[name] = Findings(distances, margins, known, queries)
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
        # A negative cosine counts as 0.
        distances = 1 - np.maximum(np.concatenate(found, dtype=float), 0)
        distances[distances < ROUNDING] = 0
        return distances

    def voters(self, findings: dict[str, Findings], is_mail: bool) -> tuple[Floats, Floats]:
        """Return the distances and static weights of the members of every view that applies."""
        names = applying(findings, is_mail)
        distances = np.concatenate([findings[name].distances for name in names], axis=1)
        return distances, self.alphas[[name in names for name in findings]].ravel()


def _known(counts: Rows, slots: Ints | None, slack: float) -> Floats:
    if slots is None:
        return np.full(counts.n_rows, np.nan, np.float32)
    totals = counts.sums(counts.values)
    return counts.sums(counts.values * (slots > 0)) / np.where(totals > 0, totals + slack, np.nan)
