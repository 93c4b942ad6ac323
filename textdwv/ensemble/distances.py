"""Exact distances between the rows of dense or sparse matrices."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_matrix, issparse
from scipy.spatial.distance import cdist

from textdwv.arrays import Floats, Matrix

BLOCK_CELLS = 1 << 20  # Distances held at once.
ROUNDING = 1e-12  # Smaller relative differences are rounding, and mean equal rows.


def distance_blocks(queries: Matrix, examples: Matrix, metric: str) -> Iterator[tuple[int, Floats]]:
    """Yield the first query of each block, and its distances of shape (block, examples)."""
    step = max(1, BLOCK_CELLS // examples.shape[0])
    starts = range(0, queries.shape[0], step)
    sparse = issparse(queries) or issparse(examples)
    if metric == "euclidean" and not sparse:  # Differences lose no digits on unscaled tables.
        yield from ((start, cdist(queries[start : start + step], examples)) for start in starts)
        return
    if sparse:
        queries, examples = csr_matrix(queries), csr_matrix(examples)
    transposed = examples.T.tocsr() if sparse else examples.T
    theirs = _squared_norms(examples)
    for start in starts:
        block = queries[start : start + step]
        products = (block @ transposed).toarray() if sparse else block @ transposed
        measure = _cosine if metric == "cosine" else _euclidean
        yield start, measure(products, _squared_norms(block)[:, None], theirs)


def _squared_norms(rows: Matrix) -> Floats:
    squares = rows.multiply(rows) if issparse(rows) else rows * rows
    return np.asarray(squares.sum(axis=1)).ravel()


def _cosine(products: Floats, ours: Floats, theirs: Floats) -> Floats:
    products *= -1 / np.sqrt(np.where(ours > 0, ours, 1))
    products *= 1 / np.sqrt(np.where(theirs > 0, theirs, 1))
    products += 1
    products[products < ROUNDING] = 0
    return products


def _euclidean(products: Floats, ours: Floats, theirs: Floats) -> Floats:
    products *= -2
    products += ours
    products += theirs
    products[products < ROUNDING * ours] = 0
    return np.sqrt(products, out=products)
