"""Members as sets of row numbers, so that one pass over the examples serves them all."""

from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints


class Members(NamedTuple):
    """Every member's rows, grouped by member and then by class."""

    rows: Ints
    counts: Ints  # The size of each group; shape (members, classes).

    @classmethod
    def group(cls, samples: list[Ints], labels: Ints, n_classes: int) -> Self:
        rows = [sample[np.argsort(labels[sample], kind="stable")] for sample in samples]
        counts = [np.bincount(labels[sample], minlength=n_classes) for sample in samples]
        return cls(np.concatenate(rows), np.array(counts))

    def samples(self) -> list[Ints]:
        return np.split(self.rows, self.counts.sum(axis=1).cumsum()[:-1])

    def compact(self) -> tuple[Ints, "Members"]:
        """Return the rows that some member uses, and the members renumbered to those rows.

        The rows come in order of first use, so disjoint members find theirs side by side.
        """
        used, first, rows = np.unique(self.rows, return_index=True, return_inverse=True)
        order = first.argsort()
        return used[order], Members(order.argsort()[rows], self.counts)

    def closest(self, closeness: Floats, absent: float) -> Floats:
        """Find each member's highest closeness to each class, or ``absent`` if it has none.

        ``closeness`` has shape (queries, examples) and the result (queries, members, classes).

        >>> members = Members.group([np.array([0, 1, 2]), np.array([1])], np.array([1, 0, 1]), 2)
        >>> members.closest(np.array([[0.25, 0.5, 0.75]]), absent=0).tolist()
        [[[0.5, 0.75], [0.5, 0.0]]]
        """
        counts = self.counts.ravel()
        present = counts > 0
        best = np.full((len(closeness), len(counts)), absent, closeness.dtype)
        in_order = np.array_equal(self.rows, np.arange(closeness.shape[1]))
        grouped = closeness if in_order else closeness.take(self.rows, axis=1, mode="wrap")
        best[:, present] = np.maximum.reduceat(grouped, (counts.cumsum() - counts)[present], axis=1)
        return best.reshape(len(closeness), *self.counts.shape)


def member_errors(distances: Floats, labels: Ints) -> Bools:
    """Say which member gets which query wrong; shape (queries, members)."""
    return (distances.argmin(axis=2) != labels[:, None]) | np.isinf(distances).all(axis=2)
