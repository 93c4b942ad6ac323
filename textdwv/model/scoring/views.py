"""A view as a fit has it. Either kind gives the members cosines and the prototypes margins."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.model.scoring.prototypes import Prototypes
from textdwv.vectors.postings import Postings, thinned
from textdwv.vectors.rows import Rows
from textdwv.vectors.weighting import Weighting

MAX_POSTINGS = 12  # Per feature and class. More add only cost, in a spam campaign above all.
SHARPNESS = 1.5


class Look(NamedTuple):
    queries: Rows  # The vectors that the members compare.
    margins: Floats  # Shape (queries, classes).
    known: Floats  # The sum of each query's frequencies that the vocabulary has, or NaN.


class SparseView(NamedTuple):
    weighting: Weighting
    prototypes: Prototypes | None
    postings: tuple[Postings, ...]

    def look(self, counts: Rows, kept_features: int | None, n_classes: int) -> Look:
        vectors, slots = self.weighting.apply(counts)
        margins: Floats = np.zeros((counts.n_rows, n_classes))
        if prototypes := self.prototypes:
            margins = prototypes.margins(prototypes.products(vectors, slots), n_classes)
        known = counts.sums(counts.values * (slots > 0))
        return Look(self.pruned(vectors, slots, kept_features), margins, known)

    def pruned(self, vectors: Rows, slots: Ints, kept_features: int | None) -> Rows:
        """Keep the heaviest features for the search, with their rarity counted once more.

        The prototypes judge by common features, and the members add the most on rare ones.
        """
        if not kept_features:
            return vectors
        values = vectors.values * self.weighting.rarities.take(slots)
        return Rows(vectors.edges, vectors.features, values).heaviest(kept_features).unit()

    def holding(self, examples: Rows, classes: Ints, exact: bool) -> Self:
        kept = examples if exact else thinned(examples, classes, MAX_POSTINGS)
        return self._replace(postings=(Postings.of(kept),))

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
        return Look(self.projected(vectors), margins, np.full(counts.n_rows, np.nan, np.float32))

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
