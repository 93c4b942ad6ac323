"""Group copies and near copies, so that none is tested on a model that has seen another."""

import numpy as np

from textdwv.arrays import Ints
from textdwv.vectors.sketch import resemblance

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
