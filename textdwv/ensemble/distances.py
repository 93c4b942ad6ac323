"""Exact distances between the rows of dense or sparse matrices."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack, issparse
from scipy.spatial.distance import cdist

from textdwv.arrays import Floats, Matrix

BLOCK_CELLS = 1 << 17  # Distances held at once, so that they stay in the processor's cache.
MIN_BLOCK = 20  # Fewer queries at once leave the dense product waiting for memory.
ROUNDING = 1e-12  # Smaller relative differences are rounding, and mean equal rows.
FREQUENT = 0.15  # A column that this share of the examples use is cheaper to multiply densely.


class Index:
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
    index = Index(examples, metric)
    for start, closeness in index.closeness(queries):
        yield start, index.distances(queries[start : start + len(closeness)], closeness)


def _squared_norms(rows: Matrix) -> Floats:
    return (rows * rows).sum(axis=1)
