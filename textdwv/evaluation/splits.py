"""Divide rows into those to fit on and those to test."""

import numpy as np

from textdwv.arrays import Ints
from textdwv.evaluation.dataset import Split


def stratified_folds(labels: Ints, groups: Ints, folds: int, seed: int) -> list[Split]:
    """Deal whole groups, largest first, to the fold that has least of their labels.

    With fewer groups than folds, each group is a fold. Unlike scikit-learn's
    ``StratifiedGroupKFold``, this takes labels of any size, and its time does not grow with them.
    """
    rows = groups.argsort(kind="stable")
    members = np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1)
    shuffled = [members[n] for n in np.random.default_rng(seed).permutation(len(members))]
    folds = min(folds, len(members))
    held = np.zeros((labels.max() + 1, folds))
    sizes = np.zeros(folds)
    assigned = np.empty(len(labels), np.intp)
    for group in sorted(shuffled, key=len, reverse=True):
        fold = (held[labels[group]].sum(axis=0) + sizes / (len(labels) + 1)).argmin()
        np.add.at(held[:, fold], labels[group], 1)
        sizes[fold] += len(group)
        assigned[group] = fold
    return [
        Split(np.flatnonzero(assigned != fold), np.flatnonzero(assigned == fold))
        for fold in range(folds)
    ]


def first_of_each(rows: Ints, keys: Ints) -> Ints:
    """Drop the rows whose key an earlier one has.

    >>> first_of_each(np.array([2, 0, 1]), np.array([7, 8, 7])).tolist()
    [2, 1]
    """
    return rows[np.sort(np.unique(keys[rows], return_index=True)[1])]


def stratified_share(rows: Ints, labels: Ints, share: float, seed: int) -> Ints:
    """Take a share of each label's rows, at least one. A larger share includes a smaller one."""
    rows = np.random.default_rng(seed).permutation(rows)
    classes = [rows[labels[rows] == label] for label in np.unique(labels[rows])]
    return np.concatenate([some[: max(1, round(share * len(some)))] for some in classes])
