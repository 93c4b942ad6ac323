"""Choose each label's threshold, so that its verdicts have the precision that was asked for."""

from collections.abc import Sequence

import numpy as np

from textdwv.arrays import Bools, Floats
from textdwv.model.scoring.fit import Thresholds

POOLED = 50  # All labels' held-out verdicts together count as so many of a label's own.
LOWEST, LOWEST_OF_TAG = 0.6, 0.2  # A text that is like no example may score just below these.


def fit_thresholds(
    classes: Sequence[str], scores: Floats, has: Bools, precision: float, tagged: bool
) -> Thresholds:
    """``scores`` and the true classes, ``has``, are of held-out examples; shape (rows, classes)."""
    possible = scores >= (LOWEST_OF_TAG if tagged else LOWEST)
    order = np.argsort(-scores[possible], kind="stable")
    rows, labels = (numbers[order] for numbers in possible.nonzero())
    ranked, right = scores[rows, labels], has[rows, labels]

    # One standard error more, so that a few verdicts which happen to be right prove nothing.
    wanted = precision + np.sqrt(precision * (1 - precision) / np.arange(1, len(rows) + 1))

    def lowest(weights: Floats) -> float:
        return float(ranked[(weights * right).cumsum() >= wanted * weights.cumsum()].min(initial=1))

    others = min(1, POOLED / max(len(rows), 1))
    limits = np.array([lowest(np.where(labels == n, 1, others)) for n in range(len(classes))])
    given = ranked >= limits[labels]
    return Thresholds(
        dict(zip(classes, limits.tolist(), strict=True)),
        lowest(np.ones(len(rows))),
        len(scores),
        len(np.unique(rows[given])) / max(len(scores), 1),
        float(right[given].mean()) if given.any() else None,
    )
