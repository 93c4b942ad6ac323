"""The examples of a fit: their classes and weights, its sample of them, and its folds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.labels import is_tags, tags_of
from textdwv.model.fitting.blocks import Details
from textdwv.model.storage.examples import Example
from textdwv.senders.history import AUTHOR, DOMAIN, LIST, SenderTable
from textdwv.vectors.hashing import resemblance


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


FOLDS = 3
SMALL_FOLDS, SMALL = 5, 2000  # With fewer examples a fold is cheap, and each one is missed more.
ENOUGH_HELD_OUT = 3000  # A dozen weights need no more, so large sets run fewer folds.
ENOUGH_FOR_THRESHOLDS = 15_000  # Each label has its own.
PLENTY = 600  # With this much mail of each label, the newest fold is enough.
HELD_OUT_MAIL = 1000  # Of each label in each fold. The verdicts' thresholds rest on rare cases.
LARGEST_SHARE = 0.2  # Of a label. No fold could do without a sender who wrote more.


def held_out_rows(
    targets: Targets, details: Details, is_mail: bool, seed: int, enough: int = ENOUGH_HELD_OUT
) -> list[Ints]:
    """Deal each label evenly into folds, keeping near copies and a sender's mail together.

    Held-out copies would be too easy to teach the combiner anything about new mail. A class that
    is one group of copies is never held out. Mail is dealt by when each group first wrote, and the
    first fold is the newest.
    """
    labels, rows = targets.labels, np.arange(len(targets.labels))
    senders = sender_groups(details.senders, labels) if is_mail else rows
    groups = duplicate_groups(rows, senders, details.sketches, labels)
    _, firsts, groups, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    dealt = np.random.default_rng(seed).permutation(len(firsts))
    if is_mail:
        began = np.full(len(firsts), np.inf)
        np.fmin.at(began, groups, details.times)
        dealt = dealt[np.argsort(-began[dealt], kind="stable")]
    of_group = labels[firsts]
    dealt = dealt[targets.tagged | (np.bincount(of_group)[of_group[dealt]] > 1)]
    dealt = dealt[np.argsort(of_group[dealt], kind="stable")]
    count = FOLDS if len(rows) > SMALL else SMALL_FOLDS
    if is_mail:
        newer = _earlier(of_group[dealt], sizes[dealt])
        share = np.bincount(labels)[of_group[dealt]] / count
        needed = 1 if np.bincount(labels).min() >= PLENTY else count
        fold_of = np.where(newer % share < HELD_OUT_MAIL, newer // share, -1)
    else:
        count = max(count, len(rows) // enough)
        needed = min(count, max(1, round(enough * count / len(rows))))
        fold_of = np.arange(len(dealt)) % count
    folds = [rows[np.isin(groups, dealt[fold_of == fold])] for fold in range(needed)]
    return [fold for fold in folds if len(fold)]


def sender_groups(senders: SenderTable, labels: Ints) -> Ints:
    """Give each example its domain, or else its author, or else a number of its own."""
    groups = -1 - np.arange(len(labels))
    domains = np.where(senders.keys[:, LIST] == 0, senders.keys[:, DOMAIN], 0)
    for keys in (senders.keys[:, AUTHOR], domains):
        _, numbers, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        modest = sizes[numbers] <= LARGEST_SHARE * np.bincount(labels)[labels]
        groups = np.where((keys > 0) & modest, keys, groups)
    return groups


def fair_sample(labels: Ints, most: int) -> Ints:
    """Return the first rows of each label, about ``most`` in all. The largest labels give way.

    >>> fair_sample(np.array([0, 0, 0, 0, 1, 0, 1]), 5).tolist()
    [0, 1, 2, 4, 6]
    """
    order = labels.argsort(kind="stable")
    ranks = _earlier(labels[order], np.ones(len(labels), int))
    return np.sort(order[ranks.argsort(kind="stable")[: max(most, np.count_nonzero(ranks == 0))]])


def _earlier(labels: Ints, sizes: Ints) -> Ints:
    """For sorted labels, add up the sizes that come before each within its own label."""
    before = sizes.cumsum() - sizes
    return before - before[labels.searchsorted(labels)]


DUPLICATE = 0.6  # The share of words and word pairs in common.
# A family above both limits is a kind of document, such as a form. No fold could do without it.
FAMILY_SIZE = 10
FAMILY_SHARE = 0.25  # Of a label.


def duplicate_groups(ids: Ints, wordings: Ints, sketches: Ints, labels: Ints) -> Ints:
    """Link the rows that have the same id, the same wording or a like sketch."""
    equal = np.hstack([_equal_pairs(ids), _equal_pairs(wordings)])
    near = _near_pairs(sketches)
    families = _components(np.hstack([equal, near]), len(labels))
    _, cells, sizes = np.unique(
        families * (labels.max() + 1) + labels, return_inverse=True, return_counts=True
    )
    limits = np.maximum(FAMILY_SIZE, FAMILY_SHARE * np.bincount(labels)[labels])
    in_kind = np.isin(families, families[sizes[cells] > limits])
    return _components(np.hstack([equal, near[:, ~in_kind[near[0]]]]), len(labels))


def _equal_pairs(keys: Ints) -> Ints:
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return np.array([np.arange(len(keys)), firsts[numbers]])


def _near_pairs(sketches: Ints) -> Ints:
    """Compare neighbours in many sort orders, where near copies meet, rather than all pairs."""
    found = []
    for shift in range(0, sketches.shape[1], 2):
        turned = np.ascontiguousarray(np.roll(sketches, shift, axis=1))
        order = turned.view(f"S{turned[0].nbytes}").ravel().argsort(kind="stable")
        ordered = sketches[order]
        alike = resemblance(ordered[:-1], ordered[1:]) >= DUPLICATE
        found.append(np.array([order[:-1][alike], order[1:][alike]]))
    return np.hstack(found)


def _components(pairs: Ints, n: int) -> Ints:
    """Give each of ``n`` rows the least row that the pairs link it to.

    SciPy has this, but takes longer to import than most fits do to run it.

    >>> _components(np.array([[3, 1], [4, 4]]), 5).tolist()
    [0, 1, 2, 1, 1]
    """
    roots = np.arange(n)
    while not np.array_equal(*(ends := roots[pairs])):
        np.minimum.at(roots, ends.max(axis=0), ends.min(axis=0))
        while not np.array_equal(roots, further := roots[roots]):
            roots = further
    return roots
