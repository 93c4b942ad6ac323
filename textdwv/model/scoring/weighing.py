"""From the views' evidence to the learned combiner's probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textdwv.arrays import Bools, Floats, Ints
from textdwv.ensemble.learned import softmax
from textdwv.model.scoring.evidence import Evidence
from textdwv.model.scoring.fit import Calibration, Scope
from textdwv.model.scoring.odds import THRESHOLD, log_odds
from textdwv.model.scoring.trust import MIN_TRUST, familiarity
from textdwv.vectors.views import wording_view

SCOPE_FALL = 0.3  # Deviations of support below the limit that leave 1/e of the trust.
LEAST_WITHIN = 0.15  # Enough to show which labels lead, and too little for a verdict.
TINY = 1e-300
NEW_TAG = -5.0  # The usual log odds of a tag that only lessons have.


class Weighed(NamedTuple):
    familiarity: Floats
    trust: Floats
    inputs: Floats  # Scaled by the trust; shape (documents, classes, views × inputs).
    weights: Floats  # Of those inputs, for each document.
    biases: (
        Floats  # The rest of each logit, mostly from the class's size; shape (documents, classes).
    )
    scores: Floats  # Shape (documents, classes).


def weigh(
    calibration: Calibration, views: Sequence[str], evidence: Evidence, is_mail: Bools
) -> Weighed:
    familiar = familiarity(views, evidence.known, evidence.nearest, calibration.usual_limits)
    if calibration.scope:
        cues = scope_cues(views, evidence, calibration.weights[0])
        familiar = np.maximum(familiar * within_scope(calibration.scope, cues), MIN_TRUST)
    trust = familiar * max(calibration.maturity, MIN_TRUST)
    inputs, weights = evidence.trusted(trust), calibration.weights[is_mail.astype(int)]
    logits = (inputs * weights[:, None]).sum(axis=2)
    biases = trust[:, None] * _widened(calibration.biases, logits.shape[1])
    if tagging := calibration.tagging:
        # Without trust a tag has its usual odds, where labels are all alike.
        biases += (1 - trust[:, None]) * _widened(tagging.priors, logits.shape[1], NEW_TAG)
        biases -= tagging.contest * strongest_other(logits)
    if calibration.damping:
        best, surplus = beyond_verdict(logits + biases)
        biases[np.arange(len(best)), best] -= calibration.damping * calibration.maturity * surplus
    scores = (logistic if tagging else softmax)(logits + biases)
    return Weighed(familiar, trust, inputs, weights, biases, scores)


def scope_cues(views: Sequence[str], evidence: Evidence, weights: Floats) -> Floats:
    """Return each query's best logit and the known share of its words; shape (queries, 2)."""
    logits = evidence.trusted(np.ones(len(evidence.known))) @ weights
    known = evidence.known[:, views.index(wording_view(views))]
    return np.column_stack([logits.max(axis=1), np.nan_to_num(known)])


def within_scope(scope: Scope, cues: Floats) -> Floats:
    """Return 1 within the scope, and less outside it.

    A softmax sees only which label leads. A text on another subject has little support for any.
    """
    below = np.minimum(cues @ scope.slopes - scope.limit, 0)
    return np.maximum(np.exp(below / SCOPE_FALL), LEAST_WITHIN)


def beyond_verdict(logits: Floats) -> tuple[Ints, Floats]:
    """Return each row's best class, and by how much its log odds pass those of a verdict.

    >>> [round(float(x[0]), 3) for x in beyond_verdict(np.log([[0.05, 0.9, 0.05]]))]
    [1.0, 0.811]
    """
    best = logits.argmax(axis=1)
    others = np.exp(logits - logits.max(axis=1, keepdims=True))
    others[np.arange(len(best)), best] = 0
    return best, np.maximum(-np.log(others.sum(axis=1) + TINY) - log_odds(THRESHOLD), 0)


def logistic(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2


def strongest_other(logits: Floats) -> Floats:
    """Give each class the highest logit among the other classes.

    >>> strongest_other(np.array([[3.0, 1.0, 2.0]])).tolist()
    [[2.0, 3.0, 3.0]]
    """
    if logits.shape[1] < 2:
        return np.zeros_like(logits)
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
    return np.where(logits == first, second, first)


def _widened(by_class: Floats, n_classes: int, later: float = 0) -> Floats:
    """Add the classes that were taught after the fit."""
    return np.append(by_class, [later] * (n_classes - len(by_class)))
