"""An ensemble over the rows of a dense or sparse matrix, with exact search."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack, issparse
from scipy.spatial.distance import cdist

from textdwv.arrays import Bools, Floats, Ints, Matrix
from textdwv.ensemble.combiners import combine
from textdwv.ensemble.learned import fit_weights, member_evidence, probabilities
from textdwv.ensemble.members import Members, member_errors
from textdwv.ensemble.resampling import Draft

BLOCK_CELLS = 1 << 17  # Distances held at once, so that they stay in the processor's cache.
MIN_BLOCK = 20  # Fewer queries at once leave the dense product waiting for memory.
ROUNDING = 1e-12  # Smaller relative differences are rounding, and mean equal rows.
FREQUENT = 0.15  # A column that this share of the examples use is cheaper to multiply densely.


class ExactIndex:
    """Examples, prepared for any number of searches.

    A search ranks by closeness, which rises as distance falls and is cheaper to compute. Only the
    closeness of the winners need be turned into `distances`.
    """

    def __init__(self, examples: Matrix, metric: str) -> None:
        self.metric, self.sparse, self.size = metric, issparse(examples), examples.shape[0]
        rows = self._prepared(examples)
        if not self.sparse:
            self._dense = rows
            return
        self._frequent = np.bincount(rows.indices, minlength=rows.shape[1]) > FREQUENT * self.size
        self._postings = (rows * ~self._frequent).T.tocsr()
        self._postings.eliminate_zeros()
        # A last column, which is 1 in every query, makes the product q·e − |e|²/2.
        offsets = _squared_norms(rows) * (-0.5 if metric == "euclidean" else 0)
        self._dense = np.column_stack([rows[:, self._frequent].toarray(), offsets])

    def closeness(self, queries: Matrix) -> Iterator[tuple[int, Floats]]:
        """Yield the first query of each block, and its closeness of shape (block, examples)."""
        rows = self._prepared(queries)
        step = max(MIN_BLOCK, BLOCK_CELLS // self.size)
        if self.sparse:
            frequent = hstack([rows[:, self._frequent], csr_array(np.ones((rows.shape[0], 1)))])
        for start in range(0, rows.shape[0], step):
            block = slice(start, start + step)
            if self.sparse:
                products = self._rare_products(rows[block])
                products += frequent[block].toarray() @ self._dense.T
                yield start, products
            elif self.metric == "cosine":
                yield start, rows[block] @ self._dense.T
            else:  # Differences lose no digits on unscaled tables.
                yield start, -cdist(rows[block], self._dense)

    def distances(self, queries: Matrix, closeness: Floats) -> Floats:
        """Turn closeness of shape (queries, any) into distances."""
        if self.metric == "cosine":
            return np.where(1 - closeness < ROUNDING, 0, 1 - closeness)
        if not self.sparse:
            return -closeness
        norms = _squared_norms(self._prepared(queries))[:, None]
        squares = norms - 2 * closeness
        return np.sqrt(np.where(squares < ROUNDING * norms, 0, squares))

    def _prepared(self, rows: Matrix) -> Matrix:
        """Return rows as doubles, sparse if the examples are, and of unit length for cosines."""
        if self.sparse:
            rows = csr_array(rows, dtype=float, copy=True)
            rows.sum_duplicates()
        else:
            rows = np.asarray(rows.toarray() if issparse(rows) else rows, float)
        if self.metric == "euclidean":
            return rows
        norms = np.sqrt(_squared_norms(rows))
        norms[norms == 0] = 1
        if not self.sparse:
            return rows / norms[:, None]
        rows.data /= norms.repeat(np.diff(rows.indptr))
        return rows

    def _rare_products(self, rows: Matrix) -> Floats:
        """Return the dot products over the columns that are not frequent; shape (rows, examples).

        Each entry's postings are shifted to its query's part of one long vector, which makes this
        a matrix-vector product. That takes one pass, where a sparse matrix product takes three.
        """
        found = self._postings[rows.indices]
        for query, (start, stop) in enumerate(pairwise(found.indptr[rows.indptr].tolist())):
            found.indices[start:stop] += query * self.size
        shape = rows.shape[0] * self.size, rows.nnz
        shifted = csc_array((found.data, found.indices, found.indptr), shape)
        return (shifted @ rows.data).reshape(-1, self.size)


def distance_blocks(queries: Matrix, examples: Matrix, metric: str) -> Iterator[tuple[int, Floats]]:
    """Yield the first query of each block, and its distances of shape (block, examples)."""
    index = ExactIndex(examples, metric)
    for start, closeness in index.closeness(queries):
        yield start, index.distances(queries[start : start + len(closeness)], closeness)


def _squared_norms(rows: Matrix) -> Floats:
    return (rows * rows).sum(axis=1)


USUAL_WEIGHTS = np.array([3.0, 0.0])  # With little to learn from, follow the 1/d vote.


class Ensemble:
    """1-NN members over ``examples``, whose ``labels`` number the classes from 0.

    One `search` serves every combiner:

    >>> ensemble = Ensemble(np.array([[0.0], [1.0], [9.0]]), np.array([0, 0, 1]), n_members=3)
    >>> found = ensemble.search(np.array([[8.0]]))
    >>> ensemble.combine("majority", found).tolist(), ensemble.combine("inverse", found).tolist()
    ([[0.0, 1.0]], [[0.0, 1.0]])
    """

    def __init__(
        self,
        examples: Matrix,
        labels: Ints,
        *,
        resampler: str = "bagging",
        n_members: int = 15,
        sample_size: float | None = None,
        metric: str = "euclidean",
        drop_weak: bool = False,
        seed: int | None = 0,
    ) -> None:
        self.examples, self.labels, self.metric = examples, labels, metric
        self.n_classes = int(labels.max()) + 1
        self._draft = Draft(
            labels, self._mistakes, resampler, n_members, sample_size, drop_weak, seed
        )
        self.members = self._group(self._draft.samples)
        used, self._compact = self.members.compact()
        self._index = ExactIndex(examples[used], metric)

    def search(self, queries: Matrix) -> Floats:
        """Return each member's distance to each class; shape (queries, members, classes)."""
        return _search(self._index, self._compact, queries)

    def combine(
        self, combiner: str, distances: Floats, owa_weights: Floats | None = None
    ) -> Floats:
        """Turn the result of a search into scores of shape (queries, classes)."""
        if combiner == "learned":
            return probabilities(member_evidence(distances, self.metric), self.weights)
        alphas = self.alphas if combiner == "static" else np.ones(distances.shape[1])
        return combine(combiner, distances, self.metric, alphas, owa_weights)

    @property
    def alphas(self) -> Floats:
        return self._draft.alphas()[0]

    @cached_property
    def weights(self) -> Floats:
        """The weights of the learned combiner."""
        held_out = self._held_out(self.members)
        others = np.bincount(self.labels)[self.labels] > 1  # A lone example cannot be predicted.
        evidence = member_evidence(held_out[others], self.metric)
        return fit_weights(evidence, self.labels[others], USUAL_WEIGHTS)

    def _group(self, samples: list[Ints]) -> Members:
        return Members.group(samples, self.labels, self.n_classes)

    def _mistakes(self, samples: list[Ints], rows: Ints) -> Bools:
        return member_errors(self._held_out(self._group(samples)), self.labels)[None, rows]

    def _held_out(self, members: Members) -> Floats:
        """Search for each example with itself left out."""
        used, members = members.compact()
        return _search(ExactIndex(self.examples[used], self.metric), members, self.examples, used)


def _search(
    index: ExactIndex, members: Members, queries: Matrix, own: Ints | None = None
) -> Floats:
    """``own`` gives, for each indexed example, the query that must not find it."""
    best = []
    for start, closeness in index.closeness(queries):
        if own is not None:
            closeness[np.arange(start, start + len(closeness))[:, None] == own] = -np.inf
        best.append(members.closest(closeness, -np.inf).reshape(len(closeness), -1))
    return index.distances(queries, np.concatenate(best)).reshape(-1, *members.counts.shape)
