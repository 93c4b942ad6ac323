"""An inverted index: for each feature, the examples that have it."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Floats, Ints
from textdwv.vectors.rows import Rows, ranges, run_starts
from textdwv.vectors.vocabulary import Vocabulary

MAX_PRODUCTS = 1 << 16  # Per pass, so that its arrays stay in the processor's cache.


class Postings(NamedTuple):
    """The feature in slot s occurs in ``examples[edges[s]:edges[s + 1]]``."""

    vocabulary: Vocabulary
    edges: Ints
    examples: Ints
    values: Floats

    @classmethod
    def of(cls, vectors: Rows, first: int = 0) -> Self:
        """Index these vectors as the examples numbered from ``first``."""
        keys = np.sort(vectors.features.astype(np.int64) << 32 | np.arange(len(vectors.features)))
        order, features = keys & 0xFFFFFFFF, keys >> 32
        starts = run_starts(features)
        last = first + vectors.n_rows
        examples = np.arange(first, last, dtype=np.min_scalar_type(last)).repeat(vectors.lengths)
        edges = np.concatenate([[0], starts, [len(keys)]]).astype(np.int32)
        return cls(Vocabulary.of(features[starts]), edges, examples[order], vectors.values[order])

    def add_products(self, queries: Rows, out: Floats) -> None:
        """Add each query's dot product with each example to ``out``; shape (queries, examples)."""
        slots = self.vocabulary.slots(queries.features)
        starts = self.edges.take(slots)
        lengths = self.edges[1:].take(slots) - starts
        offsets = np.arange(0, out.size, out.shape[1] or 1).repeat(queries.lengths)
        cuts = [*run_starts(lengths.cumsum() // MAX_PRODUCTS).tolist(), len(slots)]
        for some in map(slice, cuts, cuts[1:]):
            entries = ranges(starts[some], lengths[some])
            cells = offsets[some].repeat(lengths[some])
            cells += self.examples.take(entries)
            products = self.values.take(entries)
            products *= queries.values[some].repeat(lengths[some])
            np.add.at(out.reshape(-1), cells, products)
