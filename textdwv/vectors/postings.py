"""An inverted index: for each feature, the examples that have it."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.vectors.hashing import N_FEATURES
from textdwv.vectors.rows import Rows, ranges, run_starts
from textdwv.vectors.weighting import Vocabulary

MAX_PRODUCTS = 1 << 16  # Per pass, so that its arrays stay in the processor's cache.


class Postings(NamedTuple):
    """The feature in slot s occurs in ``entries[edges[s]:edges[s + 1]]``."""

    vocabulary: Vocabulary
    edges: Ints
    entries: Ints  # Pairs of an example and its value's bits, so that one read fetches both.

    @classmethod
    def of(cls, vectors: Rows, first: int = 0) -> Self:
        """Index these vectors as the examples numbered from ``first``."""
        order, features = _sorted(vectors.features)
        starts = run_starts(features)
        examples = np.arange(first, first + vectors.n_rows, dtype=np.int32).repeat(vectors.lengths)
        entries = np.column_stack([examples, vectors.values.view(np.int32)])
        edges = np.concatenate([[0], starts, [len(order)]]).astype(np.int32)
        return cls(Vocabulary.of(features[starts]), edges, entries[order])

    def add_products(self, queries: Rows, out: Floats) -> None:
        """Add each query's dot product with each example to ``out``; shape (queries, examples)."""
        slots = self.vocabulary.slots(queries.features)
        starts = self.edges.take(slots)
        lengths = self.edges[1:].take(slots) - starts
        offsets = np.arange(0, out.size, out.shape[1] or 1).repeat(queries.lengths)
        cuts = [*run_starts(lengths.cumsum() // MAX_PRODUCTS).tolist(), len(slots)]
        for some in map(slice, cuts, cuts[1:]):
            entries = self.entries.take(ranges(starts[some], lengths[some]), axis=0)
            cells = offsets[some].repeat(lengths[some])
            cells += entries[:, 0]
            products = queries.values[some].repeat(lengths[some])
            products *= entries[:, 1].view(np.float32)
            np.add.at(out.reshape(-1), cells, products)


def thinned(vectors: Rows, labels: Ints, limit: int) -> Rows:
    """Keep each feature in only the first ``limit`` rows of each class that have it.

    The same rows come first for every feature, so a crowd of near copies keeps some whole.
    """
    order, groups = _sorted(labels.repeat(vectors.lengths) * N_FEATURES + vectors.features)
    keep = np.ones(len(order), bool)
    keep[order[limit:]] = groups[limit:] != groups[:-limit]
    return vectors.where(keep)


def _sorted(values: Ints) -> tuple[Ints, Ints]:
    """Return the stable order of 32-bit values, and the values in it. This beats ``argsort``."""
    keys = np.sort(values.astype(np.int64) << 31 | np.arange(len(values)))
    return keys & 0x7FFFFFFF, keys >> 31
