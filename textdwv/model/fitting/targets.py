"""What a fit is to learn: the classes of each example, and how much each example counts."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.labels import is_tags, tags_of
from textdwv.model.storage.examples import Example


class Targets(NamedTuple):
    """A label is one class or, if ``tagged``, any number of them."""

    classes: tuple[str, ...]
    tagged: bool
    table: Bools  # The classes of each distinct label; shape (labels, classes).
    labels: Ints  # For each example, a row of the table.
    weights: Floats

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        weights = np.array([example.weight for example in examples], np.float32)
        return cls.named([example.label for example in examples])._replace(weights=weights)

    @classmethod
    def named(cls, given: Sequence[str]) -> Self:
        names = sorted(set(given))
        numbers = {name: number for number, name in enumerate(names)}
        classes = sorted({tag for name in names for tag in tags_of(name)})
        columns = {tag: column for column, tag in enumerate(classes)}
        table = np.zeros((len(names), len(classes)), bool)
        for name, row in zip(names, table, strict=True):
            row[[columns[tag] for tag in tags_of(name)]] = True
        labels, weights = np.array([numbers[name] for name in given]), np.ones(len(given))
        return cls(tuple(classes), any(map(is_tags, names)), table, labels, weights)

    def take(self, rows: Ints) -> Self:
        return self._replace(labels=self.labels[rows], weights=self.weights[rows])

    def has(self) -> Bools:
        """Return each example's classes; shape (examples, classes)."""
        return self.table[self.labels]

    def sizes(self, weighted: bool = False) -> Floats:
        """Return the number, or the total weight, of each class's examples."""
        weights = self.weights if weighted else None
        return np.bincount(self.labels, weights, len(self.table)).astype(float) @ self.table

    def relative_weights(self) -> Floats:
        """Return the weights with a mean of 1 in each class, or among all tagged examples."""
        if self.tagged:
            return self.weights / self.weights.mean()
        return self.weights * self.sizes()[self.labels] / self.sizes(True)[self.labels]
