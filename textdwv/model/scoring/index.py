"""A small inverted index that grows by a few rows at a time."""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.vectors.rows import Rows, ranges


class Index(NamedTuple):
    """Entries sorted by feature. Unlike ``Postings``, it takes no more room than they do."""

    features: Ints = np.zeros(0, np.int32)
    rows: Ints = np.zeros(0, np.int32)
    values: Floats = np.zeros(0, np.float32)

    def extended(self, vectors: Rows, first: int) -> "Index":
        """Add these vectors as the rows numbered from ``first``."""
        rows = np.arange(first, first + vectors.n_rows, dtype=np.int32).repeat(vectors.lengths)
        features = np.append(self.features, vectors.features.astype(np.int32))
        order = features.argsort(kind="stable")
        values = np.append(self.values, vectors.values)
        return Index(features[order], np.append(self.rows, rows)[order], values[order])

    def products(self, queries: Rows, n_rows: int) -> Floats:
        """Return dot products of shape (queries, rows).

        >>> some = Rows(np.array([0, 2, 3]), np.array([4, 7, 7]), np.array([1.0, 2.0, 3.0]))
        >>> Index().extended(some, 0).products(some, 2).tolist()
        [[5.0, 6.0], [6.0, 9.0]]
        """
        features = queries.features.astype(np.int32, copy=False)
        starts = self.features.searchsorted(features)
        lengths = self.features.searchsorted(features, "right") - starts
        entries = ranges(starts, lengths)
        cells = (np.arange(queries.n_rows) * n_rows).repeat(queries.lengths).repeat(lengths)
        terms = queries.values.repeat(lengths) * self.values.take(entries)
        sums = np.bincount(cells + self.rows.take(entries), terms, queries.n_rows * n_rows)
        return sums.astype(float, copy=False).reshape(queries.n_rows, n_rows)
