"""Choose the examples that a fit learns from, and those that it holds out to calibrate on."""

import numpy as np

from textdwv.arrays import Ints
from textdwv.model.fitting.duplicates import duplicate_groups
from textdwv.model.fitting.targets import Targets

FOLDS = 3
SMALL_FOLDS, SMALL = 5, 2000  # With fewer examples a fold is cheap, and each one is missed more.
ENOUGH_HELD_OUT = 3000  # A dozen weights need no more, so large sets run fewer folds.
PLENTY = 600  # With this much mail of each label, half of it fits nearly as well as all.
HELD_OUT_MAIL = 1000  # Of each label in each fold. The verdicts' thresholds rest on rare cases.


def held_out_rows(
    targets: Targets, senders: Ints, sketches: Ints, is_mail: bool, seed: int
) -> list[Ints]:
    """Deal each label evenly into folds, keeping near copies and a sender's mail together.

    Held-out copies would be too easy to teach the combiner anything about new mail. A class that
    is one group of copies is never held out.
    """
    labels, rows = targets.labels, np.arange(len(senders))
    groups = duplicate_groups(rows, senders, sketches, labels)
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    dealt = np.random.default_rng(seed).permutation(len(firsts))
    of_group = labels[firsts]
    dealt = dealt[targets.tagged | (np.bincount(of_group)[of_group[dealt]] > 1)]
    dealt = dealt[np.argsort(of_group[dealt], kind="stable")]
    count = needed = FOLDS if len(rows) > SMALL else SMALL_FOLDS
    if is_mail and np.bincount(labels).min() >= PLENTY:
        count = needed = 2
    if not is_mail:
        count = max(count, len(rows) // ENOUGH_HELD_OUT)
        needed = min(count, max(1, round(ENOUGH_HELD_OUT * count / len(rows))))
    folds = [dealt[fold::count] for fold in range(min(needed, len(dealt)))]
    if is_mail:
        folds = [some[_earlier(of_group[some], sizes[some]) < HELD_OUT_MAIL] for some in folds]
    return [rows[np.isin(groups, groups[firsts[some]])] for some in folds]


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
