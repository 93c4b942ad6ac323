"""Sparse rows on NumPy alone, since importing SciPy takes longer than filtering a message."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints, Matrix

PIECE_ENTRIES = 1 << 17


def edges_of(lengths: Ints | Sequence[int]) -> Ints:
    """Return where each of these consecutive runs starts, and where the last one ends."""
    edges = np.zeros(len(lengths) + 1, np.intp)
    np.add.accumulate(lengths, out=edges[1:], dtype=np.intp)
    return edges


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate ``range(start, start + length)`` for every pair.

    >>> ranges(np.array([7, 3, 1]), np.array([2, 0, 3])).tolist()
    [7, 8, 1, 2, 3]
    """
    edges = edges_of(lengths)
    positions = (starts - edges[:-1]).repeat(lengths)
    positions += np.arange(len(positions))
    return positions


def run_starts(values: Ints) -> Ints:
    """Return the position at which each run of equal values starts.

    >>> run_starts(np.array([4, 4, 5, 4])).tolist()
    [0, 2, 3]
    """
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes.nonzero()[0]


class Rows(NamedTuple):
    """Compressed sparse rows: row i is ``features`` and ``values`` from edges[i] to edges[i + 1].

    A row's features ascend, and values are 32-bit floats, positive unless the rows are dense.
    """

    edges: Ints
    features: Ints
    values: Floats

    @property
    def n_rows(self) -> int:
        return len(self.edges) - 1

    @property
    def lengths(self) -> Ints:
        return self.edges[1:] - self.edges[:-1]

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> Self:
        return cls(
            edges_of(np.concatenate([block.lengths for block in blocks])),
            np.concatenate([block.features for block in blocks]),
            np.concatenate([block.values for block in blocks]),
        )

    @classmethod
    def of_dense(cls, matrix: Floats) -> Self:
        n_rows, width = matrix.shape
        features = np.tile(np.arange(width, dtype=np.int32), n_rows)
        return cls(np.arange(n_rows + 1) * width, features, matrix.astype(np.float32).ravel())

    def to_dense(self) -> Floats:
        """Return the matrix of rows that all have every feature."""
        return self.values.reshape(self.n_rows, -1)

    def pieces(self) -> Iterator[tuple[slice, "Rows"]]:
        """Yield runs of rows that fit in the processor's cache, and share these arrays."""
        cuts = [*run_starts(self.edges[1:] // PIECE_ENTRIES).tolist(), self.n_rows]
        return ((slice(start, stop), self.between(start, stop)) for start, stop in pairwise(cuts))

    def take(self, rows: Ints) -> "Rows":
        lengths = self.lengths[rows]
        entries = ranges(self.edges[rows], lengths)
        return Rows(edges_of(lengths), self.features.take(entries), self.values.take(entries))

    def between(self, start: int, stop: int) -> "Rows":
        edges = self.edges[start : stop + 1]
        entries = slice(edges[0], edges[-1])
        return Rows(edges - edges[0], self.features[entries], self.values[entries])

    def where(self, keep: Bools) -> "Rows":
        """Keep some of the entries."""
        kept = keep.nonzero()[0]
        return Rows(kept.searchsorted(self.edges), self.features.take(kept), self.values.take(kept))

    def sums(self, entries: Floats) -> Floats:
        """Add up one number per entry, row by row."""
        starts = self.edges[:-1]
        filled = (starts < self.edges[1:]).nonzero()[0]
        if len(filled) == len(starts):
            return np.add.reduceat(entries, starts)
        totals = np.zeros(self.n_rows, entries.dtype)
        totals[filled] = np.add.reduceat(entries, starts[filled])
        return totals

    def unit(self) -> "Rows":
        """Scale every row to length 1."""
        norms = np.sqrt(self.sums(self.values * self.values))
        return Rows(self.edges, self.features, self.values / norms.repeat(self.lengths))

    def heaviest(self, count: int) -> "Rows":
        """Keep the ``count`` largest values of each row, the later feature among equals.

        Positive floats sort as their bits do, so one integer holds a value and its position.
        """
        keys = self.values.view(np.uint32).astype(np.uint64)
        keys <<= 32
        keys |= np.arange(len(keys), dtype=np.uint64)
        edges = self.edges.tolist()
        for start, stop in pairwise(edges):
            if stop - start > count:
                keys[start:stop].partition(stop - start - count)
        lengths = np.minimum(self.lengths, count)
        kept = keys.take(ranges(self.edges[1:] - lengths, lengths)).astype(np.uint32)
        kept.sort()
        return Rows(edges_of(lengths), self.features.take(kept), self.values.take(kept))

    def to_scipy(self, width: int) -> Matrix:
        from scipy.sparse import csr_matrix

        return csr_matrix((self.values, self.features, self.edges), shape=(self.n_rows, width))


class Scattered:
    """Some rows of several blocks, in a given order. Joining the blocks would double the memory."""

    def __init__(self, blocks: Sequence[Rows], order: Ints) -> None:
        self._blocks, self._order = blocks, order
        self._firsts = edges_of([block.n_rows for block in blocks])
        self.lengths = np.concatenate([block.lengths for block in blocks])[order]

    def take(self, rows: Ints) -> Rows:
        lengths, wanted = self.lengths[rows], self._order[rows]
        edges, order = edges_of(lengths), wanted.argsort()
        taken = Rows(edges, np.empty(edges[-1], np.int32), np.empty(edges[-1], np.float32))
        cuts = wanted[order].searchsorted(self._firsts)
        for number in np.flatnonzero(np.diff(cuts)).tolist():
            places = order[cuts[number] : cuts[number + 1]]
            some = self._blocks[number].take(wanted[places] - self._firsts[number])
            entries = ranges(edges[places], lengths[places])
            taken.features[entries], taken.values[entries] = some.features, some.values
        return taken
