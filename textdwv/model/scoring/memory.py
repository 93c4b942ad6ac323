"""What a model knows of each example without its text."""

from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Ints


class Memory(NamedTuple):
    """A row for each example."""

    ids: np.ndarray
    labels: np.ndarray  # A class's number, or a row with a flag for each class. See `has`.
    taught: Bools
    fingerprints: Ints
    identities: Ints

    def has(self, rows: Ints) -> Bools:
        """Return the classes of these examples; shape (rows, classes that any example has)."""
        labels = self.labels[rows]
        return (
            labels
            if labels.ndim > 1
            else labels[:, None] == np.arange(self.labels.max(initial=-1) + 1)
        )

    def of_class(self, number: int) -> Bools:
        if self.labels.ndim == 1:
            return self.labels == number
        return self.labels[:, number : number + 1].sum(axis=1) > 0
