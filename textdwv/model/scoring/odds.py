"""Probabilities, log odds, and the thresholds from which a label is the verdict."""

import numpy as np

from textdwv.arrays import Floats
from textdwv.errors import InputError
from textdwv.labels import SPAM

THRESHOLD = 0.8
SPAM_CAUTION = 10  # A false "spam" is the worst error, so it is allowed about a tenth of the doubt.
TINY = 1e-15


def needed(label: str, threshold: float | None = None) -> float:
    """Return the confidence that a label needs to become the verdict.

    >>> needed("ham", 0.9), round(needed("spam", 0.9), 4)
    (0.9, 0.9895)
    """
    if threshold is None:
        threshold = THRESHOLD
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold {threshold} is no probability. Give one from 0 to 1.")
    return threshold ** (1 / SPAM_CAUTION) if label == SPAM else threshold


def log_odds(probability: float) -> float:
    return float(np.log(max(probability, TINY) / max(1 - probability, TINY)))


# The log odds of spam at which ham ends and spam begins, under the default threshold.
HAM_ENDS, SPAM_BEGINS = -log_odds(THRESHOLD), log_odds(needed(SPAM))


def odds_of(scores: Floats, label: int) -> Floats:
    """Return the log odds of one label against all the others."""
    others = scores[:, :label].sum(axis=1) + scores[:, label + 1 :].sum(axis=1)
    return np.log(np.maximum(scores[:, label], TINY) / np.maximum(others, TINY))


def logistic(odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -odds))
